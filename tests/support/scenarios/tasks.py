"""The routes of saved filters and review tasks."""

from review.models.tasks import ReviewTask, SavedFilter

ROUTES_BY_MINIMUM_USER = {
    "editor": """
        review-task-new review-task review-task-end document-filter-new document-filter document-filter-delete
    """
}


def create_url_ids(collection, author):
    saved_filter = SavedFilter.objects.create(collection=collection, name="Wheat", key="wheat", query="wheat")
    task = ReviewTask.objects.create(collection=collection, name="Suspects", queue_kind="suspects", target_count=5)
    task.assignees.add(author)
    return {"filter_id": saved_filter.pk, "task_id": task.pk}


def visit_routes(walker):
    search = {"q": "не щщщ", "part": "train"}
    walker.get("document-filter-new", **search)
    walker.post("document-filter-new", name="Фильтр", version=0, **search)
    saved_filter = SavedFilter.objects.filter(collection=walker.collection).latest("pk")
    walker.get("document-filter", saved_filter.pk)
    walker.get("documents saved filter", **search)
    walker.get("review filtered", **search)

    walker.get("review-task-new", filter=saved_filter.pk)
    fields = {"queue_kind": "suspects", "saved_filter": saved_filter.pk, "assignees": walker.user.pk, "target_count": 5}
    walker.post("review-task-new", version=0, **fields)
    task = ReviewTask.objects.filter(collection=walker.collection).latest("pk")
    walker.post("review-task", task.pk, version=0, topics=walker.topic.pk, **fields)
    walker.get("review-task", task.pk)
    walker.get("review own tasks")
    walker.get("review task", task=task.pk)
    walker.get("review-team tasks")
    walker.post("review-task-end", task.pk, version=1)
    walker.get("review-team ended tasks", ended="on")
    walker.post("document-filter-delete", saved_filter.pk, version=0)
