"""The result of `find_label_issues`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import polars as pl

from classify.estimators.inputs.documents import list_topic_names
from classify.estimators.inputs.labels import EncodedLabels
from formulas.language.printer import to_text
from formulas.language.tree import Formula
from review.notebook.analysis import Analysis
from review.notebook.suggestions import list_corrected_columns
from review.notebook.table import DISPLAYED_ROW_COUNT, Table, render_html_table
from review.swaps import DEFAULT_THRESHOLD
lazy from formulas.learning.concise import ConciseLearner
lazy from review.notebook import data_checks
lazy from review.notebook.matched_terms import list_matched_terms

_ATTRIBUTE_BY_COLUMN = {
    "score": "scores",
    "is_issue": "is_issue",
    "given": "given",
    "suggested": "suggested",
    "matched_terms": "matched_terms",
    "title": "titles",
    "text": "texts",
}
_DEFAULT_COLUMNS = "score", "is_issue", "given", "suggested", "matched_terms"


class LabelIssues:
    """Every array and list has one item for each input row, in the input's order.

    The scores do not depend on `formulas`, which are learned when they or `matched_terms` are first needed.
    """

    def __init__(self, analysis: Analysis, pandas_index: Any = None) -> None:
        self._analysis, self._pandas_index = analysis, pandas_index

    def __len__(self) -> int:
        return len(self._analysis.is_verified)

    @property
    def language(self) -> str:
        """The ISO 639 code with which the texts were analyzed."""
        return self._analysis.dataset.token_index.language

    @property
    def titles(self) -> list[str]:
        return self._analysis.documents.titles

    @property
    def texts(self) -> list[str]:
        return self._analysis.documents.texts

    @cached_property
    def scores(self) -> np.ndarray:
        """The probability that a row's labels are wrong: 0 if it is verified, and NaN if it has no labels or text."""
        scores = np.full(len(self), np.nan)
        scores[self._analysis.rows] = self._analysis.output.ranking.scores
        scores[self._analysis.is_verified] = 0
        return scores

    @property
    def is_issue(self) -> np.ndarray:
        """Whether a row's labels are more probably wrong than right."""
        return self.scores > DEFAULT_THRESHOLD

    @property
    def ranked_rows(self) -> np.ndarray:
        """The positions of the scored rows that are not verified, by descending score."""
        rows = self._analysis.rows[~self._analysis.is_verified[self._analysis.rows]]
        return rows[np.argsort(-self.scores[rows], kind="stable")]

    @cached_property
    def given(self) -> list[Any]:
        """The input labels. A list has them in sorted order, and None is a missing value."""
        return self._convert_label_lists(self._analysis.labels.to_lists())

    @cached_property
    def suggested(self) -> list[Any]:
        """Like `given`, with the most probable correction of each issue, and a prediction for each unlabelled text."""
        return self._convert_label_lists(self._suggested_labels.to_lists())

    @cached_property
    def formulas(self) -> dict[Any, str]:
        """Each label's Boolean formula, learned from the given labels. It is empty if no term fits."""
        return dict(zip(self._analysis.labels.classes, map(to_text, self._formula_trees), strict=True))

    @cached_property
    def matched_terms(self) -> list[list[str]]:
        """The terms by which the formulas of a row's given and suggested labels match it."""
        analysis, topic_mask = self._analysis, self._analysis.labels.matrix + self._suggested_labels.matrix
        return list_matched_terms(self._formula_trees, analysis.token_index, topic_mask)

    def to_pandas(self, columns: Sequence[str] = _DEFAULT_COLUMNS) -> pd.DataFrame:
        """The frame has the index of a pandas input. `columns` may also include "title" and "text"."""
        return self._build_table(columns).to_pandas()

    def to_polars(self, columns: Sequence[str] = _DEFAULT_COLUMNS) -> pl.DataFrame:
        """Like `to_pandas`. A missing score is null."""
        return self._build_table(columns).to_polars()

    def find_outliers(self) -> Table:
        """Score every row, labelled or not, as junk or an outlier: `outlier_score`, `is_outlier` and `reason`."""
        return data_checks.build_outlier_table(self._analysis, self._pandas_index)

    def find_split_overlap(self, splits: Iterable[str | bool]) -> Table:
        """List the labelled test rows with a copy or a near copy in train: `test_row`, `train_row` and `similarity`.

        `splits` is a column of "train" and "test", or of Booleans that are true for test. The rows are positions.
        """
        return data_checks.build_overlap_table(self._analysis, splits)

    def compare_groups(self, values: Iterable[Any], *, audit: Iterable[bool | None] | None = None) -> Table:
        """Give the share of issues for each of a column's `values`, such as annotators, with a 95% interval.

        That share is no error rate, since the models miss errors. For one, check a simple random sample of the rows,
        and pass the column `audit`: True if the labels were wrong, False if right, and missing outside the sample.
        """
        return data_checks.build_group_table(self._analysis, self.is_issue, values, audit)

    def __getstate__(self) -> dict[str, Any]:
        """The caches of the token indexes hold locks, which cannot be pickled."""
        for index in (self._analysis.token_index, self._analysis.dataset.token_index):
            index.evict_cached()
        return self.__dict__

    def __repr__(self) -> str:
        return f"<LabelIssues: {self._format_summary()}>"

    def _repr_html_(self) -> str:
        rows = self.ranked_rows[:DISPLAYED_ROW_COUNT].tolist()
        row_names = rows if self._pandas_index is None else self._pandas_index[rows].tolist()
        names = ["score", "given", "suggested", "matched_terms", *(["title"] if any(self.titles) else []), "text"]
        table = self._build_table(names)
        cells = (
            [row_name, *(table[name][row] for name in names)] for row, row_name in zip(rows, row_names, strict=True)
        )
        issues = render_html_table(["row", *names], cells, f"{self._format_summary()}. The highest scores:")
        formulas = render_html_table(["label", "formula"], self.formulas.items(), max_cell_length=None)
        return f"<div>{issues}<details><summary>Formulas</summary>{formulas}</details></div>"

    @cached_property
    def _formula_trees(self) -> list[Formula]:
        dataset, names = self._analysis.dataset, list_topic_names(self._analysis.labels.classes)
        formulas = ConciseLearner().fit(dataset.token_index, dataset.labels, topic_names=names).formulas_
        dataset.token_index.evict_cached()
        return formulas

    @cached_property
    def _suggested_labels(self) -> EncodedLabels:
        analysis, labels = self._analysis, self._analysis.labels
        issue_indices, label_lists = np.flatnonzero(self.is_issue[analysis.rows]), labels.to_lists()
        corrections = list_corrected_columns(analysis.output.ranking, issue_indices, analysis.is_single_label)
        corrected_columns = dict(zip(analysis.rows[issue_indices].tolist(), corrections, strict=True))
        for row, columns in (corrected_columns | analysis.predicted_columns).items():
            label_lists[row] = [labels.classes[column] for column in columns]
        return EncodedLabels.from_lists(label_lists, labels.classes, labels.is_list)

    def _convert_label_lists(self, label_lists: list[list[Any] | None]) -> list[Any]:
        """Return single labels if the input had them, unless a suggestion may need a list."""
        if self._analysis.labels.is_list or not self._analysis.is_single_label:
            return label_lists
        return [row_labels[0] if row_labels else None for row_labels in label_lists]

    def _build_table(self, columns: Sequence[str]) -> Table:
        if not len(columns) or any(name not in _ATTRIBUTE_BY_COLUMN for name in columns):
            raise ValueError(f"columns must be a list of names from {list(_ATTRIBUTE_BY_COLUMN)}, but is {columns!r}")
        return Table({name: getattr(self, _ATTRIBUTE_BY_COLUMN[name]) for name in columns}, self._pandas_index)

    def _format_summary(self) -> str:
        return f"{self.is_issue.sum():,} likely issues in {len(self._analysis.rows):,} labelled rows"
