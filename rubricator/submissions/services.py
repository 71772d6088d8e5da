"""Carrying out a request at most once, and only on the state that its author saw."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any, cast

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from rubricator.core.exceptions import ConflictError
from rubricator.submissions.models import Submission

RETENTION = timedelta(days=30)


@transaction.atomic
def run_once[T](user: User, request_key: str, payload: Any, write: Callable[[], T]) -> T:
    """Call `write`, unless `user` has sent `request_key` before. Return its result, which must be a JSON value.

    A repeated key returns the stored result if `payload` is equal, and raises `ConflictError` otherwise. A concurrent
    duplicate blocks on the unique index until the first request ends. If `write` raises, the key stays unused.
    """
    payload_digest = compute_version(payload)
    submission, is_new = Submission.objects.get_or_create(
        user=user, key_digest=compute_version(request_key), defaults={"payload_digest": payload_digest}
    )
    if is_new:
        submission.result = write()
        submission.save(update_fields=["result"])
    elif submission.payload_digest != payload_digest:
        raise ConflictError(
            _("This form was already sent with other values, so nothing was saved. Look again, then retry.")
        )
    return cast(T, submission.result)


def release_key(user: User, request_key: str) -> None:
    """Make `request_key` usable again, after a request that wrote nothing."""
    Submission.objects.filter(user=user, key_digest=compute_version(request_key)).delete()


def delete_expired_submissions() -> None:
    Submission.objects.filter(created_at__lt=timezone.now() - RETENTION).delete()


def compute_version(*values: Any) -> str:
    """Digest JSON-like values, as the version of state that has no version column. Other objects count as `str`."""
    return hashlib.blake2b(json.dumps(values, sort_keys=True, default=str).encode(), digest_size=16).hexdigest()


def check_version(expected: object, actual: object, message: str) -> None:
    """Raise `ConflictError` unless the posted version is current. The caller holds the lock that guards the state."""
    if str(expected) != str(actual):
        raise ConflictError(message)
