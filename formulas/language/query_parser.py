"""The parser of search queries: formulas that may also have metadata conditions.

Whether `a_b:c` is a condition or a phrase depends on the collection's fields, so conditions are not in the grammar.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import cast

from lark import Token

from corpus.text.index import TokenIndex
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.conditions import describe_fields, find_condition_error, match_condition
from formulas.language.evaluator import match_formula
from formulas.language.metadata_index import FieldColumn, MetadataIndex
from formulas.language.parser import QUOTATION_MARKS, FormulaBuilder, FormulaError, parse_formula, unquote_text
from formulas.language.printer import BARE_FIELD, RESERVED_PREFIXES
from formulas.language.tree import Condition, Formula, Operator
from rubricator.core.translation import gettext as _

_QUOTED = r""""(?:[^"]|"")*"|«[^»]*»|[“”„][^“”"]*[“”"]"""
_VALUE = rf"""{_QUOTED}|(?:(?!\.\.)[^\s()（）"«»“”„])+"""
_CONDITION = re.compile(
    rf"(?!(?i:{'|'.join(RESERVED_PREFIXES)}):)(?P<field>{_QUOTED}|{BARE_FIELD.pattern})"
    r"(?P<separator>(?:[:：]|\s*)(?P<operator>[<>]=?)\s*|[:：](?=\S|$))"
    rf"""(?P<first>{_VALUE})?(?:(?P<dots>\.\.)(?P<last>{_QUOTED}|[^\s()（）"«»“”„]+)?)?"""
)


def parse_query(
    text: str, thesaurus: Thesaurus | None, index: TokenIndex | None, get_metadata: Callable[[], MetadataIndex]
) -> Formula:
    """Like `parse_formula`, with conditions. `get_metadata` is called only if `text` may have one."""
    return _QueryBuilder(text, thesaurus, index, get_metadata).build_formula()


def parse_topic_formula(
    text: str, thesaurus: Thesaurus | None, index: TokenIndex | None, get_metadata: Callable[[], MetadataIndex]
) -> Formula:
    """Like `parse_formula`, with a specific error for a condition on an existing field."""
    return _TopicFormulaBuilder(text, thesaurus, index, get_metadata).build_formula()


class _QueryBuilder(FormulaBuilder):
    def __init__(
        self,
        text: str,
        thesaurus: Thesaurus | None,
        index: TokenIndex | None,
        get_metadata: Callable[[], MetadataIndex],
    ) -> None:
        super().__init__(text, thesaurus, index)
        self.get_metadata = get_metadata

    def _iter_tokens(self, start: int = 0) -> Iterator[Token]:
        """Replace the tokens of each condition with one CONDITION token, whose value is the `Condition`."""
        tokens, previous_type = super()._iter_tokens(start), ""
        while (token := next(tokens, None)) is not None:
            match = None if previous_type == "PREFIX" else _CONDITION.match(self.text, token.start_pos or 0)
            if match and (condition := self._read_condition(match)):
                token = Token("CONDITION", condition, match.start(), end_pos=match.end())
                tokens = super()._iter_tokens(match.end())
            previous_type = token.type
            yield token

    def _read_condition(self, match: re.Match[str]) -> Condition | None:
        """Return None if the matched text is ordinary terms."""
        column = self.get_metadata().find_field(unquote_text(match["field"]))
        has_value = match["first"] or match["last"]
        if not has_value and match.end() == len(self.text) and self._is_found_as_terms(match):
            return None
        if column is None:
            self._check_unknown_field(match)
            return None
        if not has_value:
            cause = _("“%(field)s” needs one value, or a value in quotation marks, after it") % {"field": column.name}
            raise self._build_condition_error(cause, match)
        condition = self._build_condition(match, column)
        if value_error := find_condition_error(condition, column):
            raise self._build_condition_error(value_error, match)
        return condition

    def _build_condition(self, match: re.Match[str], column: FieldColumn) -> Condition:
        first, last = (None if value == "*" else value for value in match.group("first", "last"))
        values = tuple(map(unquote_text, filter(None, (first, last))))
        if operator := match["operator"]:
            value = self.text[match.end("separator") : match.end()] if match["dots"] or not values else values[0]
            return Condition(column.name, cast(Operator, operator), (value,))
        if not values:
            return Condition(column.name, "exists", ())
        if match["dots"]:
            literal = Condition(column.name, "text", (self.text[match.end("separator") : match.end()],))
            if match_condition(literal, self.get_metadata()).any():  # such as a path with "../"
                return literal
            return Condition(column.name, ".." if first and last else ">=" if first else "<=", values)
        return Condition(column.name, "text" if match["first"][0] in QUOTATION_MARKS else "equals", values)

    def _check_unknown_field(self, match: re.Match[str]) -> None:
        """Raise `FormulaError`, unless the text is unlike a field (12:30, Chinese prose) or is found as terms."""
        name = unquote_text(match["field"])
        is_like_field = name[:1].isalpha() and "：" not in match["separator"] and (match["first"] or match["last"])
        if is_like_field and not self._is_found_as_terms(match):
            cause = _("There is no metadata field “%(field)s”") % {"field": name[:50]}
            raise self._build_condition_error(cause, match)

    def _is_found_as_terms(self, match: re.Match[str]) -> bool:
        with suppress(FormulaError):
            formula = parse_formula(match[0], self.thesaurus, self.index)
            return self.index is not None and bool(match_formula(formula, self.index, self.thesaurus).any())
        return False

    def _build_condition_error(self, cause: str, match: re.Match[str]) -> FormulaError:
        error = self._build_error(cause, *match.span())
        return FormulaError(f"{error} {describe_fields(self.get_metadata())}", *match.span())


class _TopicFormulaBuilder(_QueryBuilder):
    def _read_condition(self, match: re.Match[str]) -> None:
        if match["first"] and (column := self.get_metadata().find_field(unquote_text(match["field"]))):
            cause = _("A topic’s formula cannot use the metadata field “%(field)s”, since a new text has no metadata")
            raise self._build_error(cause % {"field": column.name}, *match.span())
