"""Run in a site's subprocess: print its user-visible state as JSON."""

import json

from django.contrib.auth.models import User

from corpus.models import Collection, Membership
from corpus.selectors.topics import list_topics_by_name
from formulas.selectors.formulas import list_banned_words
from review.models import DoubleCheck
from review.selectors.audits import list_audit_results
from review.selectors.exports import stream_export
from rubricator.jobs.models import Job

# Formula quality is omitted, because it follows the current labels.
EXPORT_FIELDS = {
    "current": ("id", "title", "text", "labels", "split", "source"),
    "source": ("id", "labels"),
    "formulas": ("topic", "formula", "edited"),
    "suspects": ("id", "score", "labels", "changes"),
}


def print_state():
    accounts = User.objects.order_by("pk").values_list("username", "is_superuser", "is_active")
    collections = Collection.objects.filter(deleted=False).order_by("pk")
    state = {
        "accounts": list(accounts),
        "open_jobs": list(Job.objects.filter(closed=False).order_by("pk").values_list("kind", flat=True)),
        "failed_jobs": list(Job.objects.filter(state="failed").values_list("error", flat=True)),
        "collections": {collection.name: describe_collection(collection) for collection in collections},
    }
    print(json.dumps(state, ensure_ascii=False))


def describe_collection(collection):
    members = Membership.objects.filter(collection=collection).order_by("user")
    checks = DoubleCheck.objects.active(collection)
    run = collection.current_run
    return {
        **{
            export_name: read_export(collection, export_name)
            for export_name in EXPORT_FIELDS
            if run or export_name in ("current", "source")
        },
        "run": run and run.number,
        "roles": list(members.values_list("user__username", "role")),
        "topics": [
            [topic.name, topic.guideline, list_banned_words(topic)] for topic in list_topics_by_name(collection)
        ],
        "imports": list(collection.imports.order_by("pk").values_list("name", "state")),
        "log": [describe_action(action) for action in collection.actions.order_by("pk")],
        "checks": [checks.pending().count(), checks.answered().count(), checks.disputed().count()],
        "audits": [[result.error_rate.count, result.error_rate.total] for result in list_audit_results(collection)],
    }


def read_export(collection, export_name):
    rows = map(json.loads, b"".join(stream_export(collection, export_name, "jsonl")).splitlines())
    return [{field: row.get(field) for field in EXPORT_FIELDS[export_name]} for row in rows]


def describe_action(action):
    decisions = action.decisions.order_by("pk").values_list("document__key", "topic__name", "present", "was_present")
    return [action.kind, action.user and action.user.username, action.undoes_id, action.comment, list(decisions)]
