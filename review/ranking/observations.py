"""Decisions as partial observations of each document's `Hypotheses`."""

from typing import NamedTuple

import numpy as np

from review.ranking.context import FeedbackContext
from review.ranking.feedback import OTHER_TOPICS, Feedback
from review.ranking.hypotheses import NO_CELL, Hypotheses
from rubricator.core.arrays import find_indices


class Observations(NamedTuple):
    """A decision may cover only some of a document's topics, so several hypotheses can agree with it."""

    rows: np.ndarray  # (documents,): rows of the context's prior
    is_changed: np.ndarray  # (documents,) bool: the given labels were wrong
    is_cell_changed: np.ndarray  # (cells of `rows`,) bool
    is_cell_confirmed: np.ndarray  # (cells of `rows`,) bool

    @classmethod
    def from_feedback(cls, context: FeedbackContext, feedback: Feedback, max_count: int) -> Observations:
        """The last `max_count` documents that were decided, among those that the prior ranks as undecided."""
        prior = context.prior
        entry_rows = find_indices(prior.document_ids, feedback.document_ids)
        is_usable = (entry_rows >= 0) & (prior.is_labelled & (prior.scores > 0))[entry_rows]
        rows, ages = np.unique(entry_rows[is_usable][::-1], return_index=True)
        rows = np.sort(rows[np.argsort(ages)[:max_count]])
        entry_indices = find_indices(rows, entry_rows)
        feedback, entry_indices = feedback.select_cells(entry_indices >= 0), entry_indices[entry_indices >= 0]

        ranking = prior.select_rows(rows)
        cell_rows = ranking.compute_cell_rows()
        cells = find_indices(
            _pack_keys(cell_rows, ranking.topic_indices), _pack_keys(entry_indices, feedback.topic_indices)
        )
        # Every label has a stored cell. A cell that is verified in the prior has no hypothesis to observe.
        is_changed = feedback.is_present != ((cells >= 0) & ranking.is_given[cells])
        is_changed &= (cells < 0) | ~ranking.is_verified[cells]
        implies_others = (feedback.topic_indices == OTHER_TOPICS) | (feedback.is_present & context.is_single_label)
        is_complete = np.bincount(entry_indices, implies_others, len(rows)) > 0
        is_cell_changed, is_cell_decided = np.zeros(len(cell_rows), bool), is_complete[cell_rows]
        is_cell_changed[cells[(cells >= 0) & is_changed]] = is_cell_decided[cells[cells >= 0]] = True
        is_document_changed = np.bincount(entry_indices, is_changed, len(rows)) > 0
        return cls(rows, is_document_changed, is_cell_changed, is_cell_decided & ~is_cell_changed)

    def classify_edits(self, hypotheses: Hypotheses) -> tuple[np.ndarray, np.ndarray]:
        """Return two (edits,) masks: the edits that were judged, and those of them that were accepted.

        Accepted are the edits that were made in full, or else those made in part, or else the unlisted one. If a
        document is unchanged, the edits of its undecided cells are left out of the likelihood. If they counted as
        possible, the model could explain any rejection by moving probability to them.
        """
        is_unlisted = (hypotheses.removed_cells == NO_CELL) & (hypotheses.added_cells == NO_CELL)
        is_rejected = np.logical_or(*hypotheses.gather_cells(self.is_cell_confirmed, False))
        is_made = np.logical_and(*hypotheses.gather_cells(self.is_cell_changed, True)) & ~is_unlisted
        is_partly_made = np.logical_or(*hypotheses.gather_cells(self.is_cell_changed, False))
        priorities = np.select([is_made, is_partly_made & ~is_rejected, is_partly_made, is_unlisted], [4, 3, 2, 1])
        is_best = priorities == np.maximum.reduceat(priorities, hypotheses.starts)[hypotheses.rows]
        is_changed = self.is_changed[hypotheses.rows]
        return is_changed | is_rejected | is_unlisted, is_changed & is_best


def _pack_keys(rows: np.ndarray, topic_indices: np.ndarray) -> np.ndarray:
    return (rows.astype(np.int64) << 32) + topic_indices
