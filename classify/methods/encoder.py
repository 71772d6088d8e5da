"""The adapter of the paper's neural baseline: a pretrained encoder with a linear head for each topic.

Earlier steps embed the documents and fine-tune: see `classify.services.embeddings` and `classify.services.fine_tuning`.
"""

from typing import Any
from uuid import UUID

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, gettext_noop
from scipy.special import expit

from classify.blob_names import TOPIC_IDS_KEY, format_model_prefix
from classify.estimators.encoder.heads import HEAD_TOPIC_BATCH_SIZE, LinearHeads
from classify.methods.base import FitRequest, FitResult, Method, Predictions, StepSchedule, TextBatch
from classify.models import EncoderSettings
from classify.selectors.embeddings import embed_texts, get_encoder_embeddings
from classify.selectors.encoder import (
    ENCODER_METHOD,
    get_fine_tuned_blob_ids,
    load_fine_tuned_encoder,
    load_fine_tuned_predictions,
)
from corpus.models import Collection, Run
from corpus.selectors.blobs import read_arrays
from corpus.selectors.runs import get_current_run, list_run_blob_ids
from rubricator.core.cache import memoize
from rubricator.core.exceptions import UserError


class EncoderMethod(Method):
    name = ENCODER_METHOD
    title = gettext_lazy("Encoder")
    schedule = StepSchedule(
        gettext_noop("Training the encoder’s heads"), topics_per_step=HEAD_TOPIC_BATCH_SIZE, progress_weight=0.5
    )
    optional = True

    def get_settings(self, collection: Collection) -> dict[str, Any]:
        return EncoderSettings.get_or_default(collection).to_json()

    def is_enabled(self, settings: dict[str, Any]) -> bool:
        return bool(settings["model"])

    def fit(self, request: FitRequest) -> FitResult:
        if request.settings["fine_tune"]:
            return FitResult(load_fine_tuned_predictions(request.run, request.fold)[:, request.columns])
        embeddings, train_mask = get_encoder_embeddings(request.run), request.train_mask
        assert embeddings is not None
        groups = request.snapshot.document_set.groups[train_mask]
        heads = LinearHeads().fit(embeddings[train_mask], request.labels, groups)
        if request.is_single_label:
            return FitResult.from_scores(heads.decision_function(embeddings), heads.to_arrays())
        return FitResult(heads.predict(embeddings), heads.to_arrays())

    def predict(self, collection: Collection, texts: TextBatch) -> Predictions:
        """Scores are the heads' probabilities. Each topic has its own threshold."""
        run = get_current_run(collection)
        _require_encoder(run)
        if run.settings[self.name]["fine_tune"]:
            weights_blob_id, *head_blob_ids = get_fine_tuned_blob_ids(run)
            embeddings = load_fine_tuned_encoder(run, weights_blob_id).embed_documents(texts.pairs)
        else:
            embeddings = embed_texts(run, texts.pairs)
            head_blob_ids = list_run_blob_ids(run, format_model_prefix(self.name))
        topic_ids, head_batches = zip(*_load_heads(tuple(head_blob_ids)), strict=True)
        log_odds = np.hstack([heads.decision_function(embeddings) for heads in head_batches])
        labels = log_odds >= np.concatenate([heads.thresholds_ for heads in head_batches])
        return Predictions(np.concatenate(topic_ids).tolist(), expit(log_odds), labels)


ENCODER = EncoderMethod()


def _require_encoder(run: Run) -> None:
    """Raise `UserError` if the encoder was disabled in `run`, or failed."""
    if ENCODER_METHOD not in run.settings:
        message = _(
            "Run %(run)d was trained without an encoder. "
            "Choose a model in the settings and retrain, or use “rubricator train --encoder MODEL”."
        )
        raise UserError(message % {"run": run.number})
    if failure := run.failures.filter(method=ENCODER_METHOD).first():
        raise UserError(str(failure))


@memoize(4)
def _load_heads(blob_ids: tuple[UUID, ...]) -> list[tuple[np.ndarray, LinearHeads]]:
    return [(arrays[TOPIC_IDS_KEY], LinearHeads.from_arrays(arrays)) for arrays in map(read_arrays, blob_ids)]
