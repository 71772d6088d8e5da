import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from rubricator.core.svm.platt_scaling import fit_platt_scaling

OPTIONS = {"prior_slope": 0, "slope_precision": 0.5, "bias_precision": 1e-6, "max_steps": 25, "tolerance": 1e-4}


def test_matches_logistic_regression_for_each_topic():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(500, 2))
    labels = rng.random(scores.shape) < expit(scores * [3, -1] + [-4, 0])
    slopes, biases = fit_platt_scaling(scores, sparse.csr_array(labels), **OPTIONS)
    for topic in range(2):
        reference = LogisticRegression(alpha=0.5, tol=1e-8).fit(scores[:, [topic]], labels[:, topic])
        assert slopes[topic] == pytest.approx(reference.coef_.item(), abs=1e-3)
        assert biases[topic] == pytest.approx(reference.intercept_.item(), abs=1e-3)


def test_slope_is_finite_for_separable_classes_and_at_least_min_slope():
    scores = np.tile(np.linspace(-1, 1, 20)[:, None], 2)
    slopes, _ = fit_platt_scaling(scores, sparse.csr_array(scores * [1, -1] > 0), min_slope=0.25, **OPTIONS)
    assert 1 < slopes[0] < 10
    assert slopes[1] == 0.25
