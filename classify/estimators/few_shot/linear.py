"""Linear functions of the document features, one for each topic."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import Arrays
from classify.estimators.few_shot.features import DocumentFeatures


class LinearModel(NamedTuple):
    """The last axis of the float32 weights and biases is the topics. A view that is not used has no weights."""

    term_columns: np.ndarray  # distinct: the rows of `term_weights`
    term_weights: np.ndarray
    vector_weights: np.ndarray
    biases: np.ndarray

    @classmethod
    def from_biases(cls, biases: np.ndarray) -> Self:
        no_weights = np.zeros((0, len(biases)), np.float32)
        return cls(np.zeros(0, np.int64), no_weights, no_weights, biases.astype(np.float32))

    @classmethod
    def from_term_weights(cls, columns: np.ndarray, weights: np.ndarray) -> Self:
        weights = np.ascontiguousarray(weights, np.float32)
        return cls.from_biases(np.zeros(weights.shape[1]))._replace(term_columns=columns, term_weights=weights)

    @classmethod
    def from_term_vectors(cls, vectors: sparse.csr_array) -> Self:
        """The dot products with `vectors`, which is (topics, lemmas)."""
        columns = np.unique(vectors.indices)
        return cls.from_term_weights(columns, vectors[:, columns].toarray().T)

    @classmethod
    def from_vector_weights(cls, weights: np.ndarray) -> Self:
        return cls.from_biases(np.zeros(weights.shape[1]))._replace(vector_weights=weights.astype(np.float32))

    @classmethod
    def from_sum(cls, models: Sequence[LinearModel]) -> Self:
        columns = np.unique(np.concatenate([model.term_columns for model in models]))
        biases = np.sum([model.biases for model in models], axis=0)
        term_weights = np.zeros((len(columns), len(biases)), np.float32)
        vector_weights = np.zeros((max(len(model.vector_weights) for model in models), len(biases)), np.float32)
        for model in models:
            term_weights[np.searchsorted(columns, model.term_columns)] += model.term_weights
            vector_weights[: len(model.vector_weights)] += model.vector_weights
        return cls(columns, term_weights, vector_weights, biases)

    def scale_topics(self, factors: np.ndarray) -> LinearModel:
        return LinearModel(self.term_columns, *(array * factors.astype(np.float32) for array in self[1:]))

    def shift_topics(self, offsets: np.ndarray) -> LinearModel:
        return self._replace(biases=self.biases + offsets.astype(np.float32))

    def compute_scores(self, features: DocumentFeatures) -> np.ndarray:
        """(documents, topics)."""
        scores = np.tile(self.biases, (len(features), 1))
        if len(self.term_columns):
            scores += features.terms[:, self.term_columns] @ self.term_weights
        if len(self.vector_weights):
            scores += features.vectors @ self.vector_weights
        return scores

    def to_arrays(self) -> dict[str, np.ndarray]:
        return dict(zip(("term_columns", "term_weights", "vector_weights", "biases"), self, strict=True))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["term_columns"], arrays["term_weights"], arrays["vector_weights"], arrays["biases"])
