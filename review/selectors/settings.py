"""The settings of several apps that a collection's settings page edits together."""

from dataclasses import dataclass
from typing import Any

from django.forms.models import model_to_dict

from classify.models import EncoderSettings
from corpus.models import Collection, Run
from corpus.selectors.languages import get_target_language
from formulas.models import FormulaSettings
from review.models import ReviewSettings
from rubricator.submissions.services import compute_version


@dataclass(frozen=True)
class StoredSettings:
    formula: FormulaSettings
    review: ReviewSettings
    encoder: EncoderSettings
    language: str  # see `get_target_language`
    version: str  # a digest of the edited fields, as loaded; it omits `double_check`, which the team page edits


def load_settings(collection: Collection) -> StoredSettings:
    """`version` also covers the edited fields of this `collection` instance."""
    formula = FormulaSettings.get_or_default(collection)
    review = ReviewSettings.get_or_default(collection)
    encoder = EncoderSettings.get_or_default(collection)
    language = get_target_language(collection)
    edited_values = [
        model_to_dict(collection, fields=["name", "train_on_everything"]),
        {"language": language, "label_mode": collection.label_mode},
        model_to_dict(formula, exclude=["collection"]),
        model_to_dict(review, fields=["retrain_automatically", "retrain_after"]),
        model_to_dict(encoder, exclude=["collection"]),
    ]
    return StoredSettings(formula, review, encoder, language, compute_version(edited_values))


def get_repeated_settings(collection: Collection, run: Run | None) -> dict[str, Any]:
    """Return the overrides that repeat `run`, including a command's options, unless settings were saved since."""
    saved_at = ReviewSettings.get_or_default(collection).saved_at
    if run is None or (saved_at and saved_at > run.created_at):
        return {}
    # Only what a command can set, so that banned words stay current.
    formula = {name: value for name, value in run.settings.get("formula", {}).items() if name in ("learner", "paper")}
    return {"formula": formula, "encoder": run.settings.get("encoder", {})}
