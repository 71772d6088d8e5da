"""Writes to a document that require the version that the user saw."""

from django.db import transaction
from django.utils.translation import gettext as _

from corpus.models import Document
from corpus.services.withdrawal import set_document_withdrawn
from rubricator.submissions.services import check_version


def check_document_version(document: Document, version: int | str) -> None:
    """Raise `ConflictError` unless `version` is the stored one. The caller holds the collection's lock."""
    current_version = Document.objects.values_list("version", flat=True).get(pk=document.pk)
    check_version(version, current_version, _("This document changed while you were reading. Look again, then decide."))


@transaction.atomic
def set_withdrawn_if_unchanged(document: Document, is_withdrawn: bool, version: str) -> None:
    document.collection.lock()
    check_document_version(document, version)
    set_document_withdrawn(document, is_withdrawn)
