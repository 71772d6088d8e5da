"""Which decisions the ranking learns from, and which of them calibrate it."""

import pytest

from corpus.models import Action, Document
from corpus.selectors.runs import get_run_snapshot
from corpus.services.decisions import undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic
from corpus.services.withdrawal import set_document_withdrawn
from review.ranking.feedback import OTHER_TOPICS
from review.selectors.feedback import get_feedback, get_snapshot_feedback
from review.services import listings
from tests.api.conftest import ApiClient
from tests.review.queue_client import revert_user, undo_last_revert
from tests.support.factories import get_document, get_topic, import_rows, train_collection


def describe_feedback(collection, feedback=None):
    """Return (was_present, is_present, is_calibrating) by (document key, topic name)."""
    collection.refresh_from_db()
    run, keys = collection.current_run, dict(Document.objects.values_list("pk", "key"))
    names = {get_topic_id(collection, name): name for name in ("Money", "Ships", "Grain")}
    topic_ids = get_run_snapshot(run).topic_ids
    return {
        (keys[document_id], "others" if column == OTHER_TOPICS else names[topic_ids[column]]): tuple(map(bool, values))
        for document_id, column, *values in zip(*(feedback or get_feedback(collection, run)), strict=True)
    }


def get_topic_id(collection, name):
    return get_topic(collection, name).pk


def list_calibrating_keys(collection):
    return {key for (key, _), (*_, is_calibrating) in describe_feedback(collection).items() if is_calibrating}


def test_feedback_has_the_first_and_last_value_of_each_actively_decided_cell(collection, assessor, record_decision):
    import_rows(collection, [{"id": "unlabelled", "text": "Wheat"}])
    record_decision("missing", Grain=True, Ships=False)
    record_decision("spurious", Grain=False, Money=False)
    record_decision("spurious", Money=True)
    undo_action(record_decision("ships-0", Ships=False), assessor)
    record_decision("unlabelled", Grain=True)
    run = train_collection(collection)
    expected = {
        ("missing", "Grain"): (False, True, False),
        ("missing", "Ships"): (False, False, False),
        ("spurious", "Grain"): (True, False, False),
        ("spurious", "Money"): (True, True, False),
    }
    assert describe_feedback(collection) == expected

    record_decision("ships-1", Ships=False)
    record_decision("ships-2", **{create_topic(collection, "Newer than the run").name: True})
    assert describe_feedback(collection) == expected | {("ships-1", "Ships"): (True, False, False)}
    assert describe_feedback(collection, get_snapshot_feedback(run)) == expected


def test_queue_and_audit_decisions_calibrate_but_sought_out_ones_do_not(
    trained, open_queue, record_decision, assessor, admin, signed_in
):
    queue_key = open_queue(assessor).submit_answer()
    record_decision("ships-0", Ships=False)
    record_decision("ships-1 ships-2", options={"kind": Action.Kind.BULK, "run_id": trained.current_run_id}, Ships=True)
    record_decision("money-0", options={"kind": Action.Kind.AUDIT}, Money=False, Ships=True)
    assert list_calibrating_keys(trained) == {queue_key, "money-0"}
    assert describe_feedback(trained)["money-0", "Money"] == (True, False, True)
    assert describe_feedback(trained)["money-0", "others"] == (False, False, True)

    record_decision("money-0", Money=True)
    assert describe_feedback(trained)["money-0", "Money"] == (True, True, True)

    before_revert = describe_feedback(trained)
    revert_user(signed_in(admin), trained, assessor)
    assert {key for key, _ in describe_feedback(trained)} <= {"money-0"}
    undo_last_revert(signed_in(admin), trained)
    assert describe_feedback(trained) == before_revert


def test_auditing_a_sought_out_correction_does_not_confirm_the_source_labels(trained, record_decision):
    record_decision("money-0", Money=False, Ships=True)
    record_decision("money-0", options={"kind": Action.Kind.AUDIT}, Ships=True)
    assert describe_feedback(trained) == {
        ("money-0", "Money"): (True, False, False),
        ("money-0", "Ships"): (False, True, False),
    }


@pytest.mark.parametrize("is_topic_in_run", [False, True])
def test_a_swap_for_a_topic_without_labels_is_learned_only_by_the_next_run(trained, record_decision, is_topic_in_run):
    create_topic(trained, "Rates")
    run = train_collection(trained) if is_topic_in_run else trained.current_run
    record_decision("money-0", Money=False, Rates=True)
    assert get_feedback(trained, run).is_present.tolist() == []
    assert get_feedback(trained, train_collection(trained)).is_present.tolist() == [False, True]


def test_an_api_decision_calibrates_only_if_the_head_of_the_queue_was_listed_to_its_author(
    trained, assessor, colleague
):
    def decide_document(client, item):
        body = {"document": item["id"], "version": item["version"], "request_key": item["id"]}
        assert client.post("decisions", **body, topics={"Ships": False}).status_code == 200

    client = ApiClient(assessor, trained)
    items = client.get("suspects", limit=1000).json()["items"]
    client.get("suspects", limit=5, offset=30)
    decide_document(client, items[0])
    decide_document(client, items[listings.MIN_HEAD_SIZE - 1])
    decide_document(client, items[listings.MIN_HEAD_SIZE])
    decide_document(client, items[30])
    decide_document(ApiClient(colleague, trained), items[1])
    assert len(describe_feedback(trained)) == 5
    assert list_calibrating_keys(trained) == {items[0]["id"], items[listings.MIN_HEAD_SIZE - 1]["id"]}


def test_a_swap_between_merged_topics_is_no_correction_until_the_merge_is_undone(trained, editor, record_decision):
    record_decision("money-0", Money=False, Grain=True)
    before_merge = describe_feedback(trained)
    merge = merge_topics(get_topic(trained, "Money"), get_topic(trained, "Grain"), editor)
    assert describe_feedback(trained) == {("money-0", "Grain"): (True, True, False)}
    undo_action(merge, editor)
    assert describe_feedback(trained) == before_merge


@pytest.mark.parametrize("change", ["withdraw", "replace"])
def test_a_withdrawn_or_replaced_document_gives_no_feedback(trained, record_decision, change):
    record_decision("ships-0 ships-1", Ships=False)
    if change == "withdraw":
        set_document_withdrawn(get_document(trained, "ships-0"), True)
    else:
        import_rows(trained, [{"id": "ships-0", "text": "Another text"}], replace_text=True)
        record_decision("ships-0", Money=True)
    assert list(describe_feedback(trained)) == [("ships-1", "Ships")]
