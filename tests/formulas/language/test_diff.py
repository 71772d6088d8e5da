from hypothesis import given

from formulas.language.diff import diff_formula_texts
from formulas.language.printer import to_text
from tests.formulas.strategies import FORMULAS


@given(FORMULAS.map(to_text), FORMULAS.map(to_text))
def test_diff_reconstructs_both_texts(old, new):
    segments = diff_formula_texts(old, new)
    assert "".join(text for text, kind in segments if kind != "ins") == old
    assert "".join(text for text, kind in segments if kind != "del") == new


def test_diff_treats_phrase_as_one_token():
    assert diff_formula_texts('oil or "palm oil"', 'oil or "olive oil"') == [
        ("oil or ", ""),
        ('"palm oil"', "del"),
        ('"olive oil"', "ins"),
    ]
