import numpy as np
import pytest
from scipy import sparse, special
from sklearn.metrics import average_precision_score

from classify.estimators.ensemble.dataset import Dataset
from classify.estimators.ensemble.meta_features import MAX_CANDIDATE_TOPICS
from classify.estimators.ensemble.out_of_fold import OutOfFoldResult
from review.ranking.ranker import rank_label_errors
from review.ranking.user_model import UserModelStatus
from tests.review.ranking.test_ranker import swap_labels
from tests.support.synthetic_data import generate_dataset


class NoisyCollection:
    """Its texts are cut to three words, so that another model can know more than they tell."""

    def __init__(self, document_count, topic_count):
        texts, self.y_true = generate_dataset(document_count, topic_count, second_topic_fraction=0)
        self.labels, self.is_wrong = swap_labels(self.y_true, 0.15)
        self.dataset = Dataset.from_documents([" ".join(text.split()[:3]) for text in texts], self.labels)
        self.oof_result = OutOfFoldResult.from_dataset(self.dataset)
        self.baseline = self.rank_errors(None)

    def rank_errors(self, probabilities, **options):
        return rank_label_errors(self.dataset, self.oof_result, user_probabilities=probabilities, **options)

    def compute_gain(self, output):
        """The increase of average precision, as a fraction of the possible one."""
        new, old = (average_precision_score(self.is_wrong, item.ranking.scores) for item in (output, self.baseline))
        return (new - old) / (1 - old)


@pytest.fixture(scope="module")
def noisy():
    return NoisyCollection(600, 6)


def simulate_model(labels, accuracy=4):
    return special.softmax(accuracy * labels + np.random.default_rng(1).normal(size=labels.shape), axis=1)


@pytest.mark.parametrize(
    ("missing_cells", "min_gain"), [(np.s_[:0], 0.8), (np.s_[::5], 0.6), (np.s_[:, :2], 0.6), (np.s_[100:], 0)]
)
def test_informative_probabilities_raise_average_precision(noisy, missing_cells, min_gain):
    probabilities = simulate_model(noisy.y_true)
    probabilities[missing_cells] = np.nan
    output = noisy.rank_errors(probabilities)
    assert output.user_model_status == UserModelStatus.USED
    assert noisy.compute_gain(output) > min_gain


@pytest.mark.parametrize(
    ("build_probabilities", "expected_status"),
    [
        (lambda noisy: np.full(noisy.labels.shape, np.nan), UserModelStatus.ABSENT),
        (lambda noisy: simulate_model(noisy.labels, 0), UserModelStatus.UNINFORMATIVE),
        (lambda noisy: np.broadcast_to(noisy.labels.mean(axis=0), noisy.labels.shape), UserModelStatus.UNINFORMATIVE),
        (lambda noisy: np.roll(simulate_model(noisy.y_true), 1, axis=1), UserModelStatus.UNINFORMATIVE),
        (lambda noisy: simulate_model(noisy.labels, 6), UserModelStatus.IN_SAMPLE),
        (lambda noisy: noisy.labels.astype(float), UserModelStatus.IN_SAMPLE),
    ],
    ids=["missing", "random", "base rates", "shifted columns", "overfitted", "given labels"],
)
def test_ignored_probabilities_leave_every_array_unchanged(noisy, build_probabilities, expected_status):
    output = noisy.rank_errors(build_probabilities(noisy))
    assert output.user_model_status == expected_status
    np.testing.assert_equal(output.ranking.to_arrays(), noisy.baseline.ranking.to_arrays())
    np.testing.assert_equal(output.model_arrays, noisy.baseline.model_arrays)


def test_true_labels_are_not_mistaken_for_in_sample_probabilities(noisy):
    output = noisy.rank_errors(noisy.y_true.astype(float))
    assert average_precision_score(noisy.is_wrong, output.ranking.scores) > 0.99


def test_sparse_probabilities_of_more_topics_than_candidates():
    noisy = NoisyCollection(900, MAX_CANDIDATE_TOPICS + 12)
    probabilities = simulate_model(noisy.y_true, 6)
    top_three = sparse.csr_array(probabilities * (probabilities >= np.sort(probabilities, axis=1)[:, [-3]]))
    assert noisy.compute_gain(noisy.rank_errors(top_three)) > 0.6


def test_warm_start_from_a_model_with_other_features_is_a_cold_start(noisy):
    probabilities = simulate_model(noisy.y_true)
    expected = noisy.rank_errors(probabilities)
    output = noisy.rank_errors(probabilities, warm_start_arrays=noisy.baseline.model_arrays)
    np.testing.assert_array_equal(output.ranking.scores, expected.ranking.scores)
    output = noisy.rank_errors(None, warm_start_arrays=expected.model_arrays)
    np.testing.assert_array_equal(output.ranking.scores, noisy.baseline.ranking.scores)


@pytest.mark.parametrize(
    ("probabilities", "message"), [(np.zeros((600, 5)), r"shape \(600, 6\)"), (np.full((600, 6), 1.5), "got 1.5")]
)
def test_rejects_invalid_probabilities(noisy, probabilities, message):
    with pytest.raises(ValueError, match=message):
        noisy.rank_errors(probabilities)


def test_independent_model_reveals_errors_that_the_base_models_have_learned():
    texts, y_true = generate_dataset(600, 3, second_topic_fraction=0)
    is_wrong = y_true[:, 0] & (np.arange(600) < 240)
    # One word triggers the error, so every model of the texts learns it.
    texts = [" ".join(text.split()[:4] + ["trigger"] * int(is_wrong[row])) for row, text in enumerate(texts)]
    dataset = Dataset.from_documents(texts, np.where(is_wrong[:, None], np.roll(y_true, 1, axis=1), y_true))
    oof_result = OutOfFoldResult.from_dataset(dataset)
    scores = rank_label_errors(
        dataset, oof_result, is_single_label=True, user_probabilities=simulate_model(y_true, 3)
    ).ranking.scores
    assert average_precision_score(is_wrong, scores) > 0.8  # 0.71 without `combine_user_evidence`
