"""Under `LabelMode.SINGLE`, no decision, undo or merge leaves a document with no topic or with several."""

import random

import pytest

from corpus.models import Action, Topic
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.hierarchy import set_parent_mode
from corpus.services.label_modes import set_label_mode
from corpus.services.replay import rebuild_documents
from corpus.services.single_label_rules import LabelModeError
from corpus.services.topic_merges import merge_topics
from tests.support.automatic_labels import build_update
from tests.support.factories import get_document, get_label_names, get_topic, import_rows
from tests.support.hierarchy import NESTED_NEWS, move_topic

ROWS = [{"id": name.lower(), "text": f"About {name}", "labels": [name]} for name in "ABCD"]


@pytest.fixture
def submit_decision(empty, assessor):
    import_rows(empty, [*ROWS, {"id": "unlabelled", "text": "About nothing"}])

    def record_topics(key, no_topic=False, **topics):
        presence_by_topic = {get_topic(empty, name).pk: is_present for name, is_present in topics.items()}
        update = LabelUpdate(get_document(empty, key).pk, presence_by_topic, no_topic=no_topic)
        return record_decisions(empty, assessor, [update])

    return record_topics


@pytest.mark.parametrize(("label_mode", "expected"), [("single", ["B"]), ("auto", ["A", "B"]), ("multi", ["A", "B"])])
def test_an_accepted_topic_replaces_the_label_only_in_single_mode(empty, submit_decision, label_mode, expected):
    set_label_mode(empty, label_mode)
    submit_decision("a", B=True)
    assert get_label_names(empty, "a") == expected


@pytest.mark.parametrize(
    ("key", "decision"), [("a", {"A": True, "B": True}), ("a", {"A": False}), ("unlabelled", {"no_topic": True})]
)
def test_none_or_several_is_refused_in_single_mode_and_allowed_in_auto(empty, submit_decision, key, decision):
    set_label_mode(empty, "single")
    with pytest.raises(LabelModeError, match="exactly one topic"):
        submit_decision(key, **decision)
    assert not Action.objects.filter(kind="review").exists()
    set_label_mode(empty, "auto")
    submit_decision(key, **decision)
    assert len(get_label_names(empty, key)) != 1


def test_a_topic_may_be_declined_for_an_unlabelled_document(empty, submit_decision):
    set_label_mode(empty, "single")
    submit_decision("unlabelled", A=False)
    assert get_label_names(empty, "unlabelled") is None


def test_undoing_the_earlier_of_two_swaps_keeps_the_later(empty, submit_decision, assessor):
    set_label_mode(empty, "single")
    first, second = submit_decision("a", B=True), submit_decision("a", C=True)
    undo_action(first, assessor)
    assert get_label_names(empty, "a") == ["C"]
    undo_action(second, assessor)
    assert get_label_names(empty, "a") == ["A"]


@pytest.mark.parametrize("later_decision", [{"B": False, "C": True}, {"A": False}], ids=["several", "none"])
def test_an_undo_that_leaves_none_or_several_is_refused(empty, submit_decision, assessor, later_decision):
    first = submit_decision("a", A=False, B=True)
    submit_decision("a", **later_decision)
    set_label_mode(empty, "single")
    expected = get_label_names(empty, "a")
    with pytest.raises(LabelModeError, match="“a”"):
        undo_action(first, assessor)
    assert (get_label_names(empty, "a"), Action.objects.filter(kind="undo").count()) == (expected, 0)


def test_undoing_a_merge_is_refused_if_it_restores_several_topics(empty, submit_decision, assessor):
    import_rows(empty, [{"id": "both", "text": "About both", "labels": ["A", "B"]}])
    merge = merge_topics(get_topic(empty, "B"), get_topic(empty, "A"), assessor)
    set_label_mode(empty, "single")
    with pytest.raises(LabelModeError, match="“both”"):
        undo_action(merge, assessor)
    submit_decision("both", A=True)
    undo_action(merge, assessor)
    assert [get_label_names(empty, key) for key in ("both", "b")] == [["A"], ["B"]]


def test_random_actions_keep_one_topic_and_agree_with_a_replay(empty, submit_decision, assessor):
    set_label_mode(empty, "single")
    rng, actions = random.Random(0), []
    for _ in range(80):
        topics, draw = list(Topic.objects.in_use(empty).order_by("pk")), rng.random()
        try:
            if draw < 0.35 and actions:
                undo_action(actions.pop(rng.randrange(len(actions))), assessor)
            elif draw < 0.45 and len(topics) > 2:
                actions.append(merge_topics(*rng.sample(topics, 2), assessor))
            else:
                actions.append(submit_decision(rng.choice("ab"), **{rng.choice(topics).name: rng.random() < 0.7}))
        except LabelModeError:
            pass
        assert [len(get_label_names(empty, key)) for key in "abcd"] == [1] * 4
        assert rebuild_documents(empty, [get_document(empty, key).pk for key in "ab"]) == []


def test_a_merge_of_a_subtopic_into_its_parent_can_be_undone(empty, editor):
    import_rows(empty, NESTED_NEWS, label_mode="single")
    action = merge_topics(get_topic(empty, "Ships"), get_topic(empty, "Trade"), editor)
    undo_action(action, editor)
    assert get_label_names(empty, "ships-0") == ["Trade", "Ships"]


@pytest.mark.parametrize("ancestor_name", ["A", "D"])
def test_undoing_a_merge_is_refused_if_it_moves_a_label_off_the_path(empty, editor, ancestor_name):
    import_rows(empty, ROWS, label_mode="single")
    move_topic(empty, "A", "D")
    move_topic(empty, "C", "B")
    action = merge_topics(get_topic(empty, "B"), get_topic(empty, "A"), editor)
    import_rows(empty, [{"id": "path", "text": "About both", "labels": ["C"]}])
    set_parent_mode(empty, "included")
    record_decisions(empty, editor, [build_update(empty, "path", **{ancestor_name: True})])
    with pytest.raises(LabelModeError, match="“path”"):
        undo_action(action, editor)
