import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = [
        ("corpus", "0010_language_and_label_mode"),
        ("review", "0004_standard_names"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ListingAnswer",
            fields=[
                (
                    "action",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="corpus.action",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RankingState",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="ranking_state",
                        serialize=False,
                        to="corpus.run",
                    ),
                ),
                ("last_action", models.BigIntegerField()),
                ("documents_version", models.UUIDField(null=True)),
                ("revision", models.BigIntegerField(default=0)),
                ("feedback_digest", models.CharField(blank=True, max_length=32)),
                ("run_feedback_digest", models.CharField(blank=True, max_length=32)),
                ("changed_document_count", models.IntegerField(default=0)),
                ("worker", models.CharField(blank=True, max_length=100)),
                ("claim_count", models.IntegerField(default=0)),
                ("claimable_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="assignment",
            name="queue_key",
            field=models.CharField(default="", max_length=40),
        ),
        migrations.AddField(
            model_name="assignment",
            name="recent_changes",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="reviewsettings",
            name="retrain_automatically",
            field=models.BooleanField(
                default=True,
                help_text="A run starts by itself when about 2 documents in 100 have been decided, added or changed.",
                verbose_name="Retrain automatically",
            ),
        ),
        migrations.AddField(
            model_name="reviewsettings",
            name="saved_at",
            field=models.DateTimeField(default=timezone.now, null=True),  # saved settings apply from the next run
            preserve_default=False,
        ),
        migrations.AlterField(
            model_name="reviewsettings",
            name="retrain_after",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="A number here is used instead of the choice above.",
                null=True,
                verbose_name="Retrain after this many decisions",
            ),
        ),
        migrations.CreateModel(
            name="SuspectListing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("document_ids", models.JSONField(default=list)),
                (
                    "collection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="corpus.collection",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(models.F("collection"), models.F("user"), name="one_listing_per_user")
                ],
            },
        ),
    ]
