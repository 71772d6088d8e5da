"""Event sourcing: a document's state as a function of the imports in use, in their order, and then of the log.

The first import in use provides the source labels and the split. Later ones override its content and labels. Merges and
users' decisions are replayed over the result, so no import can override them. Automatic labels are replayed with them,
except where they contradict an earlier decision, the text has been replaced, or a label that they depend on is absent.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import cast

from corpus.fingerprints import TextKey, make_text_key
from corpus.label_state import LabelState
from corpus.models import Action, Collection, Content, Decision, Document, Import, Revision
from rubricator.db.bulk import build_id_subquery


@dataclass
class DocumentHistory:
    """The inputs to one document's state."""

    revisions: list[Revision]  # of the imports in use, in their order; if none is in use, the document's own fields
    decisions: list[Decision]  # by users or automatic, not undone
    has_stored_revisions: bool
    text_keys: dict[int, TextKey]  # by content id; filled if there are decisions, or revisions with `keeps_content`

    @cached_property
    def content_id(self) -> int:
        content_id = self.revisions[0].content_id
        for revision in self.revisions[1:]:
            if not revision.keeps_content or self.text_keys[content_id] != self.text_keys[revision.content_id]:
                content_id = revision.content_id
        return content_id

    def get_file_labels(self, *, skip_repeated_decisions: bool = False) -> LabelState:
        first_revision, *later_revisions = self.revisions
        state = LabelState.from_file(first_revision.topics, first_revision.has_main)
        for revision in later_revisions:
            if not (revision.keeps_labels or (skip_repeated_decisions and revision.repeats_decisions)):
                state = override_labels(state, revision)
        return state


def override_labels(state: LabelState, revision: Revision) -> LabelState:
    """Apply `revision` to `state`. If it has no labels, or no main topic, the earlier value is retained."""
    if revision.topics is None:
        return state
    result = LabelState.from_file(revision.topics, revision.has_main)
    if result.has_same_topics(state):
        result.topic_ids = state.topic_ids
    if result.main_topic_id is None and state.main_topic_id in result.topic_ids:
        result.main_topic_id = state.main_topic_id
    return result


def make_source_revision(document: Document) -> Revision:
    """Return an unsaved revision equivalent to the document's own fields."""
    return Revision(
        imported_id=document.imported_id,
        document_id=document.pk,
        content_id=document.content_id,
        split=document.split,
        labels=document.source_labels,
        topics=document.source_topics,
        has_main=document.source_main,
    )


class LogReplayer:
    """Computes label states. It reads a collection's imports and merges once: as of now, or of action id `until`."""

    def __init__(self, collection: Collection, until: int | None = None) -> None:
        self._collection, self._until = collection, until
        merges = collection.actions.filter(kind=Action.Kind.MERGE).order_by("pk")
        rows = merges.values_list("pk", "merged", "into", "undone_by")
        self._merges = [
            _Merge(pk, merged_id, into_id, undo_id if undo_id and self._includes_action(undo_id) else None)
            for pk, merged_id, into_id, undo_id in rows
            if self._includes_action(pk)
        ]
        self._active_merges = [merge for merge in self._merges if merge.undo_id is None]

    def load_histories(
        self, documents: Sequence[Document], *, with_decisions: bool = True
    ) -> dict[int, DocumentHistory]:
        """Return the histories by document id."""
        ids = build_id_subquery([document.pk for document in documents])
        revisions, decisions = defaultdict(list), defaultdict(list)
        for revision in Revision.objects.filter(document__in=ids):
            revisions[revision.document_id].append(revision)
        if with_decisions:
            active_decisions = Decision.objects.active(Action.REPLAYED_KINDS).filter(document__in=ids)
            for decision in active_decisions.select_related("action"):
                decisions[decision.document_id].append(decision)

        histories, text_keys, content_ids = {}, dict[int, TextKey](), set[int]()
        for document in documents:
            stored_revisions = revisions[document.pk]
            active_revisions = [
                revision for revision in stored_revisions if revision.imported_id in self._import_positions
            ]
            active_revisions.sort(key=lambda revision: self._import_positions[revision.imported_id])
            history = DocumentHistory(
                active_revisions or [make_source_revision(document)],
                decisions[document.pk],
                bool(stored_revisions),
                text_keys,
            )
            histories[document.pk] = history
            if history.decisions or any(revision.keeps_content for revision in active_revisions):
                content_ids.update(revision.content_id for revision in history.revisions)
                content_ids.update(decision.content_id for decision in history.decisions if decision.content_id)
        text_keys |= load_text_keys(content_ids)
        return histories

    def replay_history(
        self, history: DocumentHistory, file_state: LabelState | None = None, text_key: TextKey | None = None
    ) -> LabelState:
        """Return the current state, or the hypothetical one for another `file_state` and `text_key`."""
        state = file_state.copy() if file_state else history.get_file_labels()
        if not history.decisions:
            return self.apply_merges(state)
        text_key = text_key or history.text_keys[history.content_id]
        events: list[_Merge | Decision] = [*self._active_merges, *history.decisions]
        for _action_id, (event, *other_events) in groupby(sorted(events, key=_get_log_position), _get_action_id):
            if isinstance(event, _Merge):
                state.apply_merge(event.merged_id, event.into_id)
                continue
            decisions = cast(list[Decision], [event, *other_events])
            is_same_text = event.content_id is None or history.text_keys[event.content_id] == text_key
            if event.action.kind != Action.Kind.AUTOMATIC:
                for decision in decisions:
                    state.apply_decision(
                        decision, unmerged_topic_ids=self._list_unmerged_topics(decision), is_same_text=is_same_text
                    )
                state.is_closed |= is_same_text and any(row.exclusive and row.present for row in decisions)
            elif is_same_text and event.action.imported_id in (None, *(row.imported_id for row in history.revisions)):
                self._apply_automatic_decisions(state, decisions)
        return state

    def apply_merges(self, state: LabelState) -> LabelState:
        """Return a copy of `state` with merged topics replaced by their targets."""
        state = state.copy()
        for merge in self._active_merges:
            if merge.merged_id in state.topic_ids:
                state.apply_merge(merge.merged_id, merge.into_id)
        return state

    def _apply_automatic_decisions(self, state: LabelState, decisions: Sequence[Decision]) -> None:
        """`decisions` are those of one action on one document.

        Those with `was_present` are preconditions of its additions: a subtopic is not added once a file has removed the
        topic that was split. An exclusive update has its own check, in `LabelState.select_automatic_cells`.
        """
        presence_by_topic, has_unmet_precondition = dict[int, bool](), False
        for decision in decisions:
            assert decision.topic_id
            topic_ids = [*self._list_unmerged_topics(decision), decision.topic_id]
            label_ids = [topic_id for topic_id in topic_ids if topic_id in state.topic_ids]
            has_unmet_precondition |= decision.was_present and not label_ids
            if decision.present:
                topic_ids = label_ids or [decision.topic_id]
            presence_by_topic |= dict.fromkeys(topic_ids, decision.present)
        exclusive = any(decision.exclusive for decision in decisions)
        if exclusive or not (has_unmet_precondition and any(presence_by_topic.values())):
            state.apply_automatic_cells(presence_by_topic, exclusive, decisions[0].provisional)

    def _includes_action(self, action_id: int) -> bool:
        return self._until is None or action_id <= self._until

    @cached_property
    def _import_positions(self) -> dict[int, int]:
        """The position of each import in use, by import id."""
        imports = self._collection.imports.exclude(state=Import.State.PENDING)
        active_ids = set(
            imports.filter(state=Import.State.PUBLISHED, withdrawal_pending=False).values_list("pk", flat=True)
        )
        if self._until is not None:
            imports = imports.filter(last_action__lte=self._until)
            kinds = [Action.Kind.WITHDRAWAL, Action.Kind.RESTORATION]
            later_actions = self._collection.actions.filter(pk__gt=self._until, kind__in=kinds)
            for import_id, kind in later_actions.order_by("-pk").values_list("imported", "kind"):
                active_ids = active_ids | {import_id} if kind == Action.Kind.WITHDRAWAL else active_ids - {import_id}
        return {pk: position for pk, position in imports.values_list("pk", "position") if position and pk in active_ids}

    def _list_unmerged_topics(self, decision: Decision) -> list[int]:
        """Return the ids of the topics merged into the decision's topic when it was made, by merges since undone."""
        if len(self._active_merges) == len(self._merges):
            return []
        position = _get_log_position(decision)[0]
        member_ids, unmerged_ids = {decision.topic_id}, []
        for merge in reversed(self._merges):
            was_active = merge.action_id < position and (merge.undo_id is None or position < merge.undo_id)
            if was_active and merge.into_id in member_ids:
                member_ids.add(merge.merged_id)
                unmerged_ids += [merge.merged_id] if merge.undo_id else []
        return unmerged_ids


@dataclass(frozen=True)
class _Merge:
    action_id: int
    merged_id: int
    into_id: int
    undo_id: int | None


def _get_action_id(event: _Merge | Decision) -> int:
    return event.action_id


def _get_log_position(event: _Merge | Decision) -> tuple[int, int]:
    if isinstance(event, _Merge):
        return event.action_id, 0
    return event.action.copy_of_id or event.action_id, event.pk


def load_text_keys(content_ids: Iterable[int]) -> dict[int, TextKey]:
    if not (ids := list(content_ids)):
        return {}
    rows = Content.objects.filter(pk__in=build_id_subquery(ids)).values_list("pk", "fingerprint", "title")
    return {pk: make_text_key(fingerprint, title) for pk, fingerprint, title in rows}
