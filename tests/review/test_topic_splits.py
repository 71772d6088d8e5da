"""Splitting a topic, in every label mode, and undoing it."""

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from corpus.models import Action, Label, LabelMode, Topic, Verification
from corpus.selectors.labels import get_current_labels
from corpus.services import recomputation
from corpus.services.decisions import LabelUpdate, record_decisions
from corpus.services.topic_completion import set_topic_completeness
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic, edit_topic
from corpus.services.withdrawal import withdraw_import
from formulas.selectors.evaluation import was_fitted_to_test
from formulas.selectors.formulas import get_active_formula
from review.models import Revert
from review.models.sample_checks import SampleCheck, Verdict
from review.models.topic_proposals import TopicProposal
from review.services.reverts import restore_action, revert_action
from review.services.sample_checks import answer_sample_item, apply_sample_check, discard_sample_check
from tests.support.automatic_labels import build_update, get_automatic_names
from tests.support.factories import get_document, get_label_names, get_topic, import_rows, run_queued_steps
from tests.support.proposals import CARGO_ROWS, build_form, propose_topics, submit_draft

SUBTOPICS = {"Grain": "wheat", "Ships": "vessel"}
ROWS = [
    *CARGO_ROWS,
    {"id": "both", "text": "Wheat on a vessel: the crew left the port.", "labels": ["Cargo"]},
    {"id": "neither", "text": "The barley harvest.", "labels": ["Cargo"]},
]


@pytest.fixture
def client(signed_in, editor):
    return signed_in(editor)


@pytest.fixture
def cargo(empty):
    import_rows(empty, ROWS)
    topic = get_topic(empty, "Cargo")
    edit_topic(topic, name="Cargo", guideline="", parent=create_topic(empty, "Trade"))
    return topic


def start_split(client, topic, label_mode=LabelMode.MULTI, entries=SUBTOPICS, **options):
    topic.collection.save_fields(label_mode=label_mode)
    proposal = TopicProposal.objects.create(collection=topic.collection, topic=topic, created_by=User.objects.get())
    submit_draft(client, proposal, entries, accept="", **dict.fromkeys(filter(options.get, options), "on"))
    return proposal


def answer_sample(proposal, user, count=10):
    for index in range(count):
        answer_sample_item(proposal.sample_check, user, index, Verdict.RIGHT)


def apply_split(proposal, user):
    answer_sample(proposal, user)
    action = apply_sample_check(proposal.sample_check, user)
    run_queued_steps()
    return action


def get_hierarchy(collection):
    return dict(Topic.objects.in_use(collection).values_list("name", "parent__name"))


def capture_state(collection):
    collection.refresh_from_db()
    labels = set(Label.objects.values_list("document__key", "topic", "automatic"))
    verifications = set(Verification.objects.values_list("document", "topic", "present"))
    return labels, verifications, get_hierarchy(collection), collection.implies_parents


def list_labels(collection, *keys):
    return [sorted(get_label_names(collection, key)) for key in keys]


def test_the_proposal_recovers_merged_topics(client, cargo):
    proposal = propose_topics(client, cargo.collection, cargo, cluster_count=2)
    preview = client.get(proposal.get_absolute_url()).context["preview"]
    assert len(preview.member_ids) == 42
    assert sorted(column[:40].nonzero()[0].tolist() for column in preview.assignments.T) == [
        list(range(20)),
        list(range(20, 40)),
    ]


@pytest.mark.parametrize(("keeps_parent", "batch_size"), [(True, 250), (False, 250), (False, 7)])
@pytest.mark.parametrize("label_mode", LabelMode.values)
def test_a_split_is_applied_and_undone_whole(client, cargo, editor, monkeypatch, label_mode, keeps_parent, batch_size):
    monkeypatch.setattr(recomputation, "BATCH_DOCUMENTS", batch_size)
    collection, initial_state = cargo.collection, capture_state(cargo.collection)
    proposal = start_split(client, cargo, label_mode, keeps_parent=keeps_parent, fills_remainder=True)
    apply_split(proposal, editor)

    is_multi_label = label_mode == LabelMode.MULTI
    expected_labels = [["Grain"], ["Ships"], ["Grain"], ["Grain", "Ships"] if is_multi_label else ["Ships"]]
    parent_labels = ["Cargo"] if keeps_parent and is_multi_label else []
    labels = list_labels(collection, "grain-0", "ships-0", "neither", "both")
    assert labels == [parent_labels + names for names in expected_labels]
    assert get_hierarchy(collection) == {"Trade": None, "Money": None} | (
        {"Cargo": "Trade", "Grain": "Cargo", "Ships": "Cargo"} if keeps_parent else {"Grain": "Trade", "Ships": "Trade"}
    )
    assert get_active_formula(collection, get_topic(collection, "Ships")).text == "vessel"

    submit_draft(client, proposal, undo="")
    run_queued_steps()
    proposal.refresh_from_db()
    assert (capture_state(collection), proposal.state) == (initial_state, "draft")


def test_an_undo_from_the_log_is_whole_too_and_the_split_can_be_repeated(client, cargo, editor):
    initial_state = capture_state(cargo.collection)
    proposal = start_split(client, cargo, fills_remainder=True)
    client.post(reverse("log-undo", args=[cargo.collection_id, apply_split(proposal, editor).pk]))
    assert capture_state(cargo.collection) == initial_state
    submit_draft(client, proposal, accept="", keeps_parent="on")
    apply_split(proposal, editor)
    assert list_labels(cargo.collection, "grain-0", "neither") == [["Cargo", "Grain"], ["Cargo"]]


@pytest.mark.parametrize("label_mode", LabelMode.values)
def test_a_confirmed_parent_label_stays_and_so_does_the_parent(client, cargo, editor, label_mode):
    collection = cargo.collection
    record_decisions(collection, editor, [LabelUpdate(get_document(collection, "grain-0").pk, {cargo.pk: True})])
    proposal = start_split(client, cargo, label_mode, fills_remainder=True)
    apply_split(proposal, editor)
    expected = ["Cargo", "Grain"] if label_mode == LabelMode.MULTI else ["Cargo"]
    assert list_labels(collection, "grain-0", "grain-1") == [expected, ["Grain"]]
    assert "stays until its last documents" in client.get(proposal.get_absolute_url()).text


def test_an_undo_keeps_a_later_decision_and_its_subtopic(client, cargo, editor):
    collection, proposal = cargo.collection, start_split(client, cargo, keeps_parent=True)
    apply_split(proposal, editor)
    update = LabelUpdate(get_document(collection, "money-0").pk, {get_topic(collection, "Ships").pk: True})
    record_decisions(collection, editor, [update])
    submit_draft(client, proposal, undo="")
    assert "Ships" in get_label_names(collection, "money-0")
    assert list_labels(collection, "ships-0") == [["Cargo"]]
    assert get_hierarchy(collection).keys() == {"Trade", "Money", "Cargo", "Ships"}


@pytest.mark.parametrize("from_check_page", [False, True])
def test_abandoning_the_check_removes_the_subtopics_and_the_answers(client, cargo, editor, from_check_page):
    initial_state = capture_state(cargo.collection)
    proposal = start_split(client, cargo, LabelMode.SINGLE)
    answer_sample(proposal, editor, 3)
    if from_check_page:
        discard_sample_check(proposal.sample_check, editor)
    else:
        submit_draft(client, proposal, undo="")
    proposal.refresh_from_db()
    assert (capture_state(cargo.collection), proposal.state) == (initial_state, "draft")
    assert dict(proposal.entries) == SUBTOPICS and not SampleCheck.objects.exists()


def test_a_split_that_was_read_in_full_is_finished_without_automatic_labels(client, cargo, editor):
    initial_state = capture_state(cargo.collection)
    proposal = start_split(client, cargo, fills_remainder=True)
    assert client.post(proposal.get_absolute_url(), build_form(proposal, finish="")).status_code == 409
    answer_sample(proposal, editor, 42)
    assert "Cargo is deleted." in submit_draft(client, proposal, finish="").text
    submit_draft(client, proposal, undo="")
    assert capture_state(cargo.collection) == initial_state


def test_a_repeated_or_stale_submit_starts_one_check_and_undoes_once(client, cargo, editor):
    proposal = propose_topics(client, cargo.collection, cargo)
    url, form = proposal.get_absolute_url(), build_form(proposal, SUBTOPICS, accept="", request_key="one")
    assert client.post(url, form).url == client.post(url, form).url == SampleCheck.objects.get().get_absolute_url()
    assert client.post(url, form | {"request_key": "two"}).status_code == 409
    proposal.refresh_from_db()
    apply_split(proposal, editor)
    form = build_form(proposal, undo="", request_key="three")
    client.post(url, form)
    action_count = Action.objects.count()
    assert [client.post(url, form | {"request_key": key}).status_code for key in ("three", "four")] == [302, 409]
    assert Action.objects.count() == action_count


def test_subtopics_that_no_document_would_get_are_not_left_behind(client, cargo):
    initial_state = capture_state(cargo.collection)
    proposal = propose_topics(client, cargo.collection, cargo)
    assert submit_draft(client, proposal, {"Air": "aircraft"}, accept="").status_code == 400
    assert (capture_state(cargo.collection), proposal.state) == (initial_state, "draft")


def test_a_second_split_takes_only_the_remainder_and_keeps_the_parent(client, cargo, editor):
    apply_split(start_split(client, cargo, entries={"Grain": "wheat"}, keeps_parent=True), editor)
    proposal = start_split(client, cargo, entries={"Ships": "vessel"})
    assert (proposal.sample_check.document_count, proposal.keeps_parent) == (20, True)


def test_a_single_label_collection_whose_labels_include_parents_keeps_the_parent_label(client, empty, editor):
    import_rows(empty, CARGO_ROWS)
    empty.save_fields(parent_mode="included", implies_parents=True)
    apply_split(start_split(client, get_topic(empty, "Cargo"), LabelMode.SINGLE, keeps_parent=True), editor)
    assert {tuple(names) for names in list_labels(empty, *(f"ships-{index}" for index in range(20)))} == {
        ("Cargo", "Ships")
    }


def test_the_formulas_of_a_split_report_no_test_metrics(client, cargo):
    start_split(client, cargo)
    active_formula = get_active_formula(cargo.collection, get_topic(cargo.collection, "Ships"))
    assert was_fitted_to_test(active_formula, get_current_labels(cargo.collection))


def test_an_incomplete_topic_is_not_split(client, cargo, editor):
    set_topic_completeness(cargo, editor, is_complete=False)
    assert start_split(client, cargo).state == "draft"
    assert "Ships" not in get_hierarchy(cargo.collection)


def test_a_merged_parent_blocks_the_undo(client, cargo, editor):
    proposal = start_split(client, cargo, keeps_parent=True)
    apply_split(proposal, editor)
    merge_topics(cargo, get_topic(cargo.collection, "Money"), editor)
    assert "Undo the merge first" in submit_draft(client, proposal, undo="").text
    assert proposal.state == "applied"


@pytest.mark.parametrize("label_mode", [LabelMode.MULTI, LabelMode.SINGLE, LabelMode.AUTO])
@pytest.mark.parametrize("keeps_parent", [False, True])
def test_a_file_that_removes_the_parent_removes_the_automatic_subtopic(client, cargo, editor, label_mode, keeps_parent):
    apply_split(start_split(client, cargo, label_mode, keeps_parent=keeps_parent), editor)
    key = Label.objects.filter(automatic=True).earliest("document").document.key
    row = next(row for row in ROWS if row["id"] == key)
    imported = import_rows(cargo.collection, [row | {"labels": ["Money"]}], update_labels=True)
    assert get_label_names(cargo.collection, key) == ["Money"]
    withdraw_import(imported)
    assert len(get_automatic_names(cargo.collection, key)) == 1


def test_an_undo_returns_the_name_to_the_parent(client, cargo, editor):
    proposal = start_split(client, cargo, keeps_parent=False, fills_remainder=True)
    apply_split(proposal, editor)
    subtopic = get_topic(cargo.collection, "Grain")
    edit_topic(subtopic, name="Cargo", guideline="", parent=None)
    assert "Give it another name" in submit_draft(client, proposal, undo="").text
    edit_topic(subtopic, name="Grain", guideline="", parent=None)
    submit_draft(client, proposal, undo="")
    assert (proposal.state, get_topic(cargo.collection, "Cargo")) == ("draft", cargo)


def test_an_undo_includes_the_answers_that_were_reverted_and_restored(client, cargo, editor):
    expected = capture_state(cargo.collection)
    proposal = start_split(client, cargo, keeps_parent=False)
    apply_split(proposal, editor)
    for action in cargo.collection.actions.filter(kind=Action.Kind.REVIEW):
        revert_action(action, editor)
        restore_action(action, Revert(created_by=editor), editor)
    submit_draft(client, proposal, undo="")
    assert capture_state(cargo.collection) == expected


@pytest.mark.parametrize("label_mode", [LabelMode.MULTI, LabelMode.SINGLE])
def test_documents_that_left_the_parent_during_the_check_get_no_subtopic(client, cargo, editor, label_mode):
    collection, proposal = cargo.collection, start_split(client, cargo, label_mode, keeps_parent=False)
    keys = list(proposal.sample_check.items.order_by("-index").values_list("document__key", flat=True)[:2])
    row = next(row for row in ROWS if row["id"] == keys[0])
    import_rows(collection, [row | {"labels": ["Money"]}], update_labels=True)
    record_decisions(collection, editor, [build_update(collection, keys[1], Cargo=False, Money=True)])
    apply_split(proposal, editor)
    assert list_labels(collection, *keys) == [["Money"], ["Money"]]
