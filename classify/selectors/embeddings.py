"""Embeddings by a run's frozen encoder, which is independent of the labels. Importing this does not import torch.

They are cached across runs, in blobs of the collection. A blob has the arrays `contents` (ids of immutable texts) and
`vectors`, and its name identifies the model files, the prompt and the truncation strategy.
"""

import hashlib
from collections.abc import Sequence
from uuid import UUID

import numpy as np
from django.db.models import QuerySet

from classify.blob_names import COMPLETE_EMBEDDINGS, CURRENT_EMBEDDINGS_PREFIX
from classify.models import RunEncoder
from classify.selectors.static_embeddings import embed_new_documents, get_static_embeddings
from corpus.models import Blob, Run
from corpus.selectors.blobs import read_arrays
from rubricator.core.cache import memoize
lazy from classify.selectors.encoder import ENCODER_METHOD, load_frozen_encoder


def get_run_embeddings(run: Run) -> np.ndarray | None:
    """Return the embeddings that the ensemble takes: (n_documents, n_dimensions) in snapshot order, or None."""
    return _join_embeddings(get_encoder_embeddings(run), get_static_embeddings(run))


def embed_for_ensemble(run: Run, pairs: Sequence[tuple[str, str]]) -> np.ndarray | None:
    """Like `get_run_embeddings`, for new (title, text) pairs."""
    has_encoder = RunEncoder.objects.filter(run=run, embeddings__isnull=False).exists()
    return _join_embeddings(embed_texts(run, pairs) if has_encoder else None, embed_new_documents(run, pairs))


def _join_embeddings(encoder_vectors: np.ndarray | None, static_vectors: np.ndarray | None) -> np.ndarray | None:
    if encoder_vectors is None or static_vectors is None:
        return static_vectors if encoder_vectors is None else encoder_vectors
    return np.hstack([encoder_vectors, static_vectors * np.float32(0.5)])


def get_encoder_embeddings(run: Run) -> np.ndarray | None:
    """Return read-only (n_documents, n_dimensions) float32 unit vectors in snapshot order, or None if there are none.

    The result is constant from the phase `AFTER_ENCODER` until the run's arrays are pruned, even if fine-tuning or
    fitting the heads fails.
    """
    blob_id = RunEncoder.objects.filter(run=run).values_list("embeddings", flat=True).first()
    return _load_embeddings(blob_id) if blob_id else None


def embed_texts(run: Run, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """Embed (title, text) pairs with the run's frozen encoder. Raises `UserError` if this host cannot load it."""
    return load_frozen_encoder(run).embed_documents(pairs)


def format_embeddings_prefix(run_encoder: RunEncoder) -> str:
    """Return the name prefix of the cache blobs that are valid for `run_encoder`."""
    prompt, truncation = run_encoder.prompt, run_encoder.run.settings[ENCODER_METHOD]["cut"]
    prompt_suffix = f"+{hashlib.sha256(prompt.encode()).hexdigest()[:16]}" if prompt else ""
    return f"{CURRENT_EMBEDDINGS_PREFIX}{run_encoder.fingerprint}{prompt_suffix}/{truncation}/"


def filter_embedding_blobs(run_encoder: RunEncoder) -> QuerySet[Blob]:
    prefix = format_embeddings_prefix(run_encoder)
    return Blob.objects.filter(collection=run_encoder.run.collection_id, name__startswith=prefix).order_by("pk")


def find_uncached_contents(run_encoder: RunEncoder, content_ids: np.ndarray) -> np.ndarray:
    for blob in filter_embedding_blobs(run_encoder):
        content_ids = content_ids[~np.isin(content_ids, read_arrays(blob.pk)["contents"])]
    return content_ids


def find_complete_embeddings(run_encoder: RunEncoder, content_ids: np.ndarray) -> Blob | None:
    """Return an earlier run's blob that has exactly `content_ids`, in this order."""
    blobs = filter_embedding_blobs(run_encoder).filter(name__endswith=COMPLETE_EMBEDDINGS)
    return next((blob for blob in blobs if np.array_equal(read_arrays(blob.pk)["contents"], content_ids)), None)


def merge_cached_embeddings(run_encoder: RunEncoder, content_ids: np.ndarray) -> np.ndarray:
    """Return (len(content_ids), n_dimensions) float16. Every content must be in the cache."""
    order, embeddings, is_filled = np.argsort(content_ids), None, np.zeros(len(content_ids), bool)
    for blob in filter_embedding_blobs(run_encoder):
        arrays = read_arrays(blob.pk)
        if embeddings is None:
            embeddings = np.zeros((len(content_ids), arrays["vectors"].shape[1]), np.float16)
        is_requested = np.isin(arrays["contents"], content_ids)
        rows = order[np.searchsorted(content_ids, arrays["contents"][is_requested], sorter=order)]
        embeddings[rows], is_filled[rows] = arrays["vectors"][is_requested], True
    assert embeddings is not None and is_filled.all()
    return embeddings


@memoize(2)
def _load_embeddings(blob_id: UUID) -> np.ndarray:
    embeddings = read_arrays(blob_id)["vectors"].astype(np.float32)
    embeddings /= np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings))[:, None]  # renormalize after float16 storage
    embeddings.flags.writeable = False
    return embeddings
