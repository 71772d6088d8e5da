import numpy as np
import pytest

from classify.estimators.few_shot.blending import blend_predictions, compute_few_shot_weight


@pytest.mark.parametrize("topic_count", [1, 4, 90, 1700])
def test_weight_falls_from_one_to_zero(topic_count):
    weights = [compute_few_shot_weight(count, topic_count) for count in range(0, 5000, 10)]
    assert weights[0] == 1 and weights[-1] == 0 and weights == sorted(weights, reverse=True)


def test_topic_that_the_ensemble_lacks_keeps_its_few_shot_prediction():
    few_shot, ensemble = (np.array([[0.6, 0.6]]), np.full(2, 0.5)), (np.zeros((1, 2)), np.array([0.5, np.inf]))
    probabilities, labels = blend_predictions(0.25, *few_shot, *ensemble)
    np.testing.assert_allclose(probabilities, [[0.15, 0.6]])
    assert labels.tolist() == [[False, True]]
