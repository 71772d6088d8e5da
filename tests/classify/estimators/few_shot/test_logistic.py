import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from classify.estimators.few_shot.logistic import Likelihood, solve_dual


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5)).astype(np.float32)
    return X, np.eye(3, dtype=bool)[(X[:, :3] + rng.normal(size=(60, 3))).argmax(axis=1)]


def fit_probabilities(X, is_positive, is_known, single_label):
    kernel = X @ X.T
    duals = solve_dual(np.zeros(is_positive.shape), kernel.dot, is_positive, is_known, Likelihood(single_label))
    return Likelihood(single_label).compute_probabilities(kernel @ duals)


def test_single_label_solution_equals_multinomial_regression(problem):
    X, y = problem
    expected = LogisticRegression(fit_intercept=False).fit(X, y.argmax(axis=1)).predict_proba(X)
    np.testing.assert_allclose(fit_probabilities(X, y, np.ones_like(y), True), expected, atol=0.01)


def test_multi_label_solution_ignores_unknown_cells(problem):
    X, y = problem
    is_known = np.random.default_rng(1).random(y.shape) < 0.6
    probabilities = fit_probabilities(X, y & is_known, is_known, False)
    for topic, rows in enumerate(is_known.T):
        expected = LogisticRegression(fit_intercept=False).fit(X[rows], y[rows, topic]).predict_proba(X)[:, 1]
        np.testing.assert_allclose(probabilities[:, topic], expected, atol=0.01)


def test_single_label_rejection_raises_the_other_topics_equally():
    is_known = np.array([[True, False, False]])
    [probabilities] = fit_probabilities(np.ones((1, 1), np.float32), np.zeros_like(is_known), is_known, True)
    assert probabilities[0] < 0.3 < probabilities[1] == pytest.approx(probabilities[2])


def test_empty_weight_gives_the_marginals_of_the_reweighted_distribution():
    logits, label_sets = np.array([[-3.0, -1.0]]), np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    weights = np.exp(label_sets @ logits[0]) * [0.1, 1, 1, 1]
    expected = weights @ label_sets / weights.sum()
    np.testing.assert_allclose(Likelihood(False, 0.1).compute_probabilities(logits)[0], expected)
