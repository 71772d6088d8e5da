"""Prodigy exports: multiple-choice tasks, or binary tasks with one label per row."""

from dataclasses import replace
from functools import partial
from typing import Any

from corpus.formats.cells import convert_to_text
from corpus.formats.readers.annotations import AnnotationTask, convert_annotation_tasks, ensure_list
from corpus.formats.readers.base import InputFormat, RowConverter, RowSource

INTERNAL_FIELDS = {"answer", "accept", "options", "label", "config", "score", "priority", "flagged", "tokens", "spans"}


def is_prodigy(row: dict[str, Any]) -> bool:
    return row.get("answer") in ("accept", "reject", "ignore") and "labels" not in row


def convert_prodigy_rows(row_source: RowSource) -> RowSource:
    is_single_topic = len({convert_to_text(row.get("label")) for _, row in row_source.iter_rows()}) == 1
    # Prodigy identifies a document by a hash of its text, and writes a row per question and annotator.
    return replace(
        convert_annotation_tasks("Prodigy", row_source, partial(_parse_task, is_single_topic)), is_keyed_by_text=True
    )


def _parse_task(is_single_topic: bool, row: dict[str, Any]) -> AnnotationTask:
    fields = {name: value for name, value in row.items() if name not in INTERNAL_FIELDS and not name.startswith("_")}
    is_binary = "label" in row and "options" not in row and "accept" not in row
    if "spans" in row and not row.keys() & {"label", "options", "accept"}:
        return AnnotationTask(fields, None, has_other_annotations=True)
    if row.get("answer") == "accept":
        # An option's id is its name, unless it is an integer.
        options = [option for option in row.get("options") or () if isinstance(option["id"], int)]
        names = {option["id"]: option.get("text", option["id"]) for option in options}
        choices = [names.get(choice, choice) for choice in ensure_list(row.get("label" if is_binary else "accept"))]
        return AnnotationTask(fields, [("labels", choices)])
    # Rejecting one label means "no topic" only if the file has no other labels.
    return AnnotationTask(fields, [] if is_binary and is_single_topic and row.get("answer") == "reject" else None)


FORMAT = InputFormat("prodigy", "Prodigy", json_converters=(RowConverter(is_prodigy, convert_prodigy_rows),))
