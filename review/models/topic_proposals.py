"""Proposed topics: the clusters of the documents that have no topic, or the subtopics of a split."""

from collections.abc import Iterable
from typing import NamedTuple

from django.conf import settings
from django.db import models
from django.urls import reverse

from corpus.models import Collection, Topic
from review.models.sample_checks import SampleCheck
from rubricator.jobs.models import Job

MAX_PROPOSED_TOPICS = 50
MAX_NAME_LENGTH = 200


class ProposedTopic(NamedTuple):
    name: str
    formula: str  # as typed, so it may be invalid


class TopicProposal(models.Model):
    """A draft that all editors share. A split returns to `DRAFT` when it is abandoned or undone."""

    class State(models.TextChoices):
        DRAFT = "draft"
        CHECKING = "checking"  # the subtopics exist, and `sample_check` is open or not yet drawn
        APPLIED = "applied"

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="topic_proposals")
    topic = models.ForeignKey(Topic, models.CASCADE, null=True, related_name="splits")  # the topic to split, if any
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    version = models.IntegerField(default=1)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # the latest clustering
    embedding_error = models.TextField(blank=True)  # why that clustering used words alone
    entries = models.JSONField(default=list)  # [name, formula] of each proposed topic
    keeps_parent = models.BooleanField(default=True)
    fills_remainder = models.BooleanField(default=True)  # a document that no formula matches gets the most similar
    sample_check = models.OneToOneField(SampleCheck, models.SET_NULL, null=True, related_name="topic_proposal")
    subtopic_ids = models.JSONField(default=list)  # one for each entry, unless it is a draft
    grandparent = models.ForeignKey(Topic, models.SET_NULL, null=True, related_name="+")  # restored by an undo

    def get_absolute_url(self) -> str:
        return reverse("topic-proposal-edit", args=[self.collection_id, self.pk])

    def list_entries(self) -> list[ProposedTopic]:
        return [ProposedTopic(name, formula) for name, formula in self.entries]

    def set_entries(self, entries: Iterable[ProposedTopic]) -> None:
        self.entries = [[entry.name, entry.formula] for entry in entries]

    def save_new_version(self) -> None:
        """The caller holds the collection's lock, under which it loaded this row."""
        self.version += 1
        self.save()
