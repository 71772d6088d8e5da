"""Storing each run's predictions for its held-out documents, to evaluate them against labels corrected later."""

from django.db import transaction

from corpus.models import Action, Collection, Run
from corpus.selectors.snapshots import Snapshot
from review.models import HeldOut, Prediction
from review.selectors.predictions import ID_DTYPE


def build_held_out(run: Run, snapshot: Snapshot) -> HeldOut:
    """Return an unsaved row. Call it after taking `snapshot`, so that `on_source` misses no concurrent decision."""
    decisions = run.collection.actions.filter(kind__in=Action.REPLAYED_KINDS).exclude(undone_by__lte=run.last_action)
    ids = snapshot.document_set.ids[snapshot.train if run.folds else snapshot.test].astype(ID_DTYPE)
    return HeldOut(run=run, documents=ids.tobytes(), on_source=not decisions.exists(), thesaurus=run.thesaurus_id)


def prune_predictions(collection: Collection) -> None:
    """Retain only those of unfinished runs, the last two published runs, and the last two usable as baselines."""
    ended_runs = list(collection.runs.filter(held_out__isnull=False).exclude(job__state="running"))
    done_runs = collection.runs.filter(job__state="done").order_by("-number")
    retained_runs = {*done_runs.exclude(published_at=None)[:2], *done_runs.filter(held_out__on_source=True)[:2]}
    for run in set(ended_runs) - retained_runs:
        with transaction.atomic():
            HeldOut.objects.filter(run=run).delete()
            Prediction.objects.filter(run=run).delete()
