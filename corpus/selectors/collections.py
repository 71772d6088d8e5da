"""Lookup and counts of collections."""

from collections.abc import Sequence

from django.db.models import Count
from django.utils.translation import gettext as _

from corpus.formats.record import make_name_key
from corpus.models import Collection, Document, Import, Topic
from rubricator.core.exceptions import UserError


def find_collection_by_name(name: str) -> Collection | None:
    return Collection.objects.filter(deleted=False, key=make_name_key(name)).first()


def get_collection_by_name(name: str) -> Collection:
    if collection := find_collection_by_name(name):
        return collection
    existing_names = ", ".join(Collection.objects.filter(deleted=False).values_list("name", flat=True)[:20])
    if existing_names:
        message = _("There is no collection named “%(name)s”. There are: %(known)s.")
    else:
        message = _("There is no collection named “%(name)s”. Importing a file creates one.")
    raise UserError(message % {"name": name, "known": existing_names})


def count_documents_by_collection(collections: Sequence[Collection]) -> dict[int, int]:
    """Return the number of documents in use by collection id, omitting empty collections."""
    documents = Document.objects.filter(
        collection__in=collections, withdrawn=False, imported__state=Import.State.PUBLISHED
    )
    return dict(documents.values_list("collection").annotate(Count("pk")))


def count_topics_by_collection(collections: Sequence[Collection]) -> dict[int, int]:
    """Return the number of topics in use by collection id, omitting collections without topics."""
    topics = Topic.objects.filter(collection__in=collections, hidden=False, merged_into=None)
    return dict(topics.values_list("collection").annotate(Count("pk")))
