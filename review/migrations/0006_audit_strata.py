"""Give each existing audit, which is a simple random sample, one stratum, and each item the labels that it judges."""

import django.db.models.deletion
from django.db import migrations, models
from django.db.models import Max


def fill_strata(apps, schema_editor):
    Action, Decision, Label = (apps.get_model("corpus", name) for name in ("Action", "Decision", "Label"))
    for audit in apps.get_model("review", "Audit").objects.all():
        earlier_actions = Action.objects.filter(collection=audit.collection_id, at__lte=audit.created_at)
        audit.last_action = earlier_actions.aggregate(last=Max("pk"))["last"] or 0
        audit.save()
        stratum = audit.strata.create(documents=b"", size=audit.population)
        for item in audit.items.all():
            if item.answer_id:
                labels = Decision.objects.filter(action=item.answer_id, was_present=True)
            else:
                labels = Label.objects.filter(document=item.document_id)
            item.stratum, item.label_ids = stratum, list(labels.values_list("topic", flat=True))
            item.save()
    if schema_editor.connection.vendor == "postgresql":  # it alters no table with pending constraint checks
        schema_editor.connection.check_constraints()


def build_stratum_field(**options):
    return models.ForeignKey(
        on_delete=django.db.models.deletion.CASCADE, related_name="items", to="review.auditstratum", **options
    )


class Migration(migrations.Migration):
    dependencies = [("review", "0005_ranking_updates")]

    operations = [
        migrations.CreateModel(
            name="AuditStratum",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("documents", models.BinaryField()),
                ("size", models.IntegerField()),
                (
                    "audit",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="strata", to="review.audit"
                    ),
                ),
            ],
        ),
        migrations.AddField("audit", "last_action", models.BigIntegerField(default=0), preserve_default=False),
        migrations.AddField("audititem", "label_ids", models.JSONField(default=list), preserve_default=False),
        migrations.AddField("audititem", "is_excluded", models.BooleanField(default=False)),
        migrations.AddField("audititem", "stratum", build_stratum_field(null=True)),
        migrations.RunPython(fill_strata),
        migrations.AlterField("audititem", "stratum", build_stratum_field()),
        migrations.RemoveField("audit", "population"),
    ]
