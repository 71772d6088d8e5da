"""Row-level errors, and sanitization of values so that every supported database can store them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from corpus.formats.errors import OptionRequiredError
from corpus.formats.limits import MAX_COLUMNS, MAX_METADATA_VALUES, MAX_NESTING, MAX_ROWS, MAX_TEXT
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands, ngettext, quote_text
from rubricator.core.translation import gettext as _

_SURROGATE = re.compile("[\ud800-\udfff]")


class RowError(Exception):
    """An error whose location may be added later. `option` and `candidates` are as in `OptionRequiredError`."""

    def __init__(self, cause: str, location: str = "", option: str = "", candidates: Sequence[str] = ()) -> None:
        self.cause, self.location, self.option, self.candidates = cause, location, option, candidates

    def to_user_error(self, location: str) -> UserError:
        error = make_error_at(self.location or location, self.cause)
        return OptionRequiredError(str(error), self.option, self.candidates) if self.option else error


def make_error_at(location: str, cause: str) -> UserError:
    """`cause` is a complete clause, without an initial capital or a final period."""
    return UserError(sanitize_text(f"{location}: {cause}."))


def make_nesting_error() -> RowError:
    return RowError(
        ngettext(
            "values are nested more than %(limit)s level deep",
            "values are nested more than %(limit)s levels deep",
            MAX_NESTING,
        )
        % {"limit": format_thousands(MAX_NESTING)}
    )


def check_row_count(count: int, location: str) -> None:
    if count > MAX_ROWS:
        cause = ngettext(
            "there is more than %(limit)s row; split the file into parts",
            "there are more than %(limit)s rows; split the file into parts",
            MAX_ROWS,
        )
        raise RowError(cause % {"limit": format_thousands(MAX_ROWS)}, location)


def check_column_count(count: int, location: str) -> None:
    if count > MAX_COLUMNS:
        cause = ngettext(
            "there is more than %(limit)s field", "there are more than %(limit)s different fields", MAX_COLUMNS
        )
        raise RowError(cause % {"limit": format_thousands(MAX_COLUMNS)}, location)


def truncate_text(text: str, length: int = 60) -> str:
    text = " ".join(text[: 2 * length].split())
    return text if len(text) <= length else text[:length] + "…"


def format_columns(columns: Iterable[str]) -> str:
    return truncate_text(", ".join(quote_text(truncate_text(column, 30)) for column in columns), 300)


def sanitize_text(text: str) -> str:
    """Remove NULs and replace lone surrogates. Raise `RowError` if `text` is longer than `MAX_TEXT`."""
    if len(text) > MAX_TEXT:
        raise RowError(
            ngettext(
                "a value is longer than %(limit)s character, the limit for a document",
                "a value is longer than %(limit)s characters, the limit for a document",
                MAX_TEXT,
            )
            % {"limit": format_thousands(MAX_TEXT)}
        )
    try:
        if not text.isascii():
            text.encode("utf-16")  # detects a lone surrogate many times faster than a regex
    except UnicodeEncodeError:
        text = _SURROGATE.sub("\ufffd", text)
    return text.replace("\0", "")


def sanitize_json(value: Any, depth: int = 0, counter: Iterator[int] | None = None) -> Any:
    """Return a storable copy of `value`. `counter` numbers the values visited by the recursion."""
    counter = counter or count()
    if next(counter) > MAX_METADATA_VALUES:
        raise RowError(
            _("a field holds too many nested values; the limit is %(limit)s")
            % {"limit": format_thousands(MAX_METADATA_VALUES)}
        )
    if isinstance(value, str):
        return sanitize_text(value)
    if depth > MAX_NESTING:
        raise make_nesting_error()
    if isinstance(value, dict):
        return {sanitize_text(name): sanitize_json(item, depth + 1, counter) for name, item in value.items()}
    if isinstance(value, list):
        return [sanitize_json(item, depth + 1, counter) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
