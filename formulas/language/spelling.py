"""Detection of terms that cannot match, with spelling corrections."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from corpus.text.index import TokenIndex
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.conditions import find_similar_conditions
from formulas.language.evaluator import get_lemma_frequencies, match_formula
from formulas.language.metadata_index import MetadataIndex
from formulas.language.printer import to_text
from formulas.language.tree import Concept, Condition, Formula, Term, Words, iter_leaves

MAX_CORRECTIONS = 5  # per term
MAX_CORRECTED_TERMS = 10  # per formula, since each fuzzy search scans the whole vocabulary
_MAX_UNKNOWN_LEMMAS = 3  # a phrase with more unknown lemmas is not treated as a misspelling


class Misspelling(NamedTuple):
    """A term's canonical text and its possible replacements, most likely first."""

    term_text: str
    corrections: list[str]


def find_misspellings(
    formula: Formula, index: TokenIndex, thesaurus: Thesaurus | None = None, metadata: MetadataIndex | None = None
) -> list[Misspelling]:
    """Return the distinct leaves, in order, whose lemma, concept or metadata value does not exist."""
    unknown_terms = [
        term for term in dict.fromkeys(iter_leaves(formula)) if _is_unknown(term, index, thesaurus, metadata)
    ]
    return [
        Misspelling(
            to_text(term),
            list(map(to_text, _find_similar_terms(term, index, thesaurus, metadata)))
            if position < MAX_CORRECTED_TERMS
            else [],
        )
        for position, term in enumerate(unknown_terms)
    ]


def _is_unknown(
    term: Term | Condition, index: TokenIndex, thesaurus: Thesaurus | None, metadata: MetadataIndex | None
) -> bool:
    if isinstance(term, Condition):
        return term.is_equality and not match_formula(term, index, thesaurus, metadata).any()
    if isinstance(term, Concept):
        return thesaurus is None or thesaurus.find_concept(term.name) is None
    return not all(_get_frequency(lemma, index) for lemma in term.lemmas)


def _find_similar_terms(
    term: Term | Condition, index: TokenIndex, thesaurus: Thesaurus | None, metadata: MetadataIndex | None
) -> Sequence[Formula]:
    if isinstance(term, Condition):
        return find_similar_conditions(term, metadata, MAX_CORRECTIONS) if metadata else []
    if isinstance(term, Words):
        return _find_similar_words(term, index)
    names = [] if thesaurus is None else thesaurus.names
    candidates = process.extract(
        term.name, names, scorer=fuzz.ratio, processor=str.lower, limit=MAX_CORRECTIONS, score_cutoff=60
    )
    return [replace(term, name=name) for name, _, _ in candidates]


def _find_similar_words(term: Words, index: TokenIndex) -> list[Words]:
    """Vary the first unknown lemma over its corrections, and replace each other one with its best correction."""
    unknown_lemmas = [lemma for lemma in dict.fromkeys(term.lemmas) if not _get_frequency(lemma, index)]
    if len(unknown_lemmas) > _MAX_UNKNOWN_LEMMAS:
        return []
    similar = {lemma: _find_similar_lemmas(lemma, index) for lemma in unknown_lemmas}
    if not all(similar.values()):
        return []
    substitutions = [
        {lemma: similar[lemma][0] for lemma in unknown_lemmas} | {unknown_lemmas[0]: choice}
        for choice in similar[unknown_lemmas[0]]
    ]
    return [
        replace(term, lemmas=tuple(substitution.get(lemma, lemma) for lemma in term.lemmas))
        for substitution in substitutions
    ]


def _find_similar_lemmas(lemma: str, index: TokenIndex) -> list[str]:
    """Rank by edit distance (optimal string alignment), then by frequency, since rare lemmas are often typos."""
    max_distance = 0 if len(lemma) <= 2 else 1 if len(lemma) <= 4 else 2  # short words have too many neighbours
    candidates = process.extract(lemma.lower(), index.words, scorer=OSA.distance, limit=None, score_cutoff=max_distance)
    ranked = sorted(
        (distance, -count, candidate)
        for candidate, distance, _ in candidates
        if (count := _get_frequency(candidate, index))
    )
    return [candidate for _, _, candidate in ranked[:MAX_CORRECTIONS]]


def _get_frequency(lemma: str, index: TokenIndex) -> int:
    """Return the occurrence count. A subset index keeps the full vocabulary, so a listed lemma may have 0."""
    word_id = index.find_word(lemma)
    return get_lemma_frequencies(index)[word_id] if word_id >= 0 else 0
