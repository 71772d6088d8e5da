"""Store a segment's indexes apart from it, one for each analyzer."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("corpus", "0010_language_and_label_mode")]

    operations = [
        migrations.AddField(
            model_name="collection",
            name="language_chosen",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="SegmentIndex",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("language", models.CharField(max_length=10)),
                ("analyzer_version", models.IntegerField()),
                (
                    "blob",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="segment_index", to="corpus.blob"
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="indexes",
                        to="corpus.blob",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("segment"),
                        models.F("language"),
                        models.F("analyzer_version"),
                        name="one_index_per_analyzer",
                    )
                ]
            },
        ),
    ]
