"""Classification of infrastructure errors (database outages and a full disk), and retries."""

import errno
import logging
import shutil
import time
from collections.abc import Callable
from itertools import count

from django import db
from django.conf import settings
from django.utils.translation import gettext_lazy as _

logger = logging.getLogger(__name__)


DISK_FULL_MESSAGE = _("The disk is full. Make room, then try again.")
_MAX_RETRY_DELAY = 2.0  # seconds
_MIN_FREE_BYTES = 1 << 20


def is_outage(error: BaseException) -> bool:
    """Return whether `error` means that the database is unavailable, so a retry may succeed."""
    if not isinstance(error, db.OperationalError):
        return isinstance(error, db.InterfaceError)
    if error_name := getattr(error.__cause__, "sqlite_errorname", ""):
        return error_name.startswith("SQLITE_BUSY")
    # SQLSTATEs of a connection failure, a shutdown and too many clients. No SQLSTATE means no connection.
    return (getattr(error.__cause__, "sqlstate", None) or "08").startswith(("08", "57P", "53300"))


def is_disk_full(error: BaseException) -> bool:
    """SQLite reports an exceeded quota, and a failure to grow its shared-memory file, as I/O errors."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    code = getattr(error.__cause__, "sqlite_errorname", None) or getattr(error.__cause__, "sqlstate", None)
    return code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100")


def is_out_of_disk_space() -> bool:
    """Return whether the SQLite database's disk is full. Workers cannot report that, since it takes a write."""
    return db.connection.vendor == "sqlite" and shutil.disk_usage(settings.DATA_DIRECTORY).free < _MIN_FREE_BYTES


def retry_on_outage[T](operation: Callable[[], T]) -> T:
    """Call the idempotent `operation`, retrying without limit while the database is unavailable."""
    for retry_count in count():
        try:
            return operation()
        except db.Error as error:
            if not is_outage(error) or db.connection.in_atomic_block:
                raise
            if retry_count == 1:  # the first failure may be only a stale connection after a restart
                logger.warning("Waiting for the database: %s", error)
            db.connection.close()
            time.sleep(min(retry_count / 10, _MAX_RETRY_DELAY))
    raise AssertionError
