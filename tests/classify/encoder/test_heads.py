import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score

from classify.estimators.encoder.heads import LinearHeads


def generate_embeddings(document_count, prevalences, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.random((document_count, len(prevalences))) < prevalences
    vectors = rng.normal(size=(document_count, 30)) + 3 + 4 * labels @ np.eye(len(prevalences), 30)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), labels


def test_predicts_frequent_and_rare_topics_with_calibrated_probabilities():
    prevalences = [0.5, 0.1, 0.02]
    heads = LinearHeads().fit(*generate_embeddings(2000, prevalences))
    (vectors, labels) = generate_embeddings(4000, prevalences, seed=1)
    loaded = LinearHeads.from_arrays(heads.to_arrays())
    assert f1_score(labels, loaded.predict(vectors), average=None).min() > 0.75
    assert expit(loaded.decision_function(vectors)).mean(axis=0) == pytest.approx(prevalences, rel=0.25)


def test_constant_labels_give_constant_predictions():
    vectors, labels = generate_embeddings(60, [0, 1, 0.5])
    heads = LinearHeads().fit(vectors, labels)
    assert heads.predict(vectors).sum(axis=0)[:2].tolist() == [0, 60]
    assert np.isfinite(heads.decision_function(vectors)).all()


def test_grouping_duplicates_prevents_overconfidence_on_noise():
    rng = np.random.default_rng(0)
    vectors, labels = rng.normal(size=(100, 80)).astype(np.float32), rng.random((100, 1)) < 0.5
    groups = np.repeat(np.arange(100), 5)
    grouped, ungrouped = (
        LinearHeads().fit(vectors[groups], labels[groups], fit_groups) for fit_groups in (groups, None)
    )
    assert grouped.decision_function(vectors).std() < ungrouped.decision_function(vectors).std() / 3


@pytest.mark.parametrize("vectors", [np.ones((1, 4)), np.ones((6, 4)), np.eye(2, 4)])
def test_minimal_inputs_give_finite_scores(vectors):
    labels = np.arange(len(vectors))[:, None] % 2 == [0, 1]
    assert np.isfinite(LinearHeads().fit(vectors.astype(np.float32), labels).decision_function(vectors)).all()
