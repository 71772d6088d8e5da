"""The stored ranking: each document's labels and most suspect cells, with the scores that explain them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from classify.estimators.ensemble.array_utils import Arrays, find_top_k
from classify.estimators.ensemble.meta_features import SIMILAR_DOCUMENT_COUNT, MetaFeatures
from corpus.text.array_utils import concatenate_ranges
from rubricator.core.arrays import find_indices
lazy from classify.estimators.ensemble.neighbours import NeighbourResult

DUPLICATES_BLOB_NAME = "duplicates"
STORED_CELL_COUNT = 8  # per document, in addition to its labels


class Ranking(NamedTuple):
    """Documents are identified by the caller's ids, and topics by their columns. Cells are grouped by document."""

    document_ids: np.ndarray  # (documents,)
    is_labelled: np.ndarray  # (documents,) bool
    scores: np.ndarray  # (documents,): P(any unverified cell is wrong); if unlabelled, the top probability
    similar_ids: np.ndarray  # (documents, SIMILAR_DOCUMENT_COUNT): nearest labelled non-duplicates, or -1
    swap_topics: np.ndarray  # (documents, 2): the topics to remove and to add in the most likely swap
    swap_probabilities: np.ndarray  # (documents,): included in the `probabilities` of both cells
    cell_counts: np.ndarray  # (documents,)
    topic_indices: np.ndarray  # (cells,)
    is_given: np.ndarray  # (cells,) bool: a given label, so the suggested change is a removal
    is_verified: np.ndarray  # (cells,) bool
    probabilities: np.ndarray  # (cells,): that the suggested change is correct; 0 if verified
    base_scores: np.ndarray  # (cells, features), in the order of `FEATURE_NAMES`
    # (cells, 2) float16: `probabilities` before any learning from decisions, without and with the evidence of clusters
    stage_probabilities: np.ndarray

    @classmethod
    def from_block(
        cls,
        document_ids: np.ndarray,
        meta_features: MetaFeatures,
        similar_ids: np.ndarray,
        probabilities: np.ndarray,
        is_given: np.ndarray,
        is_verified: np.ndarray,
    ) -> Ranking:
        """The documents are marked as unlabelled. The last three arguments are (documents, candidates)."""
        document_count, is_stored = len(document_ids), is_given.copy()
        np.put_along_axis(is_stored, find_top_k(np.where(is_given, -1, probabilities), STORED_CELL_COUNT), True, axis=1)
        return cls(
            document_ids=document_ids,
            is_labelled=np.zeros(document_count, bool),
            scores=probabilities.max(axis=1),
            similar_ids=similar_ids,
            swap_topics=np.zeros((document_count, 2), np.int32),
            swap_probabilities=np.zeros(document_count),
            cell_counts=is_stored.sum(axis=1),
            topic_indices=meta_features.topic_indices[is_stored],
            is_given=is_given[is_stored],
            is_verified=is_verified[is_stored],
            probabilities=probabilities.astype(np.float32)[is_stored],
            base_scores=meta_features.base_scores[is_stored],
            stage_probabilities=stack_stages(probabilities[is_stored]),
        )

    @classmethod
    def concatenate(cls, rankings: Iterable[Ranking]) -> Ranking:
        return cls(*map(np.concatenate, zip(*rankings, strict=True)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "documents": self.document_ids,
            "labelled": self.is_labelled,
            "scores": self.scores,
            "similar": self.similar_ids,
            "swaps": self.swap_topics,
            "swap_chances": self.swap_probabilities,
            "sizes": self.cell_counts,
            "topics": self.topic_indices,
            "given": self.is_given,
            "settled": self.is_verified,
            "chances": self.probabilities,
            "opinions": self.base_scores,
            "stage_probabilities": self.stage_probabilities,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Ranking:
        """A run of an earlier release stored no `stage_probabilities`."""
        probabilities, stages = arrays["chances"], arrays.get("stage_probabilities")
        return cls(
            document_ids=arrays["documents"],
            is_labelled=arrays["labelled"],
            scores=arrays["scores"],
            similar_ids=arrays["similar"],
            swap_topics=arrays["swaps"],
            swap_probabilities=arrays["swap_chances"],
            cell_counts=arrays["sizes"],
            topic_indices=arrays["topics"],
            is_given=arrays["given"],
            is_verified=arrays["settled"],
            probabilities=probabilities,
            base_scores=arrays["opinions"],
            stage_probabilities=stack_stages(probabilities) if stages is None else stages,
        )

    def list_cells(self, rows: np.ndarray) -> np.ndarray:
        """The indices of the cells of `rows`, in that order."""
        return concatenate_ranges((np.cumsum(self.cell_counts) - self.cell_counts)[rows], self.cell_counts[rows])

    def select_rows(self, rows: np.ndarray) -> Ranking:
        cells, first_cell_field = self.list_cells(rows), self._fields.index("topic_indices")
        return Ranking(
            *(field.take(rows if index < first_cell_field else cells, axis=0) for index, field in enumerate(self))
        )

    def replace_documents(self, replacements: Ranking) -> Ranking:
        """Return a copy in which each document of `replacements` has its row and cells from there."""
        combined = Ranking.concatenate([self, replacements])
        return combined.select_rows(find_indices(combined.document_ids, self.document_ids))

    def compute_cell_rows(self) -> np.ndarray:
        """(cells,): the row of each cell's document."""
        return np.repeat(np.arange(len(self.cell_counts), dtype=np.int32), self.cell_counts)

    def compute_topic_probabilities(self, topic: int) -> np.ndarray:
        """(documents,): the posterior probability of `topic`; 0 where its cell is not stored."""
        cells, probabilities = np.flatnonzero(self.topic_indices == topic), np.zeros(len(self.cell_counts))
        probabilities[self.compute_cell_rows()[cells]] = np.abs(
            self.is_given[cells] - self.probabilities[cells].astype(float)
        )
        return probabilities


def stack_stages(model_probabilities: np.ndarray, cluster_probabilities: np.ndarray | None = None) -> np.ndarray:
    """`Ranking.stage_probabilities`. Without `cluster_probabilities`, the two columns are equal."""
    columns = model_probabilities, model_probabilities if cluster_probabilities is None else cluster_probabilities
    return np.stack(columns, axis=1, dtype=np.float16)


def select_similar_ids(neighbours: NeighbourResult, document_ids: np.ndarray) -> np.ndarray:
    """`Ranking.similar_ids`. `neighbours.rows` are indices into `document_ids`."""
    rows = neighbours.select_top_rows(SIMILAR_DOCUMENT_COUNT)
    return np.where(rows >= 0, document_ids[rows], -1)
