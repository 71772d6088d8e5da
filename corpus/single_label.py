"""The rule that decides whether labels are treated as single-label. It imports no Django."""

import numpy as np
lazy from scipy import sparse

MIN_SINGLE_LABEL_FRACTION = 0.95


def is_single_label_matrix(labels: np.ndarray | sparse.sparray, label_mode: str = "auto") -> bool:
    """`labels` is (labelled documents, topics) bool, dense or sparse. Unlabelled documents must be excluded."""
    if label_mode != "auto":
        return label_mode == "single"
    return has_single_label_counts(np.asarray(labels.sum(axis=1)), int(np.count_nonzero(labels.sum(axis=0))))


def has_single_label_counts(label_counts: np.ndarray, used_topic_count: int) -> bool:
    """`label_counts` is (labelled documents,) int. With one topic in use, "exactly one" would be a constant answer."""
    return used_topic_count > 1 and bool(np.mean(label_counts == 1) >= MIN_SINGLE_LABEL_FRACTION)
