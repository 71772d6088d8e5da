"""Applying the parent links that an import's paths give."""

from corpus.formats.record import make_name_key
from corpus.models import Import, Topic, TopicName
from corpus.schemas.import_preview import ImportPreview
from corpus.selectors.imports import list_known_files
from corpus.selectors.topics import resolve_merged_topic_id
from rubricator.db.bulk import BATCH_SIZE


def apply_parent_links(imported: Import) -> None:
    """Give a parent to each topic that has none. The caller holds the lock, and has not yet published `imported`.

    An editor's choice stands: a link that an import in use gave is not applied again. A cyclic link is skipped.
    """
    parent_names = ImportPreview.from_json(imported.preview).parent_names
    if not parent_names:
        return
    collection = imported.collection
    topics = Topic.objects.filter(collection=collection).in_bulk()
    topic_ids = dict(TopicName.objects.filter(collection=collection).values_list("key", "topic"))
    linked_keys = {make_name_key(name) for file in list_known_files(collection) for name in file.parent_names}
    changed_topics = []
    for name, parent_name in parent_names.items():
        topic_id, parent_id = topic_ids.get(key := make_name_key(name)), topic_ids.get(make_name_key(parent_name))
        if key in linked_keys or topic_id is None or parent_id is None:
            continue
        topic, parent = topics[topic_id], resolve_merged_topic_id(topics, parent_id)
        has_parent = topic.parent_id and not topics[topic.parent_id].hidden
        ancestor: Topic | None = parent
        while ancestor and ancestor is not topic:
            ancestor = topics.get(ancestor.parent_id)
        if not (has_parent or ancestor or topic.merged_into_id or parent.deleted):
            topic.parent_id = parent.pk
            changed_topics.append(topic)
    # Many times faster than bulk_update.
    Topic.objects.bulk_create(
        changed_topics, BATCH_SIZE, update_conflicts=True, unique_fields=["id"], update_fields=["parent_id"]
    )
