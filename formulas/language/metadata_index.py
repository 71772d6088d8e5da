"""Documents' metadata as columns of arrays, for filtering without reading any document."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from corpus.formats.record import make_name_key, normalize_name
from formulas.language.metadata_values import DAY_UNIT, MONTH_UNIT, ValueKind, iter_field_values, parse_value
from rubricator.core.arrays import find_sorted_indices

MAX_FIELDS = 1000  # per segment; the most frequent are indexed
MAX_COMMON_VALUES = 100  # per field; only their texts are retained, and the other values are only hashes
MAX_COMMON_VALUE_LENGTH = 200  # characters


class ValueCount(NamedTuple):
    text: str
    document_count: int


@dataclass(eq=False)
class FieldColumn:
    """One field's values. Each array is (entries,), with an entry for each distinct value of each document."""

    name: str
    rows: np.ndarray  # content ids in a segment; document rows in a `MetadataIndex`
    hashes: np.ndarray  # int64, see `hash_value`
    kinds: np.ndarray  # int8, a `ValueKind`
    numbers: np.ndarray  # float64, the number or the packed date
    text_by_hash: dict[int, str]

    @cached_property
    def document_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.rows)))

    @cached_property
    def present_kinds(self) -> set[ValueKind]:
        return set(map(ValueKind, np.flatnonzero(np.bincount(self.kinds)).tolist()))

    @cached_property
    def common_values(self) -> list[ValueCount]:
        """The most frequent values, by descending frequency."""
        known_hashes = np.fromiter(self.text_by_hash, np.int64)
        sorted_hashes = np.sort(self.hashes)
        counts = np.searchsorted(sorted_hashes, known_hashes, "right") - np.searchsorted(sorted_hashes, known_hashes)
        pairs = zip(self.text_by_hash.values(), counts.tolist(), strict=True)
        values = (ValueCount(text, count) for text, count in pairs if count)
        return sorted(values, key=lambda value: (-value.document_count, value.text))[:MAX_COMMON_VALUES]


type SegmentColumns = dict[str, FieldColumn]  # by the key of the field's name


def hash_value(text: str) -> int:
    """Ignores case, whitespace and Unicode form. The hash is valid only in this process."""
    return hash(make_name_key(text))


def build_segment_columns(contents: Iterable[tuple[int, Mapping[str, Any]]]) -> SegmentColumns:
    """Index (content id, metadata) pairs."""
    entries_by_name: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for content_id, metadata in contents:
        for name, text in iter_field_values(metadata):
            entries_by_name[name].append((content_id, text))
    names_by_key: dict[str, list[str]] = defaultdict(list)
    for name in sorted(entries_by_name, key=lambda name: -len(entries_by_name[name]))[:MAX_FIELDS]:
        names_by_key[make_name_key(name)].append(name)
    return {
        key: _build_column(normalize_name(names[0]), [entry for name in names for entry in entries_by_name[name]])
        for key, names in names_by_key.items()
        if key
    }


def _build_column(name: str, entries: list[tuple[int, str]]) -> FieldColumn:
    content_ids, texts = zip(*entries, strict=True)
    text_counts = Counter(texts)
    keys = list(map(make_name_key, text_counts))
    index_by_text = {text: index for index, text in enumerate(text_counts)}
    text_indices = np.fromiter(map(index_by_text.__getitem__, texts), np.intp)
    rows, hashes = np.array(content_ids, np.int64), np.fromiter(map(hash, keys), np.int64)[text_indices]
    order = np.lexsort((hashes, rows))
    distinct = order[np.append(True, (np.diff(rows[order]) != 0) | (np.diff(hashes[order]) != 0))]
    kinds, numbers = np.array(list(map(parse_value, keys)), np.float64)[text_indices[distinct]].T
    common_texts = [text for text, _ in text_counts.most_common(MAX_COMMON_VALUES)]
    text_by_hash = {
        hash_value(text): normalize_name(text)
        for text in reversed(common_texts)
        if len(text) <= MAX_COMMON_VALUE_LENGTH
    }
    return FieldColumn(name, rows[distinct], hashes[distinct], kinds.astype(np.int8), numbers.copy(), text_by_hash)


class MetadataIndex:
    """The metadata of the documents whose contents are `content_ids`. Fields are assembled on first use."""

    def __init__(self, content_ids: np.ndarray, segments: Sequence[SegmentColumns]) -> None:
        self._rows = np.argsort(content_ids).astype(np.int32)
        self._sorted_content_ids = content_ids[self._rows]
        self._parts_by_key: dict[str, list[FieldColumn]] = defaultdict(list)
        for segment in segments:
            for key, column in segment.items():
                self._parts_by_key[key].append(column)
        self._columns: dict[str, FieldColumn | None] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def find_field(self, name: str) -> FieldColumn | None:
        """Return None if no document has the field."""
        if (key := make_name_key(name)) not in self._parts_by_key:
            return None
        if key not in self._columns:
            self._columns[key] = self._concatenate_parts(self._parts_by_key[key])
        return self._columns[key]

    @cached_property
    def fields(self) -> list[FieldColumn]:
        """By descending document count, then by name."""
        columns = filter(None, map(self.find_field, self._parts_by_key))
        return sorted(columns, key=lambda column: (-column.document_count, column.name.casefold()))

    def _concatenate_parts(self, parts: list[FieldColumn]) -> FieldColumn | None:
        indices = find_sorted_indices(self._sorted_content_ids, np.concatenate([part.rows for part in parts]))
        if not (is_in_use := indices >= 0).any():
            return None
        hashes, kinds, numbers = (
            np.concatenate([getattr(part, name) for part in parts])[is_in_use]
            for name in ("hashes", "kinds", "numbers")
        )
        _resolve_ambiguous_dates(kinds, numbers)
        text_by_hash = {value_hash: text for part in reversed(parts) for value_hash, text in part.text_by_hash.items()}
        return FieldColumn(parts[0].name, self._rows[indices[is_in_use]], hashes, kinds, numbers, text_by_hash)


def _resolve_ambiguous_dates(kinds: np.ndarray, numbers: np.ndarray) -> None:
    """Convert ambiguous dates in place: to dates if exactly one order of day and month fits them all, else to text."""
    is_ambiguous = kinds == ValueKind.AMBIGUOUS_DATE
    first, second = (numbers[is_ambiguous] // unit % 100 for unit in (MONTH_UNIT, DAY_UNIT))
    is_month_first, is_day_first = (first <= 12).all(), (second <= 12).all()
    if is_day_first:
        numbers[is_ambiguous] += (second - first) * (MONTH_UNIT - DAY_UNIT)
    kinds[is_ambiguous] = ValueKind.DATE if is_month_first != is_day_first else ValueKind.TEXT
