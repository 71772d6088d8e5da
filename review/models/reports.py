"""Stored predictions for the before-and-after comparison, and blind audits."""

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.urls import reverse

from corpus.models import Action, Collection, Document, Run


class HeldOut(models.Model):
    """The documents that a run was evaluated on. With its predictions, it can be evaluated again on other labels."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="held_out")
    documents = models.BinaryField()  # int64 ids
    on_source = models.BooleanField()  # the snapshot had no user decisions, so the run can be a baseline
    thesaurus = models.UUIDField(null=True)  # copied, since the run's reference is cleared by pruning


class Prediction(models.Model):
    """One method's predictions for held-out documents, from one step of a run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="predictions")
    method = models.CharField(max_length=20)
    pairs = models.BinaryField()  # int64 (document id, topic id) for each positive prediction


class Audit(models.Model):
    """A stratified random sample of the labelled documents, to be relabelled blind. It measures its start."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="audits")
    last_action = models.BigIntegerField()  # the id of the collection's last action at sampling time, or 0
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(db_default=Now())
    finished_at = models.DateTimeField(null=True)

    def get_absolute_url(self) -> str:
        return reverse("report-audit", args=[self.collection_id, self.pk])


class AuditStratum(models.Model):
    """The documents of one range of scores at sampling time. Its items are a simple random sample of them."""

    audit = models.ForeignKey(Audit, models.CASCADE, related_name="strata")
    documents = models.BinaryField()  # int64 ids; empty if an earlier release drew the sample
    size = models.IntegerField()  # the number of those documents that were still in use when the audit ended


class AuditItem(models.Model):
    """One document of the sample. Item ids are in random order, so an audit ended early is still a random sample."""

    audit = models.ForeignKey(Audit, models.CASCADE, related_name="items")
    stratum = models.ForeignKey(AuditStratum, models.CASCADE, related_name="items")
    document = models.ForeignKey(Document, models.CASCADE, related_name="+")
    label_ids = models.JSONField()  # the document's topic ids at sampling time
    is_excluded = models.BooleanField(default=False)  # it was withdrawn when the audit ended, so not in `stratum.size`
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_column="holder_id"
    )
    assigned_until = models.DateTimeField(null=True, db_column="held_until")
    answer = models.OneToOneField(Action, models.CASCADE, null=True, related_name="+")

    wrong = models.BooleanField(null=True)  # the answer differs from `label_ids`
    wrong_in_source = models.BooleanField(null=True)  # also null if the document has no source labels
