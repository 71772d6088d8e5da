"""Queries on a collection's training runs."""

from django.db.models import Max

from corpus.models import Collection, Run


def get_run_in_progress(collection: Collection) -> Run | None:
    running = collection.runs.filter(job__state="running", job__kind="train")  # excludes baselines
    return running.select_related("job").order_by("number").first()


def get_next_run_number(collection: Collection) -> int:
    """The caller must hold the collection's lock."""
    return 1 + (collection.runs.aggregate(last=Max("number"))["last"] or 0)
