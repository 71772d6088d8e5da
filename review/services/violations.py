"""Adding the missing parents of many documents as one automatic action."""

from collections import defaultdict

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from corpus.label_updates import LabelPlan, LabelUpdate
from corpus.models import Action, Collection, Topic
from corpus.selectors.topic_tree import get_implied_tree
from corpus.services.automatic_labels import build_label_plan, create_automatic_action
from corpus.services.recomputation import apply_change
from review.selectors.violations import get_missing_labels


def plan_missing_parents(collection: Collection, topic: Topic | None = None) -> LabelPlan | None:
    """Plan the addition of `topic` and its ancestors, or of every missing parent. Return None if none is missing.

    Raises `UserError` if users have rejected them all. Call it outside a transaction.
    """
    missing = get_missing_labels(collection)
    if topic:
        missing = missing.filter_documents(missing.get_document_ids(topic.pk))
    path = {topic.pk, *get_implied_tree(collection).list_ancestors(topic.pk)} if topic else None
    additions: dict[int, dict[int, bool]] = defaultdict(dict)
    for document_id, topic_id in zip(missing.document_ids.tolist(), missing.topic_ids.tolist(), strict=True):
        if path is None or topic_id in path:
            additions[document_id][topic_id] = True
    updates = [LabelUpdate(document_id, topics) for document_id, topics in additions.items()]
    return build_label_plan(collection, updates) if updates else None


@transaction.atomic
def add_missing_parents(collection: Collection, user: User, plan: LabelPlan) -> Action:
    """Apply the result of `plan_missing_parents`. A job applies it if it exceeds one batch."""
    action = create_automatic_action(collection, user, plan, comment=_("Missing parents"))
    apply_change(action)
    return action
