from datetime import timedelta

import pytest
from django.db.models.functions import Now
from django.urls import reverse

from corpus.models import Action, Label, Verification
from corpus.services.decisions import undo_action
from corpus.services.topic_completion import set_topic_completeness
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic, edit_topic
from corpus.services.withdrawal import set_document_withdrawn
from review.commands.report import _serialize_report
from review.models import AuditItem
from review.proportions import Proportion
from review.reports.remaining_errors import get_remaining_errors
from review.reports.report import build_report
from review.selectors.audits import UNDO_WINDOW, get_audit_progress, get_open_audit, list_audit_results
from review.services.audits import assign_audit_item, end_audit, record_audit_answer, start_audit
from rubricator.core.exceptions import UserError
from tests.review.queue_client import HTMX_HEADERS
from tests.support.automatic_labels import label_automatically
from tests.support.factories import NEWS, get_document, get_topic, import_rows

TRUE_LABELS = {row["id"]: row["labels"] for row in NEWS} | {"missing": ["Grain"], "spurious": ["Money"]}


@pytest.fixture
def audit(collection, editor):
    return start_audit(collection, editor, 3)


def get_assigned_item(client, collection):
    """The item that the audit page displays to `client`, or None."""
    item_id = client.get(reverse("audit", args=[collection.pk])).context.get("item_id")
    return item_id and AuditItem.objects.get(pk=item_id)


def post_answer(client, item, names=None, **data):
    collection = item.audit.collection
    names = TRUE_LABELS[item.document.key] if names is None else names
    data = {"topic": [get_topic(collection, name).pk for name in names], "version": item.document.content_id} | data
    return client.post(reverse("audit-answer", args=[collection.pk, item.pk]), data, headers=HTMX_HEADERS)


def undo_answer(client, item, **data):
    form = {"version": AuditItem.objects.get(pk=item.pk).answer_id} | data
    return client.post(reverse("audit-undo", args=[item.audit.collection_id, item.pk]), form, headers=HTMX_HEADERS)


def answer_all_items(client, collection):
    while item := get_assigned_item(client, collection):
        post_answer(client, item)


def test_the_sample_is_of_labelled_documents_in_use_in_random_order(collection, editor):
    import_rows(collection, [{"id": "new", "text": "Barley harvest."}])
    set_document_withdrawn(get_document(collection, "grain-0"), True)
    audit = start_audit(collection, editor, 1000)
    keys = list(audit.items.order_by("pk").values_list("document__key", flat=True))
    keys_in_file_order = [key for key in TRUE_LABELS if key != "grain-0"]
    assert (sorted(keys), audit.strata.get().size) == (sorted(keys_in_file_order), 61)
    assert keys != keys_in_file_order


def test_an_editor_starts_one_audit_at_a_time(collection, assessor, editor, signed_in):
    start_url = reverse("audit-start", args=[collection.pk])
    assert signed_in(assessor).post(start_url, {"size": 5}).status_code == 403
    assert signed_in(editor).post(start_url, {"size": 0}).status_code == 400
    assert signed_in(editor).post(start_url, {"size": 5}).status_code == 302
    assert "already under way" in signed_in(editor).post(start_url, {"size": 7}).text
    assert collection.audits.get().items.count() == 5


def test_an_audit_requires_labelled_documents(empty, editor):
    with pytest.raises(UserError, match="no labelled documents"):
        start_audit(empty, editor, 5)


def test_the_page_has_the_text_and_does_not_leak_the_labels(empty, assessor, editor, signed_in):
    row = {"id": "key-7", "text": "<b>Wheat</b>", "labels": ["Grain"], "tags": "cereal", "url": "https://example.org/a"}
    import_rows(empty, [row])
    start_audit(empty, editor, 1)
    page = signed_in(assessor).get(reverse("audit", args=[empty.pk])).text
    assert "&lt;b&gt;Wheat&lt;/b&gt;" in page
    leaks = ["key-7", "Grain", "cereal", "example.org", "<mark", get_document(empty, "key-7").get_absolute_url()]
    assert [leak for leak in leaks if leak in page] == []


def test_an_audit_measures_current_and_source_error_rates_and_changes_no_label(
    collection, record_decision, editor, signed_in
):
    record_decision("missing", Grain=True)
    audit = start_audit(collection, editor, 62)
    rows_before = [list(model.objects.values()) for model in (Label, Verification)]
    answer_all_items(signed_in(editor), collection)
    assert [list(model.objects.values()) for model in (Label, Verification)] == rows_before
    record_decision("spurious", Grain=False)  # too late to count
    [result] = list_audit_results(collection)
    assert (result.error_rate.count_interval, result.source_error_rate.count_interval) == ((1, 1), (2, 2))
    assert "on 1 of 62 documents" in signed_in(editor).get(reverse("report", args=[collection.pk])).text
    assert [item.document.key for item in signed_in(editor).get(audit.get_absolute_url()).context["page"]] == [
        "spurious"
    ]


def test_two_users_get_distinct_and_stable_assignments(collection, audit, assessor, colleague, signed_in):
    first_client, second_client = signed_in(assessor), signed_in(colleague)
    first_item = get_assigned_item(first_client, collection)
    assert get_assigned_item(second_client, collection) != first_item == get_assigned_item(first_client, collection)


def test_an_expired_item_is_reassigned_and_counted_once(collection, audit, assessor, colleague, signed_in):
    first_client, second_client = signed_in(assessor), signed_in(colleague)
    item = get_assigned_item(first_client, collection)
    audit.items.update(assigned_until=Now() - timedelta(seconds=1))
    assert get_assigned_item(second_client, collection) == item
    assert [post_answer(second_client, item, request_key="k").status_code for _ in range(2)] == [200, 200]
    late_response = post_answer(first_client, item)
    assert (late_response.status_code, "was not counted" in late_response.text) == (409, True)
    assert collection.actions.get(kind=Action.Kind.AUDIT).user == colleague


def test_an_answer_requires_valid_topics_or_no_topic(collection, audit, assessor, signed_in):
    client = signed_in(assessor)
    item = get_assigned_item(client, collection)
    assert post_answer(client, item, []).status_code == 400
    assert post_answer(client, item, topic="x").status_code == 400
    assert post_answer(client, item, topic=create_topic(collection, "New").pk + 1).status_code == 409
    assert get_audit_progress(audit) == Proportion(0, 3)
    assert post_answer(client, item, [], no_topic="true").status_code == 200
    assert get_audit_progress(audit) == Proportion(1, 3)


def test_only_its_author_can_undo_an_answer(collection, audit, assessor, colleague, signed_in):
    client = signed_in(assessor)
    item = get_assigned_item(client, collection)
    post_answer(client, item)
    undo_url = reverse("audit-undo", args=[collection.pk, item.pk])
    form = {"version": collection.actions.get().pk}
    signed_in(colleague).post(undo_url, form)
    assert get_audit_progress(audit).count == 1
    assert client.post(undo_url, form).context["item_id"] == item.pk
    assert get_audit_progress(audit).count == 0


def test_editors_see_the_disagreements_and_only_after_the_end(collection, audit, assessor, editor, signed_in):
    client, end_url = signed_in(assessor), reverse("audit-end", args=[collection.pk, audit.pk])
    first = get_assigned_item(client, collection)
    post_answer(client, first, ["Grain", "Ships", "Money"])
    second = get_assigned_item(client, collection)
    assert list_audit_results(collection) == []
    assert signed_in(editor).get(audit.get_absolute_url()).status_code == 302
    assert client.post(end_url).status_code == 403

    signed_in(editor).post(end_url)
    late_answer = post_answer(client, second)
    assert (late_answer.status_code, "The audit is complete" in late_answer.text) == (409, False)
    assert undo_answer(client, first).status_code == 409
    assert list_audit_results(collection)[0].error_rate.strata == ((62, 1, 1),)
    assert first.document.get_absolute_url() in signed_in(editor).get(audit.get_absolute_url()).text
    assert client.get(audit.get_absolute_url()).status_code == 403


def test_an_untitled_disagreement_is_listed_by_its_opening_words(empty, editor, signed_in):
    import_rows(empty, [{"id": "untitled", "text": "A tanker left port.", "labels": ["Grain"]}])
    audit = start_audit(empty, editor, 1)
    item = assign_audit_item(audit, editor)
    record_audit_answer(item, editor, [], item.document.content_id)
    assert "A tanker left port." in signed_in(editor).get(audit.get_absolute_url()).text


def test_a_withdrawn_document_leaves_the_sample(collection, audit, assessor, signed_in):
    set_document_withdrawn(audit.items.first().document, True)
    answer_all_items(signed_in(assessor), collection)
    assert list_audit_results(collection)[0].error_rate.strata[0][:2] == (61, 2)


def test_an_outsider_cannot_answer(collection, audit, outsider, signed_in):
    assert post_answer(signed_in(outsider), audit.items.first()).status_code == 404


def test_the_query_count_is_independent_of_the_number_of_disagreements(collection, editor, signed_in, count_queries):
    def count_result_queries(size):
        audit = start_audit(collection, editor, size)
        while item := assign_audit_item(audit, editor):
            record_audit_answer(
                item, editor, [get_topic(collection, name).pk for name in ("Grain", "Ships")], item.document.content_id
            )
        return count_queries(signed_in(editor), audit.get_absolute_url())

    assert count_result_queries(2) == count_result_queries(12)


def test_a_second_different_answer_by_the_same_user_is_a_conflict(collection, audit, assessor, signed_in):
    client = signed_in(assessor)
    item = get_assigned_item(client, collection)
    post_answer(client, item, ["Grain"], request_key="k")
    assert [post_answer(client, item, ["Ships"], request_key=key).status_code for key in ("k", "new")] == [409, 409]
    assert collection.actions.count() == 1


def test_an_answer_about_a_replaced_text_is_a_conflict(collection, audit, assessor, signed_in):
    client = signed_in(assessor)
    item = get_assigned_item(client, collection)
    import_rows(collection, [{"id": item.document.key, "text": "Another text."}], replace_text=True)
    response = post_answer(client, item)
    assert (response.status_code, "Another text." in response.text, get_audit_progress(audit).count) == (409, True, 0)


def test_a_stale_undo_leaves_a_newer_answer(collection, audit, assessor, signed_in):
    client = signed_in(assessor)
    item = get_assigned_item(client, collection)
    stale_version = post_answer(client, item).context["previous_item"].answer_id
    undo_answer(client, item)
    post_answer(client, item)
    assert (undo_answer(client, item, version=stale_version).status_code, get_audit_progress(audit).count) == (409, 1)


def test_the_last_answer_can_be_undone_within_the_undo_window(collection, audit, assessor, signed_in):
    client, last_item = signed_in(assessor), audit.items.latest("pk")
    answer_all_items(client, collection)
    assert undo_answer(client, last_item).context["item_id"] == last_item.pk
    assert (list_audit_results(collection), get_open_audit(collection)) == ([], audit)
    assert "Take back my last answer" in post_answer(client, last_item).text
    assert list_audit_results(collection)[0].error_rate.total == 3
    collection.audits.update(finished_at=Now() - UNDO_WINDOW)
    assert undo_answer(client, last_item).status_code == 409


def test_an_audit_ended_early_is_resumed_until_another_starts(collection, audit, editor, signed_in):
    client = signed_in(editor)
    end_url, resume_url = (reverse(name, args=[collection.pk, audit.pk]) for name in ("audit-end", "audit-resume"))
    post_answer(client, get_assigned_item(client, collection))
    assert [client.post(end_url).status_code for _ in range(2)] == [302, 409]
    assert resume_url in client.get(reverse("report", args=[collection.pk])).text
    client.post(resume_url)
    assert (get_open_audit(collection), get_audit_progress(audit)) == (audit, Proportion(1, 3))
    client.post(end_url)
    later_audit = start_audit(collection, editor, 3)
    assert (client.post(resume_url).status_code, get_open_audit(collection)) == (409, later_audit)


def test_starting_an_audit_assigns_no_item_to_the_editor(collection, editor, signed_in):
    signed_in(editor).post(reverse("audit-start", args=[collection.pk]), {"size": 12}, follow=True)
    assert list(AuditItem.objects.values_list("assignee", flat=True)) == [None] * 12


def test_an_idle_assignee_does_not_block_completion(collection, audit, assessor, editor, signed_in):
    idle_item, client = get_assigned_item(signed_in(editor), collection), signed_in(assessor)
    text_url = reverse("audit-text", args=[collection.pk, idle_item.pk], query={"part": 1})
    assert client.get(text_url).status_code == 404
    for _ in range(2):
        post_answer(client, get_assigned_item(client, collection))
    assert get_assigned_item(client, collection) == idle_item
    assert [reader.get(text_url).status_code for reader in (client, signed_in(editor))] == [200, 200]
    post_answer(client, idle_item)
    assert list_audit_results(collection)[0].error_rate.total == 3


def test_the_sample_is_stratified_by_score_and_weighted(trained, editor, signed_in):
    audit = start_audit(trained, editor, 50)
    top_stratum = audit.strata.latest("pk")
    assert set(top_stratum.items.values_list("document__key", flat=True)) <= {"missing", "spurious"}
    answer_all_items(signed_in(editor), trained)
    rate = list_audit_results(trained)[0].error_rate
    assert len(rate.strata) > 1
    assert (rate.total, rate.population_size, rate.value) == (50, 62, pytest.approx(2 / 62))


def test_answers_are_compared_with_the_labels_at_the_start(collection, record_decision, editor, signed_in):
    audit, client = start_audit(collection, editor, 62), signed_in(editor)
    record_decision("missing", Grain=True)
    merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Money"), editor)
    while item := get_assigned_item(client, collection):
        post_answer(client, item, {name.replace("Ships", "Money") for name in TRUE_LABELS[item.document.key]})
    rows = client.get(audit.get_absolute_url()).context["disagreements"]
    grain = get_topic(collection, "Grain")
    assert {item.document.key: topics for item, *topics in rows} == {
        "missing": [[], [grain]],
        "spurious": [[grain], []],
    }


def test_withdrawals_count_until_the_end_of_the_audit(collection, editor, signed_in):
    audit = start_audit(collection, editor, 62)
    for key in ("missing", "spurious", "grain-0"):
        post_answer(signed_in(editor), audit.items.get(document__key=key))
    set_document_withdrawn(get_document(collection, "missing"), True)
    end_audit(audit)
    set_document_withdrawn(get_document(collection, "spurious"), True)
    assert list_audit_results(collection)[0].error_rate.strata == ((61, 2, 1),)


def test_the_estimate_needs_an_audit_and_reports_later_changes(collection, record_decision, editor, signed_in):
    def get_summary():
        collection.refresh_from_db()
        return next(_serialize_report(build_report(collection)))

    client, overview_url = signed_in(editor), reverse("overview", args=[collection.pk])
    earlier_action = record_decision("spurious", Grain=False)
    start_audit(collection, editor, 62)
    assert get_summary()["errors_left"] is None
    assert "Only a random sample" in client.get(overview_url).text
    answer_all_items(client, collection)
    expected = {"errors_left": 1, "errors_left_interval": (1, 1), "errors_left_current": True}
    assert get_summary().items() >= expected.items()

    action = record_decision("missing", Grain=True)
    assert get_summary().items() >= (expected | {"errors_left_current": False, "relabelled_since_audit": 1}).items()
    assert "changed the labels of 1 document." in client.get(overview_url).text
    undo_action(action, editor)
    assert get_summary()["errors_left_current"]
    undo_action(earlier_action, editor)
    assert get_summary()["relabelled_since_audit"] == 1
    assert not get_remaining_errors(collection).has_population_changed
    import_rows(collection, [{"id": "new", "text": "Barley harvest.", "labels": ["Grain"]}])
    assert "no longer those that it sampled" in client.get(reverse("report", args=[collection.pk])).text


def test_automatic_labels_and_completeness_outdate_the_estimate_but_a_rename_does_not(collection, editor, signed_in):
    earlier_action = label_automatically(collection, editor, ["missing"], Grain=True)
    start_audit(collection, editor, 3)
    answer_all_items(signed_in(editor), collection)
    edit_topic(get_topic(collection, "Money"), name="Finance", guideline="", parent=None)
    assert get_remaining_errors(collection).is_current
    action = label_automatically(collection, editor, ["grain-0"], Ships=True)
    assert get_remaining_errors(collection).staleness_note.startswith("Automatic labels have been applied or undone")
    undo_action(action, editor)
    assert get_remaining_errors(collection).is_current
    undo_action(earlier_action, editor)
    assert not get_remaining_errors(collection).is_current
    assert not get_remaining_errors(collection).has_population_changed
    set_topic_completeness(get_topic(collection, "Ships"), editor, is_complete=False)
    assert get_remaining_errors(collection).has_population_changed


@pytest.mark.parametrize(
    ("size", "expected_phrase"),
    [(20, "Reading 20 documents"), (62, "count the errors exactly"), (0, "greater than"), ("x", "whole number")],
)
def test_the_forecast_describes_the_typed_size(collection, editor, signed_in, size, expected_phrase):
    assert (
        expected_phrase in signed_in(editor).get(reverse("audit-forecast", args=[collection.pk]), {"size": size}).text
    )
