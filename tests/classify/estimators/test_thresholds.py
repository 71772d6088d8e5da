import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score

from classify.estimators.thresholds import choose_thresholds, compute_topic_thresholds, shrink_thresholds


def generate_noisy_scores(topic_sizes, document_count=2000, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.stack([rng.permutation(document_count) < size for size in topic_sizes], axis=1)
    return rng.normal(3.0 * labels), labels


def test_frequent_topics_get_near_optimal_f1():
    scores, labels = generate_noisy_scores([400, 300, 500])
    scores += [0, 2, -1]
    for column, y_true, threshold in zip(scores.T, labels.T, choose_thresholds(scores, labels), strict=True):
        best_f1 = max(f1_score(y_true, column >= candidate) for candidate in np.linspace(-2, 6, 40))
        assert f1_score(y_true, column >= threshold) > best_f1 - 0.01


def test_outlier_does_not_collapse_threshold_of_rare_topic():
    scores, labels = generate_noisy_scores([100, 50, 20, 10, 1])
    scores[labels[:, -1], -1] = -2
    assert np.mean(scores[:, -1] >= choose_thresholds(scores, labels)[-1]) < 0.1


def test_empty_topic_gets_infinite_threshold():
    scores, labels = generate_noisy_scores([100, 0])
    assert np.isinf(choose_thresholds(scores, labels)).tolist() == [False, True]
    assert np.isinf(choose_thresholds(scores, labels & False)).all()
    assert np.isinf(choose_thresholds(scores[:0], labels[:0])).all()


def test_topic_missing_from_sample_gets_pooled_threshold():
    scores, labels = generate_noisy_scores([100, 100, 0])
    thresholds = choose_thresholds(scores, labels, topic_sizes=np.array([1000, 1000, 5]))
    assert thresholds[2] == pytest.approx(thresholds[0], abs=0.5)


def test_universal_topic_is_always_predicted():
    scores, labels = generate_noisy_scores([2000])
    assert np.mean(scores >= choose_thresholds(scores, labels)) > 0.99


def test_binary_scores_are_separated():
    _, labels = generate_noisy_scores([100, 3])
    assert ((labels.astype(float) >= choose_thresholds(labels.astype(float), labels)) == labels).all()


def test_non_finite_scores_are_ignored():
    scores, labels = generate_noisy_scores([100, 30])
    scores[:50], scores[50:100] = np.nan, -np.inf
    assert choose_thresholds(scores, labels) == pytest.approx(choose_thresholds(scores[100:], labels[100:]))


def test_topic_batches_with_sparse_labels_give_same_thresholds():
    scores, labels = generate_noisy_scores([100, 30, 0, 4])
    batches = [
        compute_topic_thresholds(scores[:, columns], sparse.csr_array(labels[:, columns]))
        for columns in ([0], [1, 2, 3])
    ]
    thresholds, positive_counts = map(np.concatenate, zip(*batches, strict=True))
    assert shrink_thresholds(thresholds, positive_counts) == pytest.approx(choose_thresholds(scores, labels))


def test_rejects_mismatched_shapes():
    with pytest.raises(ValueError, match="do not match"):
        choose_thresholds(np.zeros((3, 2)), np.zeros((3, 1), bool))
