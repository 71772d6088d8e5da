import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("corpus", "0004_action_copy_of"),
        ("jobs", "0002_job_language"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="recomputed_ids",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="action",
            name="undo_data",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="decision",
            name="content",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="corpus.content",
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="exclusive",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="import",
            name="last_action",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="import",
            name="position",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="import",
            name="topic_ids",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="import",
            name="withdrawal_pending",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="revision",
            name="changed_document",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="revision",
            name="has_main",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="revision",
            name="keeps_content",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="revision",
            name="keeps_labels",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="revision",
            name="labels",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="revision",
            name="repeats_decisions",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="revision",
            name="split",
            field=models.CharField(
                choices=[("train", "train"), ("validation", "validation"), ("test", "test")],
                default="train",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="topic",
            name="deleted",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="action",
            name="kind",
            field=models.CharField(
                choices=[
                    ("review", "Review"),
                    ("bulk", "Bulk decision"),
                    ("undo", "Undo"),
                    ("import", "Import"),
                    ("merge", "Topic merge"),
                    ("main", "Main topic"),
                    ("second", "Second opinion"),
                    ("audit", "Audit"),
                    ("withdraw", "Import withdrawal"),
                    ("restore", "Import restoration"),
                    ("delete", "Topic deletion"),
                    ("recompute", "Recomputation"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="PendingChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("changes_edition", models.BooleanField(default=False)),
                ("cursor", models.BigIntegerField(default=0)),
                (
                    "action",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="corpus.action"
                    ),
                ),
                (
                    "collection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pending_changes",
                        to="corpus.collection",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TopicListUpload",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("blob_id", models.UUIDField()),
                ("name", models.TextField()),
                ("language", models.CharField(max_length=35)),
                ("preview", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "collection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="topic_list_uploads",
                        to="corpus.collection",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "preview_job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="jobs.job"
                    ),
                ),
            ],
        ),
    ]
