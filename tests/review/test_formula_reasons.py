"""A reason names the terms that determine a formula's result on one document."""

import random

import pytest
from django.template import Context, Template

from corpus.text.index import TokenIndex
from formulas.language.evaluator import match_formula
from formulas.language.parser import parse_formula
from formulas.language.tree import And, Not, Or, Words
from review.formula_reasons import FormulaReason, explain_formula


def list_sentences(formula_text, text, language="en"):
    index = TokenIndex.from_documents([("Market report", text)], language)
    return explain_formula(parse_formula(formula_text), index, None).format_sentences()


@pytest.mark.parametrize(
    ("formula_text", "text", "expected"),
    [
        ("(wheat or barley or rye) and not brazil", "Rye and wheat", ["Has the topic’s words: wheat, rye"]),
        ("wheat or (oil and price)", "Wheat and oil", ["Has the topic’s words: wheat"]),
        ("wheat or (oil and price)", "Oil", ["Has oil, but lacks price"]),
        ("wheat and not (brazil or peru)", "Wheat in Peru", ["Has wheat, but is ruled out by peru"]),
        ("wheat and not peru", "Peru", ["Lacks the topic’s words: wheat", "Is ruled out by peru"]),
        (
            "coffee*2 or title:tea",
            "Coffee and tea",
            ["Lacks the topic’s words: coffee (at least 2 times), tea (in the title)"],
        ),
        (
            "ox or cow or hen or pig or ram or elk or yak",
            "Fish",
            ["Lacks the topic’s words: ox, cow, hen, pig, ram and 2 more"],
        ),
        ("not wheat", "Oil", []),
        ("", "Oil", []),
    ],
)
def test_sentences(formula_text, text, expected):
    assert list_sentences(formula_text, text) == expected


def test_terms_are_written_as_their_language_writes_them():
    assert list_sentences('"足球 比赛"', "今天的足球比赛", "zh") == ["Has the topic’s words: 足球比赛"]
    assert list_sentences("Regierungen", "Die Regierung", "de") == ["Has the topic’s words: Regierungen"]


def test_terms_are_escaped_in_html():
    template = Template('{% load choice_tags %}{{ reason|reason_sentences:"en"|first }}')
    html = template.render(Context({"reason": FormulaReason(True, present=(Words(("<i>",)),))}))
    assert "&lt;i&gt;</bdi>" in html and "<i>" not in html


def test_a_reason_agrees_with_the_evaluator_and_the_text():
    rng, words = random.Random(0), ["wheat", "oil", "ship", "bank", "gold"]

    def generate_formula(depth):
        node_type = rng.choice([And, Or, Not, Words] if depth else [Words])
        if node_type is Words:
            return Words((rng.choice(words),))
        if node_type is Not:
            return Not(generate_formula(depth - 1))
        return node_type(tuple(generate_formula(depth - 1) for _ in range(rng.randint(2, 3))))

    for _ in range(300):
        formula, text_words = generate_formula(3), rng.sample(words, rng.randint(1, 4))
        index = TokenIndex.from_documents([" ".join(text_words)])
        reason = explain_formula(formula, index, None)
        assert reason.is_match == match_formula(formula, index, None)[0] == (not reason.missing + reason.excluding)
        assert all(term.lemmas[0] in text_words for term in reason.present + reason.excluding)
        assert not any(term.lemmas[0] in text_words for term in reason.missing)
