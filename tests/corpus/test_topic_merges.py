import pytest

from corpus.models import Action
from corpus.selectors.exports import iter_topic_rows
from corpus.selectors.log_follower import find_changes_since
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic, edit_topic
from formulas.models import SavedFormula
from formulas.selectors.formulas import get_active_formula
from review.selectors.ranking import get_current_ranking
from rubricator.core.exceptions import UserError
from tests.support.factories import get_document, get_label_names, get_topic


@pytest.fixture
def update_topic(collection):
    def update_topic(name, guideline="", parent=None):
        edit_topic(
            get_topic(collection, name), name=name, guideline=guideline, parent=parent and get_topic(collection, parent)
        )

    return update_topic


@pytest.fixture
def merge_by_name(collection):
    return lambda merged, into: merge_topics(get_topic(collection, merged), get_topic(collection, into), None)


@pytest.mark.parametrize(("into", "into_guideline"), [("Ships", "Ports."), ("Wheat", ""), ("Money", "Banks.")])
def test_undoing_a_merge_restores_labels_guidelines_hierarchy_and_formula(
    collection, update_topic, merge_by_name, into, into_guideline
):
    for name in ("Wheat", "Rye"):
        create_topic(collection, name)
        update_topic(name, parent="Grain")
    update_topic("Grain", "Not bread.", "Money")
    update_topic(into, into_guideline, "Grain" if into == "Wheat" else None)
    SavedFormula.objects.create(topic=get_topic(collection, "Grain"), text="wheat")
    before = list(iter_topic_rows(collection))

    action = merge_by_name("Grain", into)
    guideline = get_topic(collection, into).guideline
    assert guideline.startswith(into_guideline) and guideline.endswith("Not bread.")
    assert get_topic(collection, "Rye").parent.name == into

    assert undo_action(action, None) == undo_action(action, None)
    assert list(iter_topic_rows(collection)) == before
    assert [get_label_names(collection, key) for key in ("grain-0", "spurious")] == [["Grain"], ["Money", "Grain"]]
    assert get_active_formula(collection, get_topic(collection, "Grain")).text == "wheat"


def test_undoing_a_merge_preserves_later_edits(collection, update_topic, merge_by_name):
    create_topic(collection, "Rye")
    update_topic("Rye", parent="Grain")
    update_topic("Grain", "Not bread.")
    update_topic("Ships", "Ports.")
    action = merge_by_name("Grain", "Ships")
    update_topic("Rye", parent="Money")
    update_topic("Ships", "Harbours.\r\n\r\nGrain: Not bread.")
    undo_action(action, None)
    assert (get_topic(collection, "Rye").parent.name, get_topic(collection, "Ships").guideline) == (
        "Money",
        "Harbours.",
    )


def test_decisions_on_the_union_apply_to_the_unmerged_topic(collection, assessor, merge_by_name):
    action, ships = merge_by_name("Grain", "Ships"), get_topic(collection, "Ships")
    presence_by_key = {"grain-0": True, "grain-1": False, "missing": True}
    record_decisions(
        collection,
        assessor,
        [
            LabelUpdate(get_document(collection, key).pk, {ships.pk: present})
            for key, present in presence_by_key.items()
        ],
    )
    undo_action(action, None)
    assert [get_label_names(collection, key) for key in presence_by_key] == [["Grain"], [], ["Ships"]]


def test_an_undo_that_would_duplicate_a_topic_name_is_rejected(collection, merge_by_name):
    action = merge_by_name("Grain", "Ships")
    edit_topic(get_topic(collection, "Ships"), name="Grain", guideline="", parent=None)
    with pytest.raises(UserError, match="another name"):
        undo_action(action, None)
    assert not Action.objects.filter(undoes=action).exists()


def test_a_merge_from_an_earlier_release_can_be_undone(collection, merge_by_name):
    action = merge_by_name("Grain", "Ships")
    Action.objects.update(undo_data=None, recomputed_ids=None)
    action.refresh_from_db()
    assert get_document(collection, "grain-0").pk in find_changes_since(collection, 0)[0]
    undo_action(action, None)
    assert get_label_names(collection, "grain-0") == ["Grain"]


def test_the_cached_ranking_is_updated_after_an_undone_merge(trained, merge_by_name):
    before = get_current_ranking(trained).scores.tolist()
    action = merge_by_name("Grain", "Money")
    assert get_current_ranking(trained).scores.tolist() != before
    undo_action(action, None)
    assert get_current_ranking(trained).scores.tolist() == before
