"""SQLite FTS5's query syntax, the right operand of MATCH."""

from collections.abc import Sequence

from formulas.dialects.base import FIELDS, Dialect, join_operands
from formulas.dialects.tokens import list_token_phrases

MAX_PHRASES = 5000  # FTS5 has no limit, but a query's time grows with its phrase count


class Fts5Dialect(Dialect[str]):
    name = "fts5"
    title = "SQLite FTS5"
    has_match_all = False

    def build_phrases(self, spellings: Sequence[str], is_title_only: bool) -> str:
        query = join_operands("OR", [f'"{phrase}"' for phrase in list_token_phrases(spellings)])
        return f"title: {query}" if is_title_only else query

    def build_union(self, operands: Sequence[str]) -> str:
        return _join_nested_first("OR", operands)

    def build_intersection(self, required: Sequence[str], excluded: Sequence[str]) -> str:
        query = _join_nested_first("AND", required)
        # One NOT for all: each adds a level to the expression tree, whose depth is limited to 256.
        return join_operands("NOT", [query, self.build_union(excluded)]) if excluded else query

    def build_match_all(self, initials: Sequence[str]) -> str:
        return join_operands("OR", [f'"{initial}"*' for initial in initials])

    def build_match_none(self) -> str:
        return '""'

    def is_within_limits(self, query: str) -> bool:
        return query.count('"') <= 2 * MAX_PHRASES

    def finalize_query(self, query: str) -> str:
        """Restrict the query to `FIELDS`, since the table may have other indexed columns."""
        return query if query.startswith("title:") else f"{{{' '.join(FIELDS)}}}: {query}"


def _join_nested_first(operator: str, operands: Sequence[str]) -> str:
    """FTS5's parser has a stack of 100 entries, and a group takes two fewer if it is the first operand."""
    return join_operands(operator, sorted(operands, key=lambda operand: -operand.count("(")))
