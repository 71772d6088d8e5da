"""A ranking as a categorical distribution for each document: its labels are correct, or one of a few edits is."""

from typing import NamedTuple

import numpy as np

from review.ranking.feedback import RankingUpdate
from review.ranking.result import Ranking

NO_CELL = -1
_MIN_PROBABILITY = 1e-7
_MAX_SCORE = 1 - 1e-5
_UNLISTED_FRACTION = 0.01  # of a document's error probability, for the edits of cells that are not stored


class Hypotheses(NamedTuple):
    """The edits of each document of a `Ranking`, grouped by document. Each document has at least one.

    An edit removes a label, adds one, or does both. One with neither cell stands for all the edits that are not listed.
    """

    rows: np.ndarray  # (edits,), ascending
    starts: np.ndarray  # (documents,): the index of each document's first edit
    removed_cells: np.ndarray  # (edits,): indices into the ranking's cells, or `NO_CELL`
    added_cells: np.ndarray  # (edits,)
    log_odds: np.ndarray  # (edits,) float32, against the given labels

    @classmethod
    def from_ranking(cls, ranking: Ranking, is_single_label: bool) -> Hypotheses:
        """With `is_single_label`, every addition to a document with one label replaces that label."""
        cell_rows, document_count = ranking.compute_cell_rows(), len(ranking.scores)
        cells, is_given = np.arange(len(cell_rows), dtype=np.int32), ranking.is_given
        in_swap = ranking.topic_indices == ranking.swap_topics[cell_rows, (~is_given).astype(np.int8)]
        swap_cells = np.full((2, document_count), NO_CELL, np.int32)
        swap_cells[(~is_given[in_swap]).astype(np.int8), cell_rows[in_swap]] = cells[in_swap]
        swap_probabilities = ranking.swap_probabilities * (swap_cells != NO_CELL).all(axis=0)
        replaced_cells = np.full(document_count, NO_CELL, np.int32)
        if is_single_label:
            is_only_label = is_given & (np.bincount(cell_rows, is_given, document_count) == 1)[cell_rows]
            replaced_cells[cell_rows[is_only_label]] = cells[is_only_label]
            swap_probabilities[cell_rows[is_only_label]] = 0
        replaced_cells = replaced_cells[cell_rows]
        cell_probabilities = np.maximum(ranking.probabilities - in_swap * swap_probabilities[cell_rows], 0)
        is_edit = (ranking.probabilities > 0) & (replaced_cells != cells)
        swap_rows, no_cells = np.flatnonzero(swap_probabilities), np.full(document_count, NO_CELL, np.int32)

        # The edits of one cell, the most likely swaps, and the unlisted edits.
        rows = np.concatenate([cell_rows[is_edit], swap_rows, np.arange(document_count)], dtype=np.int32)
        removed = np.concatenate(
            [np.where(is_given, cells, replaced_cells)[is_edit], swap_cells[0, swap_rows], no_cells]
        )
        added = np.concatenate([np.where(is_given, NO_CELL, cells)[is_edit], swap_cells[1, swap_rows], no_cells])
        scores = np.clip(ranking.scores, _MIN_PROBABILITY, _MAX_SCORE)
        weights = np.concatenate(
            [cell_probabilities[is_edit], swap_probabilities[swap_rows], _UNLISTED_FRACTION * scores]
        )
        weights = np.maximum(weights, _MIN_PROBABILITY * scores[rows])
        odds = weights * (scores / (1 - scores) / np.bincount(rows, weights))[rows]
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(document_count, dtype=np.int32))
        return cls(rows[order], starts, removed[order], added[order], np.log(odds[order], dtype=np.float32))

    def gather_cells(self, values: np.ndarray, fill_value: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the `values` (cells,) of each edit's removed cell and added cell, with `fill_value` for `NO_CELL`."""
        padded = np.append(values, np.array(fill_value, values.dtype))
        return padded[self.removed_cells], padded[self.added_cells]

    def sum_by_cell(self, removed_values: np.ndarray, added_values: np.ndarray, cell_count: int) -> np.ndarray:
        """(cells,): the adjoint of `gather_cells`."""
        removed_sums = np.bincount(self.removed_cells + 1, removed_values, cell_count + 1)
        return (removed_sums + np.bincount(self.added_cells + 1, added_values, cell_count + 1))[1:]

    def sum_by_document(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts)

    def compute_probabilities(self, log_odds: np.ndarray) -> np.ndarray:
        """(edits,): the softmax of `log_odds` and of 0 for the given labels."""
        odds = np.exp(np.clip(log_odds, -60, 30), dtype=float)
        return odds / (1 + self.sum_by_document(odds))[self.rows]

    def _distribute_unlisted(self, probabilities: np.ndarray) -> np.ndarray:
        """(edits,): each unlisted edit's probability is divided among the other edits of its document."""
        listed = probabilities * ((self.removed_cells != NO_CELL) | (self.added_cells != NO_CELL))
        return listed * (self.sum_by_document(probabilities) / (self.sum_by_document(listed) + 1e-300))[self.rows]

    def build_update(self, ranking: Ranking, log_odds: np.ndarray) -> RankingUpdate:
        """The values of `ranking`, from which `self` was built, if the edits have `log_odds` instead of their own."""
        probabilities, cell_count = self.compute_probabilities(log_odds), len(ranking.probabilities)
        scores = self.sum_by_document(probabilities) * (ranking.scores > 0)
        # The edits are exclusive, but a document may need several. So a cell's odds change by the same factor as its
        # marginal odds do, instead of being replaced by them.
        listed_probabilities = self._distribute_unlisted(probabilities)
        old_marginals, new_marginals = (
            np.clip(self.sum_by_cell(values, values, cell_count), 1e-30, _MAX_SCORE)
            for values in (self._distribute_unlisted(self.compute_probabilities(self.log_odds)), listed_probabilities)
        )
        ratios = new_marginals * (1 - old_marginals) / (old_marginals * (1 - new_marginals))
        cell_odds = ratios * ranking.probabilities / (1 - np.minimum(ranking.probabilities, _MAX_SCORE))
        cell_probabilities = np.minimum(cell_odds / (1 + cell_odds), scores[ranking.compute_cell_rows()])

        swap_probabilities = listed_probabilities * ((self.removed_cells != NO_CELL) & (self.added_cells != NO_CELL))
        best_probabilities = np.maximum.reduceat(swap_probabilities, self.starts)
        best_swaps = np.flatnonzero((swap_probabilities == best_probabilities[self.rows]) & (swap_probabilities > 0))
        swap_topics, swap_rows = ranking.swap_topics.astype(np.int32), self.rows[best_swaps]
        swap_cells = np.column_stack([self.removed_cells[best_swaps], self.added_cells[best_swaps]])
        swap_topics[swap_rows] = ranking.topic_indices[swap_cells]
        # A swap keeps its share of the less likely of its two cells.
        best_probabilities[swap_rows] *= (cell_probabilities[swap_cells] / new_marginals[swap_cells]).min(axis=1)
        return RankingUpdate(
            scores.astype(np.float32),
            cell_probabilities.astype(np.float32),
            swap_topics,
            best_probabilities.astype(np.float32),
        )
