"""The topic tree, and the addition of missing parents."""

from corpus.models import Action
from corpus.services.topics import create_topic, delete_topic, edit_topic

ROUTES_BY_MINIMUM_USER = {"editor": "topic-parents topic-parents-mode topic-parents-add topic-parents-undo"}


def visit_routes(walker):
    from tests.support.routes import finish_jobs

    collection, topic = walker.collection, walker.topic
    topic.refresh_from_db()
    old_parent, parent = topic.parent, create_topic(collection, "Временная рубрика")
    edit_topic(topic, name=topic.name, guideline=topic.guideline, parent=parent)
    walker.post("topic-parents-mode", parent_mode="included", version="auto")
    walker.get("overview tree")
    walker.get("overview subtree", under=parent.pk, layout="list")
    walker.get("topic-parents")
    walker.post("topic-parents-add", topic=parent.pk)
    finish_jobs()
    action = collection.actions.filter(kind=Action.Kind.AUTOMATIC).latest("pk")
    walker.post("topic-parents-undo", action=action.pk)
    finish_jobs()
    walker.post("topic-parents-mode", parent_mode="auto", version="included")
    edit_topic(topic, name=topic.name, guideline=topic.guideline, parent=old_parent)
    delete_topic(parent, walker.user)
