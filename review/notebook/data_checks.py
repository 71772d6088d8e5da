"""The data checks of a `LabelIssues`, as tables."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from classify.estimators.ensemble.array_utils import normalize_rows
from classify.estimators.inputs.columns import convert_scalar, read_column
from review.data_checks.group_rates import AuditSample
from review.data_checks.outliers import OutlierReason, score_outliers
from review.data_checks.overlap import find_split_overlap
from review.notebook.analysis import Analysis
from review.notebook.table import Column, Table
from review.proportions import Proportion
from review.sampling import StratifiedProportion

_IS_TEST_BY_SPLIT = {"test": True, "train": False}


def build_outlier_table(analysis: Analysis, pandas_index: Any) -> Table:
    embeddings = None if analysis.embeddings is None else normalize_rows(analysis.embeddings.astype(np.float32))
    outliers = score_outliers(analysis.token_index, analysis.documents.compute_groups(), embeddings)
    reasons = [
        OutlierReason(reason).name.lower() if is_outlier else None
        for reason, is_outlier in zip(outliers.reasons.tolist(), outliers.is_outlier.tolist(), strict=True)
    ]
    return Table({"outlier_score": outliers.scores, "is_outlier": outliers.is_outlier, "reason": reasons}, pandas_index)


def build_overlap_table(analysis: Analysis, splits: Any) -> Table:
    values = read_column(splits, "splits", len(analysis.token_index))
    is_test = np.array([_parse_split(values[row], row) for row in analysis.rows.tolist()], bool)
    if is_test.all() or not is_test.any():
        raise ValueError("splits must have both train and test rows among the labelled rows")
    dataset = analysis.dataset
    overlap = find_split_overlap(dataset.token_index, dataset.groups, is_test, analysis.output.copy_candidates)
    test_rows, train_rows = analysis.rows[overlap.test_rows], analysis.rows[overlap.train_rows]
    return Table({"test_row": test_rows, "train_row": train_rows, "similarity": overlap.similarities})


def build_group_table(analysis: Analysis, is_issue: np.ndarray, values: Any, audit: Any) -> Table:
    rows_by_value = _group_rows(read_column(values, "values", len(is_issue)), analysis.rows)
    shares = {value: Proportion(int(is_issue[rows].sum()), len(rows)) for value, rows in rows_by_value.items()}
    order = sorted(shares, key=lambda value: -shares[value].interval[0])
    columns: dict[str, Column] = {"value": order, "row_count": np.array([shares[value].total for value in order], int)}
    columns |= _build_interval_columns("issue_share", [shares[value] for value in order])
    if audit is not None:
        sample = _read_audit(audit, len(is_issue))
        rates = [sample.estimate_error_rate(np.array(rows_by_value[value])) for value in order]
        columns["audited_count"] = np.array([rate.total for rate in rates], int)
        columns |= _build_interval_columns("error_rate", rates)
    return Table(columns)


def _parse_split(value: Any, row: int) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.casefold() in _IS_TEST_BY_SPLIT:
        return _IS_TEST_BY_SPLIT[value.casefold()]
    raise ValueError(f'splits[{row}] must be "train", "test", or True for test, but is {value!r}')


def _group_rows(values: list[Any], rows: np.ndarray) -> dict[Any, list[int]]:
    """A row with a list is in the group of each item."""
    rows_by_value = defaultdict(list)
    for row in rows.tolist():
        is_list = isinstance(values[row], list | tuple | set | np.ndarray)
        try:
            items = dict.fromkeys(map(convert_scalar, values[row]) if is_list else [values[row]])
        except TypeError:
            raise TypeError(f"values[{row}] must be hashable or a list, but is {values[row]!r}") from None
        for item in items or [None]:
            rows_by_value[item].append(row)
    return rows_by_value


def _read_audit(audit: Any, row_count: int) -> AuditSample:
    answers = read_column(audit, "audit", row_count)
    for row, answer in enumerate(answers):
        if answer not in (None, True, False):
            raise ValueError(f"audit[{row}] must be True for a wrong label, False or missing, but is {answer!r}")
    is_answered = np.array([answer is not None for answer in answers], bool)
    return AuditSample(np.zeros(row_count, np.int8), is_answered, np.array(list(map(bool, answers)), bool))


def _build_interval_columns(name: str, shares: Sequence[Proportion | StratifiedProportion]) -> dict[str, Column]:
    values, lows, highs = np.array([(share.value, *share.interval) for share in shares], float).T
    return {name: values, f"{name}_low": lows, f"{name}_high": highs}
