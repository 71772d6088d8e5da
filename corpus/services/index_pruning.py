"""Deleting the segment indexes that neither a collection nor a stored snapshot uses."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from corpus.models import Blob, Chunk, Collection, SegmentIndex
from corpus.models.segments import INDEX_BLOB, SEGMENT_BLOB
from corpus.selectors.blobs import list_chunk_ids
from corpus.selectors.jobs import IMPORT_JOB, REINDEX_JOB
from corpus.services.blobs import delete_blobs
from rubricator.db.bulk import build_id_subquery
from rubricator.jobs.models import Job
lazy from corpus.selectors.runs import list_snapshot_index_ids

GRACE_PERIOD = timedelta(minutes=10)  # requests that began before a switch still read the previous indexes


def prune_indexes(collections: QuerySet[Collection] | None = None) -> None:
    """Prune `collections`, by default all of them."""
    collections = (Collection.objects.all() if collections is None else collections).filter(deleted=False)
    collection_ids = _filter_superseded_indexes().filter(blob__collection__in=collections).values("blob__collection")
    for collection in collections.filter(pk__in=collection_ids):
        _unregister_unused_indexes(collection)
    # Separate from the above, so that the next call completes an interrupted deletion.
    unregistered_blobs = Blob.objects.filter(collection__in=collections, segment_index=None)
    if (index_blobs := unregistered_blobs.filter(name=INDEX_BLOB)).exists():  # otherwise no write lock is taken
        delete_blobs(index_blobs)
    for chunk_id in list_chunk_ids(unregistered_blobs.filter(name=SEGMENT_BLOB)):  # contents reference these rows
        Chunk.objects.filter(pk=chunk_id).delete()


def _filter_superseded_indexes() -> QuerySet[SegmentIndex]:
    return SegmentIndex.objects.exclude(
        language=F("blob__collection__language"), analyzer_version=F("blob__collection__analyzer_version")
    )


def _unregister_unused_indexes(collection: Collection) -> None:
    # An open job may be building indexes, or may have taken a snapshot that it has not stored yet.
    is_recent_switch = Q(kind__in=[IMPORT_JOB, REINDEX_JOB], finished_at__gt=Now() - GRACE_PERIOD)
    blocking_jobs = Job.objects.filter(Q(closed=False) | is_recent_switch, scope=collection.pk)
    if blocking_jobs.exists():
        return
    retained_ids = list_snapshot_index_ids(collection)
    with transaction.atomic():
        collection.lock()  # starting a reindex job or an import takes this lock too
        if not blocking_jobs.exists():
            superseded = _filter_superseded_indexes().filter(blob__collection=collection)
            unused_ids = [
                pk for pk, blob_id in superseded.values_list("pk", "blob") if str(blob_id) not in retained_ids
            ]
            SegmentIndex.objects.filter(pk__in=build_id_subquery(unused_ids)).delete()
