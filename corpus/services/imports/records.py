"""Imports of records that arrive in a request, whose sender does not wait for the job."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched
from typing import cast
from unicodedata import normalize

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from corpus.fingerprints import compute_content_key, compute_fingerprint, has_same_text
from corpus.formats.options import ReadOptions
from corpus.formats.record import Record, Split
from corpus.formats.writers.export import write_records
from corpus.models import Collection, Document, Import
from corpus.schemas.import_options import ImportOptions
from corpus.schemas.import_preview import ImportPreview
from corpus.services.imports.jobs import start_import
from corpus.services.imports.preview import preview_upload
from corpus.services.imports.publishing import check_label_mode
from corpus.services.imports.uploads import discard_upload, upload_files
from rubricator.core.exceptions import UserError

_LOOKUP_BATCH_SIZE = 500
# Every role is explicit, so that neither an earlier import nor a metadata field changes how the file is read.
_OPTIONS = ImportOptions(
    update_labels=True,
    read_options=ReadOptions(
        format="json",
        encoding="utf-8",
        id_column="id",
        title_column="title",
        text_column="text",
        label_column="labels",
        split_column="split",
        path_separator="",
    ),
)


def start_record_import(collection: Collection, user: User, name: str, records: Iterable[Record]) -> Import | None:
    """Store `records` as the file `name`, and start its import. Return None if no record has a text or a title.

    A record with a known title and text adds no document, and its labels replace the earlier ones. A dry run
    raises `UserError` for whatever would fail the job. If the job fails anyway, the import page offers the file again.
    """
    if not (unique_records := _merge_duplicates(records)):
        return None
    content = b"".join(write_records("jsonl", _assign_existing_keys(collection, unique_records), []))
    imported = upload_files(collection, user, [(name, io.BytesIO(content))])
    try:
        imported.preview, imported.previewed = preview_upload(imported, _OPTIONS), True
        _check_preview(ImportPreview.from_json(imported.preview), collection)
        with transaction.atomic():
            imported.save(update_fields=["preview", "previewed"])
            start_import(imported, _OPTIONS)
    except BaseException:
        discard_upload(imported)
        raise
    return imported


def _merge_duplicates(records: Iterable[Record]) -> list[Record]:
    """Return a keyed record for each title and text, with the labels of all its duplicates."""
    records_by_key: dict[str, Record] = {}
    for record in records:
        if record.text.strip() or record.title.strip():
            # `has_same_text` ignores the normalization form, so the key must too.
            key = compute_content_key(Record(normalize("NFC", record.text), normalize("NFC", record.title)))
            first = records_by_key.setdefault(key, replace(record, key=key))
            if record.labels is not None:
                labels = tuple(dict.fromkeys((first.labels or ()) + record.labels))
                records_by_key[key] = replace(first, labels=labels, metadata=record.metadata | first.metadata)
    return list(records_by_key.values())


def _assign_existing_keys(collection: Collection, records: list[Record]) -> Iterator[Record]:
    """Yield a record for each document with the same title and text, whatever its key, or else the record itself."""
    for batch in batched(records, _LOOKUP_BATCH_SIZE):
        fingerprints = list(map(compute_fingerprint, batch))
        documents = Document.objects.published(collection).filter(content__fingerprint__in=fingerprints)
        documents_by_fingerprint = defaultdict(list)
        for document in documents.select_related("content").order_by("pk"):
            documents_by_fingerprint[document.content.fingerprint].append(document)
        for record, fingerprint in zip(batch, fingerprints, strict=True):
            yield from [
                replace(record, key=document.key, split=cast("Split", document.split))
                for document in documents_by_fingerprint[fingerprint]
                if has_same_text(record, document.content)
            ] or [record]


def _check_preview(preview: ImportPreview, collection: Collection) -> None:
    if preview.error:
        raise UserError(preview.error)
    if preview.other_text.count:
        message = _("An import has replaced the text of these documents, so their labels were not changed: %(ids)s.")
        raise UserError(message % {"ids": preview.other_text.examples})
    check_label_mode(preview, collection.label_mode)
