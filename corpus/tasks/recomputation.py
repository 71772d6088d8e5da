"""The step handler that completes a collection's pending changes."""

from corpus.services.recomputation import complete_changes
from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task


@register_task("corpus.recompute_documents", ["collection_id"])
def recompute_documents(lease: StepLease, collection_id: int) -> None:
    complete_changes(collection_id, lease.write_transaction, lease.report_progress)
