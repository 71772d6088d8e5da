"""The single-label decision rule: each document gets the topic with the highest score. It imports no Django."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse


class TopTopics(NamedTuple):
    """Each document's highest-scoring topic. A tie goes to the first column."""

    columns: np.ndarray  # (n_documents,) int
    scores: np.ndarray  # (n_documents,)

    @classmethod
    def from_scores(cls, scores: np.ndarray, topic_indices: np.ndarray | None = None) -> TopTopics:
        """`scores` is (n_documents, n_candidates). `topic_indices` has the same shape: each candidate's column."""
        rows, best = np.arange(len(scores)), scores.argmax(axis=1)
        return cls(best if topic_indices is None else topic_indices[rows, best], scores[rows, best])

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> TopTopics:
        return cls(arrays["columns"], arrays["scores"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"columns": self.columns, "scores": self.scores}

    def merge_topics(self, other: TopTopics) -> TopTopics:
        """Combine with `other`, which has the same documents and later columns."""
        is_better = other.scores > self.scores
        return TopTopics(np.where(is_better, other.columns, self.columns), np.maximum(self.scores, other.scores))

    def to_matrix(self, topic_count: int) -> sparse.csr_array:
        """Return (n_documents, topic_count) bool, with one true cell in each row."""
        row_count = len(self.columns)
        cells = np.ones(row_count, bool), self.columns, np.arange(row_count + 1)
        return sparse.csr_array(cells, shape=(row_count, topic_count))
