"""Uploaded files, stored as blobs so that any worker can read them."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import IO, Any, cast

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from corpus.formats.upload_validation import validate_upload_size
from corpus.formats.validation import sanitize_text
from corpus.models import Blob, Collection, Import, TopicListUpload
from corpus.selectors.imports import filter_unconfirmed_imports
from corpus.services.blobs import delete_blobs, write_blob_file
from rubricator.core.exceptions import ConflictError, UserError
from rubricator.jobs import queue
from rubricator.submissions.services import run_once

UPLOAD_BLOB = "upload"
UPLOAD_RETENTION = timedelta(days=1)
NOT_PENDING_MESSAGE = gettext_lazy("These files are no longer waiting: they have been imported or discarded.")


def upload_files(collection: Collection, user: User | None, files: Iterable[tuple[str, IO[bytes]]]) -> Import:
    """Store (name, file) pairs as a pending import. If any file is rejected, nothing is stored."""
    discard_expired_uploads()
    imported = Import.objects.create(collection=collection, created_by=user)
    try:
        for name, file in files:
            name = sanitize_text(name)
            imported.size += validate_upload_size(name, file)
            blob = write_blob_file(Blob(collection=collection, imported=imported, name=UPLOAD_BLOB), file)
            imported.files.append([str(blob.pk), name])
        if not imported.files:
            raise UserError(_("Choose a file to import."))
    except BaseException:
        _delete_upload(imported)
        raise
    imported.name = ", ".join(imported.file_names)
    imported.save()
    return imported


def upload_files_once(
    collection: Collection,
    user: User,
    files: Sequence[tuple[str, IO[bytes]]],
    request_key: str,
    payload: Any,
    start: Callable[[Import], object] = lambda imported: None,
) -> int:
    """Call `upload_files`, then `start` in the transaction that consumes `request_key`. Return the first import's id.

    The files are stored before that transaction, to keep it short. Their digests are part of the payload.
    """
    digests = [(name, hashlib.file_digest(cast(Any, file), "sha256").hexdigest()) for name, file in files]
    for _name, file in files:
        file.seek(0)
    imported, import_id = upload_files(collection, user, files), None

    def start_and_get_id() -> int:
        start(imported)
        return imported.pk

    try:
        import_id = run_once(user, request_key, [collection.pk, digests, payload], start_and_get_id)
    finally:
        if import_id != imported.pk:
            discard_upload(imported)
    return import_id


def list_named_files(files: Iterable[UploadedFile]) -> list[tuple[str, IO[bytes]]]:
    return [(file.name or "", file.file) for file in files if file.file]


def lock_unconfirmed_import(imported: Import) -> None:
    """In a transaction, lock the collection, and raise `ConflictError` unless the files still await confirmation."""
    imported.collection.lock()
    if not filter_unconfirmed_imports().filter(pk=imported.pk).exclude(files=[]).exists():
        raise ConflictError(str(NOT_PENDING_MESSAGE))


def discard_upload(imported: Import) -> bool:
    """Delete the files; return False if the import is running or published.

    A failed import retains its row, so that the page still shows its error.
    """
    with transaction.atomic():
        imported.collection.lock()
        if not filter_unconfirmed_imports().filter(pk=imported.pk).update(files=[]):
            return False
        imported.refresh_from_db()
        if imported.preview_job_id:
            queue.cancel_job(imported.preview_job_id)
    _delete_upload(imported)
    return True


def discard_expired_uploads() -> None:
    """Discard uploads unconfirmed after `UPLOAD_RETENTION`, including partial ones left by a crashed process."""
    expired = filter_unconfirmed_imports().filter(
        Q(job=None) | Q(blobs__name=UPLOAD_BLOB), created_at__lt=Now() - UPLOAD_RETENTION
    )
    for imported in Import.objects.filter(pk__in=expired.values("pk"), collection__deleted=False):
        discard_upload(imported)
    for list_upload in TopicListUpload.objects.filter(
        created_at__lt=Now() - UPLOAD_RETENTION, collection__deleted=False
    ):
        discard_topic_list(list_upload)


def discard_topic_list(list_upload: TopicListUpload) -> None:
    with transaction.atomic():
        if not TopicListUpload.objects.filter(pk=list_upload.pk).delete()[0]:
            return  # it was confirmed concurrently, and its job owns the blob
        if list_upload.preview_job_id:
            queue.cancel_job(list_upload.preview_job_id)
    delete_blobs(Blob.objects.filter(pk=list_upload.blob_id))


def _delete_upload(imported: Import) -> None:
    delete_blobs(imported.blobs.filter(name=UPLOAD_BLOB))
    if imported.job_id is None:
        imported.delete()
