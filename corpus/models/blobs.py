"""Binary data stored in the database."""

from uuid import uuid4

from django.db import models


class Blob(models.Model):
    """Immutable bytes, so processes cache them by id. A blob is deleted with its collection, import or run."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    collection = models.ForeignKey("corpus.Collection", models.CASCADE, related_name="blobs")
    imported = models.ForeignKey("corpus.Import", models.CASCADE, null=True, related_name="blobs")
    run = models.ForeignKey("corpus.Run", models.CASCADE, null=True, related_name="blobs")
    name = models.CharField(max_length=100, blank=True)  # set after all chunks are written


class Chunk(models.Model):
    blob = models.ForeignKey(Blob, models.CASCADE, related_name="chunks")
    data = models.BinaryField()
