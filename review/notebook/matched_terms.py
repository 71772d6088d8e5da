"""The terms by which formulas match documents."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from corpus.text.index import TokenIndex
from formulas.language.evaluator import match_formula
from formulas.language.highlighter import iter_signed_terms
from formulas.language.printer import to_text
from formulas.language.tree import Formula, get_conjuncts


def list_matched_terms(formulas: Sequence[Formula], index: TokenIndex, topic_mask: sparse.csr_array) -> list[list[str]]:
    """Return each document's terms from the conjuncts that match it. Negated terms are omitted.

    `topic_mask` is (documents, formulas) bool: the formulas to apply to each document.
    """
    terms: list[dict[str, None]] = [{} for _row in range(len(index))]
    topic_rows = topic_mask.T.tocsr()
    for formula, rows in zip(formulas, np.split(topic_rows.indices, topic_rows.indptr[1:-1]), strict=True):
        for conjunct in get_conjuncts(formula):
            matched_rows = rows[match_formula(conjunct, index)[rows]]
            for term in (term for term, is_negated in iter_signed_terms(conjunct) if not is_negated):
                text = to_text(term)
                for row in matched_rows[match_formula(term, index)[matched_rows]].tolist():
                    terms[row][text] = None
    return list(map(list, terms))
