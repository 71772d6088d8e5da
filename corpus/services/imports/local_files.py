"""Synchronous imports from local paths into a collection that is given by name and created if necessary."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from corpus.models import Collection, Import, Topic
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.collections import find_collection_by_name
from rubricator.core.exceptions import UserError
from rubricator.jobs.models import Job
from rubricator.jobs.supervisor import wait_for_job
lazy from corpus.services.collections import create_collection, delete_collection
lazy from corpus.services.imports.jobs import start_import
lazy from corpus.services.imports.topic_lists import start_topic_list_import
lazy from corpus.services.imports.uploads import upload_files

type JobWaiter = Callable[[Job], None]  # blocks until the job ends, and raises `UserError` if it failed


class TopicListResult(NamedTuple):
    collection: Collection
    topic_count: int
    new_topic_count: int


def import_paths(
    collection_name: str, paths: Iterable[Path], options: ImportOptions, wait: JobWaiter = wait_for_job
) -> Import:
    with _get_or_create_collection(collection_name, wait) as collection:
        imported = upload_files(collection, None, open_paths(paths))
        wait(start_import(imported, options))
    imported.refresh_from_db()
    return imported


def import_topic_list(
    collection_name: str, path: Path, language: str, wait: JobWaiter, path_separator: str | None = None
) -> TopicListResult:
    with _get_or_create_collection(collection_name, wait) as collection, path.open("rb") as file:
        initial_count = Topic.objects.in_use(collection).count()
        wait(start_topic_list_import(collection, None, path.name, file, language, path_separator))
    topic_count = Topic.objects.in_use(collection).count()
    return TopicListResult(collection, topic_count, topic_count - initial_count)


def open_paths(paths: Iterable[Path]) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield (name, file) pairs. A directory is zipped, because the worker may run on another machine."""
    for path in paths:
        with tempfile.TemporaryDirectory() as temp_directory:
            if path.is_dir():
                path = Path(shutil.make_archive(str(Path(temp_directory) / path.resolve().name), "zip", path))
            with path.open("rb") as file:
                yield path.name, file


@contextmanager
def _get_or_create_collection(name: str, wait: JobWaiter) -> Iterator[Collection]:
    """If the block fails, a newly created collection is deleted, unless it has a running or completed job."""
    existing = find_collection_by_name(name)
    collection = existing or create_collection(name)
    try:
        yield collection
    except UserError, OSError:
        other_jobs = Job.objects.filter(scope=collection.pk).exclude(state__in=[Job.State.FAILED, Job.State.CANCELLED])
        if not existing and not other_jobs.exists():
            wait(delete_collection(collection))
        raise
