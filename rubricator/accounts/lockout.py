"""Rate limiting and logging of login attempts, based on django-axes."""

import logging
from typing import Any

from axes.attempts import get_cool_off_threshold
from axes.handlers.database import AxesDatabaseHandler
from axes.helpers import get_client_username
from axes.models import AccessAttempt
from axes.signals import user_locked_out
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_login_failed
from django.core import checks
from django.db.models import Q, Sum
from django.dispatch import receiver
from django.http import HttpRequest

logger = logging.getLogger(__name__)

# At this multiple of AXES_FAILURE_LIMIT, a username is locked for all IP addresses, or an address for all usernames.
AGGREGATE_LIMIT_FACTOR = 10


def is_client_ip_hidden() -> bool:
    """Whether every request has the proxy's IP address, because no trusted proxy is configured."""
    return settings.PUBLIC_URL.startswith("https:") and not settings.PROXY


class LockoutHandler(AxesDatabaseHandler):
    """Adds higher limits per username and per IP address to the limit per (username, address) pair.

    Axes has a single threshold. Applied per username or per address, it would let anybody lock out other users.
    """

    def get_failures(self, request: Any, credentials: dict | None = None) -> int:
        conditions = [Q(username=get_client_username(request, credentials))]
        if not is_client_ip_hidden():
            conditions.append(Q(ip_address=request.axes_ip_address))
        recent_attempts = AccessAttempt.objects.filter(attempt_time__gte=get_cool_off_threshold(request))
        failure_counts = [
            recent_attempts.filter(condition).aggregate(count=Sum("failures_since_start"))["count"] or 0
            for condition in conditions
        ]
        return max(super().get_failures(request, credentials), max(failure_counts) // AGGREGATE_LIMIT_FACTOR)


@checks.register(checks.Tags.security, deploy=True)
def check_proxy(**_: Any) -> list[checks.CheckMessage]:
    if not is_client_ip_hidden():
        return []
    message = "Everybody seems to come from the proxy’s address, so one person’s wrong passwords can lock out another."
    hint = "Have the proxy send X-Forwarded-For and X-Forwarded-Proto, and set RUBRICATOR_PROXY to its address."
    return [checks.Warning(message, hint, id="rubricator.W001")]


@receiver(user_logged_in)
def _log_login(request: HttpRequest, user: User, **_: Any) -> None:
    logger.info("%s signed in from %s", user.username, request.META.get("REMOTE_ADDR"))


@receiver(user_login_failed)
def _log_login_failure(credentials: dict, request: HttpRequest | None = None, **_: Any) -> None:
    if request and not getattr(request, "axes_locked_out", False):
        logger.warning(
            "Sign-in failed for %s from %s",
            _redact_unknown_username(credentials.get("username")),
            request.META["REMOTE_ADDR"],
        )


@receiver(user_locked_out)
def _log_lockout(username: str | None, ip_address: str, **_: Any) -> None:
    logger.warning(
        "Sign-in is paused for %s from %s after too many failures", _redact_unknown_username(username), ip_address
    )


def _redact_unknown_username(username: str | None) -> str:
    """An unknown `username` is not logged, because it may be a password typed into the wrong field."""
    return username if username and User.objects.filter(username=username).exists() else "an unknown name"
