import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from django import db

from corpus.models import Action, Document, Topic
from corpus.selectors.history import LogReplayer
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.topic_merges import merge_topics
from rubricator.core.exceptions import ConflictError, UserError
from tests.support.factories import get_document, get_label_names, get_topic, get_verified, import_rows


@pytest.fixture
def record_decision(collection, assessor):
    def record_decision(key, user=assessor, version=None, kind=Action.Kind.REVIEW, **topics):
        presence_by_topic = {get_topic(collection, name).pk: present for name, present in topics.items()}
        update = LabelUpdate(get_document(collection, key).pk, presence_by_topic, version)
        return record_decisions(collection, user, [update], kind=kind)

    return record_decision


def test_a_decision_changes_the_label_and_verifies_only_that_topic(collection, record_decision):
    record_decision("spurious", Grain=False)
    assert get_label_names(collection, "spurious") == ["Money"]
    assert get_verified(collection, "spurious") == {"Grain": False}
    assert get_document(collection, "spurious").source_labels == ["Money", "Grain"]


def test_undo_restores_the_label_and_only_appends_to_the_log(collection, record_decision, assessor):
    action = record_decision("spurious", Grain=False)
    assert undo_action(action, assessor) == undo_action(action, assessor)
    assert (get_label_names(collection, "spurious"), get_verified(collection, "spurious")) == (["Money", "Grain"], {})
    assert [action.kind for action in Action.objects.order_by("pk")] == ["review", "undo"]


def test_undo_preserves_a_later_decision(collection, record_decision, assessor, colleague):
    first = record_decision("missing", Grain=True)
    record_decision("missing", user=colleague, Grain=True)
    undo_action(first, assessor)
    assert get_label_names(collection, "missing") == ["Grain"]


def test_a_stale_decision_is_a_conflict(collection, record_decision, colleague):
    record_decision("missing", user=colleague, version=0, Grain=True)
    with pytest.raises(ConflictError):
        record_decision("missing", version=0, Grain=False)
    assert get_label_names(collection, "missing") == ["Grain"]


@pytest.mark.parametrize("kind", [Action.Kind.SECOND_OPINION, Action.Kind.AUDIT])
def test_blind_decisions_change_no_label(collection, record_decision, kind):
    record_decision("missing", kind=kind, Grain=True)
    record_decision("missing", Ships=False)
    assert (get_label_names(collection, "missing"), get_verified(collection, "missing")) == ([], {"Ships": False})


def test_only_an_accepted_topic_or_no_topic_makes_a_document_labelled(collection, record_decision, assessor):
    import_rows(collection, [{"id": "new", "text": "Text"}])
    record_decision("new", Grain=False)
    assert get_label_names(collection, "new") is None
    action = record_decisions(collection, assessor, [LabelUpdate(get_document(collection, "new").pk, no_topic=True)])
    assert get_label_names(collection, "new") == []
    undo_action(action, assessor)
    assert get_label_names(collection, "new") is None


def test_the_main_topic_is_listed_first_and_cleared_with_its_label(collection, record_decision, assessor):
    update = LabelUpdate(get_document(collection, "spurious").pk, main_topic_id=get_topic(collection, "Grain").pk)
    record_decisions(collection, assessor, [update], kind=Action.Kind.MAIN)
    assert get_label_names(collection, "spurious") == ["Grain", "Money"]
    record_decision("spurious", Grain=False)
    assert get_document(collection, "spurious").main_topic is None


def test_a_topic_of_another_collection_is_rejected(collection, assessor):
    from corpus.services.collections import create_collection
    from corpus.services.topics import create_topic

    foreign_topic = create_topic(create_collection("Other"), "Grain")
    with pytest.raises(UserError):
        record_decisions(
            collection, assessor, [LabelUpdate(get_document(collection, "missing").pk, {foreign_topic.pk: True})]
        )


def test_rejecting_a_topic_before_a_merge_does_not_remove_the_merge_target(collection, record_decision):
    record_decision("spurious", Grain=False)
    record_decision("missing", Grain=True)
    merge_topics(get_topic(collection, "Grain"), get_topic(collection, "Money"), None)
    assert [get_label_names(collection, key) for key in ("spurious", "missing", "grain-0")] == [["Money"]] * 3
    assert (get_verified(collection, "spurious"), get_verified(collection, "missing")) == ({}, {"Money": True})


def assert_labels_match_replay(collection):
    documents = list(Document.objects.in_use(collection).with_text_and_labels())
    replayer = LogReplayer(collection)
    for document, state in zip(
        documents, map(replayer.replay_history, replayer.load_histories(documents).values()), strict=True
    ):
        assert [label.topic_id for label in document.labels.all()] == state.topic_ids
        assert dict(document.verifications.values_list("topic", "present")) == state.verified


@pytest.mark.parametrize("seed", range(3))
def test_after_any_actions_the_labels_equal_a_replay_of_the_log(collection, record_decision, assessor, seed):
    rng, actions = random.Random(seed), []
    for step in range(40):
        names = [topic.name for topic in Topic.objects.in_use(collection)]
        if step == 20:
            merge_topics(*(get_topic(collection, name) for name in rng.sample(names, 2)), None)
        elif actions and rng.random() < 0.3:
            undo_action(rng.choice(actions), assessor)
        else:
            key = rng.choice(["missing", "spurious", "grain-0", "ships-0"])
            actions.append(record_decision(key, **{rng.choice(names): rng.random() < 0.5}))
    assert_labels_match_replay(collection)


@pytest.mark.django_db(transaction=True)
def test_exactly_one_concurrent_decision_on_a_version_succeeds(collection, record_decision):
    def try_decision(index):
        try:
            return record_decision("missing", version=0, Grain=index % 2 == 0)
        except ConflictError:
            return None
        finally:
            db.connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert len(list(filter(None, pool.map(try_decision, range(6))))) == 1
    assert_labels_match_replay(collection)
