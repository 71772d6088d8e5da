"""Greedy backward elimination of a formula's operands. Document sets are integer bitsets."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from corpus.metrics import ConfusionCounts
from formulas.language.evaluator import pack_to_integer
from formulas.language.tree import And, Formula, Not, Or, build_conjunction, build_disjunction


class PruningStep(NamedTuple):
    formula: Formula
    term_count: int
    counts: ConfusionCounts


class _Removal(NamedTuple):
    path: tuple[int, ...]  # operand indices from the root to the removed operand
    term_count: int  # terms in the removed operand
    matched: int  # documents matched after the removal


def iter_pruning_steps(
    formula: Formula,
    match_term: Callable[[Formula], np.ndarray],
    positive_mask: np.ndarray,
    sample_mask: np.ndarray | None = None,
) -> Iterator[PruningStep]:
    """Yield `formula`, then repeatedly remove the operand with the smallest F1 loss per term.

    `match_term` returns a term's matches. All masks have shape (n_documents,). Only documents in `sample_mask` are
    counted, and the other masks must be false outside it.
    """
    y_true = pack_to_integer(positive_mask)
    universe = pack_to_integer(np.ones_like(positive_mask) if sample_mask is None else sample_mask)
    get_term_bitset = cache(lambda term: pack_to_integer(match_term(term)))
    positive_count = y_true.bit_count()

    def compute_f1(matched: int) -> float:
        return 2 * (matched & y_true).bit_count() / (matched.bit_count() + positive_count or 1)

    while True:
        matched, term_count, removals = _evaluate_removals(formula, get_term_bitset, universe)
        true_positives, current_f1 = (matched & y_true).bit_count(), compute_f1(matched)
        yield PruningStep(
            formula,
            term_count,
            ConfusionCounts(true_positives, matched.bit_count() - true_positives, positive_count - true_positives),
        )
        if not removals:
            return
        losses = [(current_f1 - compute_f1(removal.matched)) / removal.term_count for removal in removals]
        formula = _remove_operand(formula, removals[losses.index(min(losses))].path)


def _evaluate_removals(
    formula: Formula, get_term_bitset: Callable[[Formula], int], universe: int
) -> tuple[int, int, list[_Removal]]:
    """Return the matched bitset, the term count and every single-operand removal, in one tree traversal."""
    match formula:
        case Not(operand):
            matched, term_count, removals = _evaluate_removals(operand, get_term_bitset, universe)
            return (
                universe ^ matched,
                term_count,
                [removal._replace(matched=universe ^ removal.matched) for removal in removals],
            )
        case And(operands) | Or(operands):
            combine, identity = (and_, universe) if isinstance(formula, And) else (or_, 0)
            results = [_evaluate_removals(operand, get_term_bitset, universe) for operand in operands]
            bitsets = [matched for matched, _, _ in results]
            prefixes = list(accumulate(bitsets, combine, initial=identity))
            suffixes = list(accumulate(reversed(bitsets), combine, initial=identity))[::-1]
            removals = []
            for position, (_, term_count, nested_removals) in enumerate(results):
                siblings = combine(prefixes[position], suffixes[position + 1])
                removals.append(_Removal((position,), term_count, siblings))
                removals += [
                    _Removal((position, *removal.path), removal.term_count, combine(siblings, removal.matched))
                    for removal in nested_removals
                ]
            return prefixes[-1], sum(term_count for _, term_count, _ in results), removals
    return get_term_bitset(formula), 1, []


def _remove_operand(formula: Formula, path: tuple[int, ...]) -> Formula:
    if isinstance(formula, Not):
        return Not(_remove_operand(formula.operand, path))
    assert isinstance(formula, And | Or)
    position, subpath = path[0], path[1:]
    operands = list(formula.operands)
    operands[position : position + 1] = [_remove_operand(operands[position], subpath)] if subpath else []
    return build_conjunction(operands) if isinstance(formula, And) else build_disjunction(operands)
