"""The word model and the cores that a run fits."""

import numpy as np
import pytest

from classify.methods.registry import METHODS
from classify.models import CompressionSettings
from classify.selectors.classification import classify_records
from classify.selectors.compression.model import ActiveCompressionModel
from classify.selectors.compression.settings import get_core_choices
from classify.selectors.compression.typicality import TopicCores
from classify.services.compression import set_core_choice
from corpus.formats.record import Record
from corpus.services.collections import create_collection
from corpus.services.decisions import LabelUpdate, record_decisions
from corpus.services.label_modes import set_label_mode
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic, edit_topic
from rubricator.core.exceptions import UserError
from tests.support.factories import NEWS, get_document, get_topic, import_rows, train_collection


def get_core_keys(collection, name):
    """Return the document keys of the word model's core and of the archiver's core."""
    members = TopicCores(ActiveCompressionModel.from_collection(collection)).list_members(get_topic(collection, name))
    keys = {get_document(collection, row["id"]).pk: row["id"] for row in NEWS}
    return [
        {keys[member.document_id] for member in members if getattr(member, core)}
        for core in ("in_word_core", "in_exact_core")
    ]


def classify_text(collection, text):
    [classified] = classify_records(collection, [Record(text)], METHODS["compression"])
    return classified


def test_run_classifies_new_texts_by_compression(trained):
    set_label_mode(trained, "multi")
    assert [label.name for label in classify_text(trained, "The tanker left the port with its crew.").labels] == [
        "Ships"
    ]
    assert classify_text(trained, "Nothing known whatsoever.").labels == []


def test_train_document_is_scored_with_its_duplicates_held_out(collection):
    duplicate = {
        "text": "The tanker and its crew left the port of Zanzibar Quay.",
        "labels": ["Money"],
        "split": "train",
    }
    import_rows(collection, [duplicate | {"id": "duplicate-1"}, duplicate | {"id": "duplicate-2"}])
    run = train_collection(collection)

    money = run.qualities.get(method="compression", split="train", topic=get_topic(collection, "Money"))
    assert money.false_negatives == 2
    assert classify_text(collection, duplicate["text"]).labels[0].name == "Money"


def test_scores_are_independent_of_test_labels(trained):
    flipped = create_collection("Flipped")
    import_rows(flipped, [row | {"labels": ["Ships"]} if row["split"] == "test" else row for row in NEWS])
    train_collection(flipped)

    scores, flipped_scores = (
        classify_text(collection, "A bank loan for wheat.").scores for collection in (trained, flipped)
    )
    assert list(scores.values()) == list(flipped_scores.values())


def test_collection_without_a_test_split_is_cross_validated(collection):
    collection.save_fields(train_on_everything=True)
    run = train_collection(collection)

    folds = run.qualities.filter(method="compression", split="test")
    assert {quality.fold for quality in folds} == {0, 1, 2}
    assert sum(quality.true_positives for quality in folds) > 50


def test_document_with_a_main_topic_is_only_in_that_topics_core(empty):
    import_rows(empty, NEWS, main_topic_first=True)
    train_collection(empty)

    assert "spurious" in get_core_keys(empty, "Money")[0]
    assert "spurious" not in get_core_keys(empty, "Grain")[0]


def test_parent_without_documents_uses_its_childrens_cores_and_is_not_in_the_matrix(collection):
    trade = create_topic(collection, "Trade")
    edit_topic(get_topic(collection, "Ships"), name="Ships", guideline="", parent=trade)
    train_collection(collection)

    active_model = ActiveCompressionModel.from_collection(collection)
    assert TopicCores(active_model).get_sizes(trade) == (16, 0)
    assert trade not in active_model.columns.topics


@pytest.mark.parametrize("kind", ["random", "selected"])
def test_each_core_follows_its_own_setting(collection, kind):
    CompressionSettings.objects.create(collection=collection, exact_cores=kind, core_size=5)
    train_collection(collection)
    assert [len(core) for core in get_core_keys(collection, "Ships")] == [16, 5]

    CompressionSettings.objects.update(word_cores=kind, exact_cores="all")
    train_collection(collection)
    assert [len(core) for core in get_core_keys(collection, "Ships")] == [5, 16]


def test_selected_core_omits_a_mislabelled_document(collection):
    CompressionSettings.objects.create(collection=collection, exact_cores="selected", core_size=12)
    train_collection(collection)

    assert "spurious" not in get_core_keys(collection, "Grain")[1]


def test_pinned_documents_are_in_both_cores_and_excluded_ones_in_neither(collection):
    CompressionSettings.objects.create(collection=collection, core_size=2)
    grain = get_topic(collection, "Grain")
    for key, pinned in {"grain-3": True, "grain-7": True, "spurious": False}.items():
        set_core_choice(grain, get_document(collection, key), pinned)
    train_collection(collection)

    word_core_keys, exact_core_keys = get_core_keys(collection, "Grain")
    assert exact_core_keys == {"grain-3", "grain-7"}
    assert word_core_keys == {f"grain-{number}" for number in range(16)}


def test_pin_has_no_effect_after_the_label_is_removed(collection, assessor):
    grain, spurious = get_topic(collection, "Grain"), get_document(collection, "spurious")
    set_core_choice(grain, spurious, True)
    record_decisions(collection, assessor, [LabelUpdate(spurious.pk, {grain.pk: False})])
    train_collection(collection)

    assert "spurious" not in set.union(*get_core_keys(collection, "Grain"))


@pytest.mark.parametrize(("key", "reason"), [("ships-0", "does not have the label"), ("grain-19", "held out")])
def test_only_a_train_document_with_the_label_can_be_pinned(collection, key, reason):
    with pytest.raises(UserError, match=reason):
        set_core_choice(get_topic(collection, "Grain"), get_document(collection, key), True)


def test_choices_follow_a_merge_and_can_still_be_released(collection):
    grain, ships, pinned = (
        get_topic(collection, "Grain"),
        get_topic(collection, "Ships"),
        get_document(collection, "ships-0"),
    )
    set_core_choice(ships, pinned, True)
    merge_topics(ships, grain, None)
    assert get_core_choices(collection) == {grain.pk: {pinned.pk: True}}

    set_core_choice(grain, get_document(collection, "ships-0"), None)
    assert not get_core_choices(collection)


def test_run_succeeds_when_every_document_is_excluded(empty):
    import_rows(empty, NEWS[:3])
    for row in NEWS[:3]:
        set_core_choice(get_topic(empty, "Grain"), get_document(empty, row["id"]), False)
    train_collection(empty)

    assert np.all(ActiveCompressionModel.from_collection(empty).classifier.top_columns_ == -1)
