from unittest.mock import patch

import pytest

from corpus.label_updates import LabelUpdate
from corpus.models import Action, Document, LabelMode, PendingChange, StoredLabelPlan
from corpus.selectors.automatic_labels import get_automatic_action_status
from corpus.selectors.labels import get_current_labels
from corpus.services import recomputation
from corpus.services.automatic_labels import apply_automatic_labels
from corpus.services.decisions import record_decisions, undo_action
from corpus.services.label_modes import set_label_mode
from corpus.services.single_label_rules import LabelModeError
from corpus.services.topic_merges import merge_topics
from rubricator.core.exceptions import UserError
from tests.support.automatic_labels import build_update, get_automatic_names, label_automatically
from tests.support.factories import (
    NEWS,
    get_document,
    get_label_names,
    get_topic,
    get_verified,
    import_rows,
    run_queued_steps,
)

GRAIN_KEYS = [f"grain-{index}" for index in range(20)]


@pytest.fixture
def small_batches():
    with patch.object(recomputation, "BATCH_DOCUMENTS", 6):
        yield


def list_all_labels(collection):
    documents = Document.objects.in_use(collection).with_text_and_labels().order_by("pk")
    return [(document.labelled, document.topics, document.automation) for document in documents]


def test_an_automatic_label_is_marked_and_verifies_nothing(collection, editor):
    action = label_automatically(collection, editor, ["grain-0"], Money=True)
    assert (action.kind, action.user) == (Action.Kind.AUTOMATIC, editor)
    assert get_label_names(collection, "grain-0") == ["Grain", "Money"]
    assert get_automatic_names(collection, "grain-0") == ["Money"]
    assert get_verified(collection, "grain-0") == {}


def test_a_confirmation_replaces_the_mark_and_survives_the_undo(collection, editor, assessor):
    action = label_automatically(collection, editor, ["grain-0", "grain-1"], Money=True)
    record_decisions(collection, assessor, [build_update(collection, "grain-0", Money=True)])
    assert get_document(collection, "grain-0").automation == Document.Automation.NONE
    undo_action(action, editor)
    assert sorted(get_label_names(collection, "grain-0")) == ["Grain", "Money"]
    assert get_label_names(collection, "grain-1") == ["Grain"]


def test_earlier_decisions_block_automatic_changes(collection, editor, assessor):
    updates = [
        build_update(collection, "grain-0", Money=False),
        build_update(collection, "grain-1", Grain=True),
        build_update(collection, "grain-2", Ships=True, exclusive=True),
        LabelUpdate(get_document(collection, "missing").pk, no_topic=True),
    ]
    record_decisions(collection, assessor, updates)
    keys = [*GRAIN_KEYS[:4], "missing"]
    label_automatically(collection, editor, keys, Money=True, Grain=False)
    assert [get_label_names(collection, key) for key in keys] == [
        ["Grain"],
        ["Grain", "Money"],
        ["Ships"],
        ["Money"],
        [],
    ]


def test_an_update_that_keeps_the_chosen_topic_may_add_another(collection, editor, assessor):
    record_decisions(collection, assessor, [build_update(collection, "grain-0", Grain=True, exclusive=True)])
    label_automatically(collection, editor, ["grain-0"], Grain=True, Money=True)
    assert get_automatic_names(collection, "grain-0") == ["Money"]


def test_a_set_that_changes_nothing_is_rejected(collection, editor):
    with pytest.raises(UserError, match="None of these documents would change"):
        label_automatically(collection, editor, GRAIN_KEYS, Grain=True)
    assert not collection.actions.exists()


def test_a_document_with_only_automatic_labels_is_in_neither_split(collection, editor, assessor):
    import_rows(collection, [{"id": "new", "text": "Wheat.", "split": "train"}])
    train_size = get_current_labels(collection).train.sum()
    label_automatically(collection, editor, ["new"], Grain=True)
    assert get_current_labels(collection).labelled.all()
    assert get_current_labels(collection).train.sum() == train_size
    record_decisions(collection, assessor, [build_update(collection, "new", Grain=False)])
    assert get_label_names(collection, "new") is None


def test_a_later_file_replaces_the_automatic_labels_of_an_unlabelled_document(collection, editor):
    import_rows(collection, [{"id": "new", "text": "Wheat."}])
    label_automatically(collection, editor, ["new"], Grain=True)
    import_rows(collection, [{"id": "new", "text": "Wheat.", "labels": ["Ships"]}], update_labels=True)
    assert get_label_names(collection, "new") == ["Ships"]


def test_a_replaced_text_loses_its_automatic_labels(collection, editor):
    label_automatically(collection, editor, ["grain-0"], Money=True)
    import_rows(collection, [NEWS[0] | {"text": "Another text."}], replace_text=True)
    assert get_label_names(collection, "grain-0") == ["Grain"]


def test_a_merged_automatic_label_does_not_override_a_rejection(collection, editor, assessor):
    record_decisions(collection, assessor, [build_update(collection, "grain-0", Ships=False)])
    label_automatically(collection, editor, ["grain-0", "grain-1"], Money=True)
    merge_topics(get_topic(collection, "Money"), get_topic(collection, "Ships"), editor)
    assert [get_automatic_names(collection, key) for key in ("grain-0", "grain-1")] == [[], ["Ships"]]
    assert get_verified(collection, "grain-0") == {"Ships": False}


class TestSingleLabelMode:
    @pytest.fixture
    def collection(self, empty):
        import_rows(empty, NEWS[:60], label_mode=LabelMode.SINGLE)
        return empty

    def test_a_label_replaces_the_other_unless_a_user_confirmed_that(self, collection, editor):
        record_decisions(collection, editor, [build_update(collection, "grain-0", Grain=True)])
        label_automatically(collection, editor, GRAIN_KEYS[:2], Money=True)
        assert [get_label_names(collection, key) for key in GRAIN_KEYS[:2]] == [["Grain"], ["Money"]]

    @pytest.mark.parametrize("topics", [{"Grain": False}, {"Money": True, "Ships": True}])
    def test_an_update_must_leave_one_topic(self, collection, editor, topics):
        with pytest.raises(LabelModeError):
            label_automatically(collection, editor, ["grain-0"], **topics)

    def test_undoing_the_first_of_two_replacements_leaves_one_topic(self, collection, editor):
        first_action = label_automatically(collection, editor, ["grain-0"], Money=True)
        label_automatically(collection, editor, ["grain-0"], Ships=True)
        undo_action(first_action, editor)
        assert get_label_names(collection, "grain-0") == ["Grain"]

    def test_an_undo_that_would_restore_a_second_topic_is_refused(self, collection, editor):
        set_label_mode(collection, LabelMode.MULTI)
        import_rows(collection, NEWS[-1:])
        action = label_automatically(collection, editor, ["spurious"], Grain=False)
        set_label_mode(collection, LabelMode.SINGLE)
        with pytest.raises(LabelModeError, match="spurious"):
            undo_action(action, editor)
        assert get_label_names(collection, "spurious") == ["Money"]


@pytest.mark.usefixtures("small_batches")
class TestBatches:
    def start_action(self, collection, user):
        updates = [build_update(collection, key, Money=True, Grain=False) for key in GRAIN_KEYS]
        return apply_automatic_labels(collection, user, updates)

    def crash_after_one_batch(self, collection):
        def report_progress(fraction):
            if fraction:
                raise SystemExit

        with pytest.raises(SystemExit):
            recomputation.complete_changes(collection.pk, report_progress=report_progress)

    def test_an_interrupted_action_resumes_without_duplicates_and_is_undone_whole(self, collection, editor):
        original_labels, action = list_all_labels(collection), self.start_action(collection, editor)
        self.crash_after_one_batch(collection)
        status = get_automatic_action_status(action)
        assert (status.document_count, status.is_pending) == (6, True)
        run_queued_steps()
        assert action.decisions.count() == 40
        assert get_current_labels(collection).automatic.counts_by_topic == {get_topic(collection, "Money").pk: 20}
        undo_action(action, editor)
        self.crash_after_one_batch(collection)
        run_queued_steps()
        assert list_all_labels(collection) == original_labels
        assert not (PendingChange.objects.exists() or StoredLabelPlan.objects.exists())

    def test_an_undo_cancels_the_remaining_batches(self, collection, editor):
        original_labels, action = list_all_labels(collection), self.start_action(collection, editor)
        self.crash_after_one_batch(collection)
        undo_action(action, editor)
        run_queued_steps()
        assert list_all_labels(collection) == original_labels
        assert get_automatic_action_status(action).document_count == 6

    def test_a_decision_between_batches_is_respected(self, collection, editor, assessor):
        self.start_action(collection, editor)
        self.crash_after_one_batch(collection)
        record_decisions(collection, assessor, [build_update(collection, "grain-19", Money=False)])
        run_queued_steps()
        assert [get_label_names(collection, key) for key in GRAIN_KEYS[-2:]] == [["Money"], ["Grain"]]
