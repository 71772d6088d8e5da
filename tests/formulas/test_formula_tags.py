from formulas.language.parser import parse_formula
from formulas.templatetags.formula_tags import render_diff, render_formula


def test_right_to_left_terms_are_isolated_from_operators_and_modifiers():
    assert render_formula(parse_formula('"كرة قدم"*2 or wheat')) == (
        '&quot;<bdi>كرة قدم</bdi>&quot;<span class="modifier">*2</span> <span class="operator">or</span> wheat'
    )
    assert render_diff("פרח", "פרח or עץ") == "<bdi>פרח</bdi><ins> or <bdi>עץ</bdi></ins>"
