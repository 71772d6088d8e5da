from django.db import migrations


def storage(kind):
    def change(apps, schema_editor):
        if schema_editor.connection.vendor == "postgresql":
            schema_editor.execute(f"ALTER TABLE corpus_chunk ALTER COLUMN data SET STORAGE {kind}")

    return change


class Migration(migrations.Migration):
    """PostgreSQL takes five times as long to store a chunk if it compresses it. Stored chunks stay as they are."""

    dependencies = [("corpus", "0002_page_indexes")]

    operations = [migrations.RunPython(storage("EXTERNAL"), storage("EXTENDED"))]
