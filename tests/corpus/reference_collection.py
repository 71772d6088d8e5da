"""A reference model of imports, merges, decisions and automatic labels. It derives all state from the events."""

from dataclasses import dataclass, field


@dataclass
class Row:
    text: str
    note: str  # a metadata value
    labels: frozenset | None
    overrides_note: bool = True
    overrides_labels: bool = True


@dataclass(eq=False)
class Import:
    rows: dict[str, Row]
    in_use: bool = True


@dataclass(eq=False)
class Merge:
    merged: str
    into: str
    undone: bool = False


@dataclass(eq=False)
class Decision:
    key: str
    topic: str | None  # None is "no topic"
    present: bool
    text: str  # what its author saw
    is_change: bool
    members: dict[str, Merge]  # the topics that were merged into `topic` at the time
    undone: bool = False


@dataclass
class AutomaticUpdate:
    cells: dict[str, bool]
    text: str
    exclusive: bool
    provisional: bool  # no file or user had labelled the document
    preconditions: set[str]  # the labels without which it adds nothing


@dataclass(eq=False)
class AutomaticAction:
    members: dict[str, dict[str, Merge]]  # by topic, as in `Decision`
    updates: dict[str, AutomaticUpdate] = field(default_factory=dict)  # by key
    undone: bool = False


def expand_topic(topic, members, present, labels):
    """Return the topics that a decision on `topic` covers, now that some of the merges in `members` are undone."""
    topics = {topic} | {member for member, merge in members.items() if merge.undone}
    return (topics & labels or {topic}) if present else topics


@dataclass
class State:
    is_manually_labelled: bool
    labels: set
    manual_labels: set  # what `labels` would be without automatic actions
    verified: dict = field(default_factory=dict)
    has_no_topic: bool = False  # by a user's decision

    def apply_merge(self, merge):
        if self.verified.get(merge.into) is False and merge.merged not in self.manual_labels:
            self.labels -= {merge.merged}
        for labels in (self.labels, self.manual_labels):
            if merge.merged in labels:
                labels.remove(merge.merged)
                labels.add(merge.into)
        if self.verified.pop(merge.merged, False):
            self.verified[merge.into] = True
        elif merge.into in self.labels and not self.verified.get(merge.into, True):
            del self.verified[merge.into]

    def apply_decision(self, decision, is_same_text):
        if decision.topic is None:
            self.is_manually_labelled = True
            if decision.is_change and is_same_text:
                dropped = {topic for topic in self.labels if not self.verified.get(topic)}
                self.labels, self.manual_labels = self.labels - dropped, self.manual_labels - dropped
            self.has_no_topic |= is_same_text and not self.labels
        elif decision.is_change or is_same_text:
            topics = expand_topic(decision.topic, decision.members, decision.present, self.labels)
            for labels in (self.labels, self.manual_labels):
                (labels.update if decision.present else labels.difference_update)(topics)
            self.is_manually_labelled |= decision.present
            self.has_no_topic &= not (decision.present and decision.is_change)
            self.verified = {topic: present for topic, present in self.verified.items() if topic not in topics}
            self.verified |= dict.fromkeys(topics, decision.present) if is_same_text else {}

    def select_cells(self, cells, exclusive):
        additions = {topic for topic, present in cells.items() if present}
        permitted = {topic: present for topic, present in cells.items() if self.verified.get(topic, present) == present}
        is_blocked = (
            additions - permitted.keys()
            or (exclusive and self.labels - permitted.keys())
            or (self.has_no_topic and not (self.labels and self.labels <= additions))
        )
        return {} if is_blocked else permitted

    def apply_automatic_update(self, update, members):
        if update.provisional and self.is_manually_labelled:
            return
        for topic in update.preconditions:
            if not self.labels & expand_topic(topic, members.get(topic, {}), False, self.labels):
                return
        cells = {
            member: present
            for topic, present in update.cells.items()
            for member in expand_topic(topic, members.get(topic, {}), present, self.labels)
        }
        for topic, present in self.select_cells(cells, update.exclusive).items():
            (self.labels.add if present else self.labels.discard)(topic)


@dataclass
class ReferenceCollection:
    imports: list[Import] = field(default_factory=list)
    log: list[Merge | Decision | AutomaticAction] = field(default_factory=list)
    withdrawn_keys: set[str] = field(default_factory=set)

    def list_rows(self, key):
        return [imported.rows[key] for imported in self.imports if imported.in_use and key in imported.rows]

    def list_keys_in_use(self):
        keys = {key for imported in self.imports if imported.in_use for key in imported.rows}
        return keys - self.withdrawn_keys

    def get_content(self, key):
        """Return (text, note)."""
        first, *later = self.list_rows(key)
        text, note = first.text, first.note
        for row in later:
            if row.text != text or row.overrides_note:
                text, note = row.text, row.note
        return text, note

    def get_file_labels(self, key):
        first, *later = self.list_rows(key)
        return [first, *(row for row in later if row.labels is not None and row.overrides_labels)][-1].labels

    def get_labels(self, key):
        return self.replay_log(key, self.get_file_labels(key), self.get_content(key)[0])

    def get_state(self, key):
        return self.replay_state(key, self.get_file_labels(key), self.get_content(key)[0])

    def replay_log(self, key, file_labels, text):
        """Return (labels or None, {topic: verified as present})."""
        state = self.replay_state(key, file_labels, text)
        return (state.labels if state.is_manually_labelled or state.labels else None), state.verified

    def replay_state(self, key, file_labels, text):
        state = State(file_labels is not None, set(file_labels or ()), set(file_labels or ()))
        for event in self.log:
            if event.undone or getattr(event, "key", key) != key:
                continue
            if isinstance(event, Merge):
                state.apply_merge(event)
            elif isinstance(event, Decision):
                state.apply_decision(event, event.text == text)
            elif key in event.updates and event.updates[key].text == text:
                state.apply_automatic_update(event.updates[key], event.members)
        return state

    def plan_automatic_update(self, key, topics, exclusive):
        """Return what {topic: presence} does to the document now, or None if it changes nothing."""
        state, exclusive = self.get_state(key), exclusive and sum(topics.values()) == 1
        cells = state.select_cells(dict.fromkeys(state.labels if exclusive else (), False) | topics, exclusive)
        if any(present != (topic in state.labels) for topic, present in cells.items()):
            preconditions = {
                topic for topic in state.labels & {*cells} if topic in state.manual_labels or not cells[topic]
            }
            if exclusive or not any(cells.values()):
                preconditions = set()
            text = self.get_content(key)[0]
            return AutomaticUpdate(cells, text, exclusive, not state.is_manually_labelled, preconditions)
        return None

    def list_members(self, topic):
        merges = [event for event in self.log if isinstance(event, Merge) and not event.undone and event.into == topic]
        members = {merge.merged: merge for merge in merges}
        for merge in merges:
            members |= self.list_members(merge.merged)
        return members

    def add_import(self, rows, *, replace_text, update_labels):
        """Return the new import, or None if the file must be rejected."""
        for key, row in rows.items():
            if not self.list_rows(key):
                continue
            (text, note), file_labels = self.get_content(key), self.get_file_labels(key)
            if row.text != text and not replace_text:
                return None
            row.overrides_note = replace_text or row.note == note
            if row.labels not in (None, file_labels) and not update_labels:
                if self.replay_log(key, row.labels, row.text)[0] != self.replay_log(key, file_labels, row.text)[0]:
                    return None
                row.overrides_labels = False
        self.imports.append(Import(rows))
        return self.imports[-1]
