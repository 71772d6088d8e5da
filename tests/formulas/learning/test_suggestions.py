import numpy as np
import pytest
from sklearn.metrics import f1_score

from formulas.language.evaluator import match_formula
from formulas.language.parser import parse_formula
from formulas.language.printer import to_text
from formulas.language.tree import EMPTY_FORMULA
from formulas.learning.suggestions import suggest_edits


def get_best_of_kind(suggestions, kind):
    return next(suggestion for suggestion in suggestions if suggestion.kind == kind)


def test_missing_conjunct_ranks_first(dataset):
    index, labels = dataset
    suggestions = suggest_edits(parse_formula("oil and barrel and not palm"), index, labels[:, 0])
    assert set(to_text(get_best_of_kind(suggestions, "conjunct").change).split()) == {"crude", "and", "barrel"}


def test_exclusion_applies_to_single_conjunct(dataset):
    index, labels = dataset
    exclusion = get_best_of_kind(
        suggest_edits(parse_formula("(crude and barrel and not palm) or (oil and barrel)"), index, labels[:, 0]),
        "exclusion",
    )
    assert exclusion.formula == parse_formula("(crude and barrel and not palm) or (oil and barrel and not palm)")
    assert (exclusion.conjunct_index, exclusion.true_positive_delta) == (1, 0)


def test_shared_exclusion_applies_to_whole_formula(dataset):
    index, labels = dataset
    exclusion = get_best_of_kind(
        suggest_edits(parse_formula("(crude and barrel) or (oil and barrel)"), index, labels[:, 0]), "exclusion"
    )
    assert exclusion.formula == parse_formula("((crude and barrel) or (oil and barrel)) and not palm")
    assert exclusion.conjunct_index is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        "unheard",
        "not w1",
        "oil or crude or w1",
        'not (w1 or (w2 and not "w3 w4")) and oil@30',
        'concept:"Cereals"',
    ],
)
def test_deltas_match_evaluation_of_edited_formula(dataset, thesaurus, text):
    index, labels = dataset
    y_true, formula = labels[:, 0], parse_formula(text)
    before = match_formula(formula, index, thesaurus)
    suggestions = suggest_edits(formula, index, y_true, thesaurus, limit=3)
    assert 0 < len(suggestions) <= 6
    for suggestion in suggestions:
        after = match_formula(suggestion.formula, index, thesaurus)
        assert suggestion.true_positive_delta == (after & y_true).sum() - (before & y_true).sum()
        assert suggestion.false_positive_delta == (after & ~y_true).sum() - (before & ~y_true).sum()
        assert suggestion.f1_delta == pytest.approx(f1_score(y_true, after) - f1_score(y_true, before))
        assert suggestion.f1_delta > 0


def test_concepts_are_suggested(dataset, thesaurus):
    index, labels = dataset
    assert to_text(suggest_edits(EMPTY_FORMULA, index, labels[:, 2], thesaurus)[0].formula) == 'concept:"Cereals"'


def test_banned_words_are_not_suggested(dataset):
    index, labels = dataset
    suggestions = suggest_edits(parse_formula("oil and barrel"), index, labels[:, 0], banned={"palm", "crude"})
    assert not any(word in to_text(suggestion.change) for suggestion in suggestions for word in ("palm", "crude"))


def test_perfect_formula_and_empty_topic_have_no_suggestions(dataset):
    index, labels = dataset
    assert suggest_edits(parse_formula("title:bank"), index, labels[:, 1]) == []
    assert suggest_edits(parse_formula("oil"), index, np.zeros(len(index), bool)) == []
