"""Document vectors for clustering, from words and from static embeddings."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2
lazy from sklearn.utils.extmath import randomized_svd

from classify.estimators.ensemble.array_utils import normalize_rows
from classify.estimators.ensemble.embedding_neighbours import centre_embeddings
from corpus.text.idf import compute_idf
from corpus.text.index import TokenIndex
from formulas.learning.term_matrix import get_content_lemma_mask

type WordEmbedder = Callable[[Sequence[str]], np.ndarray]  # returns (words, dimensions), as `StaticModel.embed_words`

_LATENT_DIMENSION_COUNT = 30
_EMBEDDING_SHARE = 0.75  # of the cosine between two documents
_PRIOR_DOCUMENT_COUNT = 5  # additive smoothing of a word's specificity
_SPECIFICITY_POWER = 2


class ClusteringSpace:
    """Latent semantic analysis of the members, joined with their embeddings if `embed_words` is given.

    The members are the leading rows of `index`. `background_weight` is as in `_compute_specificity`.
    """

    def __init__(
        self, index: TokenIndex, is_member: np.ndarray, background_weight: float, embed_words: WordEmbedder | None
    ) -> None:
        frequencies = _compute_term_frequencies(index, get_content_lemma_mask(index))[is_member]
        self.word_ids = np.flatnonzero(np.bincount(frequencies.indices) > 1)  # the words that members share
        self.vectors = np.zeros((frequencies.shape[0], 1), np.float32)  # unit rows, or 0 without such a word
        self._word_vectors: np.ndarray | None = None
        if not len(self.word_ids):
            return
        frequencies = frequencies[:, self.word_ids]
        word_weights = _compute_specificity(index, is_member, background_weight)[self.word_ids]
        idf = compute_idf(index.document_frequencies[self.word_ids].astype(np.float32), len(index))
        tfidf = _scale_and_normalize(frequencies, idf * word_weights)
        *_, components = randomized_svd(tfidf, min(_LATENT_DIMENSION_COUNT, *tfidf.shape), n_iter=4, random_state=0)
        self.vectors = centre_embeddings(normalize_rows(tfidf @ components.T))
        if embed_words:
            self._word_vectors = embed_words([index.words[word_id] for word_id in self.word_ids.tolist()])
            embeddings = centre_embeddings(normalize_rows(frequencies @ (self._word_vectors * word_weights[:, None])))
            parts = [self.vectors * (1 - _EMBEDDING_SHARE) ** 0.5, embeddings * _EMBEDDING_SHARE**0.5]
            self.vectors = normalize_rows(np.hstack(parts))

    def compute_word_relevance(self, in_cluster: np.ndarray) -> np.ndarray:
        """(words,) positive: the projection of each word's embedding on the cluster's mean, or 1 without embeddings."""
        if self._word_vectors is None:
            return np.ones(len(self.word_ids))
        embeddings = self.vectors[np.flatnonzero(in_cluster), -self._word_vectors.shape[1] :]
        return np.maximum(self._word_vectors @ embeddings.mean(axis=0), 1e-6)


def _compute_term_frequencies(index: TokenIndex, is_content_word: np.ndarray) -> sparse.csr_array:
    """(documents, lemmas) float32: the sublinear counts of the content words."""
    matrix = index.counts.astype(np.float32)
    matrix.data = (1 + np.log(matrix.data)) * is_content_word[matrix.indices]
    matrix.eliminate_zeros()
    return matrix


def compute_tfidf(index: TokenIndex, rows: np.ndarray | None = None) -> sparse.csr_array:
    """(rows, lemmas) float32 with unit rows, by the document frequencies among `rows`; by default, all."""
    subset = index if rows is None else index[rows]
    idf = compute_idf(subset.document_frequencies.astype(np.float32), len(subset))
    return _scale_and_normalize(_compute_term_frequencies(subset, get_content_lemma_mask(index)), idf)


def _compute_specificity(index: TokenIndex, is_member: np.ndarray, background_weight: float) -> np.ndarray:
    """(lemmas,) float32 in [0, 1]: how far a word raises the probability that a document is a member.

    Each document outside `is_member` stands for `background_weight` documents. With none, every word gets 1.
    """
    if is_member.all():
        return np.ones(len(index.vocabulary), np.float32)
    member_counts = np.bincount(index.counts[is_member].indices, minlength=len(index.vocabulary))
    background_counts = (index.document_frequencies - member_counts) * background_weight
    prior = is_member.sum() / (is_member.sum() + background_weight * (~is_member).sum())
    precision = (member_counts + _PRIOR_DOCUMENT_COUNT * prior) / (
        member_counts + background_counts + _PRIOR_DOCUMENT_COUNT
    )
    return (np.maximum((precision - prior) / (1 - prior), 0.01) ** _SPECIFICITY_POWER).astype(np.float32)


def _scale_and_normalize(matrix: sparse.csr_array, column_weights: np.ndarray) -> sparse.csr_array:
    scaled = sparse.csr_array(
        (matrix.data * column_weights[matrix.indices], matrix.indices, matrix.indptr), matrix.shape
    )
    inplace_csr_row_normalize_l2(scaled)
    return scaled
