"""Lucene's classic syntax, for Solr's standard parser and for the `query_string` query."""

import re
from collections.abc import Sequence

from formulas.dialects.base import FIELDS, Dialect, join_operands

MAX_CLAUSES = 1000  # Lucene's default is 1,024 in the whole query; the rest is left for the user's filters
MAX_LENGTH = 32_000  # OpenSearch's search.query.max_query_string_length, in UTF-16 code units

_QUOTED_SYNTAX = re.compile(r'["\\]')


class LuceneDialect(Dialect[str]):
    """Every group has one explicit operator, so the parser's default operator and precedence do not matter."""

    name = "lucene"
    title = "Lucene, Solr"

    def build_phrases(self, spellings: Sequence[str], is_title_only: bool) -> str:
        """The spellings keep their punctuation, so that they also suit the standard analyzer."""
        query = join_operands("OR", [f'"{_QUOTED_SYNTAX.sub(" ", spelling)}"' for spelling in spellings])
        return join_operands("OR", [f"{field}:{query}" for field in (FIELDS[:1] if is_title_only else FIELDS)])

    def build_union(self, operands: Sequence[str]) -> str:
        return join_operands("OR", operands)

    def build_intersection(self, required: Sequence[str], excluded: Sequence[str]) -> str:
        return join_operands("AND", [*required, *(f"NOT {operand}" for operand in excluded)])

    def build_match_all(self, initials: Sequence[str]) -> str:
        return "*:*"

    def build_match_none(self) -> str:
        return "(*:* AND NOT *:*)"

    def is_within_limits(self, query: str) -> bool:
        return query.count('"') <= 2 * MAX_CLAUSES and len(query.encode("utf-16-le")) <= 2 * MAX_LENGTH
