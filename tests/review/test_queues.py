from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from corpus.models import Action
from corpus.services.label_modes import set_label_mode
from corpus.services.topics import edit_topic
from corpus.services.withdrawal import set_document_withdrawn
from review.models import Assignment, ReviewEvent, ReviewSettings
from review.reports.stop_criteria import get_stop_recommendation
from tests.review.queue_client import MISLABELLED_KEYS
from tests.support.factories import get_document, get_label_names, get_topic, import_rows, train_collection


def test_mislabelled_documents_come_first_and_the_default_answer_corrects_each(trained, open_queue, assessor):
    queue = open_queue(assessor)
    assert {queue.submit_answer(), queue.submit_answer()} == MISLABELLED_KEYS
    assert (get_label_names(trained, "missing"), get_label_names(trained, "spurious")) == (["Grain"], ["Money"])
    assert "2 done today, 2 corrected" in queue.response.text
    assert set(Action.objects.values_list("run", flat=True)) == {trained.current_run_id}


def test_the_default_answer_changes_nothing_if_the_top_change_is_improbable(trained, open_queue, assessor):
    set_label_mode(trained, "multi")
    queue = open_queue(assessor)
    assert not queue.response.context["question"].is_unlikely
    while (question := queue.response.context["question"]).suggestions[0].probability >= 0.1:
        queue.submit_answer("skip")
    assert question.is_unlikely
    assert [change.topic.pk for change in question.suggestions[1:]] in ([], [question.suggestions[0].partner_topic_id])
    labels_before = get_label_names(trained, queue.document_key)
    assert get_label_names(trained, queue.submit_answer()) == labels_before


def test_a_suggestion_shows_its_guideline_and_terms(trained, open_queue, assessor):
    set_label_mode(trained, "multi")
    edit_topic(get_topic(trained, "Grain"), name="Grain", guideline="Cereals of any kind", parent=None)
    queue = open_queue(assessor, topic="grain")
    if queue.document_key != "missing":
        queue.submit_answer()
    assert all(
        text in queue.response.text
        for text in ("Add <b>Grain</b>?", "Cereals of any kind", "Has the topic’s words", "<mark")
    )


def test_a_verified_label_is_not_queued_again_after_retraining(trained, open_queue, assessor):
    queue = open_queue(assessor)
    assert {queue.submit_answer("keep"), queue.submit_answer("keep")} == MISLABELLED_KEYS
    assert get_label_names(trained, "spurious") == ["Money", "Grain"]
    train_collection(trained)
    reopened_queue = open_queue(assessor, topic="Grain")
    assert reopened_queue.document_key not in MISLABELLED_KEYS


def test_an_unsuggested_topic_and_a_comment_are_saved(trained, open_queue, assessor):
    key = open_queue(assessor).submit_answer(changed=[get_topic(trained, "Ships").pk], comment="About a <port>")
    assert "Ships" in get_label_names(trained, key)
    assert get_stop_recommendation(trained).acceptance_rate.count == 0
    assert "About a &lt;port&gt;" in open_queue(assessor).client.get(get_document(trained, key).get_absolute_url()).text


def test_undo_reverses_review_events_in_reverse_order(trained, open_queue, assessor):
    queue = open_queue(assessor)
    decided_key, skipped_key = queue.submit_answer(), queue.submit_answer("skip")
    queue.undo_answer()
    assert queue.document_key == skipped_key
    queue.undo_answer()
    assert queue.document_key == decided_key
    assert (get_label_names(trained, "missing"), get_label_names(trained, "spurious")) == ([], ["Money", "Grain"])
    assert open_queue(assessor).document_key == decided_key


def test_a_repeated_request_counts_once(open_queue, assessor):
    queue = open_queue(assessor)
    key, form = queue.document_key, queue.build_form()
    queue.post_answer(key, form)
    next_key = queue.document_key
    queue.post_answer(key, form)
    assert (queue.response.status_code, queue.document_key, Action.objects.count()) == (200, next_key, 1)


def test_a_document_is_not_reassigned_until_its_assignment_expires(trained, open_queue, assessor, colleague):
    queue = open_queue(assessor)
    assert open_queue(colleague).document_key != queue.document_key
    Assignment.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    key = open_queue(colleague).submit_answer()
    labels_after = get_label_names(trained, key)
    assert queue.submit_answer("keep") == key
    assert (queue.response.status_code, queue.document_key, get_label_names(trained, key)) == (409, key, labels_after)


def test_a_skipped_document_stays_queued_with_its_comment_until_decided(open_queue, assessor, editor):
    key = open_queue(assessor).submit_answer("skip", comment="Cannot tell")
    assert open_queue(assessor).document_key != key
    editor_queue = open_queue(editor, queue="skipped")
    assert "Cannot tell" in editor_queue.response.text
    assert (editor_queue.submit_answer(), editor_queue.document_key) == (key, None)


def test_unlabelled_documents_get_suggestions_or_no_topic(trained, open_queue, assessor):
    import_rows(trained, [{"id": "new", "text": "The vessel and her crew left the port."}])
    train_collection(trained)
    import_rows(trained, [{"id": "newer", "text": "Nothing much"}])
    queue = open_queue(assessor, queue="unlabelled")
    assert [queue.submit_answer(), queue.submit_answer("keep"), queue.document_key] == ["new", "newer", None]
    assert (get_label_names(trained, "new"), get_label_names(trained, "newer")) == (["Ships"], [])


def test_retraining_starts_at_the_decision_threshold(trained, open_queue, assessor, django_capture_on_commit_callbacks):
    ReviewSettings.objects.create(collection=trained, retrain_after=2)
    queue, run_counts = open_queue(assessor), []
    for _ in range(2):
        with django_capture_on_commit_callbacks(execute=True):
            queue.submit_answer()
        run_counts.append(trained.runs.count())
    assert run_counts == [1, 2]


def test_an_empty_selection_does_not_label_an_unlabelled_document(trained, open_queue, assessor):
    import_rows(trained, [{"id": "new", "text": "Nothing much"}])
    queue = open_queue(assessor, queue="unlabelled")
    assert 'data-key="KeyN"' in queue.response.text
    assert 'data-key="KeyK"' not in queue.response.text
    queue.submit_answer()
    assert (queue.response.status_code, get_label_names(trained, "new"), Action.objects.count()) == (400, None, 0)


@pytest.mark.parametrize("operation", ["keep", "skip"])
def test_a_reused_request_key_with_another_answer_is_a_conflict(trained, open_queue, assessor, operation):
    queue = open_queue(assessor)
    queue.submit_answer(request_key="used")
    key = queue.submit_answer(operation, request_key="used")
    assert (queue.response.status_code, queue.document_key, ReviewEvent.objects.count()) == (409, key, 1)
    assert "already sent with other values" in queue.response.text


def test_a_resent_skip_does_not_reopen_a_decided_document(trained, open_queue, assessor, editor):
    queue = open_queue(assessor)
    key, form = queue.document_key, queue.build_form("skip")
    queue.post_answer(key, form)
    assert open_queue(editor, queue="skipped").submit_answer() == key
    queue.post_answer(key, form)
    assert (queue.response.status_code, open_queue(editor, queue="skipped").document_key) == (200, None)
    queue.post_answer(key, form | {"request_key": "stale"})
    assert (queue.response.status_code, open_queue(editor, queue="skipped").document_key) == (409, None)


@pytest.mark.parametrize("operation", ["apply", "skip"])
def test_an_undo_is_idempotent_and_a_stale_undo_is_a_conflict(open_queue, assessor, operation):
    queue = open_queue(assessor)
    queue.submit_answer()
    key = queue.submit_answer(operation)
    event_id = queue.response.context["last_event"].pk
    for _ in range(2):
        queue.undo_answer(turn=event_id, request_key="undo")
        assert (queue.response.status_code, queue.document_key) == (200, key)
    queue.undo_answer(turn=event_id)
    assert (queue.response.status_code, "already undone" in queue.response.text) == (409, True)
    assert "1 done today" in queue.response.text


def test_undo_explains_why_a_withdrawn_document_is_not_displayed(trained, open_queue, assessor):
    queue = open_queue(assessor)
    key = queue.submit_answer()
    set_document_withdrawn(get_document(trained, key), True)
    queue.undo_answer()
    assert queue.document_key != key
    assert "has been withdrawn since" in queue.response.text


def test_the_tabs_report_the_queue_sizes(
    trained, open_queue, full_double_checking, assessor, colleague, editor, signed_in
):
    def get_counts(user):
        return signed_in(user).get(reverse("review-counts", args=[trained.pk])).context["counts"]

    import_rows(trained, [{"id": "new", "text": "Nothing much"}])
    open_queue(assessor).submit_answer()
    open_queue(colleague).submit_answer("keep")
    open_queue(assessor).submit_answer("skip")
    assert get_counts(editor) == {"unlabelled": 1, "skipped": 1, "disputed": 1, "duplicates": 0}
    assert "disputed" not in get_counts(assessor)
