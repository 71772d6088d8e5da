from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from corpus.models import Collection
from rubricator.jobs.models import Job


class Revert(models.Model):
    """An admin's request to undo many actions of one user. The log records each undo; this row groups them."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="reverts")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")  # the actions' author
    action_ids = models.JSONField()  # the latest first
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(db_default=Now())
    undone_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    undo_job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    @property
    def is_undoable(self) -> bool:
        is_interrupted = self.undo_job is not None and self.undo_job.state in (Job.State.FAILED, Job.State.CANCELLED)
        return self.undone_by_id is None or is_interrupted
