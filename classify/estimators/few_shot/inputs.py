"""What is known about the topics: their descriptions and their labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import normalize_rows
from corpus.text.tokenizer import split_words
lazy from classify.estimators.static_embeddings.model import StaticModel


class TopicDescriptions(NamedTuple):
    names: Sequence[str]
    guidelines: Sequence[str]  # "" for a topic without one
    embeddings: np.ndarray | None = None  # (topics, dimensions), from `embed_descriptions`
    formula_matches: sparse.sparray | None = None  # (documents, topics) bool; an empty column means no formula


def embed_descriptions(model: StaticModel, names: Sequence[str], guidelines: Sequence[str]) -> np.ndarray:
    """(topics, dimensions) unit vectors, in which a name and its guideline have equal weights."""
    name_vectors, guideline_vectors = (model.embed_texts(map(split_words, texts)) for texts in (names, guidelines))
    return normalize_rows(name_vectors + guideline_vectors)


class PartialLabels(NamedTuple):
    """A cell is positive, negative or unknown."""

    positive: sparse.sparray  # (documents, topics) bool
    negative: sparse.sparray  # (documents, topics) bool: explicit rejections
    is_labelled: np.ndarray  # (documents,) bool: every complete topic that is not in `positive` is negative
    is_complete: np.ndarray | None = None  # (topics,) bool; None if all topics are

    def find_known_rows(self) -> np.ndarray:
        """The documents with a known cell, ascending."""
        is_known = self.is_labelled & (self.is_complete is None or self.is_complete.any())
        return np.flatnonzero(is_known | (self.positive.sum(axis=1) + self.negative.sum(axis=1) > 0))

    def gather_cells(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (is_positive, is_known), each (rows, topics) bool."""
        is_positive, is_negative = (
            sparse.csr_array(cells, dtype=bool)[rows].toarray() for cells in (self.positive, self.negative)
        )
        is_implied = self.is_labelled[rows, None] & (True if self.is_complete is None else self.is_complete)
        return is_positive, is_positive | is_negative | is_implied

    def exclude_rows(self, rows: np.ndarray) -> PartialLabels:
        """The labels with every cell of `rows` unknown."""
        is_kept = np.ones(len(self.is_labelled), bool)
        is_kept[rows] = False
        positive, negative = (sparse.csr_array(cells * is_kept[:, None]) for cells in (self.positive, self.negative))
        positive.eliminate_zeros()
        negative.eliminate_zeros()
        return PartialLabels(positive, negative, self.is_labelled & is_kept, self.is_complete)
