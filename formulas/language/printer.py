"""Canonical text of a formula, which parses back to the same tree."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from formulas.language.tree import And, Concept, Condition, Formula, Not, Or, Words, get_conjuncts

OPERATORS = {"and": "and", "и": "and", "or": "or", "или": "or", "not": "not", "не": "not"}
RESERVED_PREFIXES = ("title", "lead", "concept")  # a metadata field with such a name must be quoted
BARE_FIELD = re.compile(r'[^\s()（）"«»“”„*@|:：<>=]+')
BARE_VALUE = re.compile(r'(?![<>=]|\*$|.*\.\.)[^\s()（）"«»“”„]+')  # parses as an equality without quotes


class FormulaToken(NamedTuple):
    kind: Literal["operator", "bracket", "word", "concept", "modifier", "space"]
    text: str


_SPACE = FormulaToken("space", " ")


def to_text(formula: Formula) -> str:
    return "".join(token.text for token in tokenize_formula(formula))


def to_multiline_text(formula: Formula) -> str:
    """Like `to_text`, with one conjunct per line."""
    return "\nor ".join(map(to_text, get_conjuncts(formula)))


def tokenize_formula(formula: Formula) -> list[FormulaToken]:
    """Return the canonical text as typed tokens, for syntax highlighting."""
    return list(_iter_tokens(formula))


def _iter_tokens(formula: Formula) -> Iterator[FormulaToken]:
    match formula:
        case And(operands) | Or(operands):
            operator = FormulaToken("operator", "and" if isinstance(formula, And) else "or")
            for position, operand in enumerate(operands):
                if position:
                    yield from (_SPACE, operator, _SPACE)
                yield from _iter_operand_tokens(operand)
        case Not(operand):
            yield from (FormulaToken("operator", "not"), _SPACE, *_iter_operand_tokens(operand))
        case Words(lemmas, scope, min_count, min_weight):
            if scope != "anywhere":
                yield FormulaToken("modifier", f"{scope}:")
            text = " ".join(lemmas)
            yield FormulaToken("word", _quote_text(text) if len(lemmas) > 1 or text.lower() in OPERATORS else text)
            if min_count > 1:
                yield FormulaToken("modifier", f"*{min_count}")
            if min_weight:
                yield FormulaToken("modifier", f"@{min_weight}")
        case Concept(name, min_weight):
            yield from (FormulaToken("modifier", "concept:"), FormulaToken("concept", _quote_text(name)))
            if min_weight:
                yield FormulaToken("modifier", f"@{min_weight}")
        case Condition(field):
            is_bare = BARE_FIELD.fullmatch(field) and field.lower() not in RESERVED_PREFIXES
            yield FormulaToken("modifier", f"{field if is_bare else _quote_text(field)}:")
            yield FormulaToken("word", _format_comparison(formula))


def _format_comparison(condition: Condition) -> str:
    values = [value if BARE_VALUE.fullmatch(value) else _quote_text(value) for value in condition.values]
    match condition.operator:
        case "exists":
            return "*"
        case "text":
            return _quote_text(condition.values[0])
        case "equals" | "..":
            return "..".join(values)
        case operator:
            return operator + values[0]


def _iter_operand_tokens(formula: Formula) -> Iterator[FormulaToken]:
    if isinstance(formula, And | Or):
        yield from (FormulaToken("bracket", "("), *_iter_tokens(formula), FormulaToken("bracket", ")"))
    else:
        yield from _iter_tokens(formula)


def _quote_text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
