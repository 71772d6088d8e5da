"""Contract tests that every formula learner must pass."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from corpus.text.index import TokenIndex
from corpus.thesaurus.entry import ConceptEntry
from formulas.language.parser import parse_formula
from formulas.language.printer import to_text
from formulas.language.tree import EMPTY_FORMULA, Concept, iter_terms
from formulas.learning.concise import ConciseLearner
from formulas.learning.paper import PaperLearner


@pytest.fixture(params=[PaperLearner, ConciseLearner])
def learner(request):
    return request.param()


def test_learner_supports_clone_and_cross_validation(learner, dataset):
    index, labels = dataset
    assert clone(learner).get_params() == learner.get_params()
    assert cross_val_score(learner, index, labels[:, 0], scoring="f1", cv=3).min() > 0.7
    assert cross_val_score(learner, index, labels[:, :2], scoring="f1_macro", cv=3).min() > 0.5


def test_predictions_have_shape_and_sparsity_of_labels(learner, dataset):
    index, labels = dataset
    dense = learner.fit(index, labels).predict(index)
    from_sparse = learner.fit(index, sparse.csr_array(labels)).predict(index)
    assert dense.shape == labels.shape
    assert np.array_equal(from_sparse.toarray(), dense)
    assert np.array_equal(learner.fit(index, labels[:, 1].astype(int)).predict(index), dense[:, 1])


def test_topics_are_fitted_independently(learner, dataset):
    index, labels = dataset
    noisy = labels ^ (np.random.default_rng(1).random(labels.shape) < 0.1)
    joint_formulas = learner.fit(index, noisy).formulas_
    assert [learner.fit(index[:], noisy[:, topic]).formulas_[0] for topic in (2, 1, 0)] == joint_formulas[::-1]
    assert [parse_formula(to_text(formula)) for formula in joint_formulas] == joint_formulas


def test_banned_lemmas_apply_per_topic(learner, dataset, thesaurus):
    index, labels = dataset
    learner.set_params(thesaurus=thesaurus).fit(index, labels[:, [0, 0]], banned=[{"barrel", "oil", "unknown"}, ()])
    restricted, unrestricted = map(to_text, learner.formulas_)
    assert "barrel" not in restricted
    assert "oil" not in restricted
    assert "barrel" in unrestricted


def test_concept_replaces_many_rare_synonyms(learner, dataset, thesaurus):
    index, labels = dataset
    (formula,) = learner.set_params(thesaurus=thesaurus).fit(index, labels[:, 2]).formulas_
    assert isinstance(formula, Concept)
    assert formula.name == "Cereals"
    assert np.array_equal(learner.predict(index), labels[:, 2])


def test_thesaurus_change_invalidates_term_matrix(learner, dataset, thesaurus):
    index, _ = dataset
    labels = index.counts[:, index.get_lemma_ids(["w1", "w2", "w3"])].sum(axis=1) > 0
    learner.set_params(thesaurus=thesaurus).fit(index, labels)
    learner.set_params(thesaurus=thesaurus.with_entries([ConceptEntry("own", "Own", ("w1", "w2", "w3"), ())])).fit(
        index, labels
    )
    assert [term.name for term in iter_terms(learner.formulas_[0])] == ["Own"]


@pytest.mark.parametrize("with_thesaurus", [False, True])
@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        ([], []),
        (["wheat", "oil"] * 5, [False] * 10),
        ([""] * 10, [True, False] * 5),
        (["the of", "and 12"] * 5, [True, False] * 5),
    ],
    ids=["no documents", "no positives", "empty texts", "no words"],
)
def test_degenerate_input_gives_empty_formula(learner, thesaurus, with_thesaurus, texts, labels):
    learner.set_params(thesaurus=thesaurus if with_thesaurus else None).fit(texts, labels)
    assert learner.formulas_ == [EMPTY_FORMULA]
    assert learner.predict(["wheat"]).tolist() == [False]


@pytest.mark.parametrize("seed", range(30))
def test_tiny_or_imbalanced_data_gives_useful_or_empty_formula(learner, thesaurus, seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([1, 2, 7, 40, 70])
    words = ["oil", "cereal1", "the", "bank", "w1"]
    index = TokenIndex.from_documents(" ".join(rng.choice(words, rng.integers(0, 4))) for _ in range(size))
    labels = np.column_stack([np.arange(size) < count for count in (1, size // 2, size - 1, size)])
    learner.set_params(thesaurus=thesaurus if seed % 2 else None).fit(index, labels)
    has_true_positive = (learner.predict(index) & labels).any(axis=0)
    assert has_true_positive.tolist() == [formula != EMPTY_FORMULA for formula in learner.formulas_]


@pytest.mark.parametrize(
    ("labels", "banned", "expected_message"),
    [([True], None, "y has 1 rows"), ([0, 2], None, "only 0 and 1"), ([True, False], [(), ()], r"len\(banned\) is 2")],
)
def test_invalid_fit_arguments_raise_value_error(learner, labels, banned, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        learner.fit(["wheat", "oil"], labels, banned=banned)
