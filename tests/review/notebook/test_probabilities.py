import warnings

import numpy as np
import pandas as pd
import pytest

from classify.estimators.inputs.labels import EncodedLabels
from review.notebook.decisions import Decisions
from review.notebook.probabilities import read_probabilities
from rubricator import find_label_issues
from tests.support.synthetic_data import generate_dataset

PRED_PROBS = np.array([[0.125, 0.25, 0.625]] * 3)


def read_by_label(pred_probs, labels, original_labels=None):
    decisions = Decisions.from_columns(EncodedLabels.from_column(labels), None, original_labels)
    classes = decisions.labels.classes
    first_row = read_probabilities(pred_probs, classes, decisions.class_orders, len(labels))[0].tolist()
    return {label: value for label, value in zip(classes, first_row, strict=True) if not np.isnan(value)}


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame])
@pytest.mark.parametrize("labels", [[1, 2, 3], [0, 1, 2], [-1, 0, 1], ["a", "b", "c"]])
def test_unnamed_columns_follow_the_sorted_labels(convert, labels):
    assert read_by_label(convert(PRED_PROBS), labels[::-1]) == dict(zip(labels, PRED_PROBS[0], strict=True))


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame])
def test_integer_labels_index_a_wider_matrix(convert):
    assert read_by_label(convert(PRED_PROBS), [0, 2, 2]) == {0: 0.125, 2: 0.625}


def test_float_column_names_match_integer_labels():
    assert read_by_label(pd.DataFrame(PRED_PROBS, columns=[3.0, 2.0, 1.0]), [1, 2, 2]) == {1: 0.625, 2: 0.25}


def test_columns_follow_the_original_labels_after_a_correction_removes_or_adds_a_label():
    assert read_by_label(PRED_PROBS, ["b", "b", "c"], ["a", "b", "c"]) == {"a": 0.125, "b": 0.25, "c": 0.625}
    assert read_by_label(PRED_PROBS[:, :2], ["a", "b", "c"], ["b", "b", "c"]) == {"b": 0.125, "c": 0.25}


def test_an_array_is_ambiguous_after_a_correction_replaces_a_label():
    with pytest.raises(ValueError, match="columns of pred_probs are ambiguous"):
        read_by_label(PRED_PROBS, ["d", "b", "c"], ["a", "b", "c"])


def test_a_misspelled_column_name_warns():
    with pytest.warns(RuntimeWarning, match="no column for the labels 'c', and its columns 'C' match no label"):
        probabilities = read_by_label(pd.DataFrame(PRED_PROBS, columns=["a", "b", "C"]), ["a", "b", "c"])
    assert probabilities == {"a": 0.125, "b": 0.25}


def test_two_swapped_columns_among_many_warn():
    rng = np.random.default_rng(0)
    texts, y_true = generate_dataset(300, 1)[0], rng.integers(0, 5, 300)
    y_given = np.where(rng.random(300) < 0.1, (y_true + 1) % 5, y_true)
    pred_probs = np.eye(5)[y_true] * 0.75 + 0.05
    pred_probs[:10] = np.nan
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        find_label_issues(texts, y_given, pred_probs=pred_probs)
    with pytest.warns(RuntimeWarning, match="The labels 0, 1 match other columns") as records:
        find_label_issues(texts, y_given, pred_probs=pred_probs[:, [1, 0, 2, 3, 4]])
    assert records[0].filename == __file__
