import numpy as np
import pytest
from scipy import sparse

from classify.estimators.few_shot import acquisition
from classify.estimators.few_shot.acquisition import (
    build_labelling_queue,
    order_by_informativeness,
    order_topic_candidates,
)
from classify.estimators.few_shot.features import DocumentFeatures
from tests.support.few_shot import CODES, NAMES, describe_topics, generate_archive


@pytest.mark.parametrize("thresholds", [None, np.array([0.5, 0.5, np.inf])])
@pytest.mark.parametrize("to_matrix", [np.array, sparse.csr_array])
def test_uncertain_documents_precede_certain_ones(thresholds, to_matrix):
    probabilities = to_matrix(np.array([[1, 0, 0], [0.5, 0.5, 0], [0.2, 0.8, 0]]))
    assert order_by_informativeness(probabilities, thresholds, None, np.zeros(3, int)).tolist() == [1, 2, 0]


def test_no_documents_give_an_empty_order():
    assert not len(order_by_informativeness(sparse.csr_array((0, 3)), None, None, np.zeros(3, int)))


def test_rare_topic_is_not_displaced_by_a_frequent_one():
    probabilities = np.array([[0.5, 0]] * 1000 + [[0, 0.2]])
    assert order_by_informativeness(probabilities, np.full(2, 0.5), None, np.array([50, 0]))[0] == 1000


def test_head_has_one_of_each_group_of_duplicates():
    groups = np.repeat(np.arange(5), 20)
    features = DocumentFeatures(None, sparse.csr_array((100, 1)), np.eye(5, dtype=np.float32)[groups])
    order = order_by_informativeness(np.full((100, 2), 0.5), None, features, np.zeros(2, int))
    assert sorted(groups[order[:5]]) == list(range(5))


@pytest.mark.parametrize("single_label", [False, True])
def test_first_batch_covers_all_topics_without_any_description(single_label):
    archive = generate_archive(single_label)
    labels = archive.reveal_labels()
    model = archive.fit_classifier(describe_topics(CODES))
    queue = build_labelling_queue(model, archive.features, labels, ~labels.is_labelled)
    assert archive.y_true[queue.rows[:10]].any(axis=0).all()


def test_candidates_outside_the_pool_follow_it(monkeypatch):
    monkeypatch.setattr(acquisition, "_POOL_SIZE_RANGE", (100, 100))
    archive = generate_archive()
    labels = archive.reveal_labels(range(10))
    model = archive.fit_classifier(describe_topics(NAMES), labels)
    queue = build_labelling_queue(model, archive.features, labels, ~labels.is_labelled)
    assert sorted(queue.rows) == list(range(10, 600))
    assert queue.uncertainties[0] > 0 and not queue.uncertainties[100:].any()


def test_topic_candidates_start_at_the_decision_boundary():
    probabilities, is_candidate = np.array([0.99, 0.35, 0.4, 0.01]), np.array([True, False, True, True])
    assert order_topic_candidates(probabilities, is_candidate).tolist() == [2, 3, 0]
