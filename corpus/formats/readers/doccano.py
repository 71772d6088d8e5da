"""doccano exports, in which an unannotated example has an empty label list."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from corpus.formats.labels import parse_boolean
from corpus.formats.readers.base import InputFormat, Row, RowConverter, RowSource

# Our export sets this field, and doccano returns it as metadata. Where it is true, no labels means "no topic".
LABELLED_FIELD = "rubricator_labelled"
LABEL_FIELDS = ("label", "labels", "cats")
RESERVED_FIELDS = ("label", "Comments", "filename", "upload_name", "example_uuid", LABELLED_FIELD)


def is_doccano(row: dict[str, Any]) -> bool:
    if LABELLED_FIELD in row:
        return True
    if isinstance(row.get("Comments"), list) or "annotation_approver" in row:
        return any(isinstance(row.get(field), list) for field in LABEL_FIELDS)
    return isinstance(row.get("id"), int) and isinstance(row.get("label"), list)


def convert_doccano_rows(row_source: RowSource) -> RowSource:
    def iter_rows() -> Iterator[Row]:
        for location, row in row_source.iter_rows():
            yield location, _convert_row(row)

    return replace(row_source, format="doccano", iter_rows=iter_rows)


def _convert_row(row: dict[str, Any]) -> dict[str, Any]:
    field = next((field for field in LABEL_FIELDS if field in row), None)
    is_labelled = parse_boolean(row.get(LABELLED_FIELD))
    if LABELLED_FIELD in row:
        # Our export pads absent metadata with "".
        required_fields = (field, "title", "text")
        row = {
            name: value
            for name, value in row.items()
            if name != LABELLED_FIELD and (value != "" or name in required_fields)
        }
    if field and row[field] in ([], "", None):
        return row | {field: [] if is_labelled else None}
    return row


_CONVERTERS = (RowConverter(is_doccano, convert_doccano_rows),)
# Detected last, because other tools' rows may also have an integer `id` and a `label` list.
FORMAT = InputFormat("doccano", "doccano", json_converters=_CONVERTERS, table_converters=_CONVERTERS, priority=-2)
