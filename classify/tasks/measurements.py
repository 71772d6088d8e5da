"""Step handlers of a measurement's job."""

from classify.models import Measurement
from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task
lazy from classify.services import measurement_steps


@register_task("classify.plan_measurement", ["measurement_id"])
def plan_measurement(lease: StepLease, measurement_id: int) -> None:
    measurement_steps.plan_measurement(lease, Measurement.objects.get(pk=measurement_id))


@register_task("classify.schedule_measurement", ["measurement_id"])
def schedule_measurement(lease: StepLease, measurement_id: int) -> None:
    measurement_steps.schedule_measurement(lease, Measurement.objects.get(pk=measurement_id))


@register_task(
    "classify.compress_tile",
    ["measurement_id", "trial", "rows", "columns"],
    {"trial": "trial_index", "rows": "row_range", "columns": "column_range"},
)
def compress_tile(
    lease: StepLease, measurement_id: int, trial_index: int, row_range: list[int], column_range: list[int]
) -> None:
    measurement = Measurement.objects.get(pk=measurement_id)
    measurement_steps.compress_tile(lease, measurement, trial_index, row_range, column_range)


@register_task("classify.merge_tiles", ["measurement_id"])
def merge_tiles(lease: StepLease, measurement_id: int) -> None:
    measurement_steps.merge_tiles(lease, Measurement.objects.get(pk=measurement_id))


@register_task("classify.clean_up_measurement", ["measurement_id"])
def clean_up_measurement(lease: StepLease, measurement_id: int) -> None:
    # The measurement may have been discarded, or confirmed and so given a new job.
    for measurement in Measurement.objects.filter(pk=measurement_id, job=lease.step.job_id):
        measurement_steps.clean_up_measurement(lease, measurement)
