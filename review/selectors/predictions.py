"""Reading the predictions that runs stored for their held-out documents."""

from collections import defaultdict

import numpy as np

from corpus.models import Run
from review.models import HeldOut, Prediction

ID_DTYPE = np.dtype("<i8")  # of the binary columns


def get_held_out_document_ids(run: Run) -> np.ndarray:
    return np.frombuffer(b"".join(HeldOut.objects.filter(run=run).values_list("documents", flat=True)), ID_DTYPE)


def get_predicted_pairs(run: Run) -> dict[str, np.ndarray]:
    """Return, by method name, (n_positive_predictions, 2) pairs of document id and topic id."""
    chunks_by_method = defaultdict(list)
    for method, pairs in Prediction.objects.filter(run=run).values_list("method", "pairs"):
        chunks_by_method[method].append(pairs)
    return {
        method: np.frombuffer(b"".join(chunks), ID_DTYPE).reshape(-1, 2) for method, chunks in chunks_by_method.items()
    }
