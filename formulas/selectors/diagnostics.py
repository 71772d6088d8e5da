"""Syntax errors and unknown terms of a formula, for templates/formulas/_diagnostics.html."""

from dataclasses import dataclass

from corpus.models import Collection
from corpus.selectors.snapshots import get_document_set
from corpus.selectors.thesaurus import get_thesaurus
from formulas.language.parser import FormulaError, parse_formula
from formulas.language.printer import to_text
from formulas.language.query_parser import parse_query
from formulas.language.spelling import find_misspellings
from formulas.language.tree import And, Concept, Formula, Not, Or, has_conditions
from formulas.selectors.highlights import TextSegments
from formulas.selectors.metadata import get_metadata_index

ERROR_CONTEXT_LENGTH = 30  # characters displayed on each side of a syntax error


@dataclass
class UnknownTerm:
    """A term that cannot match any document."""

    term: str
    is_concept: bool
    corrections: list[tuple[str, Formula]]  # (replacement term, the formula with that replacement)


def list_unknown_terms(collection: Collection, formula: Formula) -> list[UnknownTerm]:
    metadata = get_metadata_index(collection) if has_conditions(formula) else None
    misspellings = find_misspellings(formula, get_document_set(collection).index, get_thesaurus(collection), metadata)

    def parse_term(text: str) -> Formula:
        return parse_query(text, None, None, lambda: metadata) if metadata else parse_formula(text)

    return [
        UnknownTerm(
            term,
            isinstance(parse_term(term), Concept),
            [(correction, _replace_term(formula, term, parse_term(correction))) for correction in corrections],
        )
        for term, corrections in misspellings
    ]


def highlight_syntax_error(text: str, error: FormulaError) -> TextSegments:
    """Return the segments of `text` around `error`, with the invalid span highlighted."""
    start, end = error.start, min(error.end, error.start + ERROR_CONTEXT_LENGTH)
    prefix = ("… " if start > ERROR_CONTEXT_LENGTH else "") + text[max(0, start - ERROR_CONTEXT_LENGTH) : start]
    suffix = text[end : end + ERROR_CONTEXT_LENGTH] + (" …" if len(text) > end + ERROR_CONTEXT_LENGTH else "")
    return [(prefix, ""), (text[start:end], "excluded"), (suffix, "")]


def _replace_term(formula: Formula, term: str, replacement: Formula) -> Formula:
    match formula:
        case Not(operand):
            return Not(_replace_term(operand, term, replacement))
        case And(operands) | Or(operands):
            return type(formula)(tuple(_replace_term(operand, term, replacement) for operand in operands))
    return replacement if to_text(formula) == term else formula
