"""Attaches, detaches and restores thesaurus files. Until an attach job succeeds, the previous thesaurus applies."""

import operator
from collections.abc import Callable, Iterable
from typing import IO

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models.functions import Now
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from corpus.formats.validation import sanitize_text
from corpus.models import AttachedThesaurus, Blob, Collection
from corpus.selectors.blobs import read_arrays
from corpus.selectors.thesaurus import (
    FILE_NAMES_KEY,
    PREVIOUS_BLOB_NAME,
    THESAURUS_JOB_KIND,
    compute_files_version,
    get_previous_files,
)
from corpus.services.blobs import delete_blobs, write_arrays, write_blob_file
from corpus.services.thesaurus import rebuild_thesaurus, write_thesaurus
from corpus.text.index import pack_strings
from corpus.thesaurus.thesaurus import Thesaurus
from rubricator.core.exceptions import UserError
from rubricator.jobs import queue
from rubricator.jobs.models import CLEANUP_PHASE, Job
from rubricator.submissions.services import check_version

UPLOAD_BLOB_NAME = "thesaurus upload"


def attach_thesaurus(
    collection: Collection,
    user: User | None,
    files: Iterable[tuple[str, IO[bytes]]],
    version: str | None = None,
    submit: Callable[[Callable[[], int]], int] = operator.call,
) -> Job:
    """Start a job that replaces the attached files by `files`, which are (name, stream) pairs.

    `submit` calls the function that starts the job, or returns the job id of an earlier, identical request. The uploads
    are stored before it is called, outside its transaction.
    """
    uploads: list[list[str]] = []
    started_job_id = job_id = None

    @transaction.atomic
    def start_job() -> int:
        nonlocal started_job_id
        _lock_files(collection, version)
        arguments = {"collection_id": collection.pk, "uploads": uploads}
        tasks = [
            queue.Task("corpus.import_thesaurus", arguments, 0, gettext_noop("Reading the thesaurus")),
            queue.Task("corpus.clean_up_thesaurus", {"uploads": uploads}, CLEANUP_PHASE),
        ]
        started_job_id = queue.start_job(
            THESAURUS_JOB_KIND,
            tasks,
            scope=collection.pk,
            user=user,
            concurrency_key=f"{THESAURUS_JOB_KIND}-{collection.pk}",
        ).pk
        return started_job_id

    try:
        for name, file in files:
            blob = Blob(collection=collection, name=UPLOAD_BLOB_NAME)
            uploads.append([str(blob.pk), sanitize_text(name)])
            write_blob_file(blob, file)
        if not uploads:
            raise UserError(_("Choose a thesaurus file."))
        job_id = submit(start_job)
    finally:
        if job_id is None or started_job_id is None:
            delete_thesaurus_uploads(uploads)
    return Job.objects.get(pk=job_id)


@transaction.atomic
def detach_thesaurus(collection: Collection, version: str | None = None) -> None:
    """Detach the files. Editors' additions remain in effect."""
    _lock_files(collection, version)
    _save_as_previous(collection)
    AttachedThesaurus.objects.filter(collection=collection).delete()
    rebuild_thesaurus(collection)


@transaction.atomic
def restore_previous_files(collection: Collection, version: str | None = None) -> None:
    """Undo the last replacement or detachment. The currently attached files become the previous files."""
    _lock_files(collection, version)
    previous = get_previous_files(collection)
    if previous is None:
        raise UserError(_("No thesaurus files have been replaced or detached, so there are none to restore."))
    set_thesaurus_files(collection, Thesaurus.from_arrays(read_arrays(previous.blob_id)), previous.name)
    collection.blobs.filter(pk=previous.blob_id).delete()


def set_thesaurus_files(collection: Collection, thesaurus: Thesaurus, file_names: str) -> None:
    """The caller holds the collection's lock."""
    _save_as_previous(collection)
    fields = {
        "blob": write_thesaurus(collection, thesaurus),
        "name": file_names,
        "concepts": len(thesaurus),
        "attached_at": Now(),
    }
    AttachedThesaurus.objects.update_or_create(collection=collection, defaults=fields)
    rebuild_thesaurus(collection)


def delete_thesaurus_uploads(uploads: list[list[str]]) -> None:
    delete_blobs(Blob.objects.filter(pk__in=[blob_id for blob_id, _name in uploads]))


def _lock_files(collection: Collection, version: str | None) -> None:
    collection.lock()
    if version is not None:
        message = _("Somebody has changed the thesaurus files meanwhile, so nothing was changed.")
        check_version(version, compute_files_version(collection), message)


def _save_as_previous(collection: Collection) -> None:
    if attached := AttachedThesaurus.objects.filter(collection=collection).first():
        collection.blobs.filter(name=PREVIOUS_BLOB_NAME).delete()
        arrays = read_arrays(attached.blob_id) | {FILE_NAMES_KEY: pack_strings([attached.name])}
        write_arrays(Blob(collection=collection, name=PREVIOUS_BLOB_NAME), arrays)
