"""Publishing a staged import."""

from uuid import uuid4

from django.db.models import Max

from corpus.models import Action, Document, Import, LabelMode
from corpus.schemas.import_options import ImportOptions
from corpus.schemas.import_preview import ImportPreview
from corpus.schemas.import_summary import ImportSummary
from corpus.services.imports.automatic_labels import publish_label_plan
from corpus.services.imports.parent_links import apply_parent_links
from corpus.services.label_modes import describe_multi_label_documents, reject_multi_label_documents
from corpus.services.recomputation import begin_change
from corpus.services.topic_visibility import refresh_topic_visibility
from rubricator.core.exceptions import UserError


def publish_staged_import(imported: Import) -> bool:
    """Call it inside a transaction. Return False if known documents remain to be recomputed."""
    collection, summary = imported.collection, ImportSummary.from_json(imported.summary)
    collection.lock()
    apply_parent_links(imported)
    _apply_label_mode(imported)
    action = None
    if imported.revisions.filter(changed_document=True).exists():
        action = collection.actions.create(kind=Action.Kind.IMPORT, user=imported.created_by, imported=imported)
    Import.objects.filter(pk=imported.pk).update(
        state=Import.State.PUBLISHED,
        position=collection.imports.aggregate(last=Max("position", default=0))["last"] + 1,
        last_action=collection.actions.aggregate(last=Max("pk", default=0))["last"],
    )
    refresh_topic_visibility(collection)
    changes_documents_version = bool(
        summary.added or summary.replaced or summary.metadata_replaced or summary.with_probabilities
    )
    if changes_documents_version:
        collection.save_fields(documents_version=uuid4())
    is_recomputed = action is None or begin_change(action, changes_documents_version=changes_documents_version)
    return publish_label_plan(imported) and is_recomputed


def check_label_mode(preview: ImportPreview, label_mode: str) -> None:
    """Raise `UserError` if `label_mode` forbids documents of the files."""
    if label_mode == LabelMode.SINGLE and preview.multi_label.count:
        raise UserError(describe_multi_label_documents(preview.multi_label))


def _apply_label_mode(imported: Import) -> None:
    """The caller holds the collection's lock, so a concurrent change of the settings cannot bypass the check."""
    collection = imported.collection
    collection.refresh_from_db(fields=["label_mode"])
    label_mode = ImportOptions.from_json(imported.options).label_mode or collection.label_mode
    check_label_mode(ImportPreview.from_json(imported.preview), label_mode)
    if label_mode == LabelMode.SINGLE != collection.label_mode:
        relabelled_ids = imported.revisions.filter(changed_document=True, topics__isnull=False).values("document")
        reject_multi_label_documents(collection, Document.objects.in_use(collection).exclude(pk__in=relabelled_ids))
    collection.save_fields(label_mode=label_mode)
