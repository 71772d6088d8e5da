"""Row masks of a snapshot's splits and cross-validation folds."""

import numpy as np

from corpus.models import Run
from corpus.selectors.snapshots import Snapshot

# Stored in step arguments and blob names.
TRAIN_SPLIT = "train"
LABELLED_SPLIT = "labelled"  # train and test together


def get_split_mask(snapshot: Snapshot, split: str) -> np.ndarray:
    """Return (n_documents,) bool: the documents of `split`."""
    return {TRAIN_SPLIT: snapshot.train, LABELLED_SPLIT: snapshot.labelled}[split]


def get_held_out_mask(run: Run, snapshot: Snapshot, fold: int | None) -> np.ndarray:
    """Return (n_documents,) bool: a fold of the train split, or the test split if `fold` is None."""
    return snapshot.test if fold is None else snapshot.train & (snapshot.document_set.groups % run.folds == fold)
