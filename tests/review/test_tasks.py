from uuid import uuid4

import pytest
from bs4 import BeautifulSoup
from django.urls import reverse

from corpus.services.collections import delete_collection
from corpus.services.decisions import undo_action
from corpus.services.members import set_role
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic, delete_topic
from review.models.tasks import ReviewTask, SavedFilter
from tests.review.queue_client import revert_user, undo_last_revert
from tests.support.factories import get_label_names, get_topic, import_rows, run_queued_steps
from tests.support.metadata import NEWS_WITH_METADATA


@pytest.fixture
def collection(empty):
    import_rows(empty, NEWS_WITH_METADATA)
    return empty


@pytest.fixture
def post_as_editor(signed_in, editor, collection):
    client = signed_in(editor)
    return lambda route, *ids, **data: client.post(reverse(route, args=[collection.pk, *ids]), {"version": 0} | data)


@pytest.fixture
def save_filter(post_as_editor):
    def post_filter(query, **fields):
        assert post_as_editor("document-filter-new", q=query, **{"name": query} | fields).status_code == 302
        return SavedFilter.objects.latest("pk")

    return post_filter


@pytest.fixture
def create_task(post_as_editor, save_filter, assessor):
    def post_task(query="", **fields):
        defaults = {"queue_kind": "suspects", "assignees": [assessor.pk], "target_count": 2}
        fields = defaults | {"saved_filter": save_filter(query).pk if query else ""} | fields
        assert post_as_editor("review-task-new", **fields).status_code == 302
        return ReviewTask.objects.latest("pk")

    return post_task


@pytest.fixture
def read_team(signed_in, editor, collection):
    client = signed_in(editor)
    return lambda **query: read_text(client.get(reverse("review-team", args=[collection.pk]), query), "#tasks")


def read_text(response, selector):
    return " ".join(BeautifulSoup(response.text, "html.parser").select_one(selector).get_text(" ").split())


def test_assignees_share_the_documents_and_only_they_see_the_task(
    trained, create_task, open_queue, assessor, colleague, editor, read_team
):
    task = create_task("pages:3..5", assignees=[assessor.pk, colleague.pk])
    assert read_text(open_queue(assessor).response, "#own-tasks") == "Your tasks: pages:3..5 0 / 2"
    assert read_text(open_queue(editor).response, "#own-tasks") == ""
    assert "not assigned to you" in open_queue(editor, task=task.pk).response.text
    first, second = open_queue(assessor, task=task.pk), open_queue(colleague, task=task.pk)
    keys = {first.submit_answer("keep"), first.submit_answer("keep"), second.submit_answer("keep")}
    assert keys == {"grain-3", "grain-4", "grain-5"}
    assert read_text(first.response, "#task-count") == "✓ 2 / 2"
    assert "no more documents for you" in second.response.text
    assert "assessor ✓ 2 / 2 colleague 1 / 2" in read_team()
    assert "no documents left" in read_team()
    import_rows(trained, [{"id": "late", "text": "Wheat", "pages": 4}])
    assert "4 documents" in read_team()


def test_progress_follows_undos_and_reverts_and_omits_other_answers(
    trained, create_task, open_queue, assessor, admin, signed_in, read_team
):
    task = create_task("pages:0..9", target_count=5)
    open_queue(assessor, q="pages:30").submit_answer("keep")
    queue = open_queue(assessor, task=task.pk)
    queue.undo_answer()
    assert queue.submit_answer("keep") == "ships-10"  # which the undo displayed, although it is outside the filter
    for operation in ("keep", "skip", "keep"):
        queue.submit_answer(operation)
    assert "assessor 2 / 5" in read_team()
    queue.undo_answer()
    assert read_text(queue.response, "#task-count") == "1 / 5"
    revert_user(signed_in(admin), trained, assessor)
    assert "assessor 0 / 5" in read_team()
    undo_last_revert(signed_in(admin), trained)
    assert "assessor 1 / 5" in read_team()
    assert "no documents left" not in read_team()


def test_an_unlabelled_task_has_the_unlabelled_documents_of_its_filter(trained, create_task, open_queue, assessor):
    queue = open_queue(assessor, task=create_task("desk:London", queue_kind="unlabelled").pk)
    assert {queue.submit_answer("keep"), queue.submit_answer("keep"), queue.document_key} == {"new-1", "new-4", None}


def test_a_task_follows_a_merge_of_its_topic_and_its_undo(
    trained, create_task, open_queue, assessor, editor, read_team
):
    grain, ships, money = (get_topic(trained, name) for name in ("Grain", "Ships", "Money"))
    task = create_task(topics=[grain.pk, ships.pk])
    assert task.name == "Grain, Ships"
    assert open_queue(assessor, task=task.pk).response.context["question"].suggestions[0].topic == grain
    merge = merge_topics(ships, money, editor)
    assert "Topics Grain, Money" in read_team()
    assert open_queue(assessor, task=task.pk).document_key
    undo_action(merge, editor)
    assert "Topics Grain, Ships" in read_team()


def test_a_task_whose_topics_are_deleted_has_no_documents(
    trained, create_task, open_queue, assessor, editor, read_team
):
    topic = create_topic(trained, "Rain")
    task = create_task(topics=[topic.pk])
    delete_topic(topic, editor)
    assert open_queue(assessor, task=task.pk).document_key is None
    assert "The topics of this task have been deleted." in read_team()


def test_a_removed_member_keeps_their_count(trained, create_task, open_queue, assessor, read_team):
    open_queue(assessor, task=create_task().pk).submit_answer()
    set_role(trained, assessor, None)
    assert "assessor no longer on this task 1" in read_team()
    assert "assigned to nobody" in read_team()


def test_ending_a_task_saves_the_open_answer_and_reopening_resumes_it(
    trained, create_task, open_queue, assessor, post_as_editor, read_team
):
    task = create_task("title:wheat or pages:3")
    queue = open_queue(assessor, task=task.pk)
    post_as_editor("review-task-end", task.pk)
    assert get_label_names(trained, queue.submit_answer()) == ["Grain"]
    assert "This task has ended." in queue.response.text
    assert read_text(open_queue(assessor).response, "#own-tasks") == ""
    assert "No task is open" in read_team()
    assert "assessor 0 / 2" in read_team(ended="on")
    assert post_as_editor("review-task-end", task.pk, reopen="").status_code == 409
    post_as_editor("review-task-end", task.pk, reopen="", version=1)
    assert open_queue(assessor, task=task.pk).document_key == "grain-3"


def test_a_change_applies_at_once_and_a_stale_one_is_refused(
    trained, create_task, open_queue, assessor, colleague, post_as_editor, read_team
):
    task = create_task("pages:3..4")
    open_queue(assessor, task=task.pk).submit_answer("keep")
    post_as_editor("document-filter", task.saved_filter_id, name="Seven", q="pages:7")
    assert open_queue(assessor, task=task.pk).document_key == "grain-7"
    fields = {"queue_kind": "suspects", "assignees": [assessor.pk, colleague.pk], "target_count": 9, "name": "<i>All"}
    assert [post_as_editor("review-task", task.pk, **fields).status_code for _ in range(2)] == [302, 409]
    assert "<i>All" in read_team()
    assert "assessor 1 / 9 colleague 0 / 9" in read_team()


def test_a_repeated_submission_creates_one_task(post_as_editor, assessor):
    fields = {"queue_kind": "suspects", "assignees": assessor.pk, "target_count": 1, "request_key": uuid4().hex}
    assert [post_as_editor("review-task-new", **fields).status_code for _ in range(2)] == [302, 302]
    assert ReviewTask.objects.count() == 1


def test_invalid_tasks_are_refused(post_as_editor, save_filter, assessor, outsider):
    valid_fields = {"queue_kind": "suspects", "assignees": assessor.pk, "target_count": 1}
    for fields, cause in [
        ({"assignees": []}, "at least one person"),
        ({"assignees": outsider.pk}, "no longer a member"),
        ({"topics": 10**9}, "merged or deleted"),
        ({"target_count": 0}, "greater than or equal to 1"),
        ({"saved_filter": save_filter("wheat", unlabelled="on").pk}, "never suspects"),
    ]:
        assert cause in post_as_editor("review-task-new", **valid_fields | fields).text
    assert not ReviewTask.objects.exists()


def test_invalid_filters_are_refused(post_as_editor, save_filter):
    save_filter("wheat")
    for fields, cause in [
        ({"name": "WHEAT", "q": "port"}, "already a filter named"),
        ({"name": "a"}, "needs a query"),
        ({"name": "a", "q": "dsk:x"}, "no metadata field"),
        ({"name": "a", "has": "Rain"}, "no topic named"),
    ]:
        assert cause in post_as_editor("document-filter-new", **fields).text
    assert SavedFilter.objects.count() == 1


def test_a_filter_can_be_deleted_only_while_no_open_task_uses_it(create_task, post_as_editor, save_filter):
    task = create_task("wheat")
    assert "uses this filter" in post_as_editor("document-filter-delete", task.saved_filter_id).text
    post_as_editor("review-task-end", task.pk)
    assert post_as_editor("document-filter-delete", task.saved_filter_id).status_code == 302
    assert "has been deleted" in post_as_editor("review-task-end", task.pk, reopen="", version=1).text
    assert save_filter("wheat") != task.saved_filter


def test_deleting_the_collection_deletes_its_tasks(trained, create_task, open_queue, assessor):
    open_queue(assessor, task=create_task("wheat").pk).submit_answer()
    delete_collection(trained)
    run_queued_steps()
    assert (ReviewTask.objects.count(), SavedFilter.objects.count()) == (0, 0)
