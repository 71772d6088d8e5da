"""The false positives and false negatives of a topic's formula, relative to the current labels."""

from dataclasses import dataclass

import numpy as np

from corpus.models import Collection, Document, Run, Topic
from corpus.selectors.labels import get_current_labels
from corpus.selectors.snapshots import DocumentSet
from corpus.selectors.thesaurus import get_thesaurus
from formulas.selectors.evaluation import FormulaEvaluation
from formulas.selectors.formulas import TopicFormula
from formulas.selectors.highlights import HighlightedDocument
from review.selectors.suspects import get_topic_probabilities
from rubricator.core.cache import memoize
from rubricator.submissions.services import compute_version

PAGE_SIZE = 15


@dataclass
class MisclassifiedPage:
    """A page of false positives or of false negatives."""

    has_label: bool  # True for false negatives
    document_ids: list[int]  # by descending probability of a label error
    open_count: int  # unverified documents on all pages
    confirmed_count: int  # documents that are omitted because a user has verified their label
    next_cursor: int | None  # None on the last page


def get_misclassified_page(
    active_formula: TopicFormula, evaluation: FormulaEvaluation, split: str, *, has_label: bool, cursor: int = 0
) -> MisclassifiedPage:
    """`split` is "train" or "test". `cursor` indexes a fixed order, so it stays valid while the list shrinks."""
    collection, topic, document_set = active_formula.collection, active_formula.topic, evaluation.labels.document_set
    is_misclassified = (evaluation.positive_mask == has_label) & (evaluation.matched_mask != has_label)
    is_misclassified &= get_split_mask(evaluation, split)
    if split == "test":
        is_misclassified &= ~evaluation.automatic_mask
    is_open = is_misclassified & ~get_current_labels(collection).get_verified_mask(topic)
    order = _argsort_by_probability(collection, collection.current_run, document_set, topic, has_label)
    indices = cursor + np.flatnonzero(is_open[order[cursor:]])
    open_count = int(is_open.sum())
    return MisclassifiedPage(
        has_label=has_label,
        document_ids=document_set.ids[order[indices[:PAGE_SIZE]]].tolist(),
        open_count=open_count,
        confirmed_count=int(is_misclassified.sum()) - open_count,
        next_cursor=int(indices[PAGE_SIZE]) if len(indices) > PAGE_SIZE else None,
    )


def get_split_mask(evaluation: FormulaEvaluation, split: str) -> np.ndarray:
    """(n_documents,) bool: the labelled documents of the "train" or "test" split."""
    return evaluation.labels.test if split == "test" else evaluation.labels.train


def list_snippets(active_formula: TopicFormula, page: MisclassifiedPage) -> list[HighlightedDocument]:
    documents = Document.objects.with_text_and_labels().in_bulk(page.document_ids)
    formula, thesaurus = active_formula.formula, get_thesaurus(active_formula.collection)
    return [HighlightedDocument.from_snippet(documents[pk], formula, thesaurus) for pk in page.document_ids]


def compute_lists_version(active_formula: TopicFormula) -> str:
    """Digest every input of the two lists and of their order, except the labels."""
    collection = active_formula.collection
    return compute_version(
        active_formula.text,
        collection.thesaurus_id if active_formula.concept_names else None,
        collection.current_run_id,
        collection.documents_version,
        collection.train_on_everything,
    )


def are_lists_stale(active_formula: TopicFormula, lists_version: str) -> bool:
    """An empty `lists_version` means that no lists are displayed yet."""
    return lists_version not in ("", compute_lists_version(active_formula))


@memoize(8)
def _argsort_by_probability(
    collection: Collection, run: Run | None, document_set: DocumentSet, topic: Topic, ascending: bool
) -> np.ndarray:
    """`run` is only a cache key: it must be `collection.current_run`."""
    probabilities = get_topic_probabilities(collection, topic, document_set.ids)
    return np.argsort(probabilities if ascending else -probabilities, kind="stable")
