"""Uploaded topic lists."""

from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from corpus.models.collections import Collection
from rubricator.jobs.models import Job


class TopicListUpload(models.Model):
    """An uploaded list of topics that awaits confirmation."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="topic_list_uploads")
    blob_id = models.UUIDField()
    name = models.TextField()
    path_separator = models.CharField(max_length=10, null=True)  # noqa: DJ001 - see `ReadOptions.path_separator`
    language = models.CharField(max_length=35)
    preview = models.JSONField(default=dict)  # corpus.schemas.topic_list_preview.TopicListPreview
    preview_job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(db_default=Now())
