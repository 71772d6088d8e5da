import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("corpus", "0003_uncompressed_chunks"),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="copy_of",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name="copies", to="corpus.action"
            ),
        ),
    ]
