"""Add the name keys that changed: `make_name_key` now has Turkish case folding and ignores directional marks."""

from django.db import migrations

from corpus.formats.record import make_name_key


def update_name_keys(apps, schema_editor):
    Collection, Topic, TopicName = (apps.get_model("corpus", name) for name in ("Collection", "Topic", "TopicName"))
    for topic in Topic.objects.order_by("pk"):
        if not topic.name.isascii():
            key = make_name_key(topic.name)
            TopicName.objects.get_or_create(collection_id=topic.collection_id, key=key, defaults={"topic": topic})
    collections = Collection.objects.filter(deleted=False)
    for collection in collections.order_by("pk"):
        if not collections.filter(key=(key := make_name_key(collection.name))).exists():
            collections.filter(pk=collection.pk).update(key=key)


class Migration(migrations.Migration):
    dependencies = [("corpus", "0012_register_segment_indexes")]

    operations = [migrations.RunPython(update_name_keys, migrations.RunPython.noop)]
