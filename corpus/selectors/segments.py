"""Queries over a collection's segments and their indexes."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from corpus.models import Blob, Collection, Import, SegmentIndex
from corpus.models.segments import SEGMENT_BLOB
from corpus.text.version import ANALYZER_VERSION


def filter_segments(collection: Collection, pending_import: Import | None = None) -> QuerySet[Blob]:
    """Return the segments of the published and withdrawn imports, and those of `pending_import`."""
    is_included = ~Q(imported__state=Import.State.PENDING)
    if pending_import:
        is_included |= Q(imported=pending_import)
    return Blob.objects.filter(is_included, collection=collection, name=SEGMENT_BLOB)


def filter_current_indexes(language: str) -> QuerySet[SegmentIndex]:
    """Return the indexes that this release's analyzer for `language` has built."""
    return SegmentIndex.objects.filter(language=language, analyzer_version=ANALYZER_VERSION)


def list_unindexed_segment_ids(segments: QuerySet[Blob], language: str) -> list[UUID]:
    has_index = Exists(filter_current_indexes(language).filter(segment=OuterRef("pk")))
    return list(segments.filter(~has_index).values_list("pk", flat=True))
