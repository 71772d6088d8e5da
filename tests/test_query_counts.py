"""No page or API route has an N+1 query."""

from random import Random

from bs4 import BeautifulSoup
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from classify.schemas import ExperimentDesign
from classify.services.measurements import confirm_measurement, propose_experiment, propose_scoring
from corpus.models import Document, Role, Run, Topic
from corpus.services.collections import create_collection
from corpus.services.decisions import LabelUpdate, record_decisions
from corpus.services.members import set_role
from corpus.services.thesaurus_additions import add_concept
from corpus.services.topics import edit_topic
from corpus.services.withdrawal import set_document_withdrawn
from formulas.selectors.formulas import get_formula_version
from formulas.services import ban_words, save_formula
from review.services.audits import record_audit_answer, start_audit
from rubricator.accounts.services import create_token
from tests.benchmarks.long_log import extend_log
from tests.support.factories import import_rows, run_queued_steps, train_collection
from tests.support.routes import RouteWalker

ADDED_ITEM_COUNT = 8  # per list
QUERY_TOLERANCE = 6  # state-dependent queries: a cache update, or a prefetch that an empty list skips
DESIGN = ExperimentDesign(topic_count=2, documents_per_topic=1, core_size=1, archivers=[], archiver_curves=False)


def generate_rows(topic_indices):
    """Documents for each topic. The first also have all the others, and each has a duplicate that differs."""
    names = [f"Topic {topic_index}" for topic_index in topic_indices]
    for topic_index, name in zip(topic_indices, names, strict=True):
        rng, words = (
            Random(topic_index),
            [f"{word}{chr(97 + topic_index)}x" for word in ("red", "green", "blue", "black")],
        )
        for copy in range(8):
            text = " ".join([*rng.sample(words, 3), "common", "words", f"n{topic_index}n{copy}"])
            yield {"text": text, "labels": [name] if copy else names, "split": "test" if copy > 5 else "train"}
        yield {"id": name, "text": text, "labels": ["Topic 0" if topic_index else "Topic 1"]}
        yield {"text": f"{text} unlabelled"}


def grow_collection(collection, user, topic_indices):
    import_rows(collection, generate_rows(topic_indices))
    run, topics = train_collection(collection), list(Topic.objects.in_use(collection).order_by("pk"))
    extend_log(collection, user, 10 * len(topic_indices))
    for topic_index in topic_indices:
        set_role(collection, member := User.objects.create_user(f"member{topic_index}"), Role.EDITOR)
        create_collection(f"Collection {topic_index}")
        create_token(user, "Another")
        set_document_withdrawn(
            import_rows(collection, [{"text": f"Gone {topic_index}"}], user=member).documents.get(), True
        )
        Run.objects.create(collection=collection, number=run.number + 1 + topic_index, published_at=run.published_at)
        add_concept(collection, f"Concept {topic_index}", ["common words"])
        edit_topic(
            topics[topic_index],
            name=topics[topic_index].name,
            guideline="Anything.",
            parent=topics[0] if topic_index else None,
        )
        ban_words(topics[0], f"word{topic_index}")
        for topic in (topics[0], topics[topic_index]):
            save_formula(topic, f"common or word{topic_index}", member, get_formula_version(topic))
        record_decisions(
            collection, member, [LabelUpdate(Document.objects.earliest("pk").pk, {topics[topic_index].pk: True})]
        )
        audit = start_audit(collection, member, 1)
        item = audit.items.get()
        record_audit_answer(item, member, [], str(item.document.content_id))
        collection.reverts.create(user=member, created_by=user, action_ids=[])
    for measurement in (propose_scoring(collection, member, 1), propose_experiment(collection, member, DESIGN)):
        run_queued_steps()
        confirm_measurement(measurement, member)
        run_queued_steps()
        measurement.refresh_from_db()
        for _ in topic_indices:
            measurement.pk = None
            measurement.save()
    collection.refresh_from_db()


def list_forms_without_key(html):
    """The URLs of the POST forms that lack `{% submission %}`, other than those for passwords or that store no work."""
    forms = BeautifulSoup(html, "html.parser").select("form[method=post], form[hx-post]")
    forms = [form for form in forms if not form.select("[name=request_key], [type=password]")]
    urls = {form.get("action") or form.get("hx-post") or str(form) for form in forms}
    return {url for url in urls if not url.endswith((reverse("sign-out"), reverse("language"), "/classify/"))}


def count_route_queries(collection, user, client):
    """The minimum query count of each request, by its label."""
    query_counts, unprotected_forms = {}, set()

    def send(route_request):
        with CaptureQueriesContext(connection) as queries:
            response = route_request.send(client, token)
            if response.streaming:
                response.getvalue()
        if not response.streaming and "html" in response.get("Content-Type", ""):
            unprotected_forms.update(list_forms_without_key(response.text))
        query_counts[route_request.label] = min(len(queries), query_counts.get(route_request.label, len(queries)))
        connection.queries_log.clear()
        return response

    token, walker = create_token(user, "Counting"), RouteWalker(collection, user, send)
    for scenario in [
        *walker.list_frequent_scenarios(),
        *walker.list_frequent_scenarios(),
        *walker.list_rare_scenarios(),
        walker.sign_out,
    ]:
        scenario()
    assert not walker.get_unvisited_routes()
    assert unprotected_forms == set()
    return query_counts


def test_query_counts_do_not_grow_with_the_lists(empty, root, signed_in):
    grow_collection(empty, root, range(3))
    small_counts = count_route_queries(empty, root, signed_in(root))
    grow_collection(empty, root, range(3, 3 + ADDED_ITEM_COUNT))
    large_counts = count_route_queries(empty, root, signed_in(root))
    assert {
        label: (small_counts[label], count)
        for label, count in large_counts.items()
        if count > small_counts[label] + QUERY_TOLERANCE
    } == {}
