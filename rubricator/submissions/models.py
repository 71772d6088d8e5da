from django.conf import settings
from django.db import models
from django.db.models.functions import Now


class Submission(models.Model):
    """A request that has been carried out. It is committed in the same transaction as the request's writes."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    key_digest = models.CharField(max_length=32)  # the key is not stored, since one-time secrets derive from it
    payload_digest = models.CharField(max_length=32)
    result = models.JSONField(null=True)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint("user", "key_digest", name="one_submission_per_key")]
