"""The likeliest topics of documents that have no labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import Arrays, find_top_k
from review.ranking.result import STORED_CELL_COUNT, Ranking

_ROW_FIELDS = ("document_ids", "content_ids", "columns", "probabilities", "base_scores", "similar_ids")


@dataclass(frozen=True, eq=False)
class Suggestions:
    """Each document has the same number of cells, at most `STORED_CELL_COUNT`, by descending probability."""

    topic_ids: np.ndarray  # (topics,) ascending: the topic of each column
    document_ids: np.ndarray  # (documents,)
    content_ids: np.ndarray  # (documents,): the texts that were scored
    columns: np.ndarray  # (documents, cells) int32
    probabilities: np.ndarray  # (documents, cells) float32
    base_scores: np.ndarray  # (documents, cells, features), as in `Ranking`; without features unless from an ensemble
    similar_ids: np.ndarray  # (documents, neighbours), as in `Ranking`; likewise

    @classmethod
    def from_probabilities(
        cls, topic_ids: np.ndarray, document_ids: np.ndarray, content_ids: np.ndarray, probabilities: np.ndarray
    ) -> Suggestions:
        """`probabilities` is (documents, topics)."""
        columns = find_top_k(probabilities, STORED_CELL_COUNT)
        top_probabilities = np.take_along_axis(probabilities, columns, axis=1)
        base_scores, similar_ids = np.zeros((*columns.shape, 0), np.float16), np.zeros((len(columns), 0), np.int64)
        unsorted = cls(topic_ids, document_ids, content_ids, columns, top_probabilities, base_scores, similar_ids)
        return unsorted._sort_cells()

    @classmethod
    def from_ranking(cls, ranking: Ranking, topic_ids: np.ndarray, content_ids: np.ndarray) -> Suggestions:
        """`ranking` is a result of `rank_topic_suggestions`, with at least one document."""
        shape = len(ranking.document_ids), int(ranking.cell_counts[0])
        return cls(
            topic_ids,
            ranking.document_ids,
            content_ids,
            ranking.topic_indices.reshape(shape),
            ranking.probabilities.reshape(shape),
            ranking.base_scores.reshape(*shape, -1),
            ranking.similar_ids,
        )._sort_cells()

    @classmethod
    def concatenate(cls, blocks: Sequence[Suggestions]) -> Suggestions:
        """`blocks` have the same topics."""
        fields = {name: np.concatenate([getattr(block, name) for block in blocks]) for name in _ROW_FIELDS}
        return cls(blocks[0].topic_ids, **fields)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Suggestions:
        return cls(
            topic_ids=arrays["topic_ids"],
            document_ids=arrays["document_ids"],
            content_ids=arrays["content_ids"],
            columns=arrays["columns"],
            probabilities=arrays["probabilities"],
            base_scores=arrays["base_scores"],
            similar_ids=arrays["similar_ids"],
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "topic_ids": self.topic_ids,
            "document_ids": self.document_ids,
            "content_ids": self.content_ids,
            "columns": self.columns,
            "probabilities": self.probabilities,
            "base_scores": self.base_scores,
            "similar_ids": self.similar_ids,
        }

    def select_rows(self, rows: np.ndarray) -> Suggestions:
        return replace(self, **{name: getattr(self, name)[rows] for name in _ROW_FIELDS})

    def to_matrix(self) -> sparse.csr_array:
        """(documents, topics) probabilities; 0 for a cell that is not stored."""
        document_count, cell_count = self.columns.shape
        cells = self.probabilities.flatten(), self.columns.flatten(), np.arange(document_count + 1) * cell_count
        return sparse.csr_array(cells, shape=(document_count, len(self.topic_ids)))

    def _sort_cells(self) -> Suggestions:
        rows, order = np.arange(len(self.columns))[:, None], np.argsort(-self.probabilities, axis=1, kind="stable")
        return replace(
            self,
            columns=self.columns[rows, order].astype(np.int32),
            probabilities=self.probabilities[rows, order],
            base_scores=self.base_scores[rows, order],
        )
