"""One-time links, which replace password-reset e-mails, and API tokens. Only digests of their secrets are stored."""

import hashlib

from django.conf import settings
from django.db import models
from django.db.models.functions import Now

TOKEN_PREFIX = "rub_"  # lets secret scanners and the log filter recognize a token
MAX_TOKEN_NAME_LENGTH = 100


class Link(models.Model):
    """A one-time link that sets the password of `user`, or creates the first administrator if `user` is null."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()


class Token(models.Model):
    """An API token with all the permissions of `user`. Deleting the row revokes it."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.CharField(max_length=MAX_TOKEN_NAME_LENGTH)
    created_at = models.DateTimeField(db_default=Now())
    used_at = models.DateTimeField(null=True)


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
