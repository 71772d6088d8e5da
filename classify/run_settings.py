"""The entries of `Run.settings` that describe a run with few or no labels. The keys are stored."""

from corpus.models import Run

FEW_SHOT_WEIGHT_SETTING = "few_shot_weight"  # absent if it is 0
NO_LABELS_SETTING = "no_labels"  # present only if no train document had a topic


def get_few_shot_weight(run: Run) -> float:
    """The few-shot classifier's share of the combined method, from 0 to 1. The rest is the ensemble's."""
    return run.settings.get(FEW_SHOT_WEIGHT_SETTING, 0)


def has_learned_labels(run: Run) -> bool:
    """If not, `run` has fitted only the few-shot classifier, and has ranked no suspects."""
    return NO_LABELS_SETTING not in run.settings
