"""A small collection whose labels include parents."""

from corpus.selectors.topic_tree import get_topic_tree
from corpus.selectors.topics import get_canonical_topics
from corpus.services.topics import edit_topic
from tests.support.factories import NEWS, get_topic

PATHS = {"Grain": "Trade > Goods > Grain", "Ships": "Trade > Ships", "Money": "Money"}


def list_path_labels(name):
    """The path of a topic of `NEWS`, and those of its ancestors."""
    segments = PATHS[name].split(" > ")
    return [" > ".join(segments[:length]) for length in range(1, len(segments) + 1)]


NESTED_NEWS = [row | {"labels": list_path_labels(row["labels"][0])} for row in NEWS if len(row["labels"]) == 1]
LEAF_NEWS = [row | {"labels": row["labels"][-1:]} for row in NESTED_NEWS]


def get_parent_names(collection):
    topics = get_canonical_topics(collection)
    return {topics[pk].name: topics[parent_id].name for pk, parent_id in get_topic_tree(collection).parent_ids.items()}


def move_topic(collection, name, parent_name):
    parent = parent_name and get_topic(collection, parent_name)
    edit_topic(get_topic(collection, name), name=name, guideline="", parent=parent)
    collection.refresh_from_db()
