"""Boolean formulas as a classifier. The estimators that learn them are in `formulas.learning`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from classify.estimators.compression.base import build_membership_matrix
from corpus.text.index import TokenIndex, pack_strings, unpack_strings
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.evaluator import match_formula
from formulas.language.printer import to_text
from formulas.language.tree import Formula, get_conjuncts


@dataclass(eq=False)
class FormulaMatches:
    """For each topic, the text of its formula and the rows of an index that the formula matches."""

    texts: list[str]
    rows: list[np.ndarray]

    @classmethod
    def create_empty(cls, topic_count: int) -> Self:
        return cls([""] * topic_count, [np.zeros(0, np.int64)] * topic_count)

    def set_formula(self, topic_index: int, formula: Formula, index: TokenIndex, thesaurus: Thesaurus | None) -> None:
        self.texts[topic_index] = to_text(formula)
        self.rows[topic_index] = np.flatnonzero(match_formula(formula, index, thesaurus))

    def to_matrix(self, document_count: int) -> sparse.csr_array:
        """Return (n_topics, n_documents) bool."""
        return build_membership_matrix(self.rows, document_count).astype(bool)

    def to_arrays(self, document_count: int) -> dict[str, np.ndarray]:
        matrix = self.to_matrix(document_count)
        return {"texts": pack_strings(self.texts), "rows": matrix.indices, "starts": matrix.indptr}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(unpack_strings(arrays["texts"]), np.split(arrays["rows"], arrays["starts"][1:-1]))


def count_matching_conjuncts(formulas: Sequence[Formula], index: TokenIndex, thesaurus: Thesaurus | None) -> np.ndarray:
    """Return (n_documents, n_formulas) float: how many conjuncts of each formula match each document."""
    counts = np.zeros((len(index), len(formulas)))
    for column, formula in enumerate(formulas):
        for conjunct in get_conjuncts(formula):
            counts[:, column] += match_formula(conjunct, index, thesaurus)
    return counts
