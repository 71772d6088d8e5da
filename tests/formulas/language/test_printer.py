import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus.text.analyzer import get_analyzer
from formulas.language.parser import FormulaError
from formulas.language.printer import to_text, tokenize_formula
from formulas.language.tree import Concept, Not, Words, build_conjunction, build_disjunction
from tests.support.formulas import parse_to_lemmas

EDGE_CASE_LEMMAS = get_analyzer().lemmatize_phrase(
    "and OR not И или НЕ IT US WHO c++ c# .net 40,500 o'brien title concept пшеница 5g"
)
LEMMAS = st.sampled_from(EDGE_CASE_LEMMAS) | st.text(min_size=1).map(get_analyzer().lemmatize_phrase).filter(bool).map(
    lambda lemmas: lemmas[0]
)
SCOPES, MIN_COUNTS, WEIGHTS = st.sampled_from(["anywhere", "title", "lead"]), st.integers(1, 3), st.integers(0, 100)
NAMES = (st.text('"«»“”()@*\\ aЯ') | st.text()).filter(str.strip)
TERMS = (
    st.builds(Words, st.tuples(LEMMAS), SCOPES, MIN_COUNTS, WEIGHTS)
    | st.builds(Words, st.lists(LEMMAS, min_size=2, max_size=4).map(tuple), SCOPES, MIN_COUNTS)
    | st.builds(Concept, NAMES, WEIGHTS)
)
FORMULAS = st.recursive(
    TERMS,
    lambda inner: (
        inner.map(Not)
        | st.lists(inner, min_size=1).map(build_conjunction)
        | st.lists(inner, min_size=1).map(build_disjunction)
    ),
    max_leaves=8,
)
SYNTAX_FRAGMENTS = [*'()"«»“*@2 :-/=\n', "oil", " and ", " or ", "not ", "title:", "concept:", "/LEM="]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(FORMULAS)
def test_print_and_parse_round_trip(formula):
    assert parse_to_lemmas(to_text(formula)) == formula


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(SYNTAX_FRAGMENTS), max_size=8).map("".join))
def test_arbitrary_text_round_trips_or_raises_with_valid_span(text):
    try:
        formula = parse_to_lemmas(text)
    except FormulaError as error:
        assert 0 <= error.start < error.end <= len(text)
    else:
        assert parse_to_lemmas(to_text(formula)) == formula


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("Нефти ИЛИ газа И НЕ цен", "нефть or (газ and not цена)"),
        ("(oil gas)", "oil and gas"),
        ("not (oil or gas) coal", "not (oil or gas) and coal"),
        ("lead:«Oil prices»*2 oil*1@0 oil@20", 'lead:"oil price"*2 and oil and oil@20'),
        ('"C++" "IT" "AND" "или"', 'c++ and IT and "AND" and "или"'),
        ('/TERM="Oil and gas"@40', 'concept:"Oil and gas"@40'),
    ],
)
def test_to_text_returns_canonical_form(text, expected):
    assert to_text(parse_to_lemmas(text)) == expected


def test_tokenize_formula_assigns_token_kinds():
    assert tokenize_formula(parse_to_lemmas("not (title:oil*2 or concept:Gas)")) == [
        ("operator", "not"),
        ("space", " "),
        ("bracket", "("),
        ("modifier", "title:"),
        ("word", "oil"),
        ("modifier", "*2"),
        ("space", " "),
        ("operator", "or"),
        ("space", " "),
        ("modifier", "concept:"),
        ("concept", '"Gas"'),
        ("bracket", ")"),
    ]
