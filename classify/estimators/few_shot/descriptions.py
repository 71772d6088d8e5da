"""The topics' names, guidelines and formulas, in the documents' feature space."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import normalize_rows
from classify.estimators.few_shot.features import DocumentFeatures, FeatureSpace
from classify.estimators.few_shot.inputs import TopicDescriptions
from corpus.text.index import TokenIndex

_MAX_MATCH_COUNT = 200  # of each formula's matches, evenly spaced
_FORMULA_TERM_COUNT = 8
_FORMULA_WEIGHT = 2  # relative to the name and the guideline together
_GUIDELINE_WEIGHT = 0.7  # relative to the name
_MIN_CENTRED_TOPIC_COUNT = 4  # the mean of fewer names says more about the topics than about names in general


class EncodedDescriptions(NamedTuple):
    """A row for each topic. It is 0 where a description says nothing in that view."""

    text_vectors: np.ndarray  # unit vectors of the name and the guideline, comparable with `DocumentFeatures.vectors`
    formula_vectors: np.ndarray  # the same of the formula's matches
    terms: sparse.csr_array  # of all three
    # Their dot product with `DocumentFeatures.terms` is about 1 for a document that has the whole name, or that
    # matches the formula.
    name_terms: sparse.csr_array
    formula_terms: sparse.csr_array

    @classmethod
    def from_descriptions(
        cls, descriptions: TopicDescriptions, features: DocumentFeatures, sample: DocumentFeatures
    ) -> Self:
        """`sample` is a random sample of `features`."""
        space, topic_count = features.space, len(descriptions.names)
        names, guidelines = (_vectorize_texts(space, texts) for texts in (descriptions.names, descriptions.guidelines))
        text_terms = names + _GUIDELINE_WEIGHT * guidelines
        if space.uses_embeddings and descriptions.embeddings is not None:
            text_vectors = _transform_embeddings(space, descriptions.embeddings, sample.vectors.shape[1])
        else:
            text_vectors = normalize_rows((text_terms @ sample.terms.T) @ sample.vectors)
        frequencies = np.bincount(sample.terms.indices, minlength=sample.terms.shape[1])
        formula_vectors, formula_terms = np.zeros_like(text_vectors), sparse.csr_array(names.shape, dtype=np.float32)
        if descriptions.formula_matches is not None and topic_count:
            formula_vectors, formula_terms = _encode_formulas(
                descriptions.formula_matches, features, frequencies / max(len(sample), 1)
            )
        terms = text_terms + _divide_rows(formula_terms, np.sqrt((formula_terms**2).sum(axis=1)))
        mean_weights = (sample.terms.sum(axis=0) + sample.terms.data.sum() / max(sample.terms.nnz, 1)) / (
            frequencies + 1
        )
        return cls(text_vectors, formula_vectors, terms, _divide_rows(names, names @ mean_weights), formula_terms)

    def combine_vectors(self, text_weight: float) -> np.ndarray:
        return text_weight * self.text_vectors + _FORMULA_WEIGHT * self.formula_vectors


def _vectorize_texts(space: FeatureSpace, texts: Sequence[str]) -> sparse.csr_array:
    return space.vectorizer.transform_unigrams(TokenIndex.from_documents(texts, space.language))


def _transform_embeddings(space: FeatureSpace, embeddings: np.ndarray, dimension_count: int) -> np.ndarray:
    vectors = space.whiten_embeddings(embeddings)
    is_described = vectors.any(axis=1)
    if is_described.sum() >= _MIN_CENTRED_TOPIC_COUNT:
        vectors[is_described] -= vectors[is_described].mean(axis=0)
    return np.pad(normalize_rows(vectors), ((0, 0), (0, dimension_count - vectors.shape[1])))


def _encode_formulas(
    matches: sparse.sparray, features: DocumentFeatures, term_rates: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the centroids of the matches, and weights of the terms that predict them best.

    New texts are thus scored without evaluating a formula. `term_rates` is the fraction of documents with each term.
    """
    match_rows = sparse.csr_array(matches.T, dtype=bool, copy=True)
    match_rows.eliminate_zeros()
    vectors = np.zeros((matches.shape[1], features.vectors.shape[1]), np.float32)
    weights = sparse.lil_array((matches.shape[1], features.terms.shape[1]), dtype=np.float32)
    for topic, rows in enumerate(np.split(match_rows.indices, match_rows.indptr[1:-1])):
        if not len(rows):
            continue
        matched = features.select_rows(rows[:: 1 + len(rows) // _MAX_MATCH_COUNT])
        vectors[topic] = matched.vectors.sum(axis=0)
        columns, counts = np.unique(matched.terms.indices, return_counts=True)
        recalls, match_rate = counts / len(matched), len(rows) / len(features)
        precisions = recalls * match_rate / np.maximum(term_rates[columns], recalls * match_rate)
        gains = recalls * (precisions - match_rate) ** 2 * (precisions > match_rate)
        best = np.argsort(-gains, kind="stable")[:_FORMULA_TERM_COUNT]
        if (mean_score := (matched.terms[:, columns[best]] @ gains[best]).mean()) > 0:
            weights[topic, columns[best]] = gains[best] / mean_score
    return normalize_rows(vectors), sparse.csr_array(weights)


def _divide_rows(matrix: sparse.csr_array, divisors: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(matrix / np.maximum(divisors, 1e-6)[:, None], dtype=np.float32)
