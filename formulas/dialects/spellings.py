"""Expansion of a term into the spellings that an engine without a lemmatizer must look for."""

import heapq
import math
from collections import Counter
from typing import NamedTuple

from corpus.thesaurus.thesaurus import Thesaurus
from formulas.dialects.form_index import FormIndex
from formulas.dialects.tokens import lowercase_form, split_tokens
from formulas.language.tree import Term, Words

MAX_GENERATED_SPELLINGS = 400  # for a word or phrase, besides those in the documents
MAX_GENERATED_WORDS = 4000  # in all generated spellings of a term, but each of its phrases gets at least one
_UNSEEN_FORM_COUNT = 0.5  # the pseudocount of a form that only the dictionary has


class Expansion(NamedTuple):
    counts: dict[str, int]  # the occurrences of each spelling in the documents, likeliest spelling first
    is_complete: bool  # whether every combination of known forms is listed


class TermExpander:
    """Caches the forms of each word that it has seen."""

    def __init__(self, form_index: FormIndex, thesaurus: Thesaurus | None) -> None:
        self._form_index = form_index
        self._thesaurus = thesaurus and thesaurus.match_analyzer(form_index.index)
        self._word_forms: dict[str, dict[str, float]] = {}

    def expand_term(self, term: Term) -> Expansion:
        """The scope, count and weight of `term` are ignored. An unknown concept has no spellings."""
        phrases = self._list_phrases(term)
        limit = min(max(MAX_GENERATED_WORDS // max(sum(map(len, phrases)), 1), 1), MAX_GENERATED_SPELLINGS)
        counts: Counter[str] = Counter()
        generated: list[tuple[int, str]] = []
        is_complete = True
        for words in phrases:
            forms = list(map(self._get_word_forms, words))
            observed = self._form_index.count_spellings(words).items()
            counts |= {spelling: count for spelling, count in observed if len(words) > 1 or spelling in forms[0]}
            generated += enumerate(_list_likeliest_combinations(forms, limit))
            is_complete &= math.prod(map(len, forms)) <= limit
        # Sorting by rank interleaves the phrases, so that each keeps its likeliest spelling if the list is truncated.
        generated.sort(key=lambda item: item[0])
        spellings = [
            *sorted(counts, key=lambda spelling: (-counts[spelling], spelling)),
            *(item[1] for item in generated),
        ]
        return Expansion({spelling: counts[spelling] for spelling in spellings if split_tokens(spelling)}, is_complete)

    def _list_phrases(self, term: Term) -> list[tuple[str, ...]]:
        if isinstance(term, Words):
            return [term.lemmas]
        if self._thesaurus is None or (concept := self._thesaurus.find_concept(term.name)) is None:
            return []
        return self._thesaurus.list_phrases(concept)

    def _get_word_forms(self, word: str) -> dict[str, float]:
        if word not in self._word_forms:
            self._word_forms[word] = self._compute_word_forms(word)
        return self._word_forms[word]

    def _compute_word_forms(self, word: str) -> dict[str, float]:
        """Return the smoothed count of each spelling in the documents or the dictionary. There is at least one."""
        index = self._form_index.index
        analyzer, observed = index.analyzer, self._form_index.count_spellings((word,))
        key = analyzer.get_key(word)
        # Several lemmas may share a key, which can be a stem.
        lemmas = {analyzer.lemmatize_word(form) for form in observed if analyzer.get_key(form) == key}
        lemmas |= {analyzer.lemmatize_word(word), index.get_canonical_word(word)}
        inflections = [word, *(form for lemma in sorted(lemmas) for form in analyzer.list_inflections(lemma))]
        counts = dict.fromkeys(map(lowercase_form, inflections), _UNSEEN_FORM_COUNT) | observed
        # A spelling that is mostly another word is dropped, as "us" is for US, if one such as "u.s" remains.
        unambiguous = {
            form: count
            for form, count in counts.items()
            if 2 * observed.get(form, 0) >= self._form_index.get_total_count(form)
        }
        return unambiguous if unambiguous.keys() & observed else counts


def _list_likeliest_combinations(forms: list[dict[str, float]], limit: int) -> list[str]:
    """Return the `limit` phrases of one form per word with the highest product of counts, highest first."""
    beam = [(0.0, "")]
    for counts in forms:
        ranked_forms = sorted(counts, key=counts.__getitem__, reverse=True)
        # Both lists are sorted, so the pair of ranks (i, j) is among the best only if i * j <= limit.
        candidates = (
            (score + math.log(counts[form]), f"{prefix} {form}")
            for rank, (score, prefix) in enumerate(beam, 1)
            for form in ranked_forms[: limit // rank]
        )
        beam = heapq.nlargest(limit, candidates, key=lambda candidate: candidate[0])
    return [phrase[1:] for _, phrase in beam]
