"""Proposing topics for the documents that have none, and editing the draft."""

import pytest
from bs4 import BeautifulSoup
from django.urls import reverse

from corpus.models import Label, Topic
from corpus.services.topics import create_topic
from formulas.selectors.formulas import list_active_formulas
from review.models.topic_proposals import TopicProposal
from rubricator.jobs.models import Job
from tests.support.factories import NEWS, get_topic, import_rows, run_queued_steps
from tests.support.proposals import build_form, propose_topics, submit_draft


@pytest.fixture
def unlabelled(empty):
    import_rows(empty, [{"id": row["id"], "text": row["text"]} for row in NEWS[:60]])
    return empty


@pytest.fixture
def client(signed_in, editor):
    return signed_in(editor)


@pytest.fixture
def proposal(client, unlabelled):
    return propose_topics(client, unlabelled)


def read_text(response, selector):
    return " ".join(BeautifulSoup(response.text, "html.parser").select_one(selector).text.split())


def test_an_editor_names_the_clusters_and_gets_topics_with_formulas(client, proposal, unlabelled):
    assert sorted(proposal.entries) == [["bank", "bank"], ["vessel", "vessel"], ["wheat", "wheat"]]
    entries = client.get(proposal.get_absolute_url()).context["entries"]
    assert [(entry.size, len(entry.examples)) for entry in entries] == [(20, 3)] * 3
    assert not Topic.objects.exists()
    response = submit_draft(client, proposal, {"Grain": "Wheat", "<b>Ships</b>": "vessel", "": ""}, accept="")
    assert "2 topics are created." in response.text
    formulas = {active.topic.name: active.text for active in list_active_formulas(unlabelled)}
    assert formulas == {"Grain": "wheat", "<b>Ships</b>": "vessel"}
    assert not Label.objects.exists() and not unlabelled.runs.filter(published_at__isnull=False).exists()


def test_static_embeddings_are_used_without_a_run(client, unlabelled, static_model):
    proposal = propose_topics(client, unlabelled)
    assert (len(proposal.entries), proposal.embedding_error) == (3, "")


def test_a_missing_embedding_model_falls_back_to_words_and_says_so(client, unlabelled, settings, tmp_path):
    settings.EMBEDDINGS = str(tmp_path / "missing")
    proposal = propose_topics(client, unlabelled)
    assert len(proposal.entries) == 3
    assert "by their words alone" in client.get(proposal.get_absolute_url()).text


def test_only_documents_without_a_topic_are_grouped_and_names_in_use_are_avoided(client, empty):
    import_rows(empty, [row | {"labels": row["labels"] if row["labels"] == ["Money"] else []} for row in NEWS[:60]])
    create_topic(empty, "Wheat")
    formulas_by_name = dict(propose_topics(client, empty, cluster_count=2).entries)
    assert sorted(formulas_by_name.values()) == ["vessel", "wheat"]
    assert any(name.startswith("wheat & ") for name in formulas_by_name)


def test_entries_are_joined_dropped_added_and_proposed_again(client, proposal):
    submit_draft(client, proposal, {"A": "wheat", "B": "bank", "C": "vessel port"}, join="", ticked=[0, 2])
    assert proposal.entries == [["A", "wheat or vessel port"], ["B", "bank"]]
    submit_draft(client, proposal, drop=0)
    submit_draft(client, proposal, add="")
    assert proposal.entries == [["B", "bank"], ["", ""]]
    assert "Tick at least two" in submit_draft(client, proposal, join="", ticked=[0, 7]).text
    assert "<progress" in submit_draft(client, proposal, cluster="", cluster_count=2).text
    run_queued_steps()
    proposal.refresh_from_db()
    assert len(proposal.entries) == 2 and all(name and formula for name, formula in proposal.entries)


def test_the_preview_follows_unsaved_formulas(client, proposal):
    form = build_form(proposal, {"Trade": "wheat or bank", "Money": "bank", "Broken": "(wheat"})
    response = client.post(reverse("topic-proposal-preview", args=[proposal.collection_id, proposal.pk]), form)
    assert read_text(response, "#totals") == "Documents60 Match several formulas20 Match no formula20"
    assert read_text(response, "#figures-0") == "40 documents See the matches ↗ Matches in common: Money20"
    assert read_text(response, "#figures-2 .error")
    assert "vessel" in read_text(response, "#unmatched")
    assert TopicProposal.objects.get().entries == proposal.entries


@pytest.mark.parametrize(
    "entries",
    [{"A": "wheat", "a": "bank"}, {"A": "wheat", "": "bank"}, {"A": "wheat", "B": "(bank"}, {"Taken": "wheat"}, {}],
)
def test_an_invalid_draft_creates_nothing_and_keeps_what_was_typed(client, proposal, unlabelled, entries):
    taken = create_topic(unlabelled, "Taken")
    response = submit_draft(client, proposal, entries, accept="")
    assert read_text(response, "main > .notice.bad")
    assert (list(Topic.objects.all()), dict(proposal.entries)) == ([taken], entries)


def test_a_repeated_or_stale_submit_writes_nothing_twice(client, proposal, unlabelled):
    assert propose_topics(client, unlabelled) == proposal
    assert Job.objects.filter(kind="propose").count() == 1
    url, form = proposal.get_absolute_url(), build_form(proposal, accept="", request_key="one")
    assert client.post(url, form).url == client.post(url, form).url
    assert client.post(url, form | {"request_key": "two"}).status_code == 409
    assert client.post(url, build_form(proposal, {"Other": "port"}, accept="")).status_code == 409
    assert Topic.objects.count() == 3


def test_a_saved_draft_is_not_overwritten_by_an_earlier_clustering(client, proposal):
    submit_draft(client, proposal, cluster="")
    submit_draft(client, proposal, {"Mine": "port"})
    run_queued_steps()
    assert TopicProposal.objects.get().entries == [["Mine", "port"]]


def test_too_few_documents_leave_an_empty_draft_that_can_be_discarded(client, empty):
    import_rows(empty, [{"text": "Wheat"}])
    proposal = propose_topics(client, empty)
    assert "No words set groups" in client.get(proposal.get_absolute_url()).text
    client.post(proposal.get_absolute_url(), build_form(proposal, discard=""))
    assert not TopicProposal.objects.exists()


@pytest.mark.parametrize(
    ("fields", "expected_index"), [({"join": "", "ticked": [1, 2]}, 1), ({"drop": 0}, 0), ({"drop": 2}, 1)]
)
def test_a_join_or_a_drop_redirects_to_the_nearest_entry(client, proposal, fields, expected_index):
    response = client.post(proposal.get_absolute_url(), build_form(proposal, **fields))
    assert response.url == f"{proposal.get_absolute_url()}#name-{expected_index}"


def test_a_topic_page_links_its_open_split_and_its_subtopics(client, collection):
    topic = get_topic(collection, "Grain")
    assert "Go on with the split" not in client.get(topic.get_absolute_url()).text
    split = propose_topics(client, collection, topic)
    submit_draft(client, split, {"Barley": "barley", "Harvest": "harvest"}, accept="", keeps_parent="on")
    page = BeautifulSoup(client.get(topic.get_absolute_url()).text, "html.parser")
    assert page.find("a", string="Go on with the split")["href"] == split.get_absolute_url()
    assert [link.get_text() for link in page.select("#subtopics a")] == ["Barley", "Harvest"]
    assert "The split is undone" in submit_draft(client, split, undo="").text
