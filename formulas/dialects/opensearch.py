"""The query DSL that OpenSearch and Elasticsearch share: the value of a search request's `query`."""

from collections.abc import Sequence
from typing import Any

from formulas.dialects.base import FIELDS, Dialect
from formulas.dialects.lucene import MAX_CLAUSES
from formulas.dialects.tokens import split_tokens

type Query = dict[str, Any]


class OpenSearchDialect(Dialect[Query]):
    name = "opensearch"
    title = "OpenSearch, Elasticsearch"

    def build_phrases(self, spellings: Sequence[str], is_title_only: bool) -> Query:
        """A `terms` query is one clause for any number of tokens. It is not analyzed, so İ is lowercased here."""
        tokens = [spelling.replace("İ", "i") for spelling in spellings if split_tokens(spelling) == (spelling,)]
        phrases = [spelling for spelling in spellings if split_tokens(spelling) != (spelling,)]
        clauses: list[Query] = []
        for field in FIELDS[:1] if is_title_only else FIELDS:
            clauses += [{"terms": {field: tokens}}] if tokens else []
            clauses += [{"match_phrase": {field: phrase}} for phrase in phrases]
        return clauses[0] if len(clauses) == 1 else self.build_union(clauses)

    def build_union(self, operands: Sequence[Query]) -> Query:
        clauses = [clause for operand in operands for clause in operand.get("bool", {}).get("should", [operand])]
        return {"bool": {"should": clauses, "minimum_should_match": 1}}

    def build_intersection(self, required: Sequence[Query], excluded: Sequence[Query]) -> Query:
        return {"bool": {"must": list(required)} | ({"must_not": list(excluded)} if excluded else {})}

    def build_match_all(self, initials: Sequence[str]) -> Query:
        return {"match_all": {}}

    def build_match_none(self) -> Query:
        return {"match_none": {}}

    def is_within_limits(self, query: Query) -> bool:
        return _count_clauses(query) <= MAX_CLAUSES


def _count_clauses(query: Query) -> int:
    if "bool" not in query:
        return int("match_all" not in query)
    return sum(
        _count_clauses(clause) for key in ("should", "must", "must_not") for clause in query["bool"].get(key, [])
    )
