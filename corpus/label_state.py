"""One document's labels, and the transitions that log events apply to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from corpus.models import Decision, Document


@dataclass
class LabelState:
    labelled: bool
    topic_ids: list[int] = field(default_factory=list)
    main_topic_id: int | None = None
    verified: dict[int, bool] = field(default_factory=dict)
    automatic_ids: set[int] = field(default_factory=set)  # the labels that only an automatic action has given
    automatically_removed_ids: set[int] = field(default_factory=set)
    # Set only by a replay.
    is_provisional: bool = field(default=False, compare=False)  # `labelled` only because of automatic labels
    is_closed: bool = field(default=False, compare=False)  # a user has decided that it has no other topic
    # The document's fields, set only by `load_label_states`.
    stored_automation: int = field(default=Document.Automation.NONE, compare=False)
    version: int | None = field(default=None, compare=False)
    content_id: int | None = field(default=None, compare=False)

    @classmethod
    def from_file(cls, topic_ids: Sequence[int] | None, has_main: bool) -> LabelState:
        return cls(
            topic_ids is not None,
            list(dict.fromkeys(topic_ids or [])),
            topic_ids[0] if topic_ids and has_main else None,
        )

    def copy(self) -> LabelState:
        return LabelState(
            self.labelled,
            [*self.topic_ids],
            self.main_topic_id,
            {**self.verified},
            {*self.automatic_ids},
            {*self.automatically_removed_ids},
            self.is_provisional,
            self.is_closed,
        )

    @property
    def automation(self) -> Document.Automation:
        if self.is_provisional:
            return Document.Automation.FULL
        has_changes = self.automatic_ids or self.automatically_removed_ids
        return Document.Automation.PARTIAL if has_changes else Document.Automation.NONE

    def has_same_topics(self, other: LabelState) -> bool:
        """Compare the topic sets, ignoring their order and the main topic."""
        return self.labelled == other.labelled and set(self.topic_ids) == set(other.topic_ids)

    def apply_decision(
        self, decision: Decision, *, unmerged_topic_ids: Sequence[int] = (), is_same_text: bool = True
    ) -> None:
        """Apply a user's decision in place.

        `unmerged_topic_ids` were merged into the decision's topic when it was made, by merges since undone.
        If `is_same_text` is false, the text has been replaced: a correction still applies, but verifies nothing.
        """
        if decision.topic_id is None:
            self.labelled, self.is_provisional = True, False
            if decision.exclusive and is_same_text:
                for topic_id in [topic_id for topic_id in self.topic_ids if not self.verified.get(topic_id)]:
                    self._set_label(topic_id, False)
            self.is_closed |= is_same_text and not self.topic_ids
            return
        if not (is_same_text or decision.is_change or decision.main):
            return
        topic_ids = [*unmerged_topic_ids, decision.topic_id]
        if decision.present:
            topic_ids = [topic_id for topic_id in topic_ids if topic_id in self.topic_ids] or [decision.topic_id]
            if decision.exclusive:
                for other_id in [other_id for other_id in self.topic_ids if other_id != topic_ids[-1]]:
                    self._set_label(other_id, False)
                    self.verified.pop(other_id, None)
                topic_ids = topic_ids[-1:]
                self.automatically_removed_ids.clear()
            self.is_provisional = False
            self.is_closed &= not decision.is_change
        for topic_id in topic_ids:
            if decision.present and decision.was_present and topic_id not in self.topic_ids:
                self.topic_ids.insert(0, topic_id)  # it predates the labels of the file that dropped it
            self._set_label(topic_id, decision.present)
            self.main_topic_id = topic_id if decision.main else self.main_topic_id
            if is_same_text:
                self.verified[topic_id] = decision.present
            else:
                self.verified.pop(topic_id, None)

    def select_automatic_cells(self, presence_by_topic: Mapping[int, bool], exclusive: bool) -> dict[int, bool]:
        """Return the part of an automatic update that contradicts no user's decision.

        A blocked addition blocks the whole update. With `exclusive`, so does any other label that would remain.
        """
        present_ids = {topic_id for topic_id, present in presence_by_topic.items() if present}
        if any(self.verified.get(topic_id) is False for topic_id in present_ids):
            return {}
        if self.is_closed and not (self.topic_ids and present_ids.issuperset(self.topic_ids)):
            return {}
        cells = {pk: present for pk, present in presence_by_topic.items() if present or not self.verified.get(pk)}
        return {} if exclusive and not cells.keys() >= set(self.topic_ids) else cells

    def apply_automatic_cells(self, presence_by_topic: Mapping[int, bool], exclusive: bool, provisional: bool) -> None:
        """Apply an automatic update in place. `exclusive` and `provisional` are the fields of its decisions."""
        if provisional and self.labelled and not self.is_provisional:
            return
        cells = self.select_automatic_cells(presence_by_topic, exclusive)
        for topic_id, present in cells.items():
            if present and topic_id not in self.topic_ids:
                is_restored = topic_id in self.automatically_removed_ids
                self.is_provisional |= not self.labelled
                self._set_label(topic_id, True)
                self.automatic_ids |= set() if is_restored else {topic_id}
        for topic_id, present in cells.items():
            if not present and topic_id in self.topic_ids:
                was_automatic = topic_id in self.automatic_ids
                self._set_label(topic_id, False)
                self.automatically_removed_ids |= set() if was_automatic else {topic_id}

    def apply_merge(self, merged_id: int | None, into_id: int | None) -> None:
        assert merged_id and into_id
        if self.automatic_ids or self.automatically_removed_ids:
            self._merge_automatic_cells(merged_id, into_id)
        self.topic_ids = list(
            dict.fromkeys(into_id if topic_id == merged_id else topic_id for topic_id in self.topic_ids)
        )
        self.main_topic_id = into_id if self.main_topic_id == merged_id else self.main_topic_id
        # Accepting either topic accepts their union. A rejection of the target stays unless the merge adds its label.
        if self.verified.pop(merged_id, None):
            self.verified[into_id] = True
        elif self.verified.get(into_id) is False and into_id in self.topic_ids:
            del self.verified[into_id]

    def _merge_automatic_cells(self, merged_id: int, into_id: int) -> None:
        """The target is automatic only if all its members are. An automatic member does not override its rejection."""
        if merged_id in self.automatic_ids and self.verified.get(into_id) is False:
            self._set_label(merged_id, False)
        member_ids = {merged_id, into_id}
        present_ids, was_removed = member_ids.intersection(self.topic_ids), member_ids & self.automatically_removed_ids
        is_automatic = present_ids and present_ids <= self.automatic_ids and not was_removed
        self.automatic_ids = self.automatic_ids - member_ids | ({into_id} if is_automatic else set())
        self.automatically_removed_ids -= member_ids
        if was_removed and not present_ids:
            self.automatically_removed_ids.add(into_id)

    def _set_label(self, topic_id: int, present: bool) -> None:
        self.automatic_ids.discard(topic_id)
        self.automatically_removed_ids.discard(topic_id)
        if present:
            self.labelled = True
            self.topic_ids += [] if topic_id in self.topic_ids else [topic_id]
        else:
            self.topic_ids = [other_id for other_id in self.topic_ids if other_id != topic_id]
            self.main_topic_id = None if self.main_topic_id == topic_id else self.main_topic_id
            if self.is_provisional and not self.topic_ids:
                self.labelled = self.is_provisional = False
