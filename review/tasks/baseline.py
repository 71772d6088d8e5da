"""Step handlers of a baseline job."""

from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task
lazy from review.services import baseline


@register_task("review.snapshot_baseline", ["run_id"])
def snapshot_baseline(lease: StepLease, run_id: int) -> None:
    baseline.snapshot_baseline(lease, run_id)


@register_task("review.clean_up_baseline", ["run_id"])
def clean_up_baseline(lease: StepLease, run_id: int) -> None:
    baseline.clean_up_baseline(run_id)
