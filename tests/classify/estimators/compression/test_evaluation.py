import numpy as np
import pytest

from classify.estimators.compression.archivers import ArchiverCoder
from classify.estimators.compression.cores import build_cores
from classify.estimators.compression.evaluation import (
    CompressionMatrix,
    ErrorCounts,
    compute_ratio_curves,
    sample_rows_by_topic,
)
from classify.estimators.compression.word_coder import WordCoder


@pytest.fixture(params=[WordCoder.from_index, ArchiverCoder], ids=["words", "ppmd"])
def coder(request, train_set):
    return request.param(train_set.index)


@pytest.fixture
def cores(train_set):
    return build_cores(train_set.index, train_set.labels, train_set.main_topics, size=20)


def test_matrix_subtracts_row_minimum_and_marks_near_ties():
    matrix = CompressionMatrix.from_lengths(
        np.array([[300, 350, 400], [452, 500, 450], [0, 0, 0]]), np.array([1000, 1000, 0])
    )
    assert matrix.excess_ratios == pytest.approx(np.array([[0, 5, 10], [0.2, 5, 0], [0, 0, 0]]))
    assert matrix.best_columns.tolist() == [0, 2, -1]
    assert matrix.near_tie_mask.sum(axis=1).tolist() == [1, 2, 0]


def test_ratio_decreases_with_core_size_of_true_topic(coder, cores, holdout_set):
    curves = compute_ratio_curves(coder, cores, holdout_set.index[[1]], sizes=[0, 2, 20])
    assert len(set(curves[:, 0])) == 1
    assert curves[1, 0] > curves[1, 1] > curves[1, 2] == curves[:, 2].min()


def test_errors_are_counted_by_type():
    labels = np.tile([True, True, False, False, False], (7, 1))
    y_pred, main_topics = np.array([0, 1, 2, 3, 4, -1, 4]), np.array([0, 0, 0, 0, 0, 0, -1])
    errors = ErrorCounts.from_predictions(y_pred, range(7), labels, main_topics, parents=np.array([5, 5, 5, 6, -1]))
    assert [field[0] for field in errors] == [6, 1, 1, 3]
    assert errors.total.tolist() == [5, 0, 0, 0, 0]


def test_sample_is_capped_per_main_topic():
    main_topics = np.array([0] * 10 + [1, 1, -1, 2])
    assert main_topics[sample_rows_by_topic(main_topics, 3, candidate_rows=range(13))].tolist() == [0, 0, 0, 1, 1]
