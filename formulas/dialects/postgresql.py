"""PostgreSQL's syntax for `to_tsquery('simple', ...)`, over a `tsvector` in which the title has weight A."""

from collections.abc import Sequence

from formulas.dialects.base import Dialect, join_operands
from formulas.dialects.tokens import list_token_phrases

MAX_OPERANDS = 5000  # a chain of operators is evaluated recursively, within max_stack_depth
MAX_BYTES = 500_000  # the lexemes of a tsquery are limited to 1 MB


class PostgresqlDialect(Dialect[str]):
    name = "postgresql"
    title = "PostgreSQL"

    def build_phrases(self, spellings: Sequence[str], is_title_only: bool) -> str:
        """`to_tsquery` joins the tokens of one quoted operand with the phrase operator."""
        weight = ":A" if is_title_only else ""
        return join_operands("|", [f"'{phrase}'{weight}" for phrase in list_token_phrases(spellings)])

    def build_union(self, operands: Sequence[str]) -> str:
        return join_operands("|", operands)

    def build_intersection(self, required: Sequence[str], excluded: Sequence[str]) -> str:
        return join_operands("&", [*required, *(f"!{operand}" for operand in excluded)])

    def build_match_all(self, initials: Sequence[str]) -> str:
        return "('a' | !'a')"

    def build_match_none(self) -> str:
        return "('a' & !'a')"

    def is_within_limits(self, query: str) -> bool:
        return query.count("'") <= 2 * MAX_OPERANDS and len(query.encode()) <= MAX_BYTES
