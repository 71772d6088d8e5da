import io

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score

from classify.estimators.ensemble.meta_features import MAX_CANDIDATE_TOPICS
from classify.estimators.ensemble.stacking import StackingEnsemble
from rubricator.core.exceptions import UserError
from tests.support.synthetic_data import generate_dataset, generate_text


@pytest.fixture(scope="module")
def model():
    return clone(StackingEnsemble()).fit(*generate_dataset(300))


def test_predicts_topics_of_new_texts(model):
    texts, labels = generate_dataset(120, seed=1)
    assert f1_score(labels, model.predict(texts), average="macro") > 0.95


def test_probabilities_do_not_depend_on_batch(model):
    texts, _ = generate_dataset(20, seed=1)
    assert model.predict_proba(texts[7:8])[0] == pytest.approx(model.predict_proba(texts)[7], abs=1e-3)


def test_unknown_texts_get_no_labels_and_empty_input_gives_no_rows(model):
    assert not model.predict(["", "the of", "unheard words"]).any()
    assert model.predict([]).shape == (0, 6)


def test_serialization_without_pickle_preserves_probabilities(model):
    texts, file = generate_dataset(20, seed=1)[0], io.BytesIO()
    np.savez(file, allow_pickle=False, **model.to_arrays())
    file.seek(0)
    assert np.array_equal(
        StackingEnsemble.from_arrays(dict(np.load(file))).predict_proba(texts), model.predict_proba(texts)
    )


def test_rejects_other_format_version(model):
    with pytest.raises(UserError, match="Retrain"):
        StackingEnsemble.from_arrays(model.to_arrays() | {"format": np.array([0])})


def test_probabilities_are_calibrated_to_label_frequency():
    texts, labels = generate_dataset(900, second_topic_fraction=0)
    labels[:, 0] &= np.random.default_rng(0).random(900) < 0.6
    test_texts, y_true = generate_dataset(300, seed=1, second_topic_fraction=0)
    probabilities = StackingEnsemble().fit(texts, labels).predict_proba(test_texts)
    assert probabilities[y_true[:, 0], 0].mean() == pytest.approx(0.6, abs=0.1)


def test_predicts_rare_topic_but_never_empty_topic():
    (texts, labels), rng = generate_dataset(200), np.random.default_rng(0)
    labels = np.pad(labels, ((0, 3), (0, 2)))
    labels[-3:, 6] = True
    model = StackingEnsemble().fit(texts + [generate_text([6], rng) for _ in range(3)], labels)
    assert np.flatnonzero(model.predict([generate_text([6], rng)])).tolist() == [6]
    assert not model.predict_proba(texts)[:, 7].any()


def test_fits_more_topics_than_candidate_limit():
    model = StackingEnsemble().fit(*generate_dataset(700, topic_count=MAX_CANDIDATE_TOPICS + 22))
    texts, labels = generate_dataset(280, topic_count=MAX_CANDIDATE_TOPICS + 22, seed=1)
    assert f1_score(labels, model.predict(texts), average="macro") > 0.9


@pytest.mark.parametrize(
    ("texts", "labels"),
    [(["one"], [[1]]), (["", "?!"], [[1, 0], [0, 0]]), (["same words"] * 4, [[1], [1], [0], [1]])],
)
def test_minimal_collections_give_valid_probabilities(texts, labels):
    probabilities = StackingEnsemble().fit(texts, labels).predict_proba(["same words", "one"])
    assert ((probabilities >= 0) & (probabilities <= 1)).all()


def test_rejects_empty_input_and_mismatched_labels():
    with pytest.raises(UserError, match="no labelled documents"):
        StackingEnsemble().fit([], np.zeros((0, 2), bool))
    with pytest.raises(ValueError, match="2 documents"):
        StackingEnsemble().fit(["one", "two"], [[True]])
