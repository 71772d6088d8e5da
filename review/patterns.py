"""Finding the words that characterize the documents in which users made the same correction."""

from typing import NamedTuple

import numpy as np
lazy from scipy.stats import binom, hypergeom

from corpus.text.index import TokenIndex
from formulas.language.evaluator import find_occurrences, get_lemma_frequencies
from formulas.language.tree import Words

MIN_SUPPORT = 5  # corrected documents, for each word
# Of the reviewed documents with a word, more than half must be corrected, by a one-sided binomial test at this level.
MAJORITY_SIGNIFICANCE_LEVEL = 0.15
MAX_WORD_COUNT = 3
SIGNIFICANCE_LEVEL = 0.001  # for all words of one correction together
_CANDIDATE_COUNT = 60
_MAX_CANDIDATE_DOCUMENTS = 500  # the corrected documents from which candidate words are taken


class CorrectionMasks(NamedTuple):
    """(documents,) bool. Each mask is a subset of the one before it."""

    eligible: np.ndarray  # the correction applies to the source labels
    reviewed: np.ndarray  # a user has made the correction, or decided against it
    corrected: np.ndarray

    def restrict(self, mask: np.ndarray) -> CorrectionMasks:
        return CorrectionMasks(*(field & mask for field in self))


def find_pattern_words(index: TokenIndex, masks: CorrectionMasks) -> list[Words]:
    """Greedily cover the corrected documents with words. The result is empty if no word is significant.

    A word must be more common in the corrected documents than in the other eligible ones, by Fisher's exact test with
    Bonferroni's correction. The reviewed documents alone are no control group, since the queue selects likely errors.
    """
    if masks.corrected.sum() < MIN_SUPPORT:
        return []
    terms, test_count = _list_candidate_terms(index, np.flatnonzero(masks.corrected))
    rows_by_term = {term: _find_rows(term, index, masks.eligible) for term in terms}
    selected: list[Words] = []
    is_uncovered = np.ones(len(index), bool)
    while rows_by_term and len(selected) < MAX_WORD_COUNT:
        remaining = masks.restrict(is_uncovered)
        eligible, reviewed, corrected = np.array(
            [[np.count_nonzero(mask[rows]) for rows in rows_by_term.values()] for mask in remaining]
        )
        is_majority = binom.sf(corrected - 1, reviewed, 0.5) <= MAJORITY_SIGNIFICANCE_LEVEL
        is_supported = is_majority & (corrected >= MIN_SUPPORT)
        if not is_supported.any():
            break
        p_values = hypergeom.sf(corrected - 1, remaining.eligible.sum(), remaining.corrected.sum(), eligible)
        best = np.lexsort((-corrected, p_values, ~is_supported))[0]  # p-values can underflow to 0
        if p_values[best] * test_count > SIGNIFICANCE_LEVEL:
            break
        selected.append(list(rows_by_term)[best])
        is_uncovered[rows_by_term.pop(selected[-1])] = False
    return selected


def _list_candidate_terms(index: TokenIndex, rows: np.ndarray) -> tuple[list[Words], int]:
    """Return the words that are most overrepresented in `rows`, and the number of words that were considered."""
    subset = index[rows[:: -(-len(rows) // _MAX_CANDIDATE_DOCUMENTS)]]
    word_ids = np.flatnonzero((subset.document_frequencies > 0) & ~index.is_stop_word)
    test_count, word_ids = len(word_ids), word_ids[subset.document_frequencies[word_ids] >= MIN_SUPPORT]
    shares = np.bincount(subset.tokens, minlength=len(index.vocabulary))[word_ids] / max(len(subset.tokens), 1)
    lifts = shares / get_lemma_frequencies(index)[word_ids] * len(index.tokens)
    order = np.argsort(-subset.document_frequencies[word_ids] * np.log(lifts), kind="stable")
    words = (index.words[word_id] for word_id in word_ids[order[:_CANDIDATE_COUNT]])
    return [Words((word,)) for word in words if any(map(str.isalpha, word))], test_count


def _find_rows(term: Words, index: TokenIndex, mask: np.ndarray) -> np.ndarray:
    rows = find_occurrences(term, index)[0]
    rows = rows[mask[rows]]
    return rows[np.diff(rows, prepend=-1) != 0]
