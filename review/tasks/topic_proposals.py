"""The step handler that proposes topics."""

from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task
lazy from review.services import topic_clustering


@register_task("review.propose_topics", ["proposal_id", "cluster_count"])
def propose_topics(lease: StepLease, proposal_id: int, cluster_count: int | None) -> None:
    topic_clustering.store_proposed_topics(lease, proposal_id, cluster_count)
