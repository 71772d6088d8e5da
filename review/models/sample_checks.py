"""Sample checks: a fixed set of automatic updates, and the random sample that an editor reads before applying them."""

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.urls import reverse

from corpus.label_updates import LabelUpdate
from corpus.models import Action, Collection, Document, Run, StoredLabelPlan


class Verdict(models.TextChoices):
    RIGHT = "right"
    WRONG = "wrong"
    UNSURE = "unsure"  # counts as wrong in the bound, and records no decision


class SampleCheck(models.Model):
    collection = models.ForeignKey(Collection, models.CASCADE, related_name="sample_checks")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(db_default=Now())
    description = models.TextField()
    return_url = models.TextField(blank=True)  # the page that started it
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")  # that suggested the updates
    alternative_topic_ids = models.JSONField(default=list)  # offered in place of a wrong topic
    plan = models.OneToOneField(StoredLabelPlan, models.SET_NULL, null=True, related_name="+")  # until it is applied
    plan_digest = models.CharField(max_length=32)
    document_count = models.IntegerField()  # including the sample
    action = models.OneToOneField(Action, models.CASCADE, null=True, related_name="sample_check")  # that applied it

    def get_absolute_url(self) -> str:
        return reverse("sample-check", args=[self.collection_id, self.pk])


class SampleItem(models.Model):
    """A document of a check's random order, which is drawn when the check starts and is answered without gaps."""

    sample_check = models.ForeignKey(SampleCheck, models.CASCADE, related_name="items", db_index=False)
    index = models.IntegerField()
    document = models.ForeignKey(Document, models.CASCADE, related_name="+")
    topics = models.JSONField()  # [topic id, presence] pairs of its update
    exclusive = models.BooleanField()
    verdict = models.CharField(max_length=10, choices=Verdict, blank=True)  # void if `action` is undone
    action = models.ForeignKey(Action, models.CASCADE, null=True, related_name="+")  # that recorded the answer

    class Meta:
        constraints = [models.UniqueConstraint("sample_check", "index", name="one_sample_item_per_index")]

    @property
    def update(self) -> LabelUpdate:
        return LabelUpdate(self.document_id, dict(self.topics), exclusive=self.exclusive)
