"""The immutable syntax tree of a formula."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

LEAD_WORD_COUNT = 40  # the lead is the title plus the first words of the text, counting stop words

Scope = Literal["anywhere", "title", "lead"]
# "text" compares a quoted value as text. "equals" also compares it as a number, and as a year, month or day.
Operator = Literal["equals", "text", "exists", "<", "<=", ">", ">=", ".."]


@dataclass(frozen=True)
class Words:
    """A word, or a phrase of consecutive words that does not cross from the title into the text.

    The words are real ones, not stems. The index that they are matched against analyzes them.
    """

    lemmas: tuple[str, ...]
    scope: Scope = "anywhere"  # a phrase is in the lead if it starts there
    min_count: int = 1  # occurrences within `scope`
    min_weight: int = 0  # the paper's LEM threshold, 0 to 100; single lemmas only


@dataclass(frozen=True)
class Concept:
    """A thesaurus concept, identified by its unique name."""

    name: str
    min_weight: int = 0  # the paper's TERM threshold, 0 to 100


@dataclass(frozen=True)
class Condition:
    """A test of a metadata field. Only search queries have them: a new text has no metadata."""

    field: str
    operator: Operator
    values: tuple[str, ...]  # as typed: none for "exists", two for "..", otherwise one

    @property
    def is_equality(self) -> bool:
        return self.operator in ("equals", "text")


@dataclass(frozen=True)
class Not:
    operand: Formula


@dataclass(frozen=True)
class And:
    operands: tuple[Formula, ...]


@dataclass(frozen=True)
class Or:
    operands: tuple[Formula, ...]


Term = Words | Concept
Formula = Term | Condition | Not | And | Or

EMPTY_FORMULA = Or(())  # matches no document and prints as an empty string


def build_conjunction(operands: Iterable[Formula]) -> Formula:
    """Join `operands` with `and`, flattening nested conjunctions. A single operand is returned as is."""
    flattened = tuple(
        child for operand in operands for child in (operand.operands if isinstance(operand, And) else [operand])
    )
    return flattened[0] if len(flattened) == 1 else And(flattened)


def build_disjunction(operands: Iterable[Formula]) -> Formula:
    """Join `operands` with `or`, flattening nested disjunctions. A single operand is returned as is."""
    flattened = tuple(child for operand in operands for child in get_conjuncts(operand))
    return flattened[0] if len(flattened) == 1 else Or(flattened)


def get_conjuncts(formula: Formula) -> tuple[Formula, ...]:
    """Return the operands of the top-level `or`, or the formula itself if it has none."""
    return formula.operands if isinstance(formula, Or) else (formula,)


def iter_terms(formula: Formula) -> Iterator[Term]:
    """Yield the words and concepts from left to right, including duplicates."""
    return (leaf for leaf in iter_leaves(formula) if not isinstance(leaf, Condition))


def depends_on_case_or_symbols(word: str) -> bool:
    """Whether `word` is one such as IT, c++ or .net, which search engines cannot tell from it, c or net."""
    return word.isupper() or word.endswith(("+", "#")) or word.startswith(".")


def has_conditions(formula: Formula) -> bool:
    return any(isinstance(leaf, Condition) for leaf in iter_leaves(formula))


def iter_leaves(formula: Formula) -> Iterator[Term | Condition]:
    """Yield the terms and conditions from left to right, including duplicates."""
    match formula:
        case Not(operand):
            yield from iter_leaves(operand)
        case And(operands) | Or(operands):
            for operand in operands:
                yield from iter_leaves(operand)
        case _:
            yield formula
