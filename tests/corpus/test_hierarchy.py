"""Where labels include parents, decisions keep a document's labels closed under the parent relation."""

from contextlib import suppress
from random import Random

import pytest

from corpus.label_updates import LabelUpdate
from corpus.models import Document, Topic
from corpus.selectors.topic_tree import get_topic_tree
from corpus.services.automatic_labels import apply_automatic_labels
from corpus.services.decisions import record_decisions, undo_action
from corpus.services.hierarchy import refresh_parent_rule, set_parent_mode
from corpus.services.label_modes import set_label_mode
from corpus.services.replay import rebuild_documents
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import delete_topic, edit_topic
from rubricator.core.exceptions import ConflictError, UserError
from tests.support.factories import get_document, get_label_names, get_topic, import_rows
from tests.support.hierarchy import LEAF_NEWS, NESTED_NEWS, move_topic


@pytest.fixture
def collection(empty):
    import_rows(empty, NESTED_NEWS)
    return empty


@pytest.fixture
def decide(empty, assessor):
    """Returns the action and the document's new labels."""

    def decide(key, exclusive=False, **topics):
        presence_by_topic = {get_topic(empty, name).pk: present for name, present in topics.items()}
        update = LabelUpdate(get_document(empty, key).pk, presence_by_topic, exclusive=exclusive)
        return record_decisions(empty, assessor, [update]), set(get_label_names(empty, key))

    return decide


@pytest.mark.parametrize(
    ("mode", "key", "exclusive", "topics", "expected"),
    [
        ("auto", "money-0", False, {"Grain": True}, "Money Trade Goods Grain"),
        ("auto", "grain-0", False, {"Trade": False}, ""),
        ("auto", "grain-0", False, {"Goods": False}, "Trade"),
        ("auto", "grain-0", False, {"Trade": True}, "Trade Goods Grain"),
        ("auto", "grain-0", True, {"Ships": True}, "Trade Ships"),
        ("auto", "grain-0", True, {"Trade": True}, "Trade"),
        ("single", "money-0", False, {"Grain": True}, "Trade Goods Grain"),
        ("single", "money-0", False, {"Trade": True, "Ships": True}, "Trade Ships"),
        ("single", "grain-0", False, {"Grain": True}, "Trade Goods Grain"),
        ("single", "grain-0", False, {"Trade": True}, "Trade Goods Grain"),
        ("single", "grain-0", False, {"Grain": False}, "Trade Goods"),
    ],
)
def test_a_decision_includes_what_it_implies_and_is_undone_whole(
    collection, assessor, decide, mode, key, exclusive, topics, expected
):
    set_label_mode(collection, mode)
    old_labels = get_label_names(collection, key)
    action, labels = decide(key, exclusive, **topics)
    assert labels == set(expected.split())
    assert rebuild_documents(collection, [get_document(collection, key).pk]) == []
    undo_action(action, assessor)
    assert get_label_names(collection, key) == old_labels


@pytest.mark.parametrize("mode", ["auto", "single"])
def test_automatic_labels_include_the_ancestors(collection, editor, mode):
    set_label_mode(collection, mode)
    update = LabelUpdate(
        get_document(collection, "money-0").pk, {get_topic(collection, "Grain").pk: True}, exclusive=True
    )
    apply_automatic_labels(collection, editor, [update])
    assert set(get_label_names(collection, "money-0")) == {"Trade", "Goods", "Grain"}


def test_a_parent_stays_for_a_later_sibling_after_an_undo(collection, assessor, decide):
    first, _labels = decide("money-0", Grain=True)
    decide("money-0", Ships=True)
    undo_action(first, assessor)
    assert set(get_label_names(collection, "money-0")) == {"Money", "Trade", "Ships"}


@pytest.mark.parametrize("key", ["money-0", "grain-0"])
def test_a_child_without_its_parent_is_rejected(collection, decide, key):
    with pytest.raises(UserError, match="“Grain” lies under “Trade”"):
        decide(key, Grain=True, Trade=False)


def test_the_single_mode_rejects_two_paths_and_none(collection, decide):
    set_label_mode(collection, "single")
    with pytest.raises(UserError, match="Choose only one"):
        decide("money-0", Grain=True, Ships=True)
    with pytest.raises(UserError, match="Choose the one that fits"):
        decide("grain-0", Trade=False)
    with pytest.raises(UserError, match="20 documents have several"):
        move_topic(collection, "Ships", "Money")
    with pytest.raises(UserError, match="20 documents have several"):
        merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Money"), None)
    merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Grain"), None)


def test_nothing_is_implied_where_labels_omit_parents(empty, decide):
    import_rows(empty, LEAF_NEWS)
    assert decide("money-0", Grain=True)[1] == {"Money", "Grain"}
    assert decide("grain-0", Trade=True)[1] == {"Grain", "Trade"}
    refresh_parent_rule(empty)
    assert decide("grain-0", Trade=False)[1] == {"Grain"}


def test_the_rule_survives_a_new_parent_and_follows_the_setting(collection):
    import_rows(collection, [{"text": "Other", "labels": ["Everything"]}])
    for name in ("Trade", "Money"):
        move_topic(collection, name, "Everything")
    assert collection.implies_parents
    set_parent_mode(collection, "omitted", version="auto")
    assert not collection.implies_parents
    with pytest.raises(ConflictError):
        set_parent_mode(collection, "included", version="auto")


@pytest.mark.parametrize("mode", ["multi", "single"])
def test_random_decisions_leave_no_violation(collection, assessor, mode):
    set_label_mode(collection, mode)
    rng, tree = Random(0), get_topic_tree(collection)
    topic_ids = list(Topic.objects.in_use(collection).order_by("pk").values_list("pk", flat=True))
    document_id = get_document(collection, "grain-0").pk
    for _ in range(60):
        topics = {pk: rng.random() < 0.5 for pk in rng.sample(topic_ids, rng.randint(1, 3))}
        with suppress(UserError):
            record_decisions(collection, assessor, [LabelUpdate(document_id, topics, exclusive=rng.random() < 0.3)])
        label_ids = [topic.pk for topic in Document.objects.get(pk=document_id).topics]
        assert tree.list_missing_ancestors(label_ids) == []
        assert mode == "multi" or tree.count_most_specific(label_ids) == 1
    assert collection.actions.count() > 20
    assert rebuild_documents(collection, [document_id]) == []


def test_random_edits_make_no_cycle(empty):
    rng, merges = Random(0), []
    names = [f"T{index}" for index in "abcdef"]
    import_rows(empty, [{"text": name, "labels": [name]} for name in names[:3]])
    for step in range(80):
        first, second = rng.choices(list(Topic.objects.in_use(empty).order_by("pk")), k=2)
        with suppress(UserError):
            match rng.choice(["edit", "edit", "edit", "merge", "undo", "delete", "import"]):
                case "edit":
                    edit_topic(first, name=first.name, guideline="", parent=second)
                case "merge":
                    merges.append(merge_topics(first, second, None))
                case "undo" if merges:
                    undo_action(merges.pop(rng.randrange(len(merges))), None)
                case "delete":
                    delete_topic(first, None)
                case "import":
                    import_rows(empty, [{"text": f"step {step}", "labels": [" > ".join(rng.sample(names, 3))]}])
        parent_ids = dict(Topic.objects.filter(collection=empty).values_list("pk", "parent"))
        for topic_id in parent_ids:
            for _ in parent_ids:
                topic_id = parent_ids.get(topic_id)
            assert topic_id is None
