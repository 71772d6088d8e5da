"""The documents that were imported, replaced or restored after a run: which are scored, and which await it."""

from typing import NamedTuple
from uuid import UUID

import numpy as np
from django.db.models import QuerySet
from scipy import sparse

from corpus.label_pairs import LabelPairs
from corpus.models import Action, Collection, Decision, Run
from corpus.selectors.blobs import read_arrays
from corpus.selectors.complete_labels import get_complete_labels
from corpus.selectors.labels import CurrentLabels, get_current_labels
from corpus.selectors.runs import get_run_snapshot, list_run_blob_ids
from review.blob_names import FEEDBACK_CONTEXT_BLOB, LABELLED_FEED_PREFIX, LABELLED_RANKING_BLOB
from review.ranking.feed import RankedDocuments
from review.ranking.result import Ranking
from review.selectors.ranking import load_feed_batch
from review.selectors.suggestions import get_ensemble_suggestions
from rubricator.core.arrays import find_sorted_indices
from rubricator.core.cache import memoize
from rubricator.db.bulk import fetch_integer_columns

MAX_FEED_SIZE = 20_000  # labelled documents, and as many unlabelled ones, for each run; the rest await the next run


class FeedSelection(NamedTuple):
    """The rows that make up the ranking of the suspects: the run's, and then those of `blob_ids`, in this order."""

    blob_ids: tuple[UUID, ...] = ()
    dropped_rows: tuple[int, ...] = ()  # another row of the same document supersedes each


class LabelledFeed(NamedTuple):
    selection: FeedSelection
    pending_ids: np.ndarray  # of the documents that await scoring, newest first


def select_labelled_feed(collection: Collection, run: Run) -> LabelledFeed:
    """A document's row is its first one that has its current text and labels. Without one, the document is pending."""
    if not _has_later_imports(collection, run) or not (ranked := load_run_ranking(run)):
        return LabelledFeed(FeedSelection(), np.arange(0))
    blob_ids, labels = tuple(list_run_blob_ids(run, LABELLED_FEED_PREFIX)), get_complete_labels(collection)
    batches, topic_ids = [ranked, *map(load_feed_batch, blob_ids)], get_run_snapshot(run).topic_ids
    [relabelled_ids] = fetch_integer_columns(Decision.objects.filter(action__in=_filter_later_imports(run)), "document")
    document_ids = np.concatenate([batch.ranking.document_ids for batch in batches])
    is_valid = np.concatenate([_find_valid_rows(batch, labels, topic_ids, relabelled_ids) for batch in batches])
    order = np.argsort(~is_valid, kind="stable")
    dropped_rows = np.delete(order, np.unique(document_ids[order], return_index=True)[1])
    is_pending = _find_rankable_documents(labels, run) & ~labels.document_set.make_mask(document_ids[is_valid])
    capacity = max(MAX_FEED_SIZE - (len(document_ids) - len(ranked.content_ids)), 0)
    selection = FeedSelection(blob_ids, tuple(sorted(dropped_rows.tolist())))
    return LabelledFeed(selection, labels.document_set.ids[is_pending][::-1][:capacity])


def list_unscored_unlabelled_ids(collection: Collection, run: Run) -> np.ndarray:
    """The documents that await suggestions from the ensemble of `run`, newest first."""
    if not _has_later_imports(collection, run):
        return np.arange(0)
    labels, capacity = get_current_labels(collection), MAX_FEED_SIZE
    is_pending = ~labels.has_manual_labels
    if current := get_ensemble_suggestions(run, labels.document_set):
        is_pending &= current.rows_by_document < 0
        capacity -= len(current.suggestions.document_ids) - (~get_run_snapshot(run).labelled).sum()
    return labels.document_set.ids[is_pending][::-1][: max(capacity, 0)]


def load_run_ranking(run: Run) -> RankedDocuments | None:
    """The labelled documents of `run`, or None if it has ranked none. An old run has empty `context_arrays`."""
    if not (ranking_blob_ids := list_run_blob_ids(run, LABELLED_RANKING_BLOB)):
        return None
    return _load_run_ranking(run, *ranking_blob_ids, *list_run_blob_ids(run, FEEDBACK_CONTEXT_BLOB))


def build_label_matrix(pairs: LabelPairs, document_ids: np.ndarray, topic_ids: np.ndarray) -> sparse.csr_array:
    """(documents, topics) bool, for the ascending `document_ids` and `topic_ids`. Other pairs are omitted."""
    rows, columns = (
        find_sorted_indices(document_ids, pairs.document_ids),
        find_sorted_indices(topic_ids, pairs.topic_ids),
    )
    is_kept = (rows >= 0) & (columns >= 0)
    cells = np.ones(is_kept.sum(), bool), (rows[is_kept], columns[is_kept])
    return sparse.csr_array(cells, shape=(len(document_ids), len(topic_ids)))


def _has_later_imports(collection: Collection, run: Run) -> bool:
    """An import that changes only labels keeps the `documents_version`."""
    return collection.documents_version != run.documents_version or _filter_later_imports(run).exists()


def _filter_later_imports(run: Run) -> QuerySet[Action]:
    return Action.objects.filter(collection=run.collection_id, pk__gt=run.last_action, kind__in=Action.IMPORT_KINDS)


@memoize(4)
def _load_run_ranking(run: Run, ranking_blob_id: UUID, context_blob_id: UUID | None = None) -> RankedDocuments:
    ranking, document_set = Ranking.from_arrays(read_arrays(ranking_blob_id)), get_run_snapshot(run).document_set
    content_ids = document_set.content_ids[np.searchsorted(document_set.ids, ranking.document_ids)]
    return RankedDocuments(ranking, content_ids, read_arrays(context_blob_id) if context_blob_id else {})


def _find_valid_rows(
    batch: RankedDocuments, labels: CurrentLabels, topic_ids: np.ndarray, relabelled_ids: np.ndarray
) -> np.ndarray:
    """(rows,) bool: the document is in use with this text, and no import has changed its unverified labels."""
    ranking, document_set = batch.ranking, labels.document_set
    indices = find_sorted_indices(document_set.ids, ranking.document_ids)
    is_valid = (indices >= 0) & (np.append(document_set.content_ids, -1)[indices] == batch.content_ids)
    relabelled = ranking.select_rows(np.flatnonzero(is_valid & np.isin(ranking.document_ids, relabelled_ids)))
    cells = relabelled.document_ids[relabelled.compute_cell_rows()], topic_ids[relabelled.topic_indices]
    given = LabelPairs.from_ids(np.column_stack(cells)[relabelled.is_given])
    current = labels.labels.filter_documents(relabelled.document_ids)
    changed = ((given - current) | (current - given)) - labels.verified
    return is_valid & ~np.isin(ranking.document_ids, changed.document_ids[np.isin(changed.topic_ids, topic_ids)])


def _find_rankable_documents(labels: CurrentLabels, run: Run) -> np.ndarray:
    """(documents,) bool: labelled, not by people alone, and only with topics that have labels in `run`."""
    snapshot, make_mask = get_run_snapshot(run), labels.document_set.make_mask
    is_unlearned = ~np.isin(labels.labels.topic_ids, snapshot.topic_ids[np.diff(snapshot.labels.indptr) > 0])
    is_decided = make_mask(labels.verified.document_ids) & ~make_mask((labels.labels - labels.verified).document_ids)
    return labels.has_manual_labels & ~is_decided & ~make_mask(labels.labels.document_ids[is_unlearned])
