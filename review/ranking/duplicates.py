"""Duplicates and near duplicates with conflicting labels."""

from collections.abc import Iterable

import numpy as np

from classify.estimators.ensemble.array_utils import iter_blocks
from classify.estimators.ensemble.dataset import Dataset
from classify.estimators.ensemble.neighbours import NeighbourResult
from corpus.text.index import TokenIndex

_MIN_COSINE = 0.7
MIN_OVERLAP = 0.8  # the Dice coefficient of the two texts' token counts
MAX_CANDIDATES = 3  # per document, so that texts from one template do not give a quadratic number of pairs
_BLOCK_SIZE = 10_000  # pairs


def list_candidate_pairs(neighbours: NeighbourResult, query_rows: np.ndarray, indexed_rows: np.ndarray) -> np.ndarray:
    """(pairs, 2). `neighbours` has a row for each of `query_rows`, and its values index `indexed_rows`."""
    documents, ranks = np.nonzero(neighbours.similarities[:, :MAX_CANDIDATES] >= _MIN_COSINE)
    return np.column_stack([query_rows[documents], indexed_rows[neighbours.rows[documents, ranks]]])


def select_copy_candidates(neighbours: NeighbourResult, indexed_rows: np.ndarray) -> np.ndarray:
    """(documents, neighbours) int32: the `indexed_rows` that may be near copies, the most similar first, or -1."""
    rows, similarities = neighbours.lexical_neighbours
    return np.where(similarities >= _MIN_COSINE, indexed_rows.astype(np.int32)[rows], np.int32(-1))


def find_conflicting_duplicates(dataset: Dataset, candidate_pairs: Iterable[np.ndarray]) -> np.ndarray:
    """(pairs, 2): the rows of duplicates, and of near duplicates among `candidate_pairs`, whose labels differ.

    The most similar pair comes first.
    """
    index, labels, groups = dataset.token_index, dataset.labels, dataset.groups
    first_rows = np.unique(groups, return_index=True)[1][groups]
    exact_pairs = np.column_stack([first_rows, np.arange(len(groups))])
    # An exact duplicate is paired with the first row of its group, which represents the group in other pairs.
    pairs = np.concatenate([exact_pairs, *(first_rows[candidates] for candidates in candidate_pairs)])
    pairs = np.unique(np.sort(pairs, axis=1), axis=0)
    pairs = pairs[(labels[pairs[:, 0]] != labels[pairs[:, 1]]).sum(axis=1) > 0]
    overlaps = compute_token_overlaps(index, pairs)
    order = np.argsort(-overlaps, kind="stable")
    return pairs[order[overlaps[order] >= MIN_OVERLAP]]


def compute_token_overlaps(index: TokenIndex, pairs: np.ndarray) -> np.ndarray:
    """(pairs,): the Dice coefficient of the token counts of each of `pairs` (pairs, 2).

    The TF-IDF vectors omit words that occur in one document, but those distinguish texts from one template.
    """
    overlaps = np.empty(len(pairs))
    for block in iter_blocks(len(pairs), _BLOCK_SIZE):
        left_counts, right_counts = (index[side].counts for side in pairs[block].T)
        token_counts = np.maximum(index.lengths[pairs[block]].sum(axis=1), 1)
        overlaps[block] = (token_counts - abs(left_counts - right_counts).sum(axis=1)) / token_counts
    return overlaps
