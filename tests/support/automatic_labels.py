"""Helpers that name documents and topics in tests of automatic labels."""

from corpus.label_updates import LabelUpdate
from corpus.services.automatic_labels import apply_automatic_labels
from tests.support.factories import get_document, get_topic, run_queued_steps


def build_update(collection, key, *, exclusive=False, **topics):
    presence_by_topic = {get_topic(collection, name).pk: present for name, present in topics.items()}
    return LabelUpdate(get_document(collection, key).pk, presence_by_topic, exclusive=exclusive)


def label_automatically(collection, user, keys, **options):
    action = apply_automatic_labels(collection, user, [build_update(collection, key, **options) for key in keys])
    run_queued_steps()
    return action


def get_automatic_names(collection, key):
    document = get_document(collection, key)
    return [topic.name for topic in document.topics if topic.pk in document.automatic_topic_ids]
