"""Changing the analyzer of a collection's index, after a change of its language or of `ANALYZER_VERSION`.

Steps add a `SegmentIndex` for the new analyzer to each segment, beside the one in use. When no segment lacks one, a
single update of the collection's row switches to them. The job has the imports' concurrency key, so no segment is added
meanwhile. `corpus.services.index_pruning` deletes the indexes that nothing uses, including those of a cancelled job.
"""

from dataclasses import replace
from functools import partial
from uuid import UUID, uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext_noop

from corpus.models import AttachedThesaurus, Blob, Collection, Import
from corpus.models.segments import LOOKUPS_BLOB_PREFIX
from corpus.selectors.jobs import REINDEX_JOB, REINDEX_TASK, filter_open_index_jobs
from corpus.selectors.languages import parse_language
from corpus.selectors.segments import filter_segments, list_unindexed_segment_ids
from corpus.services.blobs import delete_blobs
from corpus.services.recomputation import get_import_concurrency_key
from corpus.text.version import ANALYZER_VERSION
from rubricator.jobs import queue
from rubricator.jobs.leases import StepLease
from rubricator.jobs.models import CLEANUP_PHASE, Job
lazy from corpus.selectors.thesaurus import load_stored_thesaurus
lazy from corpus.services.thesaurus import rebuild_thesaurus


@transaction.atomic
def set_language(collection: Collection, code: str, user: User | None) -> Job | None:
    """Start the job that reindexes the collection in the language `code`. Return None if no job is needed."""
    language = parse_language(code)
    collection.lock()
    collection.refresh_from_db()
    open_jobs = filter_open_index_jobs(collection)
    if not open_jobs.exists():
        if not filter_segments(collection).exists():
            _store_analyzer(collection, language)
        if (collection.language, collection.analyzer_version) == (language, ANALYZER_VERSION):
            collection.save_fields(language_chosen=True)
            return None
    # After the commit, since steps lock their job before the collection. The jobs run in order in any case.
    for job_id in open_jobs.filter(kind=REINDEX_JOB).values_list("pk", flat=True):
        transaction.on_commit(partial(queue.cancel_job, job_id), robust=True)
    return _start_reindex_job(collection, language, user)


def filter_outdated_collections() -> QuerySet[Collection]:
    """Return the collections that have an index of an earlier analyzer version."""
    completed_imports = Import.objects.exclude(state=Import.State.PENDING)
    return Collection.objects.filter(
        deleted=False, analyzer_version__lt=ANALYZER_VERSION, pk__in=completed_imports.values("collection")
    )


def upgrade_indexes() -> None:
    for collection in filter_outdated_collections():
        upgrade_index(collection)


@transaction.atomic
def upgrade_index(collection: Collection) -> Job:
    """Return the collection's last open reindex job, or else start one for the current analyzer version."""
    collection.lock()
    open_job = filter_open_index_jobs(collection).filter(kind=REINDEX_JOB).order_by("pk").last()
    return open_job or _start_reindex_job(collection, None, None)


def make_index_task(segment_id: UUID, language: str, phase: int, weight: float) -> queue.Task:
    arguments = {"segment_id": str(segment_id), "language": language}
    return queue.Task("corpus.analyze_segment", arguments, phase, gettext_noop("Analysing the texts"), weight)


def schedule_missing_indexes(
    lease: StepLease, collection: Collection, language: str, retry_task: queue.Task, imported: Import | None = None
) -> bool:
    """In the step's final transaction, add steps that index the segments, then `retry_task`. False if none is needed.

    The segments are those of the collection and of the pending `imported`.
    """
    segment_ids = list_unindexed_segment_ids(filter_segments(collection, imported), language)
    if segment_ids:
        phase = lease.step.phase + 1
        lease.add_steps(make_index_task(pk, language, phase, 1 / len(segment_ids)) for pk in segment_ids)
        lease.add_steps([replace(retry_task, phase=phase + 1)])
        queue.wake_workers_on_commit()
    return bool(segment_ids)


def preload_thesaurus(collection: Collection, language: str) -> None:
    """Cache the attached thesaurus's phrases in `language`, so that `switch_analyzer` holds the lock briefly."""
    if (collection.language, collection.analyzer_version) != (language, ANALYZER_VERSION):
        for blob_id in AttachedThesaurus.objects.filter(collection=collection).values_list("blob", flat=True):
            load_stored_thesaurus(blob_id).thesaurus.with_language(language)


def switch_analyzer(lease: StepLease, collection: Collection, language: str, *, is_chosen: bool) -> None:
    """In the step's final transaction, use the indexes of `language`, which every segment must have."""
    collection.lock()
    collection.refresh_from_db()
    if is_chosen:
        collection.save_fields(language_chosen=True)
    if _store_analyzer(collection, language) and collection.runs.exists():
        # In the cleanup phase, so that a cancellation after the switch does not drop it.
        arguments = {"collection_id": collection.pk}
        lease.add_steps([queue.Task("review.retrain_after_reindexing", arguments, CLEANUP_PHASE)])


def delete_shared_lookups(collection_id: int) -> None:
    delete_blobs(Blob.objects.filter(collection=collection_id, name__startswith=LOOKUPS_BLOB_PREFIX))


def make_reindex_task(collection: Collection, language: str | None, is_chosen: bool) -> queue.Task:
    arguments = {"collection_id": collection.pk, "language": language, "chosen": is_chosen}
    return queue.Task(REINDEX_TASK, arguments, activity=gettext_noop("Analysing the texts"), weight=0)


def _start_reindex_job(collection: Collection, language: str | None, user: User | None) -> Job:
    """If `language` is None, the job uses `resolve_language`."""
    tasks = [
        make_reindex_task(collection, language, is_chosen=bool(language)),
        queue.Task("corpus.clean_up_reindexing", {"collection_id": collection.pk}, CLEANUP_PHASE),
    ]
    concurrency_key = get_import_concurrency_key(collection)
    return queue.start_job(REINDEX_JOB, tasks, scope=collection.pk, user=user, concurrency_key=concurrency_key)


def _store_analyzer(collection: Collection, language: str) -> bool:
    """Return whether the analyzer has changed."""
    has_changed = (collection.language, collection.analyzer_version) != (language, ANALYZER_VERSION)
    if has_changed:
        collection.save_fields(language=language, analyzer_version=ANALYZER_VERSION, documents_version=uuid4())
        if collection.thesaurus_id:
            rebuild_thesaurus(collection)
    return has_changed
