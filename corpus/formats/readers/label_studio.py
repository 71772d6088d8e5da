"""Label Studio's JSON, JSON-MIN and CSV exports."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from corpus.formats.columns import TEXT_NAMES, TITLE_NAMES, find_column, find_label_columns
from corpus.formats.labels import extract_choices
from corpus.formats.readers.annotations import AnnotationTask, convert_annotation_tasks
from corpus.formats.readers.base import InputFormat, RowConverter, RowSource

INTERNAL_FIELDS = {"annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}

_JSON_ANSWER = re.compile(r'\[?\{\s*"(?:choices|taxonomy)"\s*:')


def is_full_export(row: dict[str, Any]) -> bool:
    return isinstance(row.get("data"), dict) and "text" not in row and not find_label_columns(list(row))


def is_minimal_export(row: dict[str, Any]) -> bool:
    return "annotation_id" in row and "annotator" in row


def convert_full_rows(row_source: RowSource) -> RowSource:
    return convert_annotation_tasks("Label Studio", row_source, _parse_full_task)


def _parse_full_task(row: dict[str, Any]) -> AnnotationTask:
    fields = ({"id": row["id"]} if "id" in row else {}) | row["data"]  # an id in `data` overrides the task's
    annotations = row.get("annotations") or row.get("completions") or []
    annotations = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    annotations = [annotation for annotation in annotations if annotation.get("ground_truth")] or annotations
    results = [result for annotation in annotations for result in annotation.get("result") or ()]
    answers = [
        (str(result.get("from_name", "labels")), choices)
        for result in results
        if (choices := extract_choices(result.get("value"))) is not None
    ]
    return AnnotationTask(fields, answers if annotations else None, has_other_annotations=bool(results) and not answers)


def convert_minimal_rows(row_source: RowSource) -> RowSource:
    """A single choice is a bare string, so identifying the question fields takes a pass over the whole file."""
    has_choices: dict[str, bool] = {}
    span_fields: set[str] = set()
    for _, row in row_source.iter_rows():
        for name, value in row.items():
            if _has_other_annotations(value):
                span_fields.add(name)
            has_choices[name] = has_choices.get(name, False) or extract_choices(value) is not None
    questions = [name for name, is_question in has_choices.items() if is_question]
    questions = questions or _find_single_choice_questions([name for name in has_choices if name not in span_fields])
    result = convert_annotation_tasks("Label Studio JSON-MIN", row_source, partial(_parse_minimal_task, questions))
    return result if questions else replace(result, questions=(), has_other_annotations=bool(span_fields))


def _find_single_choice_questions(names: list[str]) -> list[str]:
    """The export's field order is: task data, id, answers, annotator."""
    answers = names[names.index("id") + 1 :] if "id" in names[1:] else []
    answers = [
        name for name in answers if name not in INTERNAL_FIELDS and not find_column(TEXT_NAMES + TITLE_NAMES, [name])
    ]
    return answers or find_label_columns(names)


def _parse_minimal_task(questions: list[str], row: dict[str, Any]) -> AnnotationTask:
    fields = {name: value for name, value in row.items() if name not in questions and name not in INTERNAL_FIELDS}
    answers = [
        (name, [row[name]] if isinstance(row[name], str) else extract_choices(row[name]) or [])
        for name in questions
        if row.get(name) is not None
    ]
    return AnnotationTask(fields, answers if questions and (answers or row.get("annotation_id")) else None)


def _has_other_annotations(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value) and extract_choices(value) is None


def convert_csv_rows(row_source: RowSource) -> RowSource:
    """In the CSV export, an answer is JSON in its question's column, unless it is a single choice."""
    questions = {
        column: None
        for _location, row in row_source.iter_rows()
        for column, cell in row.items()
        if _JSON_ANSWER.match(cell)
    }
    return replace(row_source, format="Label Studio CSV", questions=tuple(questions))


FORMAT = InputFormat(
    "label-studio",
    "Label Studio",
    json_converters=(
        RowConverter(is_full_export, convert_full_rows),
        RowConverter(is_minimal_export, convert_minimal_rows),
    ),
    table_converters=(RowConverter(is_minimal_export, convert_csv_rows),),
)
