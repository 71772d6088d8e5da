"""From the matches of proposed formulas to the documents of each topic, by TF-IDF cosine with the matches' centroid."""

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import normalize_rows
from corpus.text.index import TokenIndex
from review.clustering.vectors import compute_tfidf

_EXAMPLE_CANDIDATE_COUNT = 200


def assign_documents(
    index: TokenIndex, matches: np.ndarray, *, is_single_label: bool, fills_remainder: bool
) -> np.ndarray:
    """Return (documents, topics) bool, from `matches` of the same shape.

    With `is_single_label`, a document with several matches keeps the most similar. With `fills_remainder`, a document
    with none gets the most similar topic, unless it shares no word with any.
    """
    match_counts, assignments = matches.sum(axis=1), matches.copy()
    is_shared, is_unmatched = (match_counts > 1) & is_single_label, (match_counts == 0) & fills_remainder
    if not matches.any() or not len(rows := np.flatnonzero(is_shared | is_unmatched)):
        return assignments
    tfidf = index.get_or_compute("clustering tf-idf", lambda: compute_tfidf(index))
    weights = sparse.csr_array(matches.T / np.maximum(match_counts, 1), dtype=np.float32)
    cosines = tfidf[rows] @ normalize_rows((weights @ tfidf).toarray()).T
    scores = np.where(is_shared[rows, None], (1 + cosines) * matches[rows], cosines)
    assignments[rows] = False
    assignments[rows, scores.argmax(axis=1)] = scores.max(axis=1) > 0
    return assignments


def select_examples(index: TokenIndex, rows: np.ndarray, example_count: int) -> np.ndarray:
    """Return those of `rows` that are near their centroid and unlike each other (maximal marginal relevance)."""
    if not len(rows):
        return rows
    rows = rows[:: -(-len(rows) // _EXAMPLE_CANDIDATE_COUNT)]
    tfidf = compute_tfidf(index, rows)
    cosines = (tfidf @ tfidf.T).toarray()
    typicality, redundancy, selected = cosines.mean(axis=1), np.zeros(len(rows)), list[int]()
    for _ in range(min(example_count, len(rows))):
        scores = typicality * (1 - redundancy)
        scores[selected] = -1
        selected.append(int(scores.argmax()))
        redundancy = np.maximum(redundancy, cosines[selected[-1]])
    return rows[selected]
