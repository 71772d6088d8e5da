from typing import Any

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from corpus.models import Collection, CollectionSettings, Run, Topic


def _build_range_validators(low: float, high: float) -> list[Any]:
    return [MinValueValidator(low), MaxValueValidator(high)]


class FormulaSettings(CollectionSettings):
    """The learner for a collection's formulas. The numeric fields are parameters of `PaperLearner` only."""

    class Learner(models.TextChoices):
        CONCISE = "concise", _("Concise: the best F1 for the length")
        PORTABLE = "portable", _("Portable: only terms that every search engine can run")
        PAPER = "paper", _("The paper’s algorithm")

    PAPER_PARAMETERS = ("beta", "alpha1", "alpha2", "alpha3", "min_documents", "max_conjuncts", "max_terms")

    learner = models.CharField(_("Learner"), max_length=10, choices=Learner, default=Learner.CONCISE)
    beta = models.FloatField(
        _("β: precision in the first conjunct"), default=5, validators=_build_range_validators(0, 1000)
    )
    alpha1 = models.FloatField(_("α₁: a conjunct’s own recall"), default=1, validators=_build_range_validators(0, 1000))
    alpha2 = models.FloatField(_("α₂: added precision"), default=10, validators=_build_range_validators(0, 1000))
    alpha3 = models.FloatField(_("α₃: added recall"), default=5, validators=_build_range_validators(0.01, 1000))
    min_documents = models.IntegerField(
        _("Fewest documents with a term"), default=5, validators=_build_range_validators(1, 10_000)
    )
    max_conjuncts = models.IntegerField(_("Most conjuncts"), default=20, validators=_build_range_validators(1, 100))
    max_terms = models.IntegerField(_("Most terms in a conjunct"), default=3, validators=_build_range_validators(1, 3))


class LearnedFormula(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="formulas", db_index=False)
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="learned_formulas")
    text = models.TextField(blank=True)  # empty if none could be learned
    positive_count = models.IntegerField(db_column="examples")  # train documents with the topic's label

    class Meta:
        constraints = [models.UniqueConstraint("run", "topic", name="one_formula_per_run")]


class SavedFormula(models.Model):
    """An editor's formula. The table is append-only; a topic's latest row overrides the formulas of all runs."""

    topic = models.ForeignKey(Topic, models.CASCADE, related_name="saved_formulas")
    text = models.TextField(blank=True)
    follows_learned = models.BooleanField(default=False)  # the editor dropped the override
    replaced = models.TextField(blank=True)  # the previously active formula, learned or saved
    # Test documents with ids up to this one were trained on when this formula, or an ancestor of it, was saved.
    last_exposed_document_id = models.BigIntegerField(default=0)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(db_default=Now(), db_column="at")


class BannedWord(models.Model):
    """A lemma that the topic's learned formula must not use."""

    topic = models.ForeignKey(Topic, models.CASCADE, related_name="banned_words")
    lemma = models.CharField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint("topic", "lemma", name="one_ban")]


class RemovedConcept(models.Model):
    """An editor-defined concept that was removed, stored so that it can be restored."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="removed_concepts")
    name = models.TextField()
    additions = models.JSONField()  # [kind, text] of each `corpus.models.Addition` removed with it
    removed_at = models.DateTimeField(db_default=Now())
