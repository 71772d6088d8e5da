"""The data checks in the output of the `report` command."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

lazy from corpus.selectors.documents import HEADING_BATCH_SIZE
lazy from review.proportions import Proportion
lazy from review.reports.field_comparison import FieldComparison
lazy from review.reports.report import Report
lazy from review.sampling import StratifiedProportion
lazy from review.selectors.data_checks import load_document_previews

Row = dict[str, Any]
TitledTable = tuple[str, list[Row], dict[str, str]]  # the title, the rows, and each column's heading

_MAX_TABLE_ROWS = 10
_MAX_TITLE_LENGTH = 80  # characters


def serialize_proportion(proportion: Proportion | StratifiedProportion | None) -> Row | None:
    if proportion is None:
        return None
    return {
        "count": proportion.count,
        "size": proportion.total,
        "share": proportion.value,
        "interval": proportion.interval,
    }


def serialize_counts(report: Report) -> Row:
    outliers, overlap = report.outliers, report.overlap
    return {
        "outliers": outliers and outliers.share.count,
        "test_documents": overlap and overlap.share.total,
        "test_documents_in_train": overlap and overlap.share.count,
    }


def serialize_outliers(report: Report, limit: int | None = None) -> Iterator[Row]:
    findings = report.outliers.outliers[:limit] if report.outliers else []
    for finding, (key, title) in zip(findings, _iter_headings([item.document_id for item in findings]), strict=True):
        yield {"id": key, "title": title, "score": finding.score, "reason": finding.reason.name.lower()}


def serialize_overlap(report: Report, limit: int | None = None) -> Iterator[Row]:
    findings = report.overlap.findings[:limit] if report.overlap else []
    test_headings = _iter_headings([finding.test_id for finding in findings])
    train_headings = _iter_headings([finding.train_id for finding in findings])
    for finding, (key, title), (train_key, _) in zip(findings, test_headings, train_headings, strict=True):
        yield {"id": key, "title": title, "train_id": train_key, "similarity": finding.similarity}


def serialize_groups(field: FieldComparison | None) -> Iterator[Row]:
    for group in field.groups if field else ():
        yield {
            "field": field and field.field_name,
            "value": group.value,
            "query": group.query or None,
            "documents": group.document_count,
            "suspects": serialize_proportion(group.suspects),
            "corrected": serialize_proportion(group.corrected),
            "wrong": serialize_proportion(group.error_rate),
            "wrong_in_source": serialize_proportion(group.source_error_rate),
        }


def build_tables(report: Report, field: FieldComparison | None) -> Iterator[TitledTable]:
    if outliers := report.outliers:
        title = f"Junk and outliers: {outliers.share.count} of {outliers.share.total} documents"
        columns = {"id": "Id", "score": "Score", "reason": "Reason", "title": "Title"}
        yield title, list(serialize_outliers(report, _MAX_TABLE_ROWS)), columns
    if (overlap := report.overlap) and overlap.share.total:
        title = f"Copies across train and test: {overlap.share.count} of {overlap.share.total} test documents"
        columns = {"id": "Test id", "train_id": "Train id", "similarity": "Similarity", "title": "Title"}
        yield title, list(serialize_overlap(report, _MAX_TABLE_ROWS)), columns
    if field:
        columns = {"suspects": "Suspects", "corrected": "Corrected"}
        if report.audits:
            columns |= {"wrong": "Wrong, by audit", "wrong_in_source": "Wrong in source, by audit"}
        rows = [
            row | {"value": group.title} | {name: _format_proportion(row[name]) for name in columns}
            for group, row in zip(field.groups, serialize_groups(field), strict=True)
        ]
        title = "By field, with 95% intervals. Only an audit estimates errors."
        yield title, rows, {"value": field.field_name, "documents": "Documents"} | columns


def _format_proportion(proportion: Row | None) -> str | None:
    if not proportion or not proportion["size"]:
        return None
    share, (low, high) = proportion["share"], proportion["interval"]
    return f"{'?' if share is None else format(share, '.1%')} ({low:.1%} to {high:.1%})"


def _iter_headings(document_ids: Sequence[int]) -> Iterator[tuple[str, str]]:
    """Yield (key, title). The start of the text stands for a missing title."""
    for batch in batched(document_ids, HEADING_BATCH_SIZE):
        documents = map(load_document_previews(batch).__getitem__, batch)
        yield from ((item.key, item.content.title or item.opening_text[:_MAX_TITLE_LENGTH]) for item in documents)
