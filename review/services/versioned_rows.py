"""Optimistic locking of the rows that editors change through a form."""

from review.models.tasks import ReviewTask, SavedFilter
from rubricator.submissions.services import check_version


def lock_versioned_row(row: ReviewTask | SavedFilter, version: str, conflict_message: str) -> None:
    """Check `version` under the collection's lock, and increment the version of the instance."""
    row.collection.lock()
    if row.pk:
        row.refresh_from_db()
        check_version(version, row.version, conflict_message)
        row.version += 1
