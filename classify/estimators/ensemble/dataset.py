"""The training data of the ensemble."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.tfidf import NgramVectorizer, TfidfVectors
from corpus.text.index import TokenIndex
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _


class Dataset(NamedTuple):
    token_index: TokenIndex
    labels: sparse.csr_array  # (documents, topics) bool
    verified: sparse.csr_array  # (documents, topics) bool: a person has confirmed the value in `labels`
    groups: np.ndarray  # (documents,): consecutive ids from 0, equal for duplicates
    embeddings: np.ndarray | None  # (documents, dimensions), from an encoder not trained on these labels
    topic_names: Sequence[str] | None = None
    topic_embeddings: np.ndarray | None = None  # (topics, dimensions), of the names, comparable with `embeddings`
    has_bigrams: bool = True  # if false, `vectors.bigrams` has no columns

    @classmethod
    def from_documents(
        cls,
        documents: Any,
        labels: Any,
        verified: Any = None,
        groups: Any = None,
        embeddings: Any = None,
        topic_names: Sequence[str] | None = None,
        topic_embeddings: Any = None,
    ) -> Self:
        """By default, documents with identical tokens form a group."""
        index, labels = TokenIndex.from_documents(documents), sparse.csr_array(labels, dtype=bool)
        verified = sparse.csr_array(labels.shape if verified is None else verified, dtype=bool)
        if groups is None:
            first_rows: dict[bytes, int] = {}
            groups = [first_rows.setdefault(index.get_tokens(row).tobytes(), row) for row in range(len(index))]
        if labels.ndim != 2 or verified.shape != labels.shape or not len(index) == len(groups) == labels.shape[0]:
            raise ValueError(
                f"Expected a row of labels, verified and groups for each of {len(index)} documents; "
                f"{labels.shape=}, {verified.shape=}, {len(groups)=}"
            )
        if embeddings is not None and len(embeddings) != len(index):
            raise ValueError(f"Expected an embedding for each of {len(index)} documents; {len(embeddings)=}")
        for name, values in (("topic_names", topic_names), ("topic_embeddings", topic_embeddings)):
            if values is not None and len(values) != labels.shape[1]:
                raise ValueError(f"Expected {name} for each of {labels.shape[1]} topics, but got {len(values)}")
        if 0 in labels.shape:
            raise UserError(_("There are no labelled documents to learn from."))
        group_ids = np.unique(groups, return_inverse=True)[1]
        return cls(index, labels, verified, group_ids, embeddings, topic_names, topic_embeddings)

    @property
    def topic_sizes(self) -> np.ndarray:
        """(topics,): the number of documents with each label."""
        return self.labels.sum(axis=0)

    @property
    def vectorizer(self) -> NgramVectorizer:
        index = self.token_index
        build_vectorizer = NgramVectorizer.from_index if self.has_bigrams else NgramVectorizer.from_unigrams
        return index.get_or_compute(("ensemble vectorizer", self.has_bigrams), lambda: build_vectorizer(index))

    @property
    def vectors(self) -> TfidfVectors:
        index = self.token_index
        return index.get_or_compute(("ensemble vectors", self.has_bigrams), lambda: self.vectorizer.transform(index))

    def assign_folds(self, fold_count: int) -> np.ndarray:
        """(documents,): group k-fold, so duplicates share a fold."""
        return np.random.default_rng(0).permutation(self.groups.max() + 1)[self.groups] % fold_count
