"""The state of learning from decisions between runs."""

from django.conf import settings
from django.db import models
from django.utils.translation import gettext as _

from corpus.models import Action, Collection, Run


class RankingState(models.Model):
    """The log position that a run's stored ranking update covers, and the worker that keeps it current."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="ranking_state")
    last_action = models.BigIntegerField()
    documents_version = models.UUIDField(null=True)
    revision = models.BigIntegerField(default=0)  # fencing token: incremented whenever the position is stored
    feedback_digest = models.CharField(max_length=32, blank=True)  # of the feedback that the stored update includes
    run_feedback_digest = models.CharField(max_length=32, blank=True)  # of the feedback that the run itself includes
    changed_document_count = models.IntegerField(default=0)  # since the run's snapshot
    # A value of `review.ranking.user_model.UserModelStatus`: what the run did with the imported probabilities.
    user_model_status = models.CharField(max_length=20, default="absent", db_default="absent")
    # Only for a run that uses the few-shot classifier: digests of the inputs of its stored suggestions.
    description_digest = models.CharField(max_length=32, blank=True)
    suggestion_digest = models.CharField(max_length=32, blank=True)
    due_at = models.DateTimeField(null=True)  # when an update is due although the log has not advanced

    worker = models.CharField(max_length=100, blank=True)  # owns the updates while its heartbeat lasts
    claim_count = models.IntegerField(default=0)  # since the last successful update
    claimable_at = models.DateTimeField(null=True)

    @property
    def user_model_warning(self) -> str:
        """Why the run ignored the imported probabilities, or ""."""
        return {
            "uninformative": _(
                "Your model’s probabilities were not used: they fit the labels no better than chance. "
                "Check that each belongs to the right document and topic."
            ),
            "in-sample": _(
                "Your model’s probabilities were not used: they repeat even the most doubtful labels. "
                "They must come from cross-validation, or from a model that was not trained on these documents."
            ),
        }.get(self.user_model_status, "")


class SuspectListing(models.Model):
    """The documents from the head of the queue that the API listed to a user most recently."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    document_ids = models.JSONField(default=list)  # most recently listed first

    class Meta:
        constraints = [models.UniqueConstraint("collection", "user", name="one_listing_per_user")]


class ListingAnswer(models.Model):
    """Marks an API decision on a document of its author's `SuspectListing`, which makes it a queue decision."""

    action = models.OneToOneField(Action, models.CASCADE, primary_key=True, related_name="+")
