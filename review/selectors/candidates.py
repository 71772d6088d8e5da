"""The documents that may belong to an incomplete topic. They are scored on request, so no run is needed."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from django.contrib.auth.models import User
from scipy import sparse

from corpus.models import Action, Collection, Decision, Document, Topic
from corpus.selectors.labels import CurrentLabels, get_current_labels
from corpus.selectors.snapshots import get_document_set
from corpus.selectors.thesaurus import get_thesaurus
from formulas.language.tree import Formula, Words, build_disjunction
from formulas.selectors.formulas import get_active_formula, get_formula_version
from formulas.selectors.highlights import HighlightedDocument
from rubricator.core.cache import memoize
lazy from classify.estimators.few_shot.acquisition import order_topic_candidates
lazy from classify.estimators.few_shot.classifier import FewShotClassifier
lazy from classify.estimators.few_shot.inputs import PartialLabels
lazy from classify.selectors.few_shot import describe_topics, get_document_features

LIKELY_THRESHOLD = 0.5
MIN_COUNTED_PROBABILITY = 0.1  # answers near the threshold do not calibrate the long tail below it
LISTED_CANDIDATE_COUNT = 15
MIN_ESTIMATE_LABEL_COUNT = 5  # with fewer, `expected_count` reflects only the model's prior


@dataclass(eq=False)
class TopicCandidates:
    """Arrays have shape (n_documents,), with a row for each document in use."""

    document_ids: np.ndarray
    probabilities: np.ndarray
    is_unknown: np.ndarray  # the document lacks the topic, and no user has rejected it
    accepted_count: int  # labels from users and files
    rejected_count: int
    automatic_count: int

    @property
    def label_count(self) -> int:
        return self.accepted_count + self.automatic_count

    @property
    def has_estimate(self) -> bool:
        return self.accepted_count + self.rejected_count >= MIN_ESTIMATE_LABEL_COUNT

    @property
    def expected_count(self) -> int:
        """The model's expectation of the number of unknown documents that belong to the topic."""
        return round(float(self.probabilities[self.is_unknown & (self.probabilities >= MIN_COUNTED_PROBABILITY)].sum()))

    @property
    def estimated_recall(self) -> float:
        return self.label_count / max(self.label_count + self.expected_count, 1)

    @cached_property
    def likely_ids(self) -> list[int]:
        return self.document_ids[self.is_unknown & (self.probabilities >= LIKELY_THRESHOLD)].tolist()

    def get_probability(self, document_id: int) -> float:
        """Return 0 for a document that is not in use."""
        return float(self.probabilities[self.document_ids == document_id].sum())

    def has_unknown_document(self, document_id: int) -> bool:
        return bool(self.is_unknown[self.document_ids == document_id].any())

    def iter_likeliest_ids(self) -> Iterator[int]:
        rows = np.flatnonzero(self.is_unknown)
        return map(int, self.document_ids[rows[np.argsort(-self.probabilities[rows], kind="stable")]])

    def iter_queued_ids(self) -> Iterator[int]:
        """Yield the unknown documents, most informative first."""
        return map(int, self.document_ids[order_topic_candidates(self.probabilities, self.is_unknown)])


def get_topic_candidates(collection: Collection, topic: Topic) -> TopicCandidates:
    """Fit the few-shot model to the topic's description and current labels. Automatic labels are not training data."""
    labels = get_current_labels(collection)
    has_label, is_verified = labels.get_label_mask(topic), labels.get_verified_mask(topic)
    is_automatic = labels.get_automatic_mask(topic) & has_label
    is_accepted, is_rejected = has_label & ~is_automatic, is_verified & ~has_label
    return TopicCandidates(
        document_ids=labels.document_set.ids,
        probabilities=_predict_probabilities(collection, topic, labels, is_accepted, is_rejected),
        is_unknown=~(has_label | is_verified),
        accepted_count=int(is_accepted.sum()),
        rejected_count=int(is_rejected.sum()),
        automatic_count=int(is_automatic.sum()),
    )


def build_candidate_highlight(collection: Collection, topic: Topic) -> Formula:
    """Return the topic's active formula or, if it has none, the disjunction of the words of its name."""
    if (active_formula := get_active_formula(collection, topic)).text:
        return active_formula.formula
    index = get_document_set(collection).index
    words = map(index.get_canonical_word, index.analyzer.extract_word_forms(topic.name))
    return build_disjunction([Words((word,)) for word in words if word not in index.analyzer.stop_words])


def list_candidate_snippets(
    collection: Collection, topic: Topic, candidates: TopicCandidates
) -> list[HighlightedDocument]:
    """Return the `LISTED_CANDIDATE_COUNT` likeliest candidates."""
    document_ids = list(islice(candidates.iter_likeliest_ids(), LISTED_CANDIDATE_COUNT))
    documents = Document.objects.with_text_and_labels().in_bulk(document_ids)
    formula, thesaurus = build_candidate_highlight(collection, topic), get_thesaurus(collection)
    return [HighlightedDocument.from_snippet(documents[pk], formula, thesaurus) for pk in document_ids]


def find_last_answer(topic: Topic, user: User) -> Decision | None:
    """Return the latest single decision of `user` on `topic` that is not undone."""
    decisions = Decision.objects.active([Action.Kind.REVIEW]).filter(topic=topic, action__user=user)
    return decisions.select_related("document__content").order_by("pk").last()


def _make_model_key(
    collection: Collection, topic: Topic, labels: CurrentLabels, is_accepted: np.ndarray, is_rejected: np.ndarray
) -> tuple:
    """Decisions on other topics do not change the key."""
    digest = hashlib.blake2b(np.packbits([is_accepted, is_rejected]).tobytes()).digest()
    description = topic.pk, topic.name, topic.guideline, get_formula_version(topic), collection.thesaurus_id
    return labels.document_set, collection.current_run_id, description, digest


@memoize(8, key=_make_model_key)
def _predict_probabilities(
    collection: Collection, topic: Topic, labels: CurrentLabels, is_accepted: np.ndarray, is_rejected: np.ndarray
) -> np.ndarray:
    if not len(labels.document_set):
        return np.zeros(0, np.float32)
    features = get_document_features(collection)
    positive, negative = (sparse.csr_array(mask[:, None]) for mask in (is_accepted, is_rejected))
    known_labels = PartialLabels(positive, negative, np.zeros(len(is_accepted), bool))
    descriptions = describe_topics(collection, [topic])
    model = FewShotClassifier.from_labels(features, descriptions, known_labels, single_label=False)
    return model.predict_proba(features)[:, 0]
