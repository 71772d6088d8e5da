"""A collection's thesaurus and its manual additions."""

from django.db import models
from django.db.models.functions import Now

from corpus.models.blobs import Blob
from corpus.models.collections import Collection


class AttachedThesaurus(models.Model):
    """The parsed thesaurus files of a collection, without the editors' additions."""

    collection = models.OneToOneField(Collection, models.CASCADE, primary_key=True, related_name="+")
    blob = models.ForeignKey(Blob, models.CASCADE, related_name="+")
    name = models.TextField()  # of the files
    concepts = models.IntegerField()
    attached_at = models.DateTimeField(db_default=Now())


class Addition(models.Model):
    """An editor's addition to the thesaurus. It refers to its concept by name, so it persists when files change."""

    class Kind(models.TextChoices):
        CONCEPT = "concept"
        SYNONYM = "synonym"
        BROADER = "broader"

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="additions")
    kind = models.CharField(max_length=10, choices=Kind)
    concept = models.TextField()
    key = models.TextField()  # the concept's normalized, case-folded name
    text = models.TextField(blank=True)  # the synonym, or the broader concept's name
