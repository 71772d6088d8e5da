"""The input and the output of learning from decisions."""

from typing import NamedTuple

import numpy as np

from classify.estimators.ensemble.array_utils import Arrays
from review.ranking.result import Ranking

OTHER_TOPICS = -1  # a topic index: every topic of the document that has no entry was judged, and is unchanged
# Stored key prefixes of a `Ranking` of documents as they were before the decisions that a run has learned: all of them
# in the run's context arrays, and those with an undone decision in an update's arrays.
RESTORABLE_PREFIX, RESTORED_PREFIX = "restorable", "restored"


class Feedback(NamedTuple):
    """The cells that people have decided, before or after the run, oldest first. Each field is (decided cells,)."""

    document_ids: np.ndarray  # as in `Ranking.document_ids`
    topic_indices: np.ndarray  # the run's columns, or `OTHER_TOPICS`
    was_present: np.ndarray  # bool: the value before the cell's earliest decision
    is_present: np.ndarray  # bool: the value after its latest decision
    is_calibrating: np.ndarray  # bool: the product chose the document, so its selection did not depend on the outcome

    @classmethod
    def create_empty(cls) -> Feedback:
        return cls(*np.zeros((2, 0), np.int64), *np.zeros((3, 0), bool))

    def select_cells(self, cells: np.ndarray) -> Feedback:
        return Feedback(*(field[cells] for field in self))


class RankingUpdate(NamedTuple):
    """Replacements for the fields of a `Ranking` that have the same names."""

    scores: np.ndarray
    probabilities: np.ndarray
    swap_topics: np.ndarray
    swap_probabilities: np.ndarray

    @classmethod
    def from_ranking(cls, ranking: Ranking) -> RankingUpdate:
        return cls(ranking.scores, ranking.probabilities, ranking.swap_topics, ranking.swap_probabilities)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "scores": self.scores,
            "probabilities": self.probabilities,
            "swap_topics": self.swap_topics,
            "swap_probabilities": self.swap_probabilities,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> RankingUpdate:
        return cls(arrays["scores"], arrays["probabilities"], arrays["swap_topics"], arrays["swap_probabilities"])

    def apply(self, ranking: Ranking) -> Ranking:
        return ranking._replace(**self._asdict())
