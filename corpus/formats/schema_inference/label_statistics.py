"""Statistics of the label columns, from which their `LabelDialect` is inferred."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from corpus.formats.cells import convert_to_text
from corpus.formats.columns import SPLIT_BY_VALUE
from corpus.formats.label_paths import ANY_PATH_SEPARATOR
from corpus.formats.label_separators import infer_separator
from corpus.formats.label_syntax import WHOLE_NUMBER, match_cell_syntax
from corpus.formats.labels import HIDDEN_LABEL, LabelDialect, LabelPath, parse_labels, wrap_class_name
from corpus.formats.limits import MAX_LABEL, MAX_TOPICS
from corpus.formats.validation import RowError

MAX_DISTINCT_CELLS = 20_000
MAX_CELL_LENGTH = 20 * MAX_LABEL


class LabelStatistics:
    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = list(columns)
        self._cells: Counter[str] = Counter()
        self._locations: dict[str, str] = {}
        self._list_locations: dict[str, str] = {}  # by a text label that occurs in a JSON list or object
        self.paths: dict[str, LabelPath] = {}  # by `LabelPath.key`
        self.is_truncated = False  # a cell that may hold a path was not stored
        self._has_train_labels = False
        self._has_hidden_label_outside_test = False

    def add_row(self, location: str, row: dict[str, Any], split: Any) -> None:
        for column in self.columns:
            value = wrap_class_name(row.get(column))
            if isinstance(value, list | dict):
                if not isinstance(value, list) or not all(
                    isinstance(item, str) and item in self._list_locations for item in value
                ):
                    self._add_structured_labels(value, location)
            elif cell := convert_to_text(value).strip():
                self._add_cell(location, cell, convert_to_text(split).strip().casefold())

    def _add_cell(self, location: str, cell: str, split: str) -> None:
        is_train = SPLIT_BY_VALUE.get(split) == "train"
        self._has_train_labels |= is_train
        if cell.removesuffix(".0") == HIDDEN_LABEL and (is_train or not split):
            self._has_hidden_label_outside_test = True
        if cell in self._cells:
            self._cells[cell] += 1
            return
        if '"taxonomy"' in cell or '"choices"' in cell:
            self._add_structured_labels(cell, location)
        if len(self._cells) < MAX_DISTINCT_CELLS and len(cell) <= MAX_CELL_LENGTH:
            self._cells[cell], self._locations[cell] = 1, location
        elif ANY_PATH_SEPARATOR.search(cell) or "&gt;" in cell:
            self.is_truncated = True

    def _add_structured_labels(self, value: Any, location: str) -> None:
        with suppress(RowError):  # reported with its row in the second pass
            for label in parse_labels(value, "") or ():
                if isinstance(label, LabelPath) and len(self.paths) <= MAX_TOPICS:
                    self.paths.setdefault(label.key, label)
                elif isinstance(label, str) and label.strip() and len(self._list_locations) <= 2 * MAX_TOPICS:
                    self._list_locations.setdefault(label, location)

    def infer_dialect(self, separator: str | None, is_plural: bool) -> LabelDialect:
        """`separator` is the user's choice, if any. The result names no paths."""
        plain_cells = {cell: count for cell, count in self._cells.items() if not match_cell_syntax(cell)}
        if separator is None:
            separator = infer_separator(plain_cells, self._locations, is_plural)
        numbers = [match[1] for cell in plain_cells if (match := WHOLE_NUMBER.fullmatch(cell))]
        is_only_in_test = self._has_train_labels and not self._has_hidden_label_outside_test
        return LabelDialect(
            separator={r"\n": "\n", r"\t": "\t"}.get(separator, separator),
            has_integer_labels=bool(numbers) and len(numbers) == len(plain_cells),
            has_hidden_labels=is_only_in_test or (set(numbers) == {HIDDEN_LABEL} and not self._has_train_labels),
        )

    def list_names(self, dialect: LabelDialect) -> dict[str, str]:
        """Return the first location of each stripped text label. It is incomplete if `is_truncated`."""
        locations = {name.strip(): location for name, location in self._list_locations.items()}
        for cell, location in self._locations.items():
            add_label_names(locations, cell, location, dialect)
        return locations


def add_label_names(locations: dict[str, str], value: Any, location: str, dialect: LabelDialect) -> None:
    """Add the stripped text labels of a cell or a JSON value to `locations`."""
    with suppress(RowError):  # reported with its row in the second pass
        value = wrap_class_name(value)
        value = value if isinstance(value, list | dict) else convert_to_text(value).strip()
        for label in parse_labels(value, dialect.separator) or ():
            if isinstance(label, str) and label.strip() and len(locations) <= 2 * MAX_TOPICS:
                locations.setdefault(label.strip(), location)
