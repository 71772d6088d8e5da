"""Import previews: a dry run that reads and compares the files, and writes no documents."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from django.db import transaction
from django.utils.translation import gettext_noop

from corpus.fingerprints import KeyAllocator
from corpus.formats.errors import OptionRequiredError
from corpus.formats.limits import MB
from corpus.formats.record import Record, make_name_key
from corpus.models import Collection, Import, TopicName
from corpus.schemas.import_options import ImportOptions
from corpus.schemas.import_preview import ImportPreview
from corpus.selectors.imports import (
    filter_unconfirmed_imports,
    get_imports_version,
    iter_uploaded_files,
)
from corpus.services.imports.comparison import RecordComparer
from corpus.services.imports.counter import ImportCounter, ProgressCallback
from corpus.services.imports.staging import batch_records
from corpus.services.imports.uploads import lock_unconfirmed_import
from rubricator.core.exceptions import UserError
from rubricator.jobs import queue

MAX_SYNCHRONOUS_BYTES = 1 * MB  # uncompressed; larger uploads are previewed by a job


def preview_files(
    collection: Collection | None,
    files: Iterable[tuple[str, Path]],
    names: Sequence[str],
    options: ImportOptions,
    report_progress: ProgressCallback = lambda fraction: None,
) -> ImportPreview:
    """Conflicts are counted even if `options` allows them, so toggling those options needs no new preview."""
    key_allocator = KeyAllocator()
    counter = ImportCounter(names, options.read_options, report_progress, collection)
    preview = counter.get_preview()
    records = (
        (key, record)
        for file in files
        for record in counter.read_file(*file)
        if (key := key_allocator.allocate_key(record))
    )
    try:
        if collection:
            _count_conflicts(collection, records, options, preview)
        else:
            deque(records, maxlen=0)
        preview.detected_language = counter.text_sampler.detect_language()
    except UserError as error:
        preview.error = str(error)
        preview.required_option = error.option if isinstance(error, OptionRequiredError) else ""
    return counter.get_preview()


def preview_upload(
    imported: Import, options: ImportOptions, report_progress: ProgressCallback = lambda fraction: None
) -> dict:
    """Return the preview of the stored files of `imported`, serialized for `Import.preview`."""
    files = iter_uploaded_files(imported)
    return preview_files(imported.collection, files, imported.file_names, options, report_progress).to_json()


def _count_conflicts(
    collection: Collection, records: Iterator[tuple[str, Record]], options: ImportOptions, preview: ImportPreview
) -> None:
    preview.imports_version = get_imports_version(collection)
    topic_ids = dict(TopicName.objects.filter(collection=collection).values_list("key", "topic"))

    def get_topic_ids(labels: tuple[str, ...] | None) -> list[int] | None:
        """New topics get negative ids."""
        if labels is None:
            return None
        return [topic_ids.setdefault(make_name_key(name), ~len(topic_ids)) for name in labels]

    comparer = RecordComparer(collection, options, get_topic_ids)
    for batch in batch_records(records):
        for comparison in comparer.compare_records(batch):
            preview.known_count += comparison.is_known
            for conflicts, has_conflict in (
                (preview.other_text, comparison.has_other_text),
                (preview.other_labels, comparison.has_other_labels),
                (preview.other_metadata, comparison.has_other_metadata),
                (preview.overruled, comparison.is_overruled),
                (preview.multi_label, comparison.gains_extra_topic),
            ):
                if has_conflict:
                    conflicts.add(comparison.document.key)


def set_import_options(imported: Import, options: ImportOptions) -> None:
    """Store `options`, and update the preview: synchronously for a small upload, otherwise by a job."""
    is_small = imported.size <= MAX_SYNCHRONOUS_BYTES
    preview = preview_upload(imported, options) if is_small else {}
    with transaction.atomic():
        lock_unconfirmed_import(imported)
        imported.refresh_from_db()
        if is_small or not _has_current_preview_job(imported, options):
            imported.preview = preview
            if not is_small:
                _restart_preview_job(imported)
        imported.options, imported.previewed = options.to_json(), True
        imported.save(update_fields=["options", "previewed", "preview", "preview_job"])


def start_default_preview(import_id: int) -> None:
    """Preview a new upload with default options. Do nothing if it is already previewed or confirmed."""
    for imported in filter_unconfirmed_imports().filter(pk=import_id, previewed=False):
        set_import_options(imported, ImportOptions())


def refresh_preview(imported: Import, options: ImportOptions) -> ImportPreview | None:
    """Return the stored preview, recomputing it first if it is outdated. Return None while its job has no result."""
    if _is_preview_outdated(imported):
        set_import_options(imported, options)
    return ImportPreview.from_json(imported.preview) if imported.preview else None


def _is_preview_outdated(imported: Import) -> bool:
    """Return whether the imports in use have changed since the preview was computed."""
    preview = imported.preview
    return bool(preview) and preview.get("imports_version") != get_imports_version(imported.collection)


def _has_current_preview_job(imported: Import, options: ImportOptions) -> bool:
    job = imported.preview_job
    is_job_usable = job is not None and job.state in (job.State.RUNNING, job.State.DONE)
    return (
        is_job_usable
        and not _is_preview_outdated(imported)
        and ImportOptions.from_json(imported.options).read_options == options.read_options
    )


def _restart_preview_job(imported: Import) -> None:
    if imported.preview_job_id:
        queue.cancel_job(imported.preview_job_id)
    task = queue.Task("corpus.preview_import", {"import_id": imported.pk}, activity=gettext_noop("Reading the file"))
    # Interactive, so it has priority over training.
    imported.preview_job = queue.start_job(
        "preview", [task], scope=imported.collection_id, user=imported.created_by, priority=1
    )
