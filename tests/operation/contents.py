"""Run in a site's subprocess: insert edge-case data, and print every row as the ORM reads it."""

import json
from datetime import UTC, datetime

from django.apps import apps
from django.contrib.auth.models import User
from django.utils import timezone

from corpus.label_updates import LabelUpdate
from corpus.models import Blob, Chunk, Collection, Document, Label, Topic
from corpus.services.automatic_labels import apply_automatic_labels
from corpus.services.topic_completion import set_topic_completeness
from review.models.tasks import ReviewTask, SavedFilter
from review.services.sample_checks import start_sample_check
from review.services.training import start_run
from rubricator.accounts.services import create_link
from rubricator.jobs.leases import claim_step
from rubricator.jobs.models import Job, Step, Worker

SPECIAL_CHARACTERS = "tab\t, line\r\n, \\N, \\., 'quotes\", %s, ёлка, 🌾, \u2028"


def add_edge_case_rows():
    from axes.models import AccessAttempt

    collection = Collection.objects.get()
    for number, microsecond in enumerate((0, 1, 120_000, 999_999)):
        User.objects.create(username=f"u{number}", last_login=datetime(2026, 3, 29, 1, 30, 0, microsecond, UTC))
    Topic.objects.update(guideline=SPECIAL_CHARACTERS)
    collection.imports.update(preview={SPECIAL_CHARACTERS: [None, True, 0.1, 1e-300, 2**62, "", {}]}, size=2**62)
    blob = Blob.objects.create(collection=collection)
    Chunk.objects.bulk_create(Chunk(blob=blob, data=data) for data in (b"", bytes(range(256)) * 20_000))
    for address in ("192.0.2.1", "2001:db8::1", None):
        AccessAttempt.objects.create(ip_address=address, username=None, failures_since_start=1)
    Job.objects.update(error=SPECIAL_CHARACTERS)
    Step.objects.update(weight=1 / 3)
    create_link(User.objects.get(username="u0"))
    Topic.objects.create(collection=collection, name="Deleted").delete()


def add_taxonomy_rows():
    collection, user = Collection.objects.get(), User.objects.earliest("pk")
    label = Label.objects.earliest("pk")
    topic = Topic.objects.exclude(labels__document=label.document_id).earliest("pk")
    apply_automatic_labels(collection, user, [LabelUpdate(label.document_id, {topic.pk: True}, exclusive=True)])
    updates = [LabelUpdate(pk, {topic.pk: True}) for pk in Document.objects.values_list("pk", flat=True)]
    check = start_sample_check(collection, user, updates, description=SPECIAL_CHARACTERS)
    collection.topic_proposals.create(
        topic=topic, created_by=user, sample_check=check, entries=[[SPECIAL_CHARACTERS, "wheat"]]
    )
    set_topic_completeness(topic, user, is_complete=False)
    saved_filter = SavedFilter.objects.create(collection=collection, query=SPECIAL_CHARACTERS)
    ReviewTask.objects.create(collection=collection, saved_filter=saved_filter, target_count=1).assignees.add(user)


def claim_training_step():
    start_run(Collection.objects.get(), None)
    Worker.objects.create(name="elsewhere", slots=1, seen_at=timezone.now())
    claim_step(Step.objects.claimable(), "elsewhere")


def print_all_rows():
    for model in apps.get_models(include_auto_created=True):
        for row in model._default_manager.order_by("pk").values():
            print(model._meta.label, json.dumps(row, sort_keys=True, default=_serialize_losslessly))


def _serialize_losslessly(value):
    return bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)
