"""The paper's tables and figures, for any `Coder`. Rows and labels refer to the coder's collection."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from classify.estimators.compression.base import Coder, Cores, Documents, Rows, compute_compression_ratios

NEAR_TIE_MARGIN = 0.25  # percentage points of compression ratio
CORE_SIZES = (1, 2, 5, 10, 20, 50, 100)


class CompressionMatrix(NamedTuple):
    """Table 1."""

    excess_ratios: np.ndarray  # (documents, topics): the compression ratio in per cent, minus the row's minimum
    best_columns: np.ndarray  # (documents,): the topic with the shortest code; -1 for a document with no words
    near_tie_mask: np.ndarray  # (documents, topics) bool: the best topic and its near ties

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, baseline_lengths: np.ndarray) -> CompressionMatrix:
        ratios = compute_compression_ratios(lengths, baseline_lengths)
        min_ratios = ratios.min(axis=1, keepdims=True)
        is_scored = (baseline_lengths > 0) & np.isfinite(min_ratios[:, 0])
        excess = ratios - np.nan_to_num(min_ratios)
        return cls(
            excess, np.where(is_scored, excess.argmin(axis=1), -1), (excess <= NEAR_TIE_MARGIN) & is_scored[:, None]
        )


def compute_ratio_curves(
    coder: Coder, cores: Cores, document: Documents, sizes: Sequence[int] = (0, *CORE_SIZES)
) -> np.ndarray:
    """Figures 1 and 2. (cores, sizes): the compression ratio of one document, `[row]` or an index, by core size."""
    core_prefixes = [core[:size] for core in cores for size in sizes]
    lengths = coder.compute_code_lengths(core_prefixes, document)
    ratios = compute_compression_ratios(lengths, coder.compute_baseline_lengths(document))
    return ratios.reshape(len(cores), len(sizes))


class ErrorCounts(NamedTuple):
    """A column of Table 2 or 3. Each field is (topics,), and counts documents by their main topic."""

    document_count: np.ndarray
    secondary_label: np.ndarray  # type 1: a secondary label was predicted instead of the main topic
    same_parent: np.ndarray  # type 2: another topic with the same parent
    other_parent: np.ndarray  # type 3: any other

    @classmethod
    def from_predictions(
        cls, y_pred: np.ndarray, rows: Rows, labels: Any, main_topics: np.ndarray, parents: np.ndarray | None = None
    ) -> ErrorCounts:
        """`y_pred` is the predicted topic for each of `rows`. Rows without a main topic are not counted.

        `parents` is (topics,), or -1 for a root. A parent that is not a column of `labels` has any larger index.
        """
        rows = np.asarray(rows, np.int64)
        y_pred, rows = y_pred[main_topics[rows] >= 0], rows[main_topics[rows] >= 0]
        labels, y_true = sparse.csr_array(labels, dtype=bool), main_topics[rows]
        topic_count = labels.shape[1]
        branches = np.arange(topic_count) if parents is None else np.where(parents < 0, np.arange(topic_count), parents)
        is_label = np.array([topic >= 0 and labels[row, topic] for row, topic in zip(rows, y_pred, strict=True)], bool)
        has_same_parent = (y_pred >= 0) & (branches[y_pred] == branches[y_true])
        is_outside_labels = (y_pred != y_true) & ~is_label
        masks = [
            np.ones(len(rows), bool),
            (y_pred != y_true) & is_label,
            is_outside_labels & has_same_parent,
            is_outside_labels & ~has_same_parent,
        ]
        return cls(*(np.bincount(y_true[mask], minlength=topic_count) for mask in masks))

    @property
    def total(self) -> np.ndarray:
        return self.secondary_label + self.same_parent + self.other_parent


def sample_rows_by_topic(
    main_topics: np.ndarray, per_topic: int = 20, candidate_rows: Rows | None = None, seed: int = 0
) -> np.ndarray:
    """A stratified test sample: at most `per_topic` rows of each main topic, as in the paper."""
    rows = np.arange(len(main_topics)) if candidate_rows is None else np.asarray(candidate_rows, int)
    rows = np.random.default_rng(seed).permutation(rows)
    rows = rows[main_topics[rows] >= 0]
    rows = rows[np.argsort(main_topics[rows], kind="stable")]
    ranks_in_topic = np.arange(len(rows)) - np.searchsorted(main_topics[rows], main_topics[rows])
    return rows[ranks_in_topic < per_topic]
