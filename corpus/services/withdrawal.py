"""Withdrawing and restoring documents and imports. Users' decisions stay attached to the documents."""

from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from corpus.models import Action, Collection, Document, Import
from corpus.selectors.imports import get_imports_version
from corpus.services.label_modes import enforce_label_mode, enforce_label_mode_after_import_change
from corpus.services.recomputation import apply_change, require_idle
from corpus.services.topic_visibility import refresh_topic_visibility
from rubricator.submissions.services import check_version


@transaction.atomic
def set_document_withdrawn(document: Document, withdrawn: bool) -> None:
    document.collection.lock()
    if not withdrawn:
        enforce_label_mode(document.collection, Document.objects.filter(pk=document.pk, withdrawn=True))
    if Document.objects.filter(pk=document.pk).exclude(withdrawn=withdrawn).update(withdrawn=withdrawn):
        document.collection.save_fields(documents_version=uuid4())


def check_imports_version(collection: Collection, version: str | None) -> None:
    if version is not None:
        message = _(
            "The imports in use changed after this page was opened, so nothing was done. Look again, then retry."
        )
        check_version(version, get_imports_version(collection), message)


@transaction.atomic
def withdraw_import(imported: Import, user: User | None = None, *, version: str | None = None) -> None:
    """Recompute the collection from the other imports in use. `version` is from `get_imports_version`."""
    imports = _lock_imports(imported.collection, version).filter(pk=imported.pk)
    if imports.filter(state=Import.State.PUBLISHED, withdrawal_pending=False).update(withdrawal_pending=True):
        enforce_label_mode_after_import_change(imported)
        apply_change(_log_action(imported, Action.Kind.WITHDRAWAL, user), changes_documents_version=True)


@transaction.atomic
def restore_import(imported: Import, user: User | None = None, *, version: str | None = None) -> None:
    """Put the import back in use, at its original position in the order of imports."""
    imports = _lock_imports(imported.collection, version).filter(pk=imported.pk)
    if imports.filter(state=Import.State.WITHDRAWN).update(state=Import.State.PUBLISHED):
        refresh_topic_visibility(imported.collection)  # first, since the label mode's check reads the topic tree
        enforce_label_mode_after_import_change(imported)
        imported.collection.save_fields(documents_version=uuid4())
        apply_change(_log_action(imported, Action.Kind.RESTORATION, user), changes_documents_version=True)


def _lock_imports(collection: Collection, version: str | None) -> QuerySet[Import]:
    collection.lock()
    check_imports_version(collection, version)
    require_idle(collection)
    return collection.imports.all()


def _log_action(imported: Import, kind: Action.Kind, user: User | None) -> Action:
    previous = imported.actions.filter(kind__in=Action.IMPORT_KINDS, undone_by=None).order_by("pk").last()
    return imported.collection.actions.create(kind=kind, user=user, imported=imported, undoes=previous)
