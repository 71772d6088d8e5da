"""Translated formulas in real engines. PostgreSQL needs TEST_DATABASE_URL, and OpenSearch `.ci/try-opensearch`."""

import random
from contextlib import contextmanager
from itertools import islice, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus.text.tokenizer import split_words
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.dialects.form_index import FormIndex
from formulas.dialects.registry import DIALECTS
from formulas.dialects.translator import FormulaTranslator
from formulas.language.evaluator import match_formula
from formulas.language.parser import MAX_DEPTH, MAX_TERMS, parse_formula
from formulas.language.tree import EMPTY_FORMULA, And, Concept, Not, Or, Words
from tests.support.multilingual import SENTENCES
from tests.support.search_engines import is_engine_available, open_engine

pytestmark = pytest.mark.parametrize(
    "dialect_name",
    [
        pytest.param(name, marks=pytest.mark.skipif(not is_engine_available(name), reason=f"no server for {name}"))
        for name in DIALECTS
    ],
)

THESAURUS = Thesaurus.from_entries(
    [
        ConceptEntry("fuel", "Fuel", ("oil price",)),
        ConceptEntry("gas", "Gas (natural)", ("нефть",), broader=("fuel",)),
        ConceptEntry("syntax", "Syntax", ("AND/OR gate", "a:b* (x) \\ 'y' -z ^2", "*:*", "NEAR(ship, oil)")),
    ]
)
FORMS = "oil Oils OILED price prices gas ship shipping ship's and NEAR нефть Нефтью ёлка елки".split()  # noqa: SIM905
WORDS = st.sampled_from(["oil", "price", "gas", "ship", "and", "near", "нефть", "елка", "unknown"])
PHRASES = st.lists(WORDS, min_size=1, max_size=2).map(tuple)
CONCEPT_NAMES = st.sampled_from([*THESAURUS.names, "Unknown"])
PORTABLE_TERMS = st.builds(Words, PHRASES, st.sampled_from(["anywhere", "title"])) | st.builds(Concept, CONCEPT_NAMES)
ALL_TERMS = (
    PORTABLE_TERMS
    | st.builds(Words, PHRASES, st.sampled_from(["anywhere", "title", "lead"]), st.integers(1, 4))
    | st.builds(Words, st.tuples(WORDS), min_weight=st.integers(0, 100))
    | st.builds(Concept, CONCEPT_NAMES, st.integers(0, 100))
)
property_settings = settings(max_examples=100, deadline=None, derandomize=True, database=None)


def build_formula_strategy(terms):
    def extend_strategy(inner):
        operands = st.lists(inner, min_size=2, max_size=3).map(tuple)
        return inner.map(Not) | operands.map(And) | operands.map(Or)

    return st.recursive(terms, extend_strategy, max_leaves=8)


def generate_documents():
    generator = random.Random(0)

    def generate_text(word_count):
        words = generator.choices([*FORMS, "filler"], [1] * len(FORMS) + [word_count], k=word_count)
        return "".join(word + generator.choice([" ", " ", ", ", "-", "/", "_", "\n", " — ", "'; "]) for word in words)

    return [(generate_text(generator.randrange(4)), generate_text(generator.choice([1, 3, 8, 70]))) for _ in range(80)]


class Comparison:
    """Matches formulas in Rubricator and, translated, in an engine."""

    def __init__(self, translator, index, thesaurus, search_documents):
        self.translator, self.index, self.thesaurus = translator, index, thesaurus
        self.search_documents = search_documents

    def compare_matches(self, formula):
        """Return the translation and the engine's rows, after checking the reported counts against those rows."""
        if isinstance(formula, str):
            formula = parse_formula(formula, self.thesaurus, self.index)
        translation = self.translator.translate_formula(formula)
        expected = set(match_formula(formula, self.index, self.thesaurus).nonzero()[0].tolist())
        actual = self.search_documents(translation.query)
        counts = translation.matched_count, translation.missed_count, translation.extra_count
        assert counts == (len(expected), len(expected - actual), len(actual - expected)), translation.query
        assert translation.notes or actual == expected
        return translation, actual

    def find_exact_rows(self, formula):
        translation, rows = self.compare_matches(formula)
        assert translation.differing_count == 0, translation
        return rows


@contextmanager
def open_comparison(dialect_name, documents, language="en", thesaurus=THESAURUS, known_documents=None):
    """The translator sees only `known_documents`, if they are given."""
    documents = [("", document) if isinstance(document, str) else document for document in documents]
    form_index = FormIndex.from_documents(documents if known_documents is None else known_documents, language)
    translator = FormulaTranslator(DIALECTS[dialect_name], form_index, thesaurus)
    with open_engine(dialect_name, documents) as search_documents:
        yield Comparison(translator, form_index.index, thesaurus, search_documents)


def test_a_portable_formula_matches_the_same_documents(dialect_name):
    with open_comparison(dialect_name, generate_documents()) as comparison:

        @property_settings
        @given(build_formula_strategy(PORTABLE_TERMS))
        def check_formula(formula):
            comparison.find_exact_rows(formula)

        check_formula()


def test_the_differences_of_any_formula_are_counted_and_noted(dialect_name):
    with open_comparison(dialect_name, [*generate_documents(), "…"]) as comparison:

        @property_settings
        @given(build_formula_strategy(ALL_TERMS))
        def check_formula(formula):
            comparison.compare_matches(formula)

        check_formula()


def test_any_word_gives_a_valid_query_that_finds_it(dialect_name):
    generator, pieces = (
        random.Random(0),
        [*"\"'’\\:*()[]{}^~?!&|<>=+-#./_%;@$ ", "AND", "OR", "NOT", "NEAR", "x", "é", "7"],
    )
    texts = ["".join(generator.choices(pieces, k=8)) for _ in range(60)] + ["title:", "text", "TO", "o'or'1"]
    texts = list(filter(split_words, texts))
    with open_comparison(dialect_name, texts) as comparison:
        for row, text in enumerate(texts):
            formula = Words(tuple(comparison.index.analyzer.extract_word_forms(text)))
            assert row in comparison.search_documents(comparison.translator.translate_formula(formula).query), text


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("oil-price", {0, 1}),  # not across the title and the text
        ("title:oil", {0, 2}),
        ('title:"oil price"', {0}),
        ("not oil", {3, 4, 5, 6}),
        ("title:oil or not price", {0, 2, 3, 4, 5, 6}),
        ("iran", {3}),
        ("U.S.", {3}),  # not the pronoun
        ("don't", {4}),
        ("40,500", {4}),
        ("ёлка", {5, 6}),
        ("résumé", {5}),
        ("resume", {6}),
        ('concept:"Fuel"', {0, 1, 4}),
        ('concept:"Syntax"', set()),
        ('not concept:"Unknown"', set(range(7))),
        (EMPTY_FORMULA, set()),
    ],
)
def test_terms_match_despite_the_tokenizer(dialect_name, formula, expected):
    documents = [
        ("OIL PRICES ROSE AGAIN", "x"),
        ("", "See oil/price.html"),
        ("Crude oil", "Prices fell"),
        ("", "Iran’s reply to the U.S. and to the US navy"),
        ("", "Don't sell us 40,500 of gas, tell us"),
        ("", "Ёлками, résumé"),
        ("", "ЕЛКУ resume 40"),
    ]
    with open_comparison(dialect_name, documents) as comparison:
        assert comparison.find_exact_rows(formula) == expected


@pytest.mark.parametrize("language", sorted(SENTENCES.keys() - {"fi"}))  # its dictionary is slow to load
def test_every_word_and_word_pair_is_found_in_any_language(dialect_name, language):
    with open_comparison(dialect_name, [SENTENCES[language], "zzz"], language) as comparison:
        words = [comparison.index.words[token] for token in comparison.index.get_tokens(0)]
        for start, length in product(range(len(words)), (1, 2)):
            assert comparison.find_exact_rows(Words(tuple(words[start : start + length]))) == {0}


@pytest.mark.parametrize(
    ("language", "formula", "text"),
    [
        ("en", '"ship rise"', "Ships rose"),
        ("en", "llm", "LLMs"),
        ("ru", '"нейронная сеть"', "с нейронными сетями"),
        ("ru", "промпт and елка", "о промптах и ёлках"),
        ("da", "barn", "børnene"),
        ("ko", "경기", "경기에서"),
        ("zh", "足球", "今天的足球比赛"),
    ],
)
def test_forms_that_the_collection_lacks_come_from_the_dictionary(dialect_name, language, formula, text):
    with open_comparison(dialect_name, [text, "zzz 球足"], language, known_documents=[]) as comparison:
        query = comparison.translator.translate_formula(parse_formula(formula)).query
        assert comparison.search_documents(query) == {0}


def test_words_that_an_engine_conflates_are_noted(dialect_name):
    with open_comparison(dialect_name, ["C++ in IT", "vitamin C", "take it"]) as comparison:
        translation, rows = comparison.compare_matches("c++ or IT")
    assert (rows, translation.extra_count) == ({0, 1, 2}, 2)
    assert translation.notes == ["The engine ignores case and splits words in its own way, which affects: c++, IT."]


@pytest.mark.parametrize(
    ("language", "formula", "documents"),
    [
        ("zh", "球", ["这个球很大", "今天的足球比赛", "地球很大"]),
        ("en", "don", ["Don Quixote", "They don't", "We don’t"]),
    ],
)
def test_longer_words_that_contain_a_term_are_subtracted(dialect_name, language, formula, documents):
    with open_comparison(dialect_name, documents, language) as comparison:
        assert comparison.find_exact_rows(formula) == {0}
        assert comparison.find_exact_rows(f"not {formula}") == {1, 2}


@pytest.mark.parametrize("negated_term", ["gas", "oil"])
def test_the_deepest_formula_is_accepted(dialect_name, negated_term):
    formula, gas, oil = Words(("don",), "title"), Words(("gas",)), Words(("oil",))
    for depth in range(MAX_DEPTH - 1):  # each level adds a subtraction and a union to the query
        operands = (Not(gas), oil) if negated_term == "gas" else (gas, Not(oil))
        formula = Or((*operands, formula)) if depth % 2 else And((*operands, Not(formula) if depth == 0 else formula))
    with open_comparison(dialect_name, [("Don", "oil"), ("don't", "gas"), "oil gas", "ship"]) as comparison:
        assert comparison.find_exact_rows(formula)


def test_the_largest_formulas_stay_within_the_limits(dialect_name):
    words = ["".join(letters) + "oid" for letters in islice(product("bcdfghklm", repeat=3), MAX_TERMS)]
    nested = "ship"
    for depth in range(MAX_DEPTH - 1):
        nested = f'title:"oil {words[depth]}" or ({nested})' if depth % 2 else f"oil and not gas and ({nested})"
    verbs, nouns = ["читать", "делать"], ["сеть", "дом", "мир", "год", "лес", "сад", "ум"]
    phrases = [f'"новый {verb} {noun}"' for verb, noun in product(verbs, nouns)]
    concept = ConceptEntry(
        "all", "Everything", tuple(f"{left} {right}" for left in words[:60] for right in words[:100])
    )
    documents = [f"{words[-1]}s", "oil ship", "новыми читающими сетями", f"{words[59]} {words[99]}s"]
    with open_comparison(dialect_name, documents, thesaurus=Thesaurus.from_entries([concept])) as comparison:
        assert comparison.find_exact_rows(" or ".join(words[100:]) + " or gas" * 100) == {0}
        assert comparison.find_exact_rows(" and ".join(f"not {word}" for word in words)) == {1, 2}
        assert comparison.find_exact_rows(nested) == {1}
        for formula, expected in ((" or ".join(phrases), {2}), ('concept:"Everything"', {3})):
            translation, rows = comparison.compare_matches(formula)
            assert rows == expected
            assert [note.partition(":")[0] for note in translation.notes] == [
                "To keep the query within limits, the rarest forms of these are left out"
            ]
