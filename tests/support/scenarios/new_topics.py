"""The routes that introduce a topic and decide its candidates."""

import re
from uuid import uuid4

from corpus.models import Action, Document, Topic
from corpus.selectors.topics import get_topic_version
from formulas.selectors.formulas import get_active_formula

ROUTES_BY_MINIMUM_USER = {
    "assessor": "topic-candidates topic-candidate-answer topic-candidate-undo api:list_candidates",
    "editor": "topic-examples topic-completeness topic-check api:add_topic api:check_candidates api:set_completeness",
}
POST_MINIMUM_USERS = {"topic-candidate-undo": "editor"}
JSON_BODIES = {
    "api:add_topic": {"name": "New"},
    "api:check_candidates": {"topic": "Grain"},
    "api:set_completeness": {"topic": "Grain", "complete": False},
}


def visit_routes(walker):
    """Introduce a copy of the walker's topic, and then undo every decision and delete it."""
    collection, name = walker.collection, uuid4().hex
    keys = list(
        Document.objects.in_use(collection).filter(labels__topic=walker.topic).values_list("key", flat=True)[:4]
    )
    walker.get("topic-new", formula="wheat", examples=keys)
    walker.post_json(
        "api:add_topic", name=name, formula=get_active_formula(collection, walker.topic).text, examples=keys[:1]
    )
    topic = Topic.objects.get(name=name)
    walker.post("topic-completeness", topic.pk, complete="no")
    walker.post("topic-examples", topic.pk, examples="\n".join(keys[1:]))
    walker.get("topic incomplete", topic.pk)
    html = walker.get("topic-candidates", topic.pk).text
    document = Document.objects.get(pk=re.search(r"candidates/(\d+)/", html)[1])
    walker.post_partial("topic-candidate-answer", topic.pk, document.pk, answer="no", version=document.version)
    walker.post_partial("topic-candidate-undo", topic.pk, action=collection.actions.latest("pk").pk)
    walker.get("api:list_candidates", topic=name)
    walker.post("topic-check", topic.pk)
    walker.post_json("api:check_candidates", topic=name)
    walker.post("sample-check-discard", collection.sample_checks.latest("pk").pk)
    for action_id in (
        collection.actions.filter(kind=Action.Kind.BULK, decisions__topic=topic).values_list("pk").distinct()
    ):
        walker.post_partial("log-undo", *action_id)
    walker.post_json("api:set_completeness", topic=name, complete=True)
    walker.post("topic-delete", topic.pk, version=get_topic_version(topic))
