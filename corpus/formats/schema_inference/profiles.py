"""Statistics of a column's values, from which its role is inferred."""

import re
from collections import Counter
from functools import cached_property
from typing import Any

from corpus.formats.cells import convert_to_text
from corpus.formats.label_syntax import MISSING_VALUE
from corpus.formats.labels import parse_boolean
from corpus.formats.limits import MAX_LABEL

MAX_DISTINCT_VALUES = 500
MIN_BOOLEAN_FRACTION = 0.75  # below 1, so that a typo in an indicator column is reported
MIN_LARGE_SAMPLE = 20
MIN_PHRASE_WORDS = 1.75  # on average

_ITEM = re.compile(r"""[^|;,；؛，、،\n\[\]{}<>"]+""")
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"  # Japanese, Chinese and Thai, whose words are counted by length
_WORD = re.compile(rf"[{_UNSPACED}]{{1,3}}|[^\s{_UNSPACED}]+")
_DATE_OR_ADDRESS = re.compile(
    r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{2,4}\b.*|.*\b\d\d?:\d\d:\d\d\b.*|(?:19|20)\d\d|\S+@\S+\.\w+"
)


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


class ColumnProfile:
    """Call `add_value` for every value before reading any property."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add_value(self, value: Any) -> None:
        if len(self._counts) < MAX_DISTINCT_VALUES:
            self._counts[convert_to_text(value)[: 2 * MAX_LABEL].strip()] += 1

    @cached_property
    def values(self) -> Counter[str]:
        """Counts of the values that are not missing, in order of first occurrence."""
        return Counter({value: count for value, count in self._counts.items() if not MISSING_VALUE.fullmatch(value)})

    @cached_property
    def item_counts(self) -> Counter[str]:
        """Counts of the values' comma-separated or list items, which repeat even where whole cells do not."""
        item_counts: Counter[str] = Counter()
        for value, count in self.values.items():
            for item in {item.strip(" '").casefold() for item in _ITEM.findall(value)} - {""}:
                item_counts[item] += count
        return item_counts

    @property
    def distinct_fraction(self) -> float:
        return len(self.item_counts) / max(self.item_counts.total(), 1)

    @property
    def mean_length(self) -> float:
        return sum(len(value) * count for value, count in self.values.items()) / max(self.values.total(), 1)

    @cached_property
    def mean_word_count(self) -> float:
        """Per distinct item."""
        return sum(map(count_words, self.item_counts)) / max(len(self.item_counts), 1)

    @property
    def is_large(self) -> bool:
        return self.values.total() >= MIN_LARGE_SAMPLE

    @property
    def is_categorical(self) -> bool:
        return bool(self.item_counts) and self.distinct_fraction < (0.5 if self.is_large else 0.9)

    @property
    def is_free_text(self) -> bool:
        return not self.is_categorical and self.mean_word_count >= MIN_PHRASE_WORDS

    @property
    def may_contain_headlines(self) -> bool:
        return not self.is_categorical or self.mean_word_count >= MIN_PHRASE_WORDS

    @property
    def has_words(self) -> bool:
        return any(re.search(r"[^\W\d]{2}", item) and len(item) <= MAX_LABEL for item in self.item_counts)

    @property
    def has_dates_or_addresses(self) -> bool:
        return bool(self.values) and all(map(_DATE_OR_ADDRESS.fullmatch, self.values))

    def count_booleans(self, expected: bool) -> int:
        return sum(count for value, count in self._counts.items() if parse_boolean(value) is expected)

    @cached_property
    def is_boolean(self) -> bool:
        boolean_count = self.count_booleans(True) + self.count_booleans(False)
        other_count = sum(count for value, count in self.values.items() if parse_boolean(value) is None)
        return boolean_count > 0 and boolean_count >= MIN_BOOLEAN_FRACTION * (boolean_count + other_count)
