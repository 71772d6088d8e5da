"""Logging to standard error, with secrets redacted."""

import logging
import os
import re
from typing import Any

lazy from django.core.exceptions import SuspiciousOperation

lazy from rubricator.db.errors import is_disk_full, is_outage

_REDACTIONS = (
    (re.compile(r"(/welcome(?:/|%2F))[\w-]+", re.IGNORECASE), r"\1…"),
    (re.compile(r"\b(rub_)[\w-]{20,}"), r"\1…"),
    (re.compile(r"(://[^\s:/@]*:)[^\s/]+@"), r"\1…@"),
)


def build_logging_config(level: str) -> dict[str, Any]:
    """`level` applies to Rubricator's loggers. Libraries log only warnings and errors."""
    library_level = "ERROR" if level == "ERROR" else "WARNING"
    levels = {
        **dict.fromkeys(("rubricator", "corpus", "formulas", "classify", "review"), level),
        **dict.fromkeys(("django", "axes", "waitress.queue"), "ERROR"),
        "django.security.csrf": library_level,  # usually indicates a misconfigured proxy
    }
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"()": RedactingFormatter, "fmt": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "root": {"handlers": ["stderr"], "level": library_level},
        "loggers": {name: {"level": level} for name, level in levels.items()},
    }


def enable_info_logging() -> None:
    """Default to the INFO level, in this process and its workers. Call it before Django is loaded."""
    os.environ["RUBRICATOR_LOG_LEVEL"] = os.environ.get("RUBRICATOR_LOG_LEVEL") or "info"


class RedactingFormatter(logging.Formatter):
    """Appends the request's user and address, and redacts one-time links, tokens and passwords in URLs."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        line = super().formatMessage(record)
        request: Any = getattr(record, "request", None)
        if not hasattr(request, "META"):
            return line
        # Use only a user that is already loaded: the database may be the cause of the error.
        user = getattr(request, "auth", None) or getattr(request, "_cached_user", None)
        username = getattr(user, "username", "") or "an anonymous user"
        return f"{line} ({request.method} by {username} from {request.META.get('REMOTE_ADDR')})"

    def formatException(self, ei: Any) -> str:
        """Omit the traceback of errors that fail every request alike: an outage, a full disk or a wrong host name."""
        error = ei[1] or Exception()
        if is_outage(error) or is_disk_full(error) or isinstance(error, SuspiciousOperation):
            return f"{type(error).__name__}: {error}"
        return super().formatException(ei)

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for pattern, replacement in _REDACTIONS:
            text = pattern.sub(replacement, text)
        return text
