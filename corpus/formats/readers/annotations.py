"""Shared conversion of annotation tools' tasks to rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from corpus.formats.columns import METADATA_PREFIX, TEXT_NAMES, find_column, find_label_columns
from corpus.formats.readers.base import Row, RowSource
from corpus.formats.validation import make_error_at
from rubricator.core.translation import gettext as _


@dataclass(frozen=True)
class AnnotationTask:
    fields: dict[str, Any]
    answers: list[tuple[str, list[Any]]] | None  # (question, one annotator's choices); None if unannotated
    has_other_annotations: bool = False  # see RowSource


def convert_annotation_tasks(
    format: str, row_source: RowSource, parse_task: Callable[[dict[str, Any]], AnnotationTask]
) -> RowSource:
    """Make each question a column, with the choices of all annotators concatenated."""

    def iter_tasks() -> Iterator[tuple[str, AnnotationTask]]:
        for location, row in row_source.iter_rows():
            try:
                yield location, parse_task(row)
            except (AttributeError, KeyError, TypeError) as error:
                cause = _("this does not have the shape of a %(format)s record") % {"format": format}
                raise make_error_at(location, cause) from error

    questions: dict[str, None] = {}
    field_lengths: Counter[str] = Counter()
    has_other_annotations = False
    for _location, task in iter_tasks():
        has_other_annotations |= task.has_other_annotations
        questions.update(dict.fromkeys(question for question, _ in task.answers or ()))
        field_lengths.update({name: len(value) for name, value in task.fields.items() if isinstance(value, str)})
    if not questions and not has_other_annotations and not find_label_columns(list(field_lengths)):
        questions = {"labels": None}

    def iter_rows() -> Iterator[Row]:
        for location, task in iter_tasks():
            # A field named like a question is the document's original label, and becomes metadata.
            row = {METADATA_PREFIX + name if name in questions else name: value for name, value in task.fields.items()}
            if task.answers is not None:
                row |= {question: [] for question in questions}
                for question, choices in task.answers:
                    row[question] += choices
            yield location, row

    text_column = find_column(TEXT_NAMES, field_lengths) or max(
        field_lengths, key=field_lengths.__getitem__, default=None
    )
    return replace(
        row_source,
        format=format,
        iter_rows=iter_rows,
        default_text_column=text_column,
        questions=tuple(questions),
        has_other_annotations=has_other_annotations and not questions,
    )


def ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
