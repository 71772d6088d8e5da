"""Applying a topic list as an atomic upsert: it creates and updates topics, and deletes none."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from corpus.formats.record import make_name_key
from corpus.formats.validation import truncate_text
from corpus.models import Collection, Document, Topic, TopicName
from corpus.schemas.topic_list_preview import TopicListPreview
from corpus.selectors.topics import resolve_merged_topic_id
from corpus.services.hierarchy import refresh_parent_rule
from corpus.services.imports.topic_reader import TopicListEntry
from corpus.services.label_modes import enforce_label_mode
from corpus.services.recomputation import log_topic_renames
from corpus.services.topic_completion import mark_new_topics
from corpus.services.topics import MAX_COLLECTION_TOPICS
from rubricator.core.exceptions import UserError
from rubricator.submissions.services import check_version, compute_version

PREVIEW_ROWS = 100  # of new topics, and of changed ones
_UPDATED_FIELDS = ["name", "code", "guideline", "parent_id", "hidden", "deleted", "imported_id"]


def preview_topics(collection: Collection | None, entries: Sequence[TopicListEntry]) -> TopicListPreview:
    return _TopicListPlan(collection, entries).make_preview()


def load_topics(collection: Collection, entries: Sequence[TopicListEntry], version: str | None) -> None:
    """Call it inside a transaction. `version` is the digest from the confirmed preview, or None."""
    collection.lock()
    plan = _TopicListPlan(collection, entries)
    if version is not None:
        message = _("The topics changed after the preview, so the list was not loaded. Upload it again.")
        check_version(version, plan.make_preview().version, message)
    plan.save()
    if plan.has_moved_topics:
        enforce_label_mode(collection, Document.objects.in_use(collection))
    refresh_parent_rule(collection)


class _TopicListPlan:
    """The topics after applying the list, in memory. New topics have negative ids until they are saved.

    An entry matches a topic by any current or former name. The entry's code and path are stored as further names.
    """

    def __init__(self, collection: Collection | None, entries: Sequence[TopicListEntry]) -> None:
        self.collection = collection
        self.topics = Topic.objects.filter(collection=collection).in_bulk()
        self.original_topics = {pk: copy(topic) for pk, topic in self.topics.items()}
        names = TopicName.objects.filter(collection=collection).values_list("key", "topic")
        self.topics_by_key = {key: self.topics[pk] for key, pk in names if pk in self.topics}
        self.stored_keys = set(self.topics_by_key)
        self.listed_topics = [self._apply_entry(entry) for entry in entries]
        self._check_unique_topics(entries, self.listed_topics)
        if len(self.topics) > MAX_COLLECTION_TOPICS:
            message = ngettext(
                "A collection holds at most %(limit)s topic.",
                "A collection holds at most %(limit)s topics.",
                MAX_COLLECTION_TOPICS,
            )
            raise UserError(message % {"limit": MAX_COLLECTION_TOPICS})
        pairs = zip(entries, self.listed_topics, strict=True)
        reparented = [(entry, topic) for entry, topic in pairs if entry.parent and not topic.merged_into_id]
        for _entry, topic in reparented:
            topic.parent_id = None  # otherwise an old link could form a cycle with the new ones
        for entry, topic in reparented:
            self._set_parent(entry, topic)

    @property
    def has_moved_topics(self) -> bool:
        """Whether a topic that had a parent has another."""
        originals = self.original_topics.values()
        return any(topic.parent_id not in (None, self.topics[topic.pk].parent_id) for topic in originals)

    def make_preview(self) -> TopicListPreview:
        added, changed = [], []
        for topic in self.listed_topics:
            new_values, original = _describe_topic(topic, self.topics), self.original_topics.get(topic.pk)
            if original is None or original.hidden:
                added.append(new_values)
            elif old_values := dict(_describe_topic(original, self.topics).items() - new_values.items()):
                changed.append(new_values | {"old": old_values})
        return TopicListPreview(
            len(added),
            len(changed),
            len(self.listed_topics) - len(added) - len(changed),
            [_truncate_values(row) for row in added[:PREVIEW_ROWS]],
            [_truncate_values(row) for row in changed[:PREVIEW_ROWS]],
            compute_version(added, changed),
        )

    def save(self) -> None:
        parents = [(topic, self.topics.get(topic.parent_id)) for topic in self.listed_topics]
        new_topics = [topic for topic in self.listed_topics if topic.pk < 0]
        for topic in new_topics:
            topic.pk = topic.parent_id = None
        Topic.objects.bulk_create(new_topics)
        originals = self.original_topics | {topic.pk: copy(topic) for topic in new_topics}
        for topic, parent in parents:
            topic.parent_id = parent.pk if parent else None
        changed = [
            topic for topic in self.listed_topics if _get_field_values(topic) != _get_field_values(originals[topic.pk])
        ]
        # Many times faster than bulk_update, and this transaction blocks other writers.
        Topic.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=_UPDATED_FIELDS)
        TopicName.objects.bulk_create(
            TopicName(collection=self.collection, key=key, topic=topic)
            for key, topic in self.topics_by_key.items()
            if key not in self.stored_keys
        )
        assert self.collection
        log_topic_renames(self.collection, [topic.pk for topic in changed if topic.name != originals[topic.pk].name])
        parent_ids = {topic.parent_id for topic in self.listed_topics}
        mark_new_topics(self.collection, [topic for topic in new_topics if topic.pk not in parent_ids])

    def _apply_entry(self, entry: TopicListEntry) -> Topic:
        by_name = self.topics_by_key.get(make_name_key(entry.name))
        by_code = self.topics_by_key.get(make_name_key(entry.code))
        if by_name and by_code and self._resolve_merged(by_name) is not self._resolve_merged(by_code):
            raise UserError(
                _("%(where)s: “%(name)s” and “%(id)s” are two different topics here. Merge them, or rename one.")
                % {"where": entry.location, "name": entry.name, "id": entry.code}
            )
        topic = by_name or by_code or Topic(pk=~len(self.topics), collection=self.collection)
        self.topics[topic.pk] = topic
        if by_name is None:  # otherwise it may be a former name, and an editor's rename is preserved
            topic.name = entry.name
        topic.code, topic.guideline = entry.code or topic.code, entry.guideline or topic.guideline
        topic.hidden, topic.deleted, topic.imported = False, False, None
        for name in filter(None, (entry.name, entry.code, entry.alias)):
            self.topics_by_key.setdefault(make_name_key(name), topic)
        return topic

    def _check_unique_topics(self, entries: Sequence[TopicListEntry], topics: Sequence[Topic]) -> None:
        first_entries: dict[int, TopicListEntry] = {}
        for entry, topic in zip(entries, topics, strict=True):
            if (earlier := first_entries.setdefault(id(topic), entry)) is not entry:
                raise UserError(
                    _("%(where)s: “%(name)s” shares an id or a name with “%(other)s” (%(there)s).")
                    % {"where": entry.location, "name": entry.name, "other": earlier.name, "there": earlier.location}
                )

    def _set_parent(self, entry: TopicListEntry, topic: Topic) -> None:
        message_params = {"where": entry.location, "name": entry.name, "parent": entry.parent}
        parent = self.topics_by_key.get(make_name_key(entry.parent))
        if parent is None or parent.hidden:
            raise UserError(
                _("%(where)s: the parent “%(parent)s” is not a topic. Give it a row of its own.") % message_params
            )
        ancestor: Topic | None = self._resolve_merged(parent)
        if ancestor is topic and parent.merged_into_id:
            return  # the parent has been merged into `topic` itself
        topic.parent_id = self._resolve_merged(parent).pk
        while ancestor:
            if ancestor is topic:
                raise UserError(_("%(where)s: under “%(parent)s”, “%(name)s” would lie under itself.") % message_params)
            ancestor = self.topics.get(ancestor.parent_id)

    def _resolve_merged(self, topic: Topic) -> Topic:
        return resolve_merged_topic_id(self.topics, topic.pk)


def _describe_topic(topic: Topic, topics: dict[int, Topic]) -> dict[str, Any]:
    parent = topics[topic.parent_id].name if topic.parent_id else ""
    return {"name": topic.name, "code": topic.code, "parent": parent, "guideline": topic.guideline}


def _truncate_values(row: dict[str, Any]) -> dict[str, Any]:
    return {key: _truncate_values(value) if key == "old" else truncate_text(value, 240) for key, value in row.items()}


def _get_field_values(topic: Topic) -> list[object]:
    return [getattr(topic, name) for name in _UPDATED_FIELDS]
