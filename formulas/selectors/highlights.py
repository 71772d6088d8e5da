"""Documents with a formula's terms highlighted, as segments for the `marked` template filter."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.urls import reverse

from corpus.models import Content, Document
from corpus.selectors.indexes import read_content_index
from corpus.text.index import TokenIndex
from corpus.text.tokenizer import iter_word_spans
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.highlighter import (
    build_snippet,
    compute_character_spans,
    find_highlights,
    find_term_occurrences,
    split_into_segments,
)
from formulas.language.long_text import TEXT_PAGE_LENGTH, LongText, WordOffsets, compute_page_bounds
from formulas.language.tree import Formula
from rubricator.core.cache import memoize

SNIPPET_LENGTH = 320  # characters
WORD_OFFSETS_CACHE_SIZE = 500

TextSegments = list[tuple[str, str]]  # (text, span kind or "")


@dataclass
class TextPagination:
    """Navigation between the pages of a long text, for templates/formulas/_full_text.html."""

    url: str  # takes the page number in the query parameter `part`
    page_number: int  # 1-based
    occurrence_counts: list[int]  # term occurrences per page

    @property
    def next_page_with_terms(self) -> int | None:
        """The number of the next page with an occurrence, wrapping around after the last."""
        page_numbers = [number for number, count in enumerate(self.occurrence_counts, 1) if count]
        first = page_numbers[0] if page_numbers else None
        return next((number for number in page_numbers if number > self.page_number), first)


@dataclass
class HighlightedDocument:
    document: Document
    title: TextSegments
    text: TextSegments
    is_truncated: bool = False
    pagination: TextPagination | None = None

    @classmethod
    def from_snippet(cls, document: Document, formula: Formula, thesaurus: Thesaurus | None) -> HighlightedDocument:
        """Highlight the title and the snippet with the most distinct terms."""
        title, text = document.content.title, document.content.text
        if len(text) > TEXT_PAGE_LENGTH:
            title_segments, long_text = _analyze_long_text(document, formula, thesaurus)
            segments = build_snippet(text, long_text.find_snippet_spans(), SNIPPET_LENGTH)
            return cls(document, title_segments, segments, is_truncated=True)
        spans = find_highlights(formula, title, text, thesaurus, get_document_index(document))
        if is_truncated := len(text) > SNIPPET_LENGTH:
            segments = build_snippet(text, spans.text, SNIPPET_LENGTH)
        else:
            segments = split_into_segments(text, spans.text)
        return cls(document, split_into_segments(title, spans.title), segments, is_truncated)

    @classmethod
    def from_full_text(
        cls,
        document: Document,
        formula: Formula,
        thesaurus: Thesaurus | None,
        page_number: int | None = None,
        **query: Any,
    ) -> HighlightedDocument:
        """Highlight the full text, or one page of a long text: by default the one with the most distinct terms.

        `query` holds the URL parameters from which the view of the other pages rebuilds `formula`.
        """
        title, text = document.content.title, document.content.text
        if len(text) <= TEXT_PAGE_LENGTH:
            spans = find_highlights(formula, title, text, thesaurus, get_document_index(document))
            return cls(document, split_into_segments(title, spans.title), split_into_segments(text, spans.text))
        title_segments, long_text = _analyze_long_text(document, formula, thesaurus)
        bounds = compute_page_bounds(text)
        page_number = min(page_number or long_text.find_best_page() + 1, len(bounds) - 1)
        page_spans = long_text.find_page_spans(page_number - 1)
        segments = split_into_segments(text, page_spans, bounds[page_number - 1], bounds[page_number])
        url = reverse("document-text", args=[document.collection_id, document.pk], query=query)
        pagination = TextPagination(url, page_number, long_text.count_occurrences_per_page())
        return cls(document, title_segments, segments, pagination=pagination)

    @classmethod
    def from_plain_text(cls, document: Document, url: str, page_number: int | None = None) -> HighlightedDocument:
        """Paginate the text without highlights. `url` serves the other pages."""
        title, text = document.content.title, document.content.text
        bounds = compute_page_bounds(text)
        page_count = len(bounds) - 1
        page_number = min(page_number or 1, page_count)
        segments = split_into_segments(text, [], bounds[page_number - 1], bounds[page_number])
        pagination = TextPagination(url, page_number, [0] * page_count) if page_count > 1 else None
        return cls(document, split_into_segments(title, []), segments, pagination=pagination)


def _get_content_key(content: Content) -> tuple[UUID, int]:
    return content.segment_id, content.pk


def get_document_index(document: Document) -> TokenIndex:
    """Return a single-document index in the collection's current language."""
    return get_content_index(document.content, document.collection.language)


@memoize(4000, reserved_entries=2, key=lambda content, language: (*_get_content_key(content), language))
def get_content_index(content: Content, language: str) -> TokenIndex:
    """Return a single-document index. A long text's tokens are read from its stored segment, not recomputed."""
    if len(content.text) > TEXT_PAGE_LENGTH:
        return read_content_index(content, language)
    return TokenIndex.from_documents([(content.title, content.text)], language)


@memoize(WORD_OFFSETS_CACHE_SIZE, key=_get_content_key)
def get_word_offsets(content: Content) -> WordOffsets:
    return WordOffsets.from_text(content.text)


def _analyze_long_text(
    document: Document, formula: Formula, thesaurus: Thesaurus | None
) -> tuple[TextSegments, LongText]:
    """Return the highlighted title, and the text with its term occurrences."""
    content, index = document.content, get_document_index(document)
    occurrences = find_term_occurrences(formula, index, thesaurus)
    title_spans = compute_character_spans(occurrences, 0, index.title_lengths[0], iter_word_spans(content.title))
    long_text = LongText(content.text, get_word_offsets(content), index, occurrences)
    return split_into_segments(content.title, title_spans), long_text
