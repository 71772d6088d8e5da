"""Saved filters, and the review tasks that editors assign to users."""

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.urls import reverse

from corpus.models import Collection

MAX_NAME_LENGTH = 100


class SavedFilter(models.Model):
    """The parameters of a document search, under a name."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="+")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    key = models.TextField()  # the normalized, case-folded name
    query = models.TextField(blank=True)
    with_topic_ids = models.JSONField(default=list)  # merges are resolved on reading, so that they can be undone
    without_topic_ids = models.JSONField(default=list)
    unlabelled = models.BooleanField(default=False)
    automatic = models.BooleanField(default=False)
    split = models.CharField(max_length=10, blank=True)
    version = models.IntegerField(default=0)
    deleted = models.BooleanField(default=False)  # the row stays, because ended tasks may refer to it

    class Meta:
        constraints = [
            models.UniqueConstraint("collection", "key", condition=models.Q(deleted=False), name="one_filter_per_name")
        ]

    def __str__(self) -> str:
        return self.name


class ReviewTask(models.Model):
    """A subset of a queue in which each assignee is to answer `target_count` documents."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="+")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    queue_kind = models.CharField(max_length=20)  # a `QueueKind`
    saved_filter = models.ForeignKey(SavedFilter, models.CASCADE, null=True, related_name="tasks")
    topic_ids = models.JSONField(default=list)  # merges are resolved on reading, so that they can be undone
    assignees = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    target_count = models.PositiveIntegerField()
    created_at = models.DateTimeField(db_default=Now())
    ended_at = models.DateTimeField(null=True)
    version = models.IntegerField(default=0)

    def get_absolute_url(self) -> str:
        return reverse("review", args=[self.collection_id], query={"task": self.pk})
