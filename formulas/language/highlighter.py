"""Mapping of term occurrences to character spans in the original text, and snippet selection."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, repeat
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np

from corpus.text.index import TokenIndex
from corpus.text.tokenizer import find_line_break, iter_word_spans
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.evaluator import find_occurrences, is_in_vocabulary, match_formula
from formulas.language.tree import And, Concept, Condition, Formula, Not, Or, Term, Words

SpanKind = Literal["word", "concept", "excluded"]

_PRECEDENCE = {"excluded": 0, "concept": 1, "word": 2}
_NON_WHITESPACE = re.compile(r"\S")


class Span(NamedTuple):
    start: int
    end: int
    kind: SpanKind


class Highlights(NamedTuple):
    """Character spans per field, sorted and disjoint."""

    title: list[Span]
    text: list[Span]


class TermOccurrences(NamedTuple):
    """One term's occurrences in one document, as sorted half-open token ranges."""

    kind: SpanKind
    starts: np.ndarray
    ends: np.ndarray


def find_highlights(
    formula: Formula, title: str, text: str, thesaurus: Thesaurus | None = None, index: TokenIndex | None = None
) -> Highlights:
    """Locate the occurrences that satisfy each term, even if the formula as a whole does not match.

    `index`, if given, must contain only this document.
    """
    index = index or TokenIndex.from_documents([(title, text)])
    occurrences, title_length = find_term_occurrences(formula, index, thesaurus), int(index.title_lengths[0])
    return Highlights(
        compute_character_spans(occurrences, 0, title_length, iter_word_spans(title)),
        compute_character_spans(occurrences, title_length, len(index.tokens), iter_word_spans(text)),
    )


def find_term_occurrences(formula: Formula, index: TokenIndex, thesaurus: Thesaurus | None) -> list[TermOccurrences]:
    """Return the occurrences of each term that appears in the single-document `index`."""
    occurrences = []
    for term, is_negated in set(iter_signed_terms(formula)):
        if isinstance(term, Words):
            if is_in_vocabulary(term, index) and len(starts := find_occurrences(term, index)[1]):
                occurrences.append(
                    TermOccurrences("excluded" if is_negated else "word", starts, starts + len(term.lemmas))
                )
        elif thesaurus and match_formula(term, index, thesaurus)[0]:
            occurrences.append(
                TermOccurrences("excluded" if is_negated else "concept", *_get_concept_ranges(term, index, thesaurus))
            )
    return occurrences


def compute_character_spans(
    occurrences: Sequence[TermOccurrences], first_token: int, end_token: int, words: Iterable[tuple[int, int]]
) -> list[Span]:
    """Convert the occurrences within tokens [first_token, end_token) to character spans.

    `words` are the character offsets of those tokens.
    """
    token_spans: set[Span] = set()
    for kind, starts, ends in occurrences:
        in_range = (ends > first_token) & (starts < end_token)
        token_spans.update(map(Span, starts[in_range].tolist(), ends[in_range].tolist(), repeat(kind)))
    if not token_spans:
        return []
    span_by_token: list[Span | None] = [None] * (min(max(span.end for span in token_spans), end_token) - first_token)
    # Of overlapping occurrences the longer wins: in `bank and not "river bank"` it determines the result.
    for span in sorted(token_spans, key=lambda span: (span.end - span.start, _PRECEDENCE[span.kind], -span.start)):
        start, end = max(span.start, first_token) - first_token, min(span.end, end_token) - first_token
        span_by_token[start:end] = [span] * (end - start)
    spans = []
    for token_span, group in groupby(zip(span_by_token, words, strict=False), key=itemgetter(0)):
        if token_span:
            span_words = [word for _, word in group]
            spans.append(Span(span_words[0][0], span_words[-1][1], token_span.kind))
    return spans


def split_into_segments(
    text: str, spans: Sequence[Span], start: int = 0, end: int | None = None
) -> list[tuple[str, str]]:
    """Split `text[start:end]` into (substring, kind) segments, with kind "" outside `spans`."""
    end = len(text) if end is None else end
    segments: list[tuple[str, str]] = []
    for span in spans:
        left, right = max(span.start, start), min(span.end, end)
        if left < right:
            segments += [(text[start:left], ""), (text[left:right], span.kind)]
            start = right
    return [(segment, kind) for segment, kind in [*segments, (text[start:end], "")] if segment]


def build_snippet(text: str, spans: Sequence[Span], length: int = 300) -> list[tuple[str, str]]:
    """Return the segments of the best window of at most `length` characters, with an ellipsis at truncated ends."""
    window_start, window_end = _find_best_window(text, spans, length)
    # One third of the padding precedes the highlights, since the context after them is more useful.
    start = max(0, min(window_start - (length - (window_end - window_start)) // 3, len(text) - length))
    end = min(start + length, len(text))
    if start > 0:
        gap = find_line_break(text, start - 1, window_start)
        start = max(gap[1], start) if gap else window_start
    if end < len(text):
        gap = find_line_break(text, max(window_end, start + 1), end + 1, last=True)
        end = gap[0] if gap else window_end or end
    prefix = [("… ", "")] if _NON_WHITESPACE.search(text, 0, start) else []
    suffix = [(" …", "")] if _NON_WHITESPACE.search(text, end) else []
    return prefix + split_into_segments(text, spans, start, end) + suffix


def iter_signed_terms(formula: Formula, is_negated: bool = False) -> Iterator[tuple[Term, bool]]:
    """Yield each term with its polarity: true if it is under an odd number of negations."""
    match formula:
        case Not(operand):
            yield from iter_signed_terms(operand, not is_negated)
        case And(operands) | Or(operands):
            for operand in operands:
                yield from iter_signed_terms(operand, is_negated)
        case Condition():
            return  # it has no occurrences in the text
        case _:
            yield formula, is_negated


def _get_concept_ranges(term: Concept, index: TokenIndex, thesaurus: Thesaurus) -> np.ndarray:
    """Return the token starts and ends, shape (2, n_occurrences)."""

    def compute_ranges() -> np.ndarray:
        concept, title_length = thesaurus.find_concept(term.name), int(index.title_lengths[0])
        assert concept is not None
        keys, analyzed = np.array(index.vocabulary, object)[index.tokens].tolist(), thesaurus.match_analyzer(index)
        text_ranges = [
            (title_length + start, title_length + end)
            for start, end in analyzed.find_spans(keys[title_length:], concept)
        ]
        title_ranges = analyzed.find_spans(keys[:title_length], concept)
        return np.array(sorted(title_ranges + text_ranges), np.int64).reshape(-1, 2).T

    return index.get_or_compute(("concept_ranges", term.name, thesaurus), compute_ranges)


def _find_best_window(text: str, spans: Sequence[Span], length: int) -> tuple[int, int]:
    """Return the bounds of the spans within `length` that have the most distinct non-excluded words, then spans."""
    ends = [span.end for span in spans]
    best_score, bounds = (0, 0), (0, 0)
    for position, first in enumerate(spans):
        window = spans[position : bisect_right(ends, first.start + length)] or [first]
        score = len({text[start:end].lower() for start, end, kind in window if kind != "excluded"}), len(window)
        if score > best_score:
            best_score, bounds = score, (first.start, min(window[-1].end, first.start + length))
    return bounds
