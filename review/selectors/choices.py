"""The topics that the pages of a single-label collection offer."""

from collections.abc import Sequence

from django.db.models import Exists, Expression, OuterRef, Q, QuerySet

from corpus.models import Collection, Document, Label, Topic
from corpus.selectors.label_modes import is_single_label
from corpus.selectors.topic_tree import get_implied_tree
from review.schemas import SuggestedChange, TopicChoice
from review.selectors.suspects import list_open_changes
from review.topic_choices import list_topic_choices, select_topic_choice
from rubricator.db.compiled import compile_query

MAX_KEYED_TOPICS = 9  # the digit keys


def list_keyed_topics(collection: Collection) -> list[Topic] | None:
    """Return the topics in the order of their digit keys, or None if there are too many.

    A parent has a key only if labels do not include parents, and a document has it.
    """
    topics = (_fetch_leaves if collection.implies_parents else _fetch_leaves_and_used_parents)(collection.pk)
    return sorted(topics, key=lambda topic: topic.name.casefold()) if len(topics) <= MAX_KEYED_TOPICS else None


def map_label_toggles(collection: Collection, topic: Topic, documents: Sequence[Document]) -> dict[int, TopicChoice]:
    """Return, by document id, the choice that adds or removes `topic` in place of another topic.

    It is empty unless the collection is single-label, and omits a document that has `topic` and no ranked alternative.
    """
    if not is_single_label(collection):
        return {}
    open_changes = list_open_changes(collection, [document.pk for document in documents if topic in document.topics])
    choices, tree = {}, get_implied_tree(collection)
    for document in documents:
        if topic in document.topics:
            changes = open_changes.get(document.pk, [])
            choice = select_topic_choice(list_topic_choices(document.topics, changes, tree), topic)
        elif topic.pk in tree.list_missing_ancestors([label.pk for label in document.topics]):
            choice = None  # a missing parent replaces nothing
        else:
            ancestor_ids = tree.list_ancestors(topic.pk)
            removed_ids = tree.list_most_specific(
                [label.pk for label in document.topics if label.pk not in ancestor_ids]
            )
            removals = [SuggestedChange(label, False, 0) for label in document.topics if label.pk in removed_ids]
            choice = TopicChoice(topic, 0, SuggestedChange(topic, True, 0), removals)
        if choice:
            choices[document.pk] = choice
    return choices


def _filter_topics(collection_id: int, condition: Expression | Q) -> QuerySet:
    return Topic.objects.in_use(Collection(pk=collection_id)).filter(condition)[: MAX_KEYED_TOPICS + 1]


def _build_leaf_filter() -> Expression:
    return ~Exists(Topic.objects.filter(parent=OuterRef("pk"), hidden=False, is_complete=True))


@compile_query
def _fetch_leaves(collection_id: int) -> QuerySet:
    return _filter_topics(collection_id, _build_leaf_filter())


@compile_query
def _fetch_leaves_and_used_parents(collection_id: int) -> QuerySet:
    return _filter_topics(collection_id, _build_leaf_filter() | Exists(Label.objects.filter(topic=OuterRef("pk"))))
