"""Queries over a collection's import, recomputation and reindex jobs."""

from django.db.models import QuerySet

from corpus.models import Collection
from rubricator.jobs.models import Job

# Values of `Job.kind`.
IMPORT_JOB = "import"
RECOMPUTE_JOB = "recompute"
REINDEX_JOB = "reindex"
TOPIC_LIST_JOB = "topics"

REINDEX_TASK = "corpus.reindex_collection"


def find_running_recomputation(collection: Collection) -> Job | None:
    return filter_open_label_jobs(collection).filter(kind=RECOMPUTE_JOB, state=Job.State.RUNNING).first()


def filter_open_label_jobs(collection: Collection) -> QuerySet[Job]:
    """Return the import and recomputation jobs whose cleanup has not finished."""
    return Job.objects.filter(scope=collection.pk, kind__in=[IMPORT_JOB, RECOMPUTE_JOB], closed=False)


def find_latest_topic_list_job(collection: Collection) -> Job | None:
    return Job.objects.filter(scope=collection.pk, kind=TOPIC_LIST_JOB).order_by("pk").last()


def filter_open_index_jobs(collection: Collection) -> QuerySet[Job]:
    """Return the unfinished jobs that may change the collection's analyzer."""
    return Job.objects.filter(scope=collection.pk, kind__in=[IMPORT_JOB, REINDEX_JOB], closed=False)


def find_latest_reindex_job(collection: Collection) -> Job | None:
    return Job.objects.filter(scope=collection.pk, kind=REINDEX_JOB).order_by("pk").last()


def find_running_reindex_job(collection: Collection) -> Job | None:
    """Return the last one, which determines the language if several are queued."""
    return Job.objects.filter(scope=collection.pk, kind=REINDEX_JOB, state=Job.State.RUNNING).order_by("pk").last()
