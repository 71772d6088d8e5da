"""The source labels, which imports alone determine, and their difference from the current labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
from django.db.models import Max

from corpus.label_pairs import LabelPairs
from corpus.label_state import LabelState
from corpus.models import Action, Collection, Decision, Document
from corpus.selectors.complete_labels import get_complete_labels
from corpus.selectors.history import LogReplayer
from corpus.selectors.labels import CurrentLabels, get_current_labels
from rubricator.core.cache import memoize
from rubricator.db.bulk import build_id_subquery, fetch_integer_columns


def replay_source_labels(
    collection: Collection, document_ids: Iterable[int], until: int | None = None
) -> dict[int, LabelState]:
    """Replay imports and merges without users' decisions, up to the action id `until`. Keyed by document id.

    Corrections that were exported and imported again still count as users' decisions.
    """
    replayer, states = LogReplayer(collection, until), {}
    for ids in batched(document_ids, 10_000):
        histories = replayer.load_histories(
            list(Document.objects.filter(pk__in=build_id_subquery(ids))), with_decisions=False
        )
        for pk, history in histories.items():
            states[pk] = replayer.apply_merges(history.get_file_labels(skip_repeated_decisions=True))
    return states


@dataclass(frozen=True, eq=False)
class SourceLabels:
    """The documents in use that an import has labelled. Labelling any other document is not a correction."""

    document_ids: np.ndarray  # ascending
    labels: LabelPairs

    @classmethod
    def from_collection(cls, collection: Collection) -> SourceLabels:
        """Returns the same object until the next import or merge. Incomplete topics are omitted."""
        source_changes = collection.actions.filter(Action.build_source_change_filter())
        last_change_id = source_changes.aggregate(last=Max("pk"))["last"]
        incomplete_ids = get_current_labels(collection).incomplete_topic_ids
        return _load_source_labels(collection, collection.documents_version, last_change_id, incomplete_ids)


@dataclass
class LabelDiff:
    source: SourceLabels
    current: CurrentLabels

    @cached_property
    def corrected(self) -> LabelPairs:
        """An automatic change is no correction, so its cell keeps the source's value."""
        labels, automatic_cells = self.current.labels, self.current.automatic_cells
        if len(automatic_cells.keys):
            labels = (labels - automatic_cells) | (self.source.labels & automatic_cells)
        return labels.filter_documents(self.source.document_ids)

    @cached_property
    def added(self) -> LabelPairs:
        return self.corrected - self.source.labels

    @cached_property
    def removed(self) -> LabelPairs:
        return self.source.labels - self.corrected

    @property
    def confirmed(self) -> LabelPairs:
        return (self.current.verified & self.source.labels) - self.removed

    @property
    def changed_document_ids(self) -> np.ndarray:
        return np.unique((self.added | self.removed).document_ids)

    @property
    def newly_labelled_count(self) -> int:
        """The number of labelled documents that have no source labels."""
        return int(self.current.has_manual_labels.sum()) - len(self.source.document_ids)


@memoize(4)
def _load_source_labels(
    collection: Collection, documents_version: object, last_source_change_id: int | None, incomplete_ids: frozenset[int]
) -> SourceLabels:
    current_labels = get_complete_labels(collection)
    labelled_ids = current_labels.document_set.ids[current_labels.labelled]
    # Only documents with a decision can differ from the source, so only they are replayed.
    decisions = Decision.objects.filter(action__collection=collection, action__kind__in=Action.REPLAYED_KINDS)
    decided_ids = np.intersect1d(labelled_ids, fetch_integer_columns(decisions, "document")[0])
    states = replay_source_labels(collection, decided_ids.tolist())
    document_ids = np.setdiff1d(
        labelled_ids, [document_id for document_id, state in states.items() if not state.labelled]
    )
    replayed = LabelPairs.from_ids(
        (document_id, topic_id) for document_id, state in states.items() for topic_id in state.topic_ids
    )
    labels = current_labels.labels.exclude_documents(decided_ids) | replayed.exclude_topics(incomplete_ids)
    return SourceLabels(document_ids, labels)
