"""The estimated time remaining of a long task, shown as the activity of its steps."""

import time
from dataclasses import dataclass, field

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from rubricator.jobs import queue
from rubricator.jobs.leases import StepLease
from rubricator.jobs.models import Step

_UPDATE_INTERVAL = 2.0  # seconds
_UPDATED_STEP_COUNT = 16  # upcoming steps that get the estimate too, so that it stays visible between steps


@dataclass
class EtaReporter:
    """A progress callback for one of many steps with the same handler; it takes the step's completed fraction.

    Create it after loading the model, so that the loading time is not extrapolated.
    """

    lease: StepLease
    activity: str
    _started_at: float = field(default_factory=time.monotonic)
    _updated_at: float = field(default_factory=time.monotonic)

    def __call__(self, completed_fraction: float) -> None:
        self.lease.report_progress(completed_fraction)
        now, step = time.monotonic(), self.lease.step
        if now - self._updated_at < _UPDATE_INTERVAL or not completed_fraction:
            return
        self._updated_at = now
        sibling_steps = Step.objects.unfinished().filter(job=step.job_id, handler=step.handler).order_by("pk")
        steps = list(sibling_steps.values_list("pk", "weight", "fraction", "state"))
        remaining_weight = sum(weight * (1 - fraction) for _pk, weight, fraction, _state in steps)
        worker_count = max(sum(state == Step.State.CLAIMED for *_rest, state in steps), 1)
        seconds = (now - self._started_at) / (completed_fraction * step.weight) * remaining_weight / worker_count
        with transaction.atomic():
            queue.lock_job(step.job_id)
            updated_steps = Step.objects.filter(pk__in=[step.pk, *(row[0] for row in steps[:_UPDATED_STEP_COUNT])])
            updated_steps.update(activity=f"{_(self.activity)}, {format_time_left(seconds)}")


def format_time_left(seconds: float) -> str:
    if seconds < 55:
        return _("under a minute left")
    if (minutes := round(seconds / 60)) < 120:
        return ngettext("about %d minute left", "about %d minutes left", minutes) % minutes
    return ngettext("about %d hour left", "about %d hours left", round(minutes / 60)) % round(minutes / 60)
