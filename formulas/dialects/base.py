"""The interface of a dialect, and the traversal that builds a query from a formula."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from formulas.language.tree import And, Condition, Formula, Not, Or, Term

FIELDS = ("title", "text")


class QueryBuilder[Q](ABC):
    """Boolean operators over queries of type `Q`. Negation is only ever a subtraction, as FTS5 and Lucene require."""

    @abstractmethod
    def build_union(self, operands: Sequence[Q]) -> Q:
        """`operands` is not empty."""

    @abstractmethod
    def build_intersection(self, required: Sequence[Q], excluded: Sequence[Q]) -> Q:
        """`required` is not empty, and the two have at least two items in total."""

    @abstractmethod
    def build_match_all(self, initials: Sequence[str]) -> Q:
        """`initials` are the characters that tokens commonly start with."""

    @abstractmethod
    def build_match_none(self) -> Q: ...

    def build_query(self, formula: Formula, build_term: Callable[[Term], Q | None], initials: Sequence[str]) -> Q:
        """`build_term` returns None for a term that matches nothing."""
        query, is_negated = self._build_signed_query(formula, build_term)
        if not is_negated:
            return self.build_match_none() if query is None else query
        match_all = self.build_match_all(initials)
        return match_all if query is None else self.build_intersection([match_all], [query])

    def _build_signed_query(self, formula: Formula, build_term: Callable[[Term], Q | None]) -> tuple[Q | None, bool]:
        """Return (query, is_negated): `formula` matches the query's documents, or all others. None is the empty set."""
        match formula:
            case Not(operand):
                query, is_negated = self._build_signed_query(operand, build_term)
                return query, not is_negated
            case And(operands) | Or(operands):
                is_union = isinstance(formula, Or)  # by De Morgan's law, the negated intersection of the negations
                signed = [self._build_signed_query(operand, build_term) for operand in operands]
                required = [query for query, is_negated in signed if is_negated == is_union]
                excluded = [query for query, is_negated in signed if is_negated != is_union and query is not None]
                if not required:
                    return self.build_union(excluded) if len(excluded) > 1 else next(iter(excluded), None), not is_union
                non_empty = [query for query in required if query is not None]
                if len(non_empty) < len(required):
                    return None, is_union
                if len(non_empty) == 1 and not excluded:
                    return non_empty[0], is_union
                return self.build_intersection(non_empty, excluded), is_union
            case Condition(field):
                raise ValueError(f"a formula with a metadata condition cannot be exported; field={field!r}")
            case _:
                return build_term(formula), False


class Dialect[Q](QueryBuilder[Q]):
    """A search engine's query language. `Q` is a JSON value."""

    name: str  # public: the value of --format
    title: str
    has_match_all = True  # if not, `build_match_all` finds only documents with a token that has one of the initials

    @abstractmethod
    def build_phrases(self, spellings: Sequence[str], is_title_only: bool) -> Q:
        """Match any of `spellings`, which are lowercased words and phrases with at least one token each."""

    @abstractmethod
    def is_within_limits(self, query: Q) -> bool:
        """Whether the engine accepts `query` with its default settings."""

    def finalize_query(self, query: Q) -> Q:
        return query


def join_operands(operator: str, operands: Sequence[str]) -> str:
    """Join `operands` with an infix operator, in parentheses unless there is only one."""
    return operands[0] if len(operands) == 1 else f"({f' {operator} '.join(operands)})"
