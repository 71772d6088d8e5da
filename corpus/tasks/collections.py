"""Step handlers that purge a deleted collection and compact the database."""

from corpus.models import Collection, Content, Document
from corpus.services.blobs import delete_blobs
from corpus.services.compaction import request_vacuum
from rubricator.db.bulk import delete_in_batches
from rubricator.jobs import queue
from rubricator.jobs.leases import StepLease
from rubricator.jobs.models import Job
from rubricator.jobs.registry import register_task


@register_task("corpus.purge_collection", ["collection_id"])
def purge_collection(lease: StepLease, collection_id: int) -> None:
    for collection in Collection.objects.filter(pk=collection_id, deleted=True):
        jobs = Job.objects.filter(scope=collection_id)
        delete_in_batches(Document.objects.filter(collection=collection), lease.write_transaction)
        delete_in_batches(Content.objects.filter(imported__collection=collection), lease.write_transaction)
        delete_blobs(collection.blobs.all())
        with lease.final_transaction():
            collection.delete()
            jobs.delete()
            lease.add_steps([queue.Task("corpus.request_compaction", phase=1)])


@register_task("corpus.request_compaction")
def request_compaction(lease: StepLease) -> None:
    request_vacuum()
