"""Derive what the first person of each existing double check saw, and follow the revert handler's move."""

from itertools import batched

from django.db import migrations
from django.db.models import Exists, F, OuterRef

BATCH_SIZE = 500


def select_ticked(labels, suggestions):
    """Swaps were not stored, so a likely change is ticked unless it has only unlikely counterparts."""
    is_likely = {topic: probability > 0.5 for topic, probability, _support in suggestions}

    def is_complete(topic):
        counterparts = [is_likely[other] for other in is_likely if (other in labels) != (topic in labels)]
        return not counterparts or any(counterparts)

    return [topic for topic in is_likely if is_likely[topic] and is_complete(topic)]


def fill_checks(apps, schema_editor):
    checks = apps.get_model("review", "Check").objects
    earlier_decisions = apps.get_model("corpus", "Decision").objects.filter(
        document=OuterRef("document"),
        action__lt=OuterRef("first"),
        action__kind__in=["review", "bulk", "main", "import"],
        action__undone_by=None,
    )
    annotated = checks.annotate(
        first_run=F("first__run"),
        content_fingerprint=F("document__content__fingerprint"),
        source_topics=F("document__source_topics"),
        was_decided=Exists(earlier_decisions),
    )
    for ids in batched(list(checks.values_list("pk", flat=True)), BATCH_SIZE):
        batch = list(annotated.filter(pk__in=ids))
        for check in batch:
            check.fingerprint, check.run_id = check.content_fingerprint, check.first_run
            check.labelled = bool(check.labels) or check.source_topics is not None or check.was_decided
            check.ticked = select_ticked(check.labels, check.suggestions)
        checks.bulk_update(batch, ["fingerprint", "run", "labelled", "ticked"])


def move_revert_handler(apps, schema_editor):
    steps = apps.get_model("jobs", "Step").objects
    steps.filter(handler="corpus.log.revert").update(handler="review.reverting.revert_actions")


class Migration(migrations.Migration):
    dependencies = [("review", "0002_checks_and_reverts")]

    operations = [migrations.RunPython(fill_checks), migrations.RunPython(move_revert_handler)]
