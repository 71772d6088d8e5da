"""Settings of the compression and encoder methods, their per-run records, and measurements."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from classify.blob_names import MEASUREMENT_PREFIX
from corpus.models import Blob, Collection, CollectionSettings, Content, Document, Run, Topic
from rubricator.jobs.models import Job


def _make_range_validators(minimum: int, maximum: int) -> list[Any]:
    return [MinValueValidator(minimum), MaxValueValidator(maximum)]


class CoreKind(models.TextChoices):
    ALL = "all", pgettext_lazy("kind of core", "Every document")
    RANDOM = "random", pgettext_lazy("kind of core", "Random")
    SELECTED = "selected", pgettext_lazy("kind of core", "Selected")


class ArchiverName(models.TextChoices):
    PPMD = "ppmd", "PPMd"
    LZMA = "lzma", "LZMA"
    DEFLATE = "deflate", "Deflate"
    BWT = "bwt", "BWT"


class CompressionSettings(CollectionSettings):
    """The core selection strategies of a collection, and the archiver for its exact scores."""

    word_cores = models.CharField(_("The word model’s cores"), max_length=10, choices=CoreKind, default=CoreKind.ALL)
    exact_cores = models.CharField(_("The archiver’s cores"), max_length=10, choices=CoreKind, default=CoreKind.RANDOM)
    core_size = models.IntegerField(_("Documents in a core"), default=100, validators=_make_range_validators(1, 5000))
    archiver = models.CharField(_("Archiver"), max_length=10, choices=ArchiverName, default=ArchiverName.PPMD)
    order = models.IntegerField(_("PPMd order"), default=6, validators=_make_range_validators(2, 64))
    memory = models.IntegerField(_("PPMd memory, MB"), default=128, validators=_make_range_validators(1, 2048))


class TruncationStrategy(models.TextChoices):
    HEAD_TAIL = "head-tail", _("Its head and tail, three parts to one")
    HEAD = "head", _("Its head alone")


class EncoderSettings(CollectionSettings):
    model = models.CharField(_("Model"), max_length=500, blank=True)  # a hub name or a directory; empty disables it
    cut = models.CharField(
        _("What the model reads of a long text"),
        max_length=10,
        choices=TruncationStrategy,
        default=TruncationStrategy.HEAD_TAIL,
    )
    fine_tune = models.BooleanField(_("Fine-tune the model"), default=False)
    epochs = models.IntegerField(_("Passes of fine-tuning"), default=4, validators=_make_range_validators(1, 50))

    def to_json(self) -> dict[str, Any]:
        """The encoder's entry in `Run.settings`."""
        return {"model": self.model, "cut": self.cut, "fine_tune": self.fine_tune, "epochs": self.epochs}


class RunEncoder(models.Model):
    """The exact model that the name in a run's settings resolved to."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    revision = models.CharField(max_length=64, blank=True)  # on the hub
    fingerprint = models.CharField(max_length=32)  # of its files
    prompt = models.TextField(blank=True, db_default="", default="")  # prepended to every text
    embeddings = models.ForeignKey(Blob, models.SET_NULL, null=True, related_name="+")  # may be shared between runs


class RunStaticEmbeddings(models.Model):
    """The static embeddings of a run, or why it has none. There is no row if they were turned off."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="static_embeddings")
    # The `HubModel`, which a local directory may have replaced.
    repository = models.CharField(max_length=100)
    revision = models.CharField(max_length=64)
    megabytes = models.IntegerField()
    fingerprint = models.CharField(max_length=32, blank=True)  # of the model's files
    input_digest = models.CharField(max_length=32, blank=True)  # of the documents and their analyzer
    vectors = models.ForeignKey(Blob, models.SET_NULL, null=True, related_name="+")  # may be shared between runs
    error = models.TextField(blank=True)

    @property
    def warning(self) -> str:
        message = gettext(
            "Run %(run)d was trained without pretrained embeddings, so it may be less accurate. "
            "The next run will try to load their model again. %(cause)s"
        )
        return message % {"run": self.run.number, "cause": self.error} if self.error else ""


class Failure(models.Model):
    """The error with which an optional method failed in a run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="failures", db_index=False)
    method = models.CharField(max_length=20)
    cause = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint("run", "method", name="one_failure_per_method")]

    def __str__(self) -> str:
        message_params = {"run": self.run.number, "method": self.method, "cause": self.cause}
        return gettext("The %(method)s method failed in run %(run)d. %(cause)s") % message_params


class CoreChoice(models.Model):
    """An editor's pin or exclusion of one document in a topic's core. It applies to every later run."""

    topic = models.ForeignKey(Topic, models.CASCADE, related_name="+", db_index=False)
    document = models.ForeignKey(Document, models.CASCADE, related_name="+")
    pinned = models.BooleanField()  # False: excluded

    class Meta:
        constraints = [models.UniqueConstraint("topic", "document", name="one_core_choice")]


class Measurement(models.Model):
    """A job that compresses some documents with every core. Its results outlive the arrays of its run."""

    class Kind(models.TextChoices):
        DOCUMENT = "document"
        TEXTS = "texts"  # from outside the collection; deleted once its scores are read
        SAMPLE = "sample"
        WHOLE = "whole"
        EXPERIMENT = "experiment"

    SCORINGS = (Kind.SAMPLE, Kind.WHOLE)  # the kinds that score many of the collection's documents, for the matrix page

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="measurements")
    kind = models.CharField(max_length=10, choices=Kind)
    created_at = models.DateTimeField(db_default=Now())
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    confirmed = models.BooleanField()  # a long job starts only after a user has accepted its estimate

    # The request.
    archiver = models.CharField(max_length=10, choices=ArchiverName)
    order = models.IntegerField()
    memory = models.IntegerField()
    content = models.ForeignKey(Content, models.CASCADE, null=True, related_name="+")  # for `Kind.DOCUMENT`
    options = models.JSONField(default=dict)  # a sample's size, or an `ExperimentDesign`

    # The plan.
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")  # whose cores it uses
    trials = models.JSONField(default=list)  # of classify.schemas.Trial
    planned = models.IntegerField(default=0)  # documents
    estimate = models.FloatField(null=True)  # seconds of one worker

    # The results.
    scored = models.IntegerField(default=0)  # documents; fewer than planned if it was cancelled
    scores = models.ForeignKey(Blob, models.SET_NULL, null=True, related_name="+")
    findings = models.JSONField(null=True)  # `ExperimentErrors`

    @property
    def awaits_confirmation(self) -> bool:
        return not self.confirmed and self.job is not None and self.job.state == Job.State.DONE

    @property
    def compared_archivers(self) -> list[Any]:
        """The titles of an experiment's archivers."""
        return [ArchiverName(name).label for name in self.options["archivers"]]

    @property
    def blob_prefix(self) -> str:
        """The common prefix of its blobs' names."""
        return f"{MEASUREMENT_PREFIX}{self.pk}/"

    def filter_blobs(self, prefix: str = "") -> models.QuerySet[Blob]:
        return Blob.objects.filter(collection=self.collection_id, name__startswith=self.blob_prefix + prefix)
