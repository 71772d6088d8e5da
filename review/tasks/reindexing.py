"""The step handler that `corpus.services.reindexing` enqueues after it switches a collection's analyzer."""

from corpus.models import Collection
from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task
lazy from review.services.reindexing import start_run_on_new_index


@register_task("review.retrain_after_reindexing", ["collection_id"])
def retrain_after_reindexing(lease: StepLease, collection_id: int) -> None:
    with lease.final_transaction():
        for collection in Collection.objects.filter(pk=collection_id, deleted=False):
            start_run_on_new_index(collection, lease.step.job.created_by)
