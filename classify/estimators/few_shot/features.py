"""Document features that depend on neither the labels nor the topics."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import (
    Arrays,
    add_key_prefix,
    iter_blocks,
    normalize_rows,
    select_key_prefix,
)
from classify.estimators.ensemble.embedding_neighbours import centre_embeddings, compute_mean_embedding
from classify.estimators.ensemble.meta_network import sample_rows
from classify.estimators.ensemble.tfidf import NgramVectorizer, normalize_csr_rows
from classify.estimators.pca import Projection
from corpus.text.index import TokenIndex

_LATENT_DIMENSION_COUNT = 64
_LATENT_NORM = 0.45  # relative to the embedding's
_WHITENING_EXPONENT = 0.35  # 1 would equalize the variances of all directions
_WHITENING_SHRINKAGE = 0.3  # added to each variance, as a fraction of their mean
_WHITENING_SAMPLE_SIZE = 10_000  # documents
_BLOCK_SIZE = 10_000  # documents


@dataclass(eq=False)
class FeatureSpace:
    """The transformation of texts to `DocumentFeatures`."""

    vectorizer: NgramVectorizer
    language: str
    projection: Projection  # of the TF-IDF vectors: latent semantic analysis
    embedding_mean: np.ndarray  # (dimensions,); empty if there are no embeddings
    whitening: np.ndarray  # (dimensions, dimensions)

    @property
    def uses_embeddings(self) -> bool:
        return len(self.embedding_mean) > 0

    def transform(self, index: TokenIndex, embeddings: np.ndarray | None) -> DocumentFeatures:
        """`embeddings` is (documents, dimensions), not centred."""
        if (embeddings is not None) != self.uses_embeddings:
            raise ValueError(f"embeddings must be passed iff the space has them; {self.uses_embeddings=}")
        return self.build_features(self.vectorizer.transform_unigrams(index), embeddings)

    def build_features(self, tfidf: sparse.csr_array, embeddings: np.ndarray | None) -> DocumentFeatures:
        """Takes ownership of `tfidf`."""
        dimension_count = len(self.embedding_mean)
        vectors = np.zeros((tfidf.shape[0], dimension_count + len(self.projection.offset)), np.float32)
        for rows in iter_blocks(len(vectors), _BLOCK_SIZE):
            vectors[rows, dimension_count:] = _LATENT_NORM * self.projection.transform(tfidf[rows])
            if embeddings is not None:
                centred = centre_embeddings(embeddings[rows], self.embedding_mean)
                vectors[rows, :dimension_count] = self.whiten_embeddings(centred)
        np.sqrt(tfidf.data, tfidf.data)  # with few labels, the presence of a word matters more than its weight
        normalize_csr_rows(tfidf.indptr, tfidf.data)
        return DocumentFeatures(self, tfidf, normalize_rows(vectors))

    def whiten_embeddings(self, embeddings: np.ndarray) -> np.ndarray:
        """Unit vectors in which the collection's dominant directions, such as style and length, count less."""
        return normalize_rows(embeddings.astype(np.float32) @ self.whitening)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"language": np.array(self.language), "mean": self.embedding_mean, "whitening": self.whitening}
        arrays |= add_key_prefix("vectorizer", self.vectorizer.to_arrays())
        return arrays | add_key_prefix("projection", self.projection.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        vectorizer = NgramVectorizer.from_arrays(select_key_prefix("vectorizer", arrays))
        projection = Projection.from_arrays(select_key_prefix("projection", arrays))
        return cls(vectorizer, str(arrays["language"]), projection, arrays["mean"], arrays["whitening"])


@dataclass(eq=False)
class DocumentFeatures:
    """Two float32 views of the documents. A row has unit norm, or is 0 if the view knows none of its words."""

    space: FeatureSpace
    terms: sparse.csr_array  # (documents, lemmas)
    vectors: np.ndarray  # (documents, dimensions): the embedding, if any, then the latent semantic vector

    @classmethod
    def from_index(cls, index: TokenIndex, embeddings: np.ndarray | None) -> DocumentFeatures:
        """`embeddings` is (documents, dimensions), not centred."""
        if embeddings is not None and len(embeddings) != len(index):
            raise ValueError(f"Expected an embedding for each of {len(index)} documents; {len(embeddings)=}")
        vectorizer = NgramVectorizer.from_unigrams(index)
        tfidf = vectorizer.transform_unigrams(index)
        projection = Projection.from_matrix(tfidf, _LATENT_DIMENSION_COUNT)
        space = FeatureSpace(vectorizer, index.language, projection, *_fit_whitening(embeddings))
        return space.build_features(tfidf, embeddings)

    def __len__(self) -> int:
        return len(self.vectors)

    def select_rows(self, rows: Any) -> DocumentFeatures:
        """`rows` is an integer array, a boolean mask or a slice."""
        return DocumentFeatures(self.space, self.terms[rows], self.vectors[rows])


def _fit_whitening(embeddings: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean, and the matrix that partly whitens the centred embeddings."""
    if embeddings is None:
        return np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
    sample = embeddings[sample_rows(len(embeddings), _WHITENING_SAMPLE_SIZE)]
    mean = compute_mean_embedding(sample)
    centred = centre_embeddings(sample, mean)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    scales = (variances + _WHITENING_SHRINKAGE * variances.mean() + 1e-3) ** (-_WHITENING_EXPONENT / 2)
    return mean, (directions * scales) @ directions.T
