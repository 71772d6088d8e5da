"""Uploading and confirming topic lists. Jobs parse the files."""

import os
from collections.abc import Callable
from typing import IO

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from corpus.formats.limits import MAX_LOADED_BYTES
from corpus.formats.sources import Source, check_file_size
from corpus.formats.validation import sanitize_text
from corpus.models import Blob, Collection, TopicListUpload
from corpus.selectors.blobs import extract_blob_to_disk
from corpus.selectors.jobs import TOPIC_LIST_JOB
from corpus.services.blobs import write_blob_file
from corpus.services.imports.topic_reader import TopicListEntry, read_topic_list
from corpus.services.imports.uploads import discard_topic_list
from corpus.services.recomputation import get_import_concurrency_key
from rubricator.core.exceptions import ConflictError
from rubricator.jobs import queue
from rubricator.jobs.models import CLEANUP_PHASE, Job

TOPIC_LIST_BLOB = "topic list"
_READ_ACTIVITY = gettext_noop("Reading the topics")


def start_topic_list_import(
    collection: Collection,
    user: User | None,
    name: str,
    file: IO[bytes],
    language: str,
    path_separator: str | None = None,
) -> Job:
    """Store the file and start the job that loads it, without a preview."""
    blob = _store_file(collection, name, file)
    return _start_load_job(collection, user, str(blob.pk), sanitize_text(name), language, path_separator, None)


def upload_topic_list(
    collection: Collection, user: User, name: str, file: IO[bytes], language: str, path_separator: str | None = None
) -> TopicListUpload:
    """Store the file and start the job that previews it."""
    blob = _store_file(collection, name, file)
    with transaction.atomic():
        list_upload = collection.topic_list_uploads.create(
            blob_id=blob.pk, name=sanitize_text(name), language=language, path_separator=path_separator, created_by=user
        )
        task = queue.Task("corpus.preview_topic_list", {"upload_id": list_upload.pk}, activity=_READ_ACTIVITY)
        list_upload.preview_job = queue.start_job("preview", [task], scope=collection.pk, user=user, priority=1)
        list_upload.save(update_fields=["preview_job"])
    return list_upload


def upload_topic_list_once(
    collection: Collection,
    user: User,
    name: str,
    file: IO[bytes],
    language: str,
    path_separator: str | None,
    submit_id: Callable[[int], int],
) -> int:
    """Call `upload_topic_list`, and return the upload id of the first request with this request key.

    `submit_id` records the new id under the request key and returns the first id recorded. It is called after the file
    is stored, to keep its transaction short. A repeated request's upload is discarded.
    """
    list_upload, upload_id = upload_topic_list(collection, user, name, file, language, path_separator), None
    file.seek(0)  # `submit_id` hashes the file
    try:
        upload_id = submit_id(list_upload.pk)
    finally:
        if upload_id != list_upload.pk:
            discard_topic_list(list_upload)
    return upload_id


@transaction.atomic
def confirm_topic_list(collection: Collection, upload_id: int, user: User, version: str) -> Job:
    """Start the load job. It fails if the changes no longer match `version`, the digest from the preview."""
    list_upload = collection.topic_list_uploads.select_for_update().filter(pk=upload_id).first()
    if list_upload is None:
        raise ConflictError(_("This list is no longer waiting: it has been loaded or discarded."))
    list_upload.delete()
    return _start_load_job(
        collection,
        user,
        str(list_upload.blob_id),
        list_upload.name,
        list_upload.language,
        list_upload.path_separator,
        version,
    )


def read_stored_topic_list(
    collection: Collection, blob_id: str, name: str, language: str, path_separator: str | None
) -> list[TopicListEntry]:
    with extract_blob_to_disk(blob_id) as path:
        return read_topic_list(Source(path, name), language, collection, path_separator)


def _store_file(collection: Collection, name: str, file: IO[bytes]) -> Blob:
    check_file_size(name, file.seek(0, os.SEEK_END), MAX_LOADED_BYTES)
    file.seek(0)
    return write_blob_file(Blob(collection=collection, name=TOPIC_LIST_BLOB), file)


def _start_load_job(
    collection: Collection,
    user: User | None,
    blob_id: str,
    name: str,
    language: str,
    path_separator: str | None,
    version: str | None,
) -> Job:
    arguments = {
        "blob_id": blob_id,
        "name": name,
        "language": language,
        "version": version,
        "path_separator": path_separator,
    }
    tasks = [
        queue.Task("corpus.import_topic_list", arguments, 0, _READ_ACTIVITY),
        queue.Task("corpus.clean_up_topic_list", {"blob_id": blob_id}, CLEANUP_PHASE),
    ]
    return queue.start_job(
        TOPIC_LIST_JOB, tasks, scope=collection.pk, user=user, concurrency_key=get_import_concurrency_key(collection)
    )
