"""Translation of a formula into a dialect, with what is lost and how many documents that affects."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from corpus.thesaurus.thesaurus import Thesaurus
from formulas.dialects.approximation import BitsetBuilder, choose_substitutes
from formulas.dialects.base import Dialect
from formulas.dialects.form_index import FormIndex
from formulas.dialects.spellings import TermExpander
from formulas.language.evaluator import match_formula, pack_to_integer
from formulas.language.printer import to_text
from formulas.language.tree import Formula, Term, Words, depends_on_case_or_symbols
from rubricator.core.translation import gettext as _


class _Spellings(NamedTuple):
    """A term's query finds the documents that have any of `included` and none of `excluded`."""

    included: list[str]
    excluded: list[str]


@dataclass(frozen=True)
class Translation:
    query: Any  # a string, or a JSON object
    notes: list[str]  # user-facing reasons why the query is not equivalent to the formula
    document_count: int  # documents that the counts below are taken from
    matched_count: int  # found by the formula
    missed_count: int  # found by the formula only
    extra_count: int  # found by the query only

    @property
    def differing_count(self) -> int:
        return self.missed_count + self.extra_count


class FormulaTranslator:
    """Translates formulas over one set of documents. Caches each term's expansion and matches."""

    def __init__(self, dialect: Dialect[Any], form_index: FormIndex, thesaurus: Thesaurus | None = None) -> None:
        self._dialect, self._form_index, self._thesaurus = dialect, form_index, thesaurus
        self._expand_term = cache(TermExpander(form_index, thesaurus).expand_term)
        self._match_formula = cache(self._compute_bitset)
        self._get_exclusions = cache(self._compute_exclusions)

    def translate_formula(self, formula: Formula) -> Translation:
        document_count = len(self._form_index.index)
        substitutes = choose_substitutes(formula, self._match_formula, document_count)
        spellings = self._select_spellings(formula, substitutes)
        query = self._build_query(formula, substitutes, spellings)
        bitsets = {
            term: self._match_spellings(term, included) & ~self._match_spellings(term, excluded)
            for term, (included, excluded) in spellings.items()
        }
        term_bitsets = {term: bitsets[substitute] for term, substitute in substitutes.items() if substitute}
        # A formula that matches a document without words has a match-all clause in its query.
        needs_initials = not self._dialect.has_match_all and BitsetBuilder(1).build_query(
            formula, lambda term: None, ()
        )
        universe = self._form_index.initials_bitset if needs_initials else (1 << document_count) - 1
        expected = self._match_formula(formula)
        actual = BitsetBuilder(universe).build_query(formula, term_bitsets.get, ())
        notes = [*_iter_substitution_notes(substitutes), *self._iter_spelling_notes(spellings, bitsets)]
        if needs_initials:
            notes.append(
                _(
                    "The engine cannot search for an absence alone, so the query starts from the documents that have "
                    "a word with a common first letter. It misses an empty document."
                )
            )
        if not self._dialect.is_within_limits(query):
            notes.append(_("The query is too long for the engine’s default limits. Shorten the formula."))
        counts = (bitset.bit_count() for bitset in (expected, expected & ~actual, actual & ~expected))
        return Translation(query, notes, document_count, *counts)

    def _compute_bitset(self, formula: Formula) -> int:
        return pack_to_integer(match_formula(formula, self._form_index.index, self._thesaurus))

    def _match_spellings(self, term: Term, spellings: Iterable[str]) -> int:
        return self._form_index.match_spellings(spellings, "title" if _is_title_only(term) else "anywhere")

    def _compute_exclusions(self, term: Term) -> dict[str, int]:
        """Return the longer words to subtract from the matches of `term`, with the net documents corrected."""
        spellings, expected = self._expand_term(term).counts, self._match_formula(term)
        actual, exclusions = self._match_spellings(term, spellings), {}
        if actual & ~expected:
            for word in dict.fromkeys(chain.from_iterable(map(self._form_index.list_containing_words, spellings))):
                removed = actual & self._match_spellings(term, [word])
                if (gain := (removed & ~expected).bit_count() - (removed & expected).bit_count()) > 0:
                    actual, exclusions[word] = actual & ~removed, gain
        return exclusions

    def _select_spellings(self, formula: Formula, substitutes: dict[Term, Term | None]) -> dict[Term, _Spellings]:
        """Return as many spellings as the engine's limits allow: each term's first, then the most frequent."""
        terms = list(dict.fromkeys(filter(None, substitutes.values())))
        entries = sorted(
            (
                ((is_excluded or rank > 0, -count, rank), term, is_excluded, spelling)
                for term in terms
                for is_excluded, counts in ((False, self._expand_term(term).counts), (True, self._get_exclusions(term)))
                for rank, (spelling, count) in enumerate(counts.items())
            ),
            key=itemgetter(0),
        )

        def take_spellings(count: int) -> dict[Term, _Spellings]:
            spellings = {term: _Spellings([], []) for term in terms}
            for _priority, term, is_excluded, spelling in entries[:count]:
                (spellings[term].excluded if is_excluded else spellings[term].included).append(spelling)
            return spellings

        def exceeds_limits(count: int) -> bool:
            return not self._dialect.is_within_limits(self._build_query(formula, substitutes, take_spellings(count)))

        if not exceeds_limits(len(entries)):
            return take_spellings(len(entries))
        min_count = sum(bool(self._expand_term(term).counts) for term in terms)
        return take_spellings(bisect_left(range(len(entries)), True, lo=min_count + 1, key=exceeds_limits) - 1)

    def _build_query(
        self, formula: Formula, substitutes: dict[Term, Term | None], spellings: dict[Term, _Spellings]
    ) -> Any:
        dialect = self._dialect

        def build_term(term: Term) -> Any:
            if (substitute := substitutes[term]) is None or not spellings[substitute].included:
                return None
            query, *excluded = (
                dialect.build_phrases(phrases, _is_title_only(substitute))
                for phrases in spellings[substitute]
                if phrases
            )
            return dialect.build_intersection([query], excluded) if excluded else query

        initials = () if dialect.has_match_all else self._form_index.initials
        return dialect.finalize_query(dialect.build_query(formula, build_term, initials))

    def _iter_spelling_notes(self, spellings: dict[Term, _Spellings], bitsets: dict[Term, int]) -> Iterator[str]:
        unknown, truncated, retokenized = [], [], []
        for term, (included, excluded) in spellings.items():
            expansion, expected = self._expand_term(term), self._match_formula(term)
            is_truncated = not expansion.is_complete or len(included) < len(expansion.counts)
            unknown += [] if included else [term]
            truncated += [term] if is_truncated else []
            is_different = bitsets[term] & ~expected or (bitsets[term] != expected and not is_truncated)
            retokenized += [term] if is_different or excluded or _has_case_or_symbol_word(term) else []
        messages = (
            (unknown, _("These match nothing, since the thesaurus has no words for them: %(terms)s.")),
            (truncated, _("To keep the query within limits, the rarest forms of these are left out: %(terms)s.")),
            (retokenized, _("The engine ignores case and splits words in its own way, which affects: %(terms)s.")),
        )
        yield from (message % {"terms": ", ".join(map(to_text, terms))} for terms, message in messages if terms)


def _iter_substitution_notes(substitutes: dict[Term, Term | None]) -> Iterator[str]:
    replaced = [
        f"{to_text(term)} → {to_text(substitute)}"
        for term, substitute in substitutes.items()
        if substitute and substitute != term
    ]
    if replaced:
        yield _("The query cannot express these, so they are replaced: %(terms)s.") % {"terms": ", ".join(replaced)}
    if omitted := [to_text(term) for term, substitute in substitutes.items() if substitute is None]:
        yield _("The query cannot express these, so they match nothing: %(terms)s.") % {"terms": ", ".join(omitted)}


def _is_title_only(term: Term) -> bool:
    return isinstance(term, Words) and term.scope == "title"


def _has_case_or_symbol_word(term: Term) -> bool:
    return isinstance(term, Words) and any(map(depends_on_case_or_symbols, term.lemmas))
