"""The token indexes of segments. A segment is a batch of one import's contents, identified by a `Blob` row."""

from django.db import models

from corpus.models.blobs import Blob

SEGMENT_BLOB = "segment"
INDEX_BLOB = "index"
LOOKUPS_BLOB_PREFIX = "look-ups"  # temporary: see `corpus.services.imports.indexer`


class SegmentIndex(models.Model):
    """A segment's index for one analyzer. A collection uses those of its `language` and `analyzer_version`."""

    segment = models.ForeignKey(Blob, models.CASCADE, related_name="indexes", db_index=False)
    language = models.CharField(max_length=10)
    analyzer_version = models.IntegerField()
    blob = models.OneToOneField(Blob, models.CASCADE, related_name="segment_index")  # `segment` itself in version 1

    class Meta:
        constraints = [
            models.UniqueConstraint("segment", "language", "analyzer_version", name="one_index_per_analyzer")
        ]
