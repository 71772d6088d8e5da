"""Register the indexes of analyzer version 1, which are the segments' own blobs."""

from django.db import migrations


def register_indexes(apps, schema_editor):
    Content, SegmentIndex = apps.get_model("corpus", "Content"), apps.get_model("corpus", "SegmentIndex")
    segment_ids = Content.objects.values_list("segment", flat=True).distinct()
    SegmentIndex.objects.bulk_create(
        SegmentIndex(segment_id=pk, blob_id=pk, language="en", analyzer_version=1) for pk in segment_ids
    )


class Migration(migrations.Migration):
    dependencies = [("corpus", "0011_segment_indexes")]

    operations = [migrations.RunPython(register_indexes, migrations.RunPython.noop)]
