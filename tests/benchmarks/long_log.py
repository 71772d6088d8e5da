"""A long review log for a trained collection, inserted directly into its tables."""

from datetime import timedelta
from itertools import batched
from random import Random
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from corpus.models import Action, Decision, Document, Label, Topic
from corpus.services.replay import rebuild_documents
from review.models import DoubleCheck, ReviewEvent
from rubricator.db.bulk import BATCH_SIZE

COLLEAGUE_COUNT = 4
DAILY_DOCUMENT_COUNT = 500  # documents that one person decides on
CORRECTION_RATE, DOUBLE_CHECK_RATE, SKIP_RATE = 0.3, 0.1, 0.02


def extend_log(collection, user, event_count):
    """Add `event_count` review events, ending now, by `user` and some new colleagues."""
    rng, now = Random(0), timezone.now()
    users = [user, *(User.objects.create_user(uuid4().hex) for _ in range(COLLEAGUE_COUNT))]
    topics = list(Topic.objects.in_use(collection).values_list("pk", flat=True))
    documents = list(Document.objects.in_use(collection).values_list("pk", flat=True))
    documents = rng.sample(documents, min(event_count, len(documents) // 2))
    for event_indices in batched(range(event_count), BATCH_SIZE):
        ids = {event_index: documents[event_index % len(documents)] for event_index in event_indices}
        labels = set(Label.objects.filter(document__in=ids.values()).values_list("document", "topic"))
        actions, decisions, events, checks = [], [], [], []
        for event_index, document in ids.items():
            timestamp = now - timedelta(days=(event_count - event_index) / DAILY_DOCUMENT_COUNT / len(users))
            first, second = ({"collection": collection, "user": item, "at": timestamp} for item in rng.sample(users, 2))
            if rng.random() < SKIP_RATE:
                events.append(ReviewEvent(document_id=document, **first))
                continue
            current_topics = [topic for item, topic in labels if item == document]
            decided_topics = {rng.choice(topics): rng.random() < CORRECTION_RATE} | dict.fromkeys(
                current_topics[:1], True
            )
            new_actions = [(Action(kind=Action.Kind.REVIEW, run=collection.current_run, **first), first)]
            if rng.random() < DOUBLE_CHECK_RATE:
                new_actions.append((Action(kind=Action.Kind.SECOND_OPINION, **second), second))
                pair = {"first": new_actions[0][0], "second": new_actions[1][0]}
                checks.append(
                    DoubleCheck(document_id=document, labels=current_topics, suggestions=[], agreed=True, **pair)
                )
            for action, fields in new_actions:
                actions.append(action)
                events.append(ReviewEvent(document_id=document, action=action, **fields))
                decisions += [
                    Decision(
                        action=action,
                        document_id=document,
                        topic_id=topic,
                        present=is_present,
                        was_present=topic in current_topics,
                    )
                    for topic, is_present in decided_topics.items()
                ]
        with transaction.atomic():
            for model, rows in ((Action, actions), (Decision, decisions), (ReviewEvent, events), (DoubleCheck, checks)):
                model.objects.bulk_create(rows)
            fingerprints = Document.objects.filter(pk=OuterRef("document")).values("content__fingerprint")
            DoubleCheck.objects.filter(fingerprint="").update(fingerprint=Subquery(fingerprints))
            rebuild_documents(collection, ids.values())
