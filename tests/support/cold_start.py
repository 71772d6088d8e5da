"""A collection that has texts and topic names, but no labels."""

from corpus.models import Document
from corpus.services.topics import create_topic
from review.selectors.queue_scope import CandidateScope
from review.selectors.suspects import get_suspect
from review.selectors.unlabelled import iter_unlabelled_ids
from tests.support.factories import NEWS, TOPIC_WORDS, get_document, import_rows

TRUE_TOPICS = {row["id"]: row["labels"][0] for row in NEWS if len(row["labels"]) == 1}
UNLABELLED_NEWS = [
    {"id": row["id"], "title": row["title"], "text": row["text"], "split": row["split"]}
    for row in NEWS
    if row["id"] in TRUE_TOPICS
]


def import_unlabelled_news(collection, topic_names=TOPIC_WORDS):
    import_rows(collection, UNLABELLED_NEWS)
    for name in topic_names:
        create_topic(collection, name)


def get_probabilities(collection, key):
    changes = get_suspect(collection, get_document(collection, key)).changes
    return {change.topic.name: change.probability for change in changes}


def get_top_topic(collection, key):
    return next(iter(get_probabilities(collection, key)))


def list_queue_keys(collection, *topics):
    keys = dict(Document.objects.values_list("pk", "key"))
    return [keys[pk] for pk in iter_unlabelled_ids(CandidateScope(collection, topics, set(), None))]
