"""Why a formula matches one document or does not, in terms of the words that the document has and lacks."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from corpus.text.index import TokenIndex
from corpus.text.tokenizer import has_unspaced_script
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.evaluator import match_formula
from formulas.language.tree import And, Concept, Condition, Formula, Not, Or, Term

MAX_LISTED_TERMS = 5


class FormulaReason(NamedTuple):
    """The terms that determine a formula's result on one document, each in the formula's order."""

    is_match: bool
    present: tuple[Term, ...] = ()
    missing: tuple[Term, ...] = ()
    excluding: tuple[Term, ...] = ()  # negated terms that the document has

    def format_sentences(self, format_name: Callable[[str], str] = str) -> list[str]:
        """Return translated sentences. `format_name` formats each word, phrase or concept name."""
        terms = {
            "present": _format_terms(self.present, format_name),
            "missing": _format_terms(self.missing, format_name),
            "excluding": _format_terms(self.excluding, format_name),
        }
        if self.is_match:
            return [_("Has the topic’s words: %(present)s") % terms] if self.present else []
        sentences = []
        if self.missing:
            template = (
                _("Has %(present)s, but lacks %(missing)s")
                if self.present
                else _("Lacks the topic’s words: %(missing)s")
            )
            sentences.append(template % terms)
        if self.excluding:
            is_only_obstacle = self.present and not self.missing
            template = (
                _("Has %(present)s, but is ruled out by %(excluding)s")
                if is_only_obstacle
                else _("Is ruled out by %(excluding)s")
            )
            sentences.append(template % terms)
        return sentences


def explain_formula(
    formula: Formula, index: TokenIndex, thesaurus: Thesaurus | None, *, is_negated: bool = False
) -> FormulaReason:
    """Explain a match by the alternatives that hold, and a mismatch by the one that is nearest to holding.

    `index` contains one document. With `is_negated`, explain `not formula`.
    """
    match formula:
        case Not(operand):
            return explain_formula(operand, index, thesaurus, is_negated=not is_negated)
        case And(operands) | Or(operands):
            reasons = [explain_formula(operand, index, thesaurus, is_negated=is_negated) for operand in operands]
            if isinstance(formula, And) != is_negated:
                return _merge_reasons(all(reason.is_match for reason in reasons), reasons)
            if matches := [reason for reason in reasons if reason.is_match]:
                return _merge_reasons(True, matches)
            if partial_matches := [reason for reason in reasons if reason.present]:
                return min(partial_matches, key=lambda reason: (len(reason.missing), -len(reason.present)))
            return _merge_reasons(False, reasons)
        case Condition():
            raise TypeError(f"formula={formula!r} is a metadata condition, which a topic's formula cannot contain")
    if match_formula(formula, index, thesaurus)[0]:
        return FormulaReason(False, excluding=(formula,)) if is_negated else FormulaReason(True, present=(formula,))
    return FormulaReason(True) if is_negated else FormulaReason(False, missing=(formula,))


def _merge_reasons(is_match: bool, reasons: list[FormulaReason]) -> FormulaReason:
    def merge_terms(groups: Iterable[tuple[Term, ...]]) -> tuple[Term, ...]:
        return tuple(dict.fromkeys(term for terms in groups for term in terms))

    return FormulaReason(
        is_match,
        merge_terms(reason.present for reason in reasons),
        merge_terms(reason.missing for reason in reasons),
        merge_terms(reason.excluding for reason in reasons),
    )


def _format_terms(terms: tuple[Term, ...], format_name: Callable[[str], str]) -> str:
    listed = ", ".join(_format_term(term, format_name) for term in terms[:MAX_LISTED_TERMS])
    if (omitted_count := len(terms) - MAX_LISTED_TERMS) <= 0:
        return listed
    template = ngettext("%(terms)s and %(count)d more", "%(terms)s and %(count)d more", omitted_count)
    return template % {"terms": listed, "count": omitted_count}


def _format_term(term: Term, format_name: Callable[[str], str]) -> str:
    """State the term's modifiers in words, since assessors do not know the formula syntax."""
    if isinstance(term, Concept):
        name, conditions = term.name, [_("concept")]
    else:
        name, conditions = _join_words(term.lemmas), []
        if term.scope != "anywhere":
            conditions.append(_("in the title") if term.scope == "title" else _("near the start"))
        if term.min_count > 1:
            conditions.append(ngettext("at least %d time", "at least %d times", term.min_count) % term.min_count)
    if term.min_weight > 1:
        conditions.append(_("prominent"))
    return f"{format_name(name)} ({', '.join(conditions)})" if conditions else format_name(name)


def _join_words(words: tuple[str, ...]) -> str:
    return "".join(words) if all(map(has_unspaced_script, words)) else " ".join(words)
