"""Replacement of the terms that no dialect expresses: those with a count, a weight or the lead as their scope."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from formulas.dialects.base import QueryBuilder
from formulas.language.tree import Concept, Formula, Term, Words, iter_terms


class BitsetBuilder(QueryBuilder[int]):
    """Evaluates a query instead of printing it. `universe` is the bitset that a match-all query finds."""

    def __init__(self, universe: int) -> None:
        self._universe = universe

    def build_union(self, operands: Sequence[int]) -> int:
        return reduce(operator.or_, operands, 0)

    def build_intersection(self, required: Sequence[int], excluded: Sequence[int]) -> int:
        return reduce(operator.and_, required) & ~self.build_union(excluded)

    def build_match_all(self, initials: Sequence[str]) -> int:
        return self._universe

    def build_match_none(self) -> int:
        return 0


def list_substitutes(term: Term) -> list[Term | None]:
    """Return the expressible terms that can stand for `term`, the default first. None matches nothing."""
    if isinstance(term, Concept):
        return [Concept(term.name), None] if term.min_weight > 1 else [term]
    if term.scope != "lead" and term.min_count == 1 and term.min_weight <= 1:
        return [term]
    title_term = Words(term.lemmas, "title")
    return [title_term, None] if term.scope == "title" else [Words(term.lemmas), title_term, None]


def choose_substitutes(
    formula: Formula, match_term: Callable[[Term], int], document_count: int
) -> dict[Term, Term | None]:
    """Map each term to a substitute, greedily maximizing the F1 of the result against the matches of `formula`.

    No fixed rule suits all positions: `wheat` is close to `wheat*2`, but `not wheat` may be far from `not wheat*5`.
    """
    builder, terms = BitsetBuilder((1 << document_count) - 1), list(dict.fromkeys(iter_terms(formula)))
    bitsets = {term: match_term(term) for term in terms}
    expected = builder.build_query(formula, bitsets.get, ())
    substitutes: dict[Term, Term | None] = {}

    def score_substitute(term: Term, substitute: Term | None) -> float:
        """Also stores `substitute` as the current choice for `term`."""
        substitutes[term], bitsets[term] = substitute, match_term(substitute) if substitute else 0
        actual = builder.build_query(formula, bitsets.get, ())
        return 2 * (actual & expected).bit_count() / max(actual.bit_count() + expected.bit_count(), 1)

    for term in terms:
        substitutes[term], *alternatives = list_substitutes(term)
        if alternatives:
            scores = {candidate: score_substitute(term, candidate) for candidate in list_substitutes(term)}
            score_substitute(term, max(scores, key=scores.__getitem__))
    return substitutes
