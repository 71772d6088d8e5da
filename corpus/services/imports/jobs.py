"""Starting the job that imports uploaded files."""

from django.db import transaction
from django.utils.translation import gettext_noop

from corpus.models import Import
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.jobs import IMPORT_JOB
from corpus.services.imports.uploads import lock_unconfirmed_import
from corpus.services.recomputation import get_import_concurrency_key
from corpus.services.withdrawal import check_imports_version
from rubricator.jobs import queue
from rubricator.jobs.models import CLEANUP_PHASE, Job

READ_WEIGHT, INDEX_WEIGHT, PUBLISH_WEIGHT = 0.45, 0.5, 0.05  # fractions of the job's progress


@transaction.atomic
def start_import(imported: Import, options: ImportOptions, *, version: str | None = None) -> Job:
    """`version` is the `imports_version` of the preview that was confirmed."""
    collection = imported.collection
    lock_unconfirmed_import(imported)
    check_imports_version(collection, version)
    imported.refresh_from_db()
    if imported.preview_job_id:
        queue.cancel_job(imported.preview_job_id)
    arguments = {"import_id": imported.pk}
    tasks = [
        queue.Task("corpus.stage_import", arguments, 0, gettext_noop("Reading the file"), READ_WEIGHT + INDEX_WEIGHT),
        queue.Task("corpus.publish_import", arguments, 1, gettext_noop("Publishing"), PUBLISH_WEIGHT),
        queue.Task("corpus.clean_up_import", arguments, CLEANUP_PHASE),
    ]
    imported.options = options.to_json()
    concurrency_key = get_import_concurrency_key(collection)
    imported.job = queue.start_job(
        IMPORT_JOB, tasks, scope=collection.pk, user=imported.created_by, concurrency_key=concurrency_key
    )
    imported.save()
    return imported.job
