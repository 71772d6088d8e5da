"""Pagination of texts of several megabytes. Character spans are computed only for the displayed window."""

import re
from dataclasses import dataclass
from itertools import islice

import numpy as np

from corpus.text.index import TokenIndex
from corpus.text.tokenizer import iter_word_spans
from formulas.language.highlighter import Span, TermOccurrences, compute_character_spans

TEXT_PAGE_LENGTH = 50_000  # characters; browsers stall on megabytes of highlighted text
_CHECKPOINT_INTERVAL = 64  # words between stored character offsets
_UP_TO_PAGE_BREAK = re.compile(r".{0,1000}\n|\S{0,100}\s")


def compute_page_bounds(text: str) -> list[int]:
    """Page `i` is `text[bounds[i]:bounds[i + 1]]`. It ends at a line break if possible, otherwise at whitespace."""
    breaks = (
        match.end() if (match := _UP_TO_PAGE_BREAK.match(text, position)) else position
        for position in range(TEXT_PAGE_LENGTH, len(text), TEXT_PAGE_LENGTH)
    )
    return [0, *(position for position in breaks if position < len(text)), len(text)]


@dataclass(frozen=True)
class WordOffsets:
    """A sparse map from word indices to character offsets. Building it scans the text, but it is small to cache."""

    checkpoints: np.ndarray  # character offset of every `_CHECKPOINT_INTERVAL`-th word
    page_word_bounds: np.ndarray  # shape (n_pages + 1,): index of each page's first word, then the word count

    @classmethod
    def from_text(cls, text: str) -> WordOffsets:
        starts = np.fromiter((start for start, _ in iter_word_spans(text)), np.int32)
        return cls(starts[::_CHECKPOINT_INTERVAL].copy(), np.searchsorted(starts, compute_page_bounds(text)))


@dataclass
class LongText:
    text: str
    word_offsets: WordOffsets
    index: TokenIndex  # contains only this document
    occurrences: list[TermOccurrences]

    def count_occurrences_per_page(self) -> list[int]:
        """Count each occurrence on the page where it starts."""
        return self._count_per_window(self.word_offsets.page_word_bounds)[1].tolist()

    def find_best_page(self) -> int:
        """Return the 0-based index of the page with the most distinct terms, then the most occurrences."""
        return self._find_best_window(self.word_offsets.page_word_bounds)

    def find_page_spans(self, page_index: int) -> list[Span]:
        return self._find_spans(*self.word_offsets.page_word_bounds[page_index : page_index + 2].tolist())

    def find_snippet_spans(self) -> list[Span]:
        """Return the spans in the best checkpoint interval and its two neighbours."""
        first_word = _CHECKPOINT_INTERVAL * self._find_best_window(
            np.arange(len(self.word_offsets.checkpoints) + 2) * _CHECKPOINT_INTERVAL
        )
        return self._find_spans(max(first_word - _CHECKPOINT_INTERVAL, 0), first_word + 2 * _CHECKPOINT_INTERVAL)

    def _find_best_window(self, bounds: np.ndarray) -> int:
        distinct_terms, occurrence_counts = self._count_per_window(bounds)
        return int(np.where(distinct_terms == distinct_terms.max(), occurrence_counts, -1).argmax())

    def _count_per_window(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, per window of words, the number of distinct non-excluded terms and the number of all occurrences."""
        distinct_terms, occurrence_counts = np.zeros((2, len(bounds) - 1), np.int64)
        for term_occurrences in self.occurrences:
            window_counts = np.diff(np.searchsorted(term_occurrences.starts, bounds + self.index.title_lengths[0]))
            occurrence_counts += window_counts
            distinct_terms += (window_counts > 0) & (term_occurrences.kind != "excluded")
        return distinct_terms, occurrence_counts

    def _find_spans(self, first_word: int, end_word: int) -> list[Span]:
        if first_word >= self.word_offsets.page_word_bounds[-1]:
            return []
        checkpoint, skipped = divmod(first_word, _CHECKPOINT_INTERVAL)
        words = islice(
            iter_word_spans(self.text, int(self.word_offsets.checkpoints[checkpoint])),
            skipped,
            skipped + end_word - first_word,
        )
        title_length = int(self.index.title_lengths[0])
        return compute_character_spans(self.occurrences, title_length + first_word, title_length + end_word, words)
