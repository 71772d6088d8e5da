"""Parsing what a user typed for a collection: a formula, or in search also text pasted from a document."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from corpus.models import Collection, Content
from corpus.selectors.snapshots import get_document_set
from corpus.selectors.thesaurus import get_thesaurus
from corpus.text.index import TokenIndex
from corpus.text.tokenizer import has_unspaced_script
from formulas.language.evaluator import match_formula
from formulas.language.parser import MAX_LENGTH, FormulaError
from formulas.language.printer import OPERATORS
from formulas.language.query_parser import parse_query, parse_topic_formula
from formulas.language.tree import (
    EMPTY_FORMULA,
    Formula,
    Words,
    build_conjunction,
    has_conditions,
    iter_leaves,
    iter_terms,
)
from formulas.selectors.metadata import get_metadata_index

MAX_COMPARED_DOCUMENTS = 30  # for each reading of a pasted text
_SENTENCE_PUNCTUATION = re.compile(r"[^\W\d_]{2}(?:[.!?…]\s*$|,\s)")  # not the dot of "U.S."


def parse_user_formula(collection: Collection, text: str) -> Formula:
    """Parse a topic's formula, and spell its words and concepts as the collection's learned formulas do."""
    return _parse_text(collection, text, parse_topic_formula)


def match_query(collection: Collection, formula: Formula) -> np.ndarray:
    """Return a new mask over `get_document_set`. `formula` may have metadata conditions."""
    metadata = get_metadata_index(collection) if has_conditions(formula) else None
    return match_formula(formula, get_document_set(collection).index, get_thesaurus(collection), metadata)


def parse_search_query(collection: Collection, query: str) -> Formula:
    """Parse `query` as a formula, unless that would miss a document that contains it verbatim.

    Pasted text has dashes, brackets and the word "not". A query whose terms are all joined by operators stays a
    formula, as `oil not gas` does, unless it is a document's whole title or is punctuated as a sentence. So do
    metadata conditions without words, if any document matches them.
    """
    try:
        formula = _parse_text(collection, query, parse_query)
    except FormulaError:
        if len(query) <= MAX_LENGTH and (reading := _find_verbatim_reading(collection, query, EMPTY_FORMULA, False)):
            return reading
        raise
    if formula == EMPTY_FORMULA:
        return formula
    operator_count = sum(word in OPERATORS for word in query.lower().split())
    is_prose = has_unspaced_script(query) or _SENTENCE_PUNCTUATION.search(query)
    is_explicit = len(list(iter_leaves(formula))) <= operator_count + 1 and not is_prose
    is_title_only = is_explicit if any(iter_terms(formula)) else bool(match_query(collection, formula).any())
    return _find_verbatim_reading(collection, query, formula, is_title_only) or formula


def _parse_text(collection: Collection, text: str, parse: Callable[..., Formula]) -> Formula:
    if not text.strip():
        return EMPTY_FORMULA  # without loading the index
    index = get_document_set(collection).index
    return parse(text, get_thesaurus(collection), index, partial(get_metadata_index, collection))


def _find_verbatim_reading(collection: Collection, query: str, formula: Formula, title_only: bool) -> Formula | None:
    """Return the narrowest reading of `query` as plain words that finds it verbatim where `formula` does not."""
    document_set, expected = get_document_set(collection), _normalize_text(query)
    index = document_set.index
    is_candidate = ~match_query(collection, formula)
    for reading in _iter_readings(index, query, title_only):
        rows = (match_formula(reading, index) & is_candidate).nonzero()[0][:MAX_COMPARED_DOCUMENTS]
        is_candidate[rows] = False
        contents = Content.objects.filter(pk__in=document_set.content_ids[rows].tolist())
        if title_only:
            is_found = expected in map(_normalize_text, contents.values_list("title", flat=True))
        else:
            pairs = contents.values_list("title", "text").iterator(chunk_size=5)
            is_found = any(expected in _normalize_text(f"{title} {text}") for title, text in pairs)
        if is_found:
            return reading
    return None


def _iter_readings(index: TokenIndex, query: str, title_only: bool) -> Iterator[Formula]:
    forms = index.analyzer.extract_word_forms(query)
    words = tuple(map(index.get_canonical_word, forms))
    # In an uppercase headline, "OFF" is indexed as a stop word and not as an acronym.
    lowercase_words = tuple(index.get_canonical_word(index.analyzer.lowercase(form)) for form in forms)
    for phrase in dict.fromkeys([words, lowercase_words]):
        if phrase:
            yield Words(phrase, "title" if title_only else "anywhere")
    # A selection may start or end inside a word, and may run from the title into the text.
    if len(words) > 2 and not title_only:
        yield from map(Words, (words[:-1], words[1:], words[1:-1]))
        inner_words = [word for word in dict.fromkeys(lowercase_words[1:-1]) if word not in index.analyzer.stop_words]
        if known_words := [word for word in inner_words if index.find_word(word) >= 0]:
            yield build_conjunction(Words((word,)) for word in known_words)


def _normalize_text(text: str) -> str:
    return " ".join(text.split()).casefold()
