"""The current topic suggestions for documents that no file and no person has labelled.

They come from the few-shot classifier's latest update if the run uses it, and otherwise from the run's ensemble.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

import numpy as np
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from classify.estimators.ensemble.array_utils import iter_blocks
from classify.run_settings import get_few_shot_weight
from corpus.models import Blob, Collection, Run, Topic
from corpus.selectors.blobs import read_arrays
from corpus.selectors.labels import get_current_labels
from corpus.selectors.runs import get_run_snapshot
from corpus.selectors.snapshots import DocumentSet, get_document_set
from corpus.selectors.topics import get_canonical_topics
from review.blob_names import FEW_SHOT_SUGGESTIONS_PREFIX, SUGGESTIONS_BLOB_PREFIX, UNLABELLED_FEED_PREFIX
from review.ranking.result import Ranking
from review.ranking.suggestions import Suggestions
from review.schemas import SuggestedChange, Suspect
from review.selectors.ranking import find_canonical_ids, get_current_ranking, read_latest_blob
from review.swaps import DEFAULT_THRESHOLD
from rubricator.core.arrays import find_sorted_indices
from rubricator.core.cache import memoize
from rubricator.db.compiled import compile_query
lazy from classify.estimators.few_shot.acquisition import order_by_informativeness
lazy from classify.estimators.few_shot.convergence import Convergence
lazy from classify.methods.base import is_single_label_run

CONVERGENCE_KEY = "convergence"  # stored: the fields of `Convergence`, if it was measured
_BATCH_SIZE = 2000  # documents

type OptionalConvergence = Convergence | None  # as a field's annotation, it does not resolve the lazy import


@dataclass(frozen=True, eq=False)
class StoredSuggestions:
    suggestions: Suggestions  # the most informative first
    convergence: OptionalConvergence = None


@dataclass(frozen=True, eq=False)
class CurrentSuggestions:
    """Stored suggestions, aligned with the documents in use. A row is an index into `suggestions`."""

    suggestions: Suggestions
    convergence: OptionalConvergence
    document_set: DocumentSet

    @cached_property
    def rows_by_document(self) -> np.ndarray:
        """(documents of `document_set`,): the row that has scored the document's current text, or -1."""
        indices = find_sorted_indices(self.document_set.ids, self.suggestions.document_ids)
        rows = np.flatnonzero(indices >= 0)
        rows = rows[self.document_set.content_ids[indices[rows]] == self.suggestions.content_ids[rows]]
        rows_by_document = np.full(len(self.document_set), -1)
        rows_by_document[indices[rows]] = rows
        return rows_by_document

    def find_row(self, document_id: int) -> int | None:
        index = self.document_set.find_row(document_id)
        return None if index is None or self.rows_by_document[index] < 0 else int(self.rows_by_document[index])

    def list_similar_ids(self, document_id: int) -> list[int]:
        """The document's nearest labelled neighbours that are in use, nearest first."""
        row = self.find_row(document_id)
        similar_ids = [] if row is None else self.suggestions.similar_ids[row].tolist()
        return [pk for pk in similar_ids if self.document_set.find_row(pk) is not None]

    def select_rows(self, document_mask: np.ndarray) -> np.ndarray:
        """Return the rows of the scored documents in `document_mask`, by ascending document id."""
        rows = self.rows_by_document[document_mask]
        return rows[rows >= 0]

    def find_canonical_ids(self, collection: Collection) -> np.ndarray:
        return find_canonical_ids(collection, self.suggestions.topic_ids)


def get_suggestions(collection: Collection) -> CurrentSuggestions | None:
    """Return None if the current run has stored none."""
    if (run := collection.current_run) is None:
        return None
    if not get_few_shot_weight(run):
        return get_ensemble_suggestions(run, get_document_set(collection))
    if not (rows := _fetch_latest_few_shot_blob(run.pk)):
        return None
    return _align_suggestions(_load_few_shot_suggestions(run, rows[0][0]), get_document_set(collection))


def get_ensemble_suggestions(run: Run, document_set: DocumentSet) -> CurrentSuggestions | None:
    """The suggestions of `run` for its own documents and for those imported since, or None if there are none."""
    blobs = tuple(_fetch_ensemble_blobs(run.pk))
    return _align_suggestions(_load_ensemble_suggestions(run, blobs), document_set) if blobs else None


def list_suggested_topics(collection: Collection, document_ids: Iterable[int]) -> list[Suspect]:
    """The additions that nobody has rejected, for those of `document_ids` that are unlabelled and have been scored.

    A score is the top probability. A merged topic has the maximum of its members' probabilities.
    """
    if not (current := get_suggestions(collection)):
        return []
    labels, topics, suggestions = get_current_labels(collection), get_canonical_topics(collection), current.suggestions
    suspects = []
    for document_id in document_ids:
        row = current.find_row(document_id)
        if row is None or labels.labelled[labels.document_set.find_row(document_id)]:
            continue
        changes: dict[Topic, SuggestedChange] = {}
        topic_ids = suggestions.topic_ids[suggestions.columns[row]].tolist()
        for topic_id, probability in zip(topic_ids, suggestions.probabilities[row].tolist(), strict=True):
            topic = topics.get(topic_id)
            if topic and topic.is_complete and document_id not in labels.verified.get_document_ids(topic.pk):
                is_default = probability > DEFAULT_THRESHOLD
                changes.setdefault(topic, SuggestedChange(topic, True, probability, is_default=is_default))
        score = max((change.probability for change in changes.values()), default=0)
        suspects.append(Suspect(document_id, score, list(changes.values())))
    return suspects


def format_few_shot_reason() -> str:
    return _("Estimated from the topic’s name, guideline, formula and labelled documents")


def list_suggested_documents(
    collection: Collection, topic: Topic, min_probability: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending ids of the documents with an open suggestion to add `topic`, and its probabilities."""
    labels = get_current_labels(collection)
    probabilities = np.full(len(labels.document_set), -1, np.float32)
    if ranked := get_current_ranking(collection):
        is_addition = (ranked.ranking.topic_indices == ranked.find_column(topic)) & ~ranked.ranking.is_given
        cells = np.flatnonzero(is_addition & (ranked.scores >= 0)[ranked.cell_rows])
        indices = find_sorted_indices(labels.document_set.ids, ranked.ranking.document_ids[ranked.cell_rows[cells]])
        probabilities[indices[indices >= 0]] = ranked.probabilities[cells[indices >= 0]]
    if current := get_suggestions(collection):
        is_scored = ~labels.has_manual_labels & (current.rows_by_document >= 0)
        rows, suggestions = current.select_rows(is_scored), current.suggestions
        is_topic = (current.find_canonical_ids(collection) == topic.pk)[suggestions.columns[rows]]
        probabilities[is_scored] = np.where(is_topic, suggestions.probabilities[rows], -1).max(axis=1)
    is_decided = labels.get_label_mask(topic) | labels.get_verified_mask(topic)
    is_listed = (probabilities >= max(min_probability, 0)) & ~is_decided
    return labels.document_set.ids[is_listed], probabilities[is_listed]


def iter_probability_batches(collection: Collection) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield (document ids, topic ids, probabilities (documents, topics)), by ascending document id.

    The documents are those without `has_manual_labels`. A merged topic has the maximum of its members' probabilities.
    A cell that is not stored is 0.
    """
    if not (current := get_suggestions(collection)):
        return
    rows = current.select_rows(~get_current_labels(collection).has_manual_labels)
    canonical_ids = current.find_canonical_ids(collection)
    topic_ids = np.unique(canonical_ids[canonical_ids >= 0])
    target_columns = find_sorted_indices(topic_ids, canonical_ids)  # -1 addresses a spare column
    for block in iter_blocks(len(rows), _BATCH_SIZE) if len(rows) else ():
        batch = current.suggestions.select_rows(rows[block])
        probabilities = np.zeros((len(batch.columns), len(topic_ids) + 1), np.float32)
        cells = np.arange(len(batch.columns))[:, None], target_columns[batch.columns]
        np.maximum.at(probabilities, cells, batch.probabilities)
        yield batch.document_ids, topic_ids, probabilities[:, :-1]


@compile_query
def _fetch_latest_few_shot_blob(run_id: int) -> QuerySet:
    blobs = Blob.objects.filter(run=run_id, name__startswith=FEW_SHOT_SUGGESTIONS_PREFIX)
    return blobs.order_by("-name").values_list("pk")[:1]


@compile_query
def _fetch_ensemble_blobs(run_id: int) -> QuerySet:
    is_suggestions = Q(name__startswith=SUGGESTIONS_BLOB_PREFIX) | Q(name__startswith=UNLABELLED_FEED_PREFIX)
    return Blob.objects.filter(is_suggestions, run=run_id).order_by("name").values_list("name", "pk")


@memoize(2)
def _load_few_shot_suggestions(run: Run, blob_id: UUID) -> StoredSuggestions:
    """`blob_id` is only part of the cache key: a later update may have deleted that blob."""
    _, arrays = read_latest_blob(run, FEW_SHOT_SUGGESTIONS_PREFIX)
    convergence = None
    if CONVERGENCE_KEY in arrays:
        label_count, recent_count, changed_fraction, has_converged = arrays[CONVERGENCE_KEY].tolist()
        convergence = Convergence(int(label_count), int(recent_count), changed_fraction, bool(has_converged))
    return StoredSuggestions(Suggestions.from_arrays(arrays), convergence)


@memoize(4)
def _load_ensemble_suggestions(run: Run, blobs: tuple[tuple[str, UUID], ...]) -> StoredSuggestions:
    snapshot, blocks = get_run_snapshot(run), []
    for name, blob_id in blobs:
        if name.startswith(UNLABELLED_FEED_PREFIX):
            blocks.append(Suggestions.from_arrays(read_arrays(blob_id)))
        else:
            ranking, document_set = Ranking.from_arrays(read_arrays(blob_id)), snapshot.document_set
            content_ids = document_set.content_ids[np.searchsorted(document_set.ids, ranking.document_ids)]
            blocks.append(Suggestions.from_ranking(ranking, snapshot.topic_ids, content_ids))
    suggestions = Suggestions.concatenate(blocks)
    thresholds = None if is_single_label_run(run) else np.full(len(snapshot.topic_ids), DEFAULT_THRESHOLD)
    order = order_by_informativeness(suggestions.to_matrix(), thresholds, None, snapshot.labels.sum(axis=0))
    return StoredSuggestions(suggestions.select_rows(order))


@memoize(4)
def _align_suggestions(stored: StoredSuggestions, document_set: DocumentSet) -> CurrentSuggestions:
    return CurrentSuggestions(stored.suggestions, stored.convergence, document_set)
