"""The `embeddings` parameter of the Python API: the model that a run would use, another one, or none."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
lazy from tqdm import tqdm

from classify.estimators.inputs.columns import read_matrix
from classify.estimators.static_embeddings.model import StaticModel
from classify.estimators.static_embeddings.registry import choose_hub_model, load_static_model
from rubricator.core.exceptions import UserError
from rubricator.environment import EMBEDDINGS_OFF, read_embeddings_source

type EmbeddingSource = bool | str | os.PathLike[str]
# A warning is attributed to the first caller outside these packages.
_PACKAGE_PREFIXES = tuple(f"{Path(__file__).parents[3] / package}{os.sep}" for package in ("classify", "review"))


def load_embedding_model(source: EmbeddingSource, language: str) -> StaticModel | None:
    """False gives None, and a path the model in that directory. True gives the model that a run would use.

    That model follows RUBRICATOR_EMBEDDINGS, and is downloaded if necessary. If it is unavailable, this warns and
    returns None.
    """
    hub_model = choose_hub_model(language)
    if source is False:
        return None
    if source is not True:
        try:
            return load_static_model(hub_model, Path(source).expanduser())
        except UserError as error:
            raise ValueError(f"embeddings={os.fspath(source)!r} is not a model directory. {error}") from None
    if (directory := read_embeddings_source()) == EMBEDDINGS_OFF:
        return None
    progress_bar = None

    def report_progress(fraction: float) -> None:
        nonlocal progress_bar
        if progress_bar is None:
            progress_bar = tqdm(desc=f"Downloading {hub_model.repository}", total=hub_model.megabytes, unit="MB")
        progress_bar.update(int(fraction * hub_model.megabytes) - progress_bar.n)

    try:
        return load_static_model(hub_model, Path(directory) if directory else None, report_progress)
    except UserError as error:
        message = f"Continuing without pretrained embeddings; pass embeddings=False to silence this. {error}"
        warnings.warn(message, RuntimeWarning, skip_file_prefixes=_PACKAGE_PREFIXES)
        return None
    finally:
        if progress_bar is not None:
            progress_bar.close()


def read_embedding_matrix(embeddings: Any, row_count: int) -> np.ndarray:
    """Validate a user's own (documents, dimensions) vectors, and return a float32 copy."""
    matrix = read_matrix(embeddings, "embeddings")
    if matrix.ndim != 2 or len(matrix) != row_count or not matrix.shape[1]:
        raise ValueError(f"embeddings must have shape ({row_count}, dimensions), but has {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise ValueError(f"embeddings[{np.isfinite(matrix).all(axis=1).argmin()}] contains NaN or infinity")
    return matrix.copy()
