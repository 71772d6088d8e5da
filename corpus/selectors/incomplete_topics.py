"""The labels that documents would have without the decisions on incomplete topics.

Accepting a new topic can make an unlabelled document labelled, or replace its only label. Until that topic is complete,
other topics are trained and evaluated on the document's earlier state.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np

from corpus.label_pairs import LabelPairs
from corpus.label_state import LabelState
from corpus.models import Action, Collection, Decision, Document, Topic
from corpus.selectors.history import LogReplayer
from corpus.selectors.topics import get_canonical_topics
from rubricator.db.bulk import BATCH_SIZE, build_id_subquery, fetch_integer_columns


@dataclass(frozen=True, eq=False)
class RestoredLabels:
    """The earlier state of some documents. Arrays have shape (documents,), in no particular order."""

    document_ids: np.ndarray
    labelled: np.ndarray
    main_topic_ids: np.ndarray  # 0 if there is none
    automation: np.ndarray
    labels: LabelPairs
    verified: LabelPairs
    automatic_cells: LabelPairs

    @classmethod
    def from_states(cls, states: Mapping[int, LabelState]) -> RestoredLabels:
        rows = [(pk, state.labelled, state.main_topic_id or 0, state.automation) for pk, state in states.items()]
        document_ids, labelled, main_topic_ids, automation = np.array(rows, np.int64).reshape(-1, 4).T

        def collect_pairs(get_topic_ids: Callable[[LabelState], Iterable[int]]) -> LabelPairs:
            return LabelPairs.from_ids((pk, topic_id) for pk in states for topic_id in get_topic_ids(states[pk]))

        return cls(
            document_ids,
            labelled == 1,
            main_topic_ids,
            automation,
            collect_pairs(lambda state: state.topic_ids),
            collect_pairs(lambda state: state.verified),
            collect_pairs(lambda state: state.automatic_ids | state.automatically_removed_ids),
        )

    def replace_documents(self, stale_ids: np.ndarray, other: RestoredLabels) -> RestoredLabels:
        """Return a copy without `stale_ids`, plus `other`, whose documents must be among `stale_ids`."""
        is_kept = ~np.isin(self.document_ids, stale_ids)
        return RestoredLabels(
            np.concatenate([self.document_ids[is_kept], other.document_ids]),
            np.concatenate([self.labelled[is_kept], other.labelled]),
            np.concatenate([self.main_topic_ids[is_kept], other.main_topic_ids]),
            np.concatenate([self.automation[is_kept], other.automation]),
            self.labels.exclude_documents(stale_ids) | other.labels,
            self.verified.exclude_documents(stale_ids) | other.verified,
            self.automatic_cells.exclude_documents(stale_ids) | other.automatic_cells,
        )


def list_accepted_document_ids(collection: Collection) -> np.ndarray:
    """Return the ascending ids of the documents, in use or not, that a decision has given an incomplete topic."""
    return _fetch_accepted_ids(_load_start_positions(collection))


def load_restored_labels(collection: Collection, document_ids: np.ndarray) -> RestoredLabels:
    """Replay those of `document_ids` that a decision has given an incomplete topic."""
    start_by_topic, replayer, states = _load_start_positions(collection), LogReplayer(collection), {}
    filters = {"document__in": build_id_subquery(document_ids.tolist())} if len(document_ids) <= BATCH_SIZE else {}
    accepted_ids = _fetch_accepted_ids(start_by_topic, **filters)
    for ids in batched(accepted_ids[np.isin(accepted_ids, document_ids)].tolist(), BATCH_SIZE):
        documents = list(Document.objects.filter(pk__in=build_id_subquery(ids)))
        for pk, history in replayer.load_histories(documents).items():
            decisions = _exclude_decisions(history.decisions, start_by_topic)
            file_state = history.get_file_labels(skip_repeated_decisions=True)
            states[pk] = replayer.replay_history(replace(history, decisions=decisions), file_state)
    return RestoredLabels.from_states(states)


def _fetch_accepted_ids(topic_ids: Iterable[int], **filters: object) -> np.ndarray:
    decisions = Decision.objects.active(Action.REPLAYED_KINDS).filter(present=True, **filters)
    return np.unique(fetch_integer_columns(decisions.filter(topic__in=build_id_subquery([*topic_ids])), "document")[0])


def _load_start_positions(collection: Collection) -> dict[int, int]:
    """Return, by the id of each incomplete topic, the action id at which it first became incomplete, or 0."""
    canonical_topics = get_canonical_topics(collection)
    topic_ids = [
        pk
        for pk in Topic.objects.filter(collection=collection, is_complete=False).values_list("pk", flat=True)
        if pk in canonical_topics and not canonical_topics[pk].is_complete
    ]
    changes = collection.actions.filter(kind__in=[Action.Kind.COMPLETION, Action.Kind.REOPENING]).order_by("-pk")
    first_positions = {
        topic_id: pk if kind == Action.Kind.REOPENING else 0
        for pk, kind, topic_id in changes.values_list("pk", "kind", "into")
    }
    return {pk: first_positions.get(pk, 0) for pk in topic_ids}


def _exclude_decisions(decisions: Sequence[Decision], start_by_topic: Mapping[int, int]) -> list[Decision]:
    """Omit one document's decisions on incomplete topics, and the removals that an exclusive one brought with it."""
    omitted = {
        decision.pk: decision
        for decision in decisions
        if decision.topic_id and decision.action_id > start_by_topic.get(decision.topic_id, decision.action_id)
    }
    replacing_ids = {decision.action_id for decision in omitted.values() if decision.exclusive and decision.present}
    return [
        decision for decision in decisions if decision.pk not in omitted and decision.action_id not in replacing_ids
    ]
