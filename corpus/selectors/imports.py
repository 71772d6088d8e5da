"""Queries over a collection's imports and their uploaded files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from corpus.formats.options import FileDescription
from corpus.formats.topic_paths import KnownTopic
from corpus.models import Collection, Document, Import, Revision, Run, TopicName
from corpus.selectors.blobs import extract_blob_to_disk
from corpus.selectors.topics import get_canonical_topics
from rubricator.submissions.services import compute_version


class WithdrawalCounts(NamedTuple):
    """The effect of withdrawing an import on its documents in use."""

    removed: int  # contained in no other import in use
    retained: int


def list_started_imports(collection: Collection) -> list[Import]:
    """Return the imports that have a preview or a job, newest first."""
    imports = collection.imports.exclude(job=None, previewed=False)
    return list(imports.select_related("job", "created_by").defer("preview", "topic_ids").order_by("-pk"))


def is_import_awaiting_run(imported: Import, run: Run | None) -> bool:
    """Return whether `run` predates `imported`, and so was not trained on its documents."""
    return run is None or imported.state == Import.State.PENDING or imported.created_at > run.created_at


def list_known_files(collection: Collection | None) -> list[FileDescription]:
    """Return the file descriptions of the imports in use, oldest first."""
    imports = Import.objects.filter(collection=collection, state=Import.State.PUBLISHED).order_by("position")
    stored_files = imports.values_list("preview__files", flat=True)
    return [FileDescription.from_json(file) for files in stored_files for file in files or ()]


def load_known_topics(collection: Collection | None) -> dict[str, KnownTopic]:
    """Return the visible topics, merged ones included, by each current or former name key."""
    if collection is None:
        return {}
    canonical_topics = get_canonical_topics(collection)
    rows = TopicName.objects.filter(collection=collection).values_list("key", "topic", "topic__name")
    return {
        key: KnownTopic(name, topic.pk, topic.parent_id if topic.parent_id in canonical_topics else None)
        for key, topic_id, name in rows
        if (topic := canonical_topics.get(topic_id))
    }


def iter_uploaded_files(imported: Import) -> Iterator[tuple[str, Path]]:
    """Yield (name, temporary path) for each file. The path is valid until the next item is requested."""
    for blob_id, name in imported.files:
        with extract_blob_to_disk(blob_id) as path:
            yield name, path


def filter_unconfirmed_imports() -> QuerySet[Import]:
    """Return the pending imports that are not running: not yet started, or failed."""
    return Import.objects.filter(state=Import.State.PENDING).exclude(job__state="running")


def find_previewed_import(collection: Collection, import_id: int) -> Import | None:
    """Return the import if it has been previewed and can still be confirmed."""
    imports = filter_unconfirmed_imports().filter(collection=collection, pk=import_id, previewed=True)
    return imports.exclude(files=[]).select_related("job", "preview_job").first()


def get_imports_version(collection: Collection) -> str:
    """Return a digest of the set of imports in use."""
    active_imports = collection.imports.filter(state=Import.State.PUBLISHED, withdrawal_pending=False)
    return compute_version(sorted(active_imports.values_list("pk", flat=True)))


def count_withdrawal(imported: Import) -> WithdrawalCounts:
    revisions = Revision.objects.filter(document=OuterRef("pk"))
    is_in_other_import = Exists(revisions.filter(imported__state=Import.State.PUBLISHED).exclude(imported=imported))
    documents = Document.objects.in_use(imported.collection)
    import_documents = documents.filter(Q(imported=imported) | Q(pk__in=imported.revisions.values("document")))
    counts = import_documents.aggregate(total=Count("pk"), retained=Count("pk", filter=is_in_other_import))
    return WithdrawalCounts(counts["total"] - counts["retained"], counts["retained"])
