"""Label Sleuth's export: a row per text and category, with True or False in `label`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from corpus.formats.cells import convert_to_text
from corpus.formats.columns import METADATA_PREFIX
from corpus.formats.labels import parse_boolean
from corpus.formats.readers.base import InputFormat, Row, RowConverter, RowSource
from corpus.formats.record import make_name_key
from corpus.formats.validation import make_error_at
from rubricator.core.translation import gettext as _

ANSWER_FIELDS = ("category_name", "label", "label_type", "label_metadata")


def is_label_sleuth(row: dict[str, Any]) -> bool:
    if not row.keys() >= {"category_name", "text", "label"}:
        return False
    return "workspace_id" in row or convert_to_text(row["label"]).strip().casefold() in ("true", "false")


def convert_label_sleuth_rows(row_source: RowSource) -> RowSource:
    """A text has no topic only if every category in the file was rejected for it."""
    categories: set[str] = set()
    rejected: dict[int, set[str]] = defaultdict(set)
    for location, row in row_source.iter_rows():
        category, is_accepted = _read_answer(location, row)
        categories.add(make_name_key(category))
        if not is_accepted:
            rejected[_hash_element(row)].add(make_name_key(category))

    def iter_rows() -> Iterator[Row]:
        for location, row in row_source.iter_rows():
            category, is_accepted = _read_answer(location, row)
            labels = [category] if is_accepted else [] if rejected[_hash_element(row)] == categories else None
            # `uri` identifies a text; `document_id` is shared by the texts cut from one document.
            fields = {
                {"uri": "id", "document_id": METADATA_PREFIX + name}.get(name, name): value
                for name, value in row.items()
                if name not in ANSWER_FIELDS
            }
            yield location, fields | {"labels": labels}

    return replace(row_source, format="Label Sleuth", iter_rows=iter_rows, is_keyed_by_text=True)


def _read_answer(location: str, row: dict[str, Any]) -> tuple[str, bool]:
    category, is_accepted = convert_to_text(row.get("category_name")).strip(), parse_boolean(row.get("label"))
    if not category or is_accepted is None:
        raise make_error_at(
            location, _("this does not have the shape of a %(format)s record") % {"format": "Label Sleuth"}
        )
    return category, is_accepted


def _hash_element(row: dict[str, Any]) -> int:
    return hash(convert_to_text(row.get("uri") or row.get("text")))


_CONVERTERS = (RowConverter(is_label_sleuth, convert_label_sleuth_rows),)
# Detected after the tools whose rows have more specific fields.
FORMAT = InputFormat(
    "label-sleuth", "Label Sleuth", json_converters=_CONVERTERS, table_converters=_CONVERTERS, priority=-1
)
