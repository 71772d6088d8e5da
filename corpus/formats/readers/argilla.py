"""Argilla 2's records, nested or flattened. Responses are labels; suggestions are not."""

import re
from itertools import zip_longest
from typing import Any

from corpus.formats.columns import METADATA_PREFIX
from corpus.formats.readers.annotations import AnnotationTask, convert_annotation_tasks, ensure_list
from corpus.formats.readers.base import InputFormat, RowConverter, RowSource

UNSUBMITTED_STATUSES = ("discarded", "draft", "pending")
_INTERNAL_FIELD = re.compile(r"\.(responses|suggestion)\b|^(status|_server_id)$")


def is_argilla(row: dict[str, Any]) -> bool:
    is_nested = isinstance(row.get("fields"), dict) and "responses" in row
    return is_nested or any(name.endswith(".responses") for name in row)


def convert_argilla_rows(row_source: RowSource) -> RowSource:
    return convert_annotation_tasks("Argilla", row_source, _parse_task)


def _parse_task(row: dict[str, Any]) -> AnnotationTask:
    if "fields" in row:
        metadata = {METADATA_PREFIX + name: value for name, value in (row.get("metadata") or {}).items()}
        fields = {"id": row.get("id")} | row["fields"] | metadata
        responses = [
            (question, response.get("value"), response.get("status"))
            for question, question_responses in (row.get("responses") or {}).items()
            for response in question_responses or ()
        ]
    else:
        fields = {name: value for name, value in row.items() if not _INTERNAL_FIELD.search(name)}
        responses = [
            (name.removesuffix(".responses"), value, status)
            for name, values in row.items()
            if name.endswith(".responses")
            for value, status in zip_longest(values or (), row.get(f"{name}.status") or ())
        ]
    # A nested export gives a status per record only, so the responses of a pending record may be drafts.
    answers = [
        (question, ensure_list(value))
        for question, value, status in responses
        if (status or row.get("status")) not in UNSUBMITTED_STATUSES
    ]
    return AnnotationTask(fields, answers or None)


FORMAT = InputFormat("argilla", "Argilla", json_converters=(RowConverter(is_argilla, convert_argilla_rows),))
