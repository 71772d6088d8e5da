"""Loading a run's encoder, its input texts and its fine-tuning results. Torch is imported with the first encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from uuid import UUID

import numpy as np
from scipy import sparse

from classify.blob_names import PREDICTIONS_SCRATCH, format_scratch_blob_name, list_fine_tuned_blob_names
from classify.estimators.encoder.model_files import ModelFiles, resolve_model
from classify.models import RunEncoder
from corpus.models import Content, Run
from corpus.selectors.blobs import read_arrays
from corpus.selectors.runs import get_run_snapshot, list_run_blob_ids
from rubricator.core.cache import memoize
lazy from classify.estimators.encoder.model import Encoder

ENCODER_METHOD = "encoder"
_READ_BATCH_SIZE = 64  # texts per query; small, since a text may be long


def load_frozen_encoder(run: Run) -> Encoder:
    return _load_encoder(*_get_encoder_key(run), None)


def load_fine_tuned_encoder(run: Run, weights_blob_id: UUID) -> Encoder:
    """The blob contains only the weights that fine-tuning changed."""
    return _load_encoder(*_get_encoder_key(run), weights_blob_id)


def get_model_files(run: Run) -> ModelFiles:
    return _find_model_files(*_get_encoder_key(run)[:4])


def has_same_encoder(run: Run, other: Run) -> bool:
    """Whether two runs with equal settings used the same model files and prompt, and both failed or neither did."""
    if ENCODER_METHOD not in run.settings:
        return True
    keys = RunEncoder.objects.values_list("fingerprint", "prompt")
    has_same_model = list(keys.filter(run=run)) == list(keys.filter(run=other))
    return has_same_model and run.failures.exists() == other.failures.exists()


def iter_content_texts(content_ids: Sequence[int]) -> Iterator[tuple[str, str]]:
    """Yield (title, text), in the order of `content_ids`."""
    for batch in batched(content_ids, _READ_BATCH_SIZE):
        rows = Content.objects.filter(pk__in=batch).values_list("pk", "title", "text")
        yield from map({pk: (title, text) for pk, title, text in rows}.__getitem__, batch)


def get_fine_tuned_blob_ids(run: Run, fold: int | None = None) -> list[UUID]:
    """Return the blob ids of the weights and of the heads."""
    return [run.blobs.get(name=name).pk for name in list_fine_tuned_blob_names(fold)]


def load_fine_tuned_predictions(run: Run, fold: int | None) -> sparse.csc_array:
    """Return (n_documents, n_topics) bool."""
    blob_ids = list_run_blob_ids(run, format_scratch_blob_name(fold, PREDICTIONS_SCRATCH))
    cells = np.hstack([read_arrays(blob_id)["cells"] for blob_id in blob_ids])
    return sparse.csc_array((np.ones(cells.shape[1], bool), tuple(cells)), get_run_snapshot(run).labels.shape)


def _get_encoder_key(run: Run) -> tuple[str, str, str, str, str]:
    """Return the model name, revision, fingerprint, prompt and truncation strategy."""
    settings, run_encoder = run.settings[ENCODER_METHOD], RunEncoder.objects.get(run=run)
    return settings["model"], run_encoder.revision, run_encoder.fingerprint, run_encoder.prompt, settings["cut"]


def _find_model_files(name: str, revision: str, fingerprint: str, prompt: str) -> ModelFiles:
    """`prompt` is the one that the run was trained with. It overrides the one that this release would choose."""
    return replace(resolve_model(name, revision, fingerprint).files, prompt=prompt)


@memoize(2)
def _load_encoder(
    name: str, revision: str, fingerprint: str, prompt: str, truncation: str, weights_blob_id: UUID | None
) -> Encoder:
    encoder = Encoder(_find_model_files(name, revision, fingerprint, prompt), truncation)
    if weights_blob_id:
        encoder.load_weights(read_arrays(weights_blob_id))
    return encoder
