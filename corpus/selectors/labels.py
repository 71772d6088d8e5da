"""The current labels of a collection, cached in memory and updated incrementally from the action log."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

import numpy as np
from django.db.models import QuerySet

from corpus.label_pairs import LabelPairs
from corpus.metrics import is_mostly_automatic
from corpus.models import AutomaticRemoval, Collection, Document, Label, Topic, Verification
from corpus.selectors.log_follower import LogFollower, LogPosition, find_changes_since
from corpus.selectors.snapshots import DocumentSet, SplitMasks, get_document_set
from rubricator.core.arrays import find_sorted_indices
from rubricator.core.cache import memoize
from rubricator.db.bulk import build_id_subquery, fetch_integer_columns
from rubricator.db.compiled import compile_query

_MAX_INCREMENTAL_DOCUMENTS = 5000  # above this, a full reload is no slower


@dataclass(eq=False)
class CurrentLabels(SplitMasks):
    """Labels of the documents in use, as of one action. Masks are (documents,) bool, aligned with `document_set`."""

    document_set: DocumentSet
    last_action_id: int
    labels: LabelPairs
    verified: LabelPairs
    labelled: np.ndarray
    automatic_cells: LabelPairs  # the labels that an automatic action has added or removed
    automation: np.ndarray  # (documents,) int8, `Document.automation`
    incomplete_topic_ids: frozenset[int]

    @cached_property
    def unlabelled_ids(self) -> np.ndarray:
        """The ids of the unlabelled documents, ascending."""
        return self.document_set.ids[~self.labelled]

    @cached_property
    def automatic(self) -> LabelPairs:
        """The subset of `labels` that neither a file nor a user has given."""
        return self.automatic_cells & self.labels

    @cached_property
    def has_manual_labels(self) -> np.ndarray:
        """`labelled`, without the documents that have only automatic labels."""
        return self.labelled & (self.automation != Document.Automation.FULL)

    @cached_property
    def mostly_automatic_topic_ids(self) -> frozenset[int]:
        """The topics that `is_mostly_automatic` over the documents of the train and test splits."""
        manual_counts = self.labels.counts_by_topic - self.automatic.counts_by_topic
        automatic = self.automatic.filter_documents(self.document_set.ids[self.has_manual_labels])
        counts = automatic.counts_by_topic.items()
        return frozenset(pk for pk, count in counts if is_mostly_automatic(count, manual_counts[pk]))

    @cached_property
    def train(self) -> np.ndarray:
        return self.has_manual_labels & self.document_set.is_train

    @cached_property
    def test(self) -> np.ndarray:
        return self.has_manual_labels & ~self.document_set.is_train

    def select_testable(self, pairs: LabelPairs) -> LabelPairs:
        """Return the subset of `pairs` that test metrics may count."""
        if not len(self.automatic_cells.keys):
            return pairs
        return (pairs - self.automatic_cells).exclude_topics(self.mostly_automatic_topic_ids)

    def get_automatic_mask(self, topic: Topic) -> np.ndarray:
        return self._make_mask(self.automatic_cells.get_document_ids(topic.pk))

    def get_label_mask(self, topic: Topic) -> np.ndarray:
        return self._make_mask(self.labels.get_document_ids(topic.pk))

    def get_verified_mask(self, topic: Topic) -> np.ndarray:
        return self._make_mask(self.verified.get_document_ids(topic.pk))

    def _make_mask(self, document_ids: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(self.document_set), bool)
        mask[np.searchsorted(self.document_set.ids, document_ids)] = True
        return mask


def get_current_labels(collection: Collection) -> CurrentLabels:
    """The same object is returned until the labels change, so it can be a cache key."""
    follower = _get_follower(collection.documents_version, collection.train_on_everything)
    follower.catch_up(collection)
    assert follower.labels is not None
    return follower.labels


def get_topic_sizes(collection: Collection) -> dict[int, int]:
    """Return the current number of documents in use, by topic id."""
    return get_current_labels(collection).labels.counts_by_topic


@compile_query
def fetch_label_pairs(document_ids: list[int]) -> QuerySet:
    """Return (document id, topic id) rows."""
    return Label.objects.filter(document__in=build_id_subquery(document_ids)).values_list("document", "topic")


@compile_query
def fetch_verified_pairs(document_ids: list[int]) -> QuerySet:
    """Return (document id, topic id) rows."""
    return Verification.objects.filter(document__in=build_id_subquery(document_ids)).values_list("document", "topic")


class _LabelFollower(LogFollower):
    def __init__(self) -> None:
        super().__init__(LogPosition(0, None))  # differs from every real position, which forces the first load
        self.labels: CurrentLabels | None = None

    def _apply_changes(self, collection: Collection, start: LogPosition, end: LogPosition) -> None:
        updated = self.labels and _update_labels(collection, self.labels, end.action_id)
        self.labels = updated or _load_labels(collection, end.action_id)


@memoize(8)
def _get_follower(documents_version: UUID, train_on_everything: bool) -> _LabelFollower:
    return _LabelFollower()


def _load_labels(collection: Collection, last_action_id: int) -> CurrentLabels:
    document_set, topics = get_document_set(collection), Topic.objects.filter(collection=collection)
    labels = _load_pairs(Label, topic__in=topics).filter_documents(document_set.ids)
    verified = _load_pairs(Verification, topic__in=topics).filter_documents(document_set.ids)
    [unlabelled_ids] = fetch_integer_columns(Document.objects.filter(labelled=False, collection=collection), "pk")
    is_labelled = ~document_set.make_mask(unlabelled_ids)
    automatic_ids, levels = fetch_integer_columns(
        Document.objects.filter(automation__gt=0, collection=collection), "pk", "automation"
    )
    rows, automation = find_sorted_indices(document_set.ids, automatic_ids), np.zeros(len(document_set), np.int8)
    automation[rows[rows >= 0]] = levels[rows >= 0]
    automatic = LabelPairs.from_ids([])
    if automation.any():
        automatic = _load_pairs(Label, topic__in=topics, automatic=True) | _load_pairs(
            AutomaticRemoval, topic__in=topics
        )
        automatic = automatic.filter_documents(document_set.ids)
    incomplete_ids = _fetch_incomplete_topic_ids(collection)
    return CurrentLabels(
        document_set, last_action_id, labels, verified, is_labelled, automatic, automation, incomplete_ids
    )


def _update_labels(collection: Collection, previous: CurrentLabels, last_action_id: int) -> CurrentLabels | None:
    """Reload only the documents that changed since `previous`. Return None if a full reload is needed."""
    changed_ids, restructured_topic_ids = find_changes_since(collection, previous.last_action_id)
    if restructured_topic_ids or len(changed_ids) > _MAX_INCREMENTAL_DOCUMENTS:
        return None
    document_set = previous.document_set
    document_ids = [document_id for document_id in changed_ids if document_set.find_row(document_id) is not None]
    stale_ids, is_labelled = np.array(document_ids, np.int64), previous.labelled.copy()
    ids, labelled_values, levels = np.array(_fetch_document_states(document_ids), np.int64).reshape(-1, 3).T
    rows, automatic, automation = np.searchsorted(document_set.ids, ids), previous.automatic_cells, previous.automation
    is_labelled[rows] = labelled_values
    if levels.any() or automation[rows].any():
        automatic = automatic.exclude_documents(stale_ids) | LabelPairs.from_ids(_fetch_automatic_pairs(document_ids))
        automation = automation.copy()
        automation[rows] = levels
    labels, incomplete_ids = LabelPairs.from_ids(fetch_label_pairs(document_ids)), previous.incomplete_topic_ids
    # Creating a topic appends no action.
    if not all(len(previous.labels.get_document_ids(topic_id)) for topic_id in labels.counts_by_topic):
        incomplete_ids = _fetch_incomplete_topic_ids(collection)
    return CurrentLabels(
        document_set,
        last_action_id,
        previous.labels.exclude_documents(stale_ids) | labels,
        previous.verified.exclude_documents(stale_ids) | LabelPairs.from_ids(fetch_verified_pairs(document_ids)),
        is_labelled,
        automatic,
        automation,
        incomplete_ids,
    )


def _fetch_incomplete_topic_ids(collection: Collection) -> frozenset[int]:
    return frozenset(Topic.objects.in_use(collection).filter(is_complete=False).values_list("pk", flat=True))


def _load_pairs(model: type[Label | Verification | AutomaticRemoval], **filters: object) -> LabelPairs:
    columns = fetch_integer_columns(model.objects.filter(**filters), "document", "topic")
    return LabelPairs.from_ids(np.column_stack(columns))


@compile_query
def _fetch_document_states(document_ids: list[int]) -> QuerySet:
    return Document.objects.filter(pk__in=build_id_subquery(document_ids)).values_list("pk", "labelled", "automation")


@compile_query
def _fetch_automatic_pairs(document_ids: list[int]) -> QuerySet:
    labels = Label.objects.filter(document__in=build_id_subquery(document_ids), automatic=True)
    removals = AutomaticRemoval.objects.filter(document__in=build_id_subquery(document_ids))
    return (
        labels.order_by().values_list("document", "topic").union(removals.values_list("document", "topic")).order_by()
    )
