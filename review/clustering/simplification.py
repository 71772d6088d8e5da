"""Backward elimination on a cluster's formula.

A learner fits the arbitrary boundary between clusters with exclusions and counts, as in `wheat*2 and not corn`. An
editor wants `wheat`: it is shorter, and it lets a document about both subjects have both.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from corpus.text.index import TokenIndex
from formulas.language.evaluator import match_formula
from formulas.language.printer import tokenize_formula
from formulas.language.tree import And, Formula, Not, Or, Words, build_conjunction, build_disjunction

_F1_PER_TOKEN = 0.01  # the cost of each word, modifier, `and` and `not`


def simplify_formula(formula: Formula, index: TokenIndex, in_cluster: np.ndarray, weights: np.ndarray) -> Formula:
    """Greedily maximise the weighted F1 less a cost for length. `in_cluster` and `weights` are (documents,)."""
    positive_weights = weights * in_cluster

    def compute_objective(candidate: Formula) -> float:
        matches = match_formula(candidate, index)
        f1 = 2 * (positive_weights @ matches) / (positive_weights.sum() + weights @ matches)
        tokens = tokenize_formula(candidate)
        return f1 - _F1_PER_TOKEN * sum(kind in ("word", "modifier") or text in ("and", "not") for kind, text in tokens)

    while (best := max([formula, *_iter_reductions(formula)], key=compute_objective)) != formula:
        formula = best
    return formula


def _iter_reductions(formula: Formula) -> Iterator[Formula]:
    """Yield the formulas that lack one operand, or one term's modifiers. A conjunction keeps a positive operand."""
    match formula:
        case Words(lemmas) if formula != Words(lemmas):
            yield from (Words(lemmas), *({replace(formula, min_count=1)} - {formula}))
        case Not(operand):
            yield from map(Not, _iter_reductions(operand))
        case And(operands) | Or(operands):
            join = build_conjunction if isinstance(formula, And) else build_disjunction
            for position, operand in enumerate(operands):
                before, after = operands[:position], operands[position + 1 :]
                if not all(isinstance(other, Not) for other in before + after):
                    yield join(before + after)
                yield from (join((*before, reduction, *after)) for reduction in _iter_reductions(operand))
