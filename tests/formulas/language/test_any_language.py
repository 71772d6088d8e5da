"""Properties that must hold for every analyzer."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus.text.analyzer import get_analyzer
from corpus.text.index import TokenIndex
from corpus.text.tokenizer import split_words
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.evaluator import match_formula
from formulas.language.highlighter import find_highlights
from formulas.language.parser import parse_formula
from formulas.language.printer import to_text
from formulas.language.tree import Concept, Words
from formulas.learning.concise import ConciseLearner
from tests.support.multilingual import SENTENCES

pytestmark = pytest.mark.parametrize("language", SENTENCES)
SEPARATORS = st.sampled_from(["", " ", " ", " ", ", ", "\n", "-", "。", "\u200f", "👩‍🌾", "\u0301", "'"])


def generate_texts(language):
    """Words of the language and of two other scripts, in either case, glued together or not."""
    words = split_words(SENTENCES[language]) * 3 + ["Ships", "пшеницы", "比赛", "40,500"]
    pieces = st.sampled_from(words) | st.sampled_from(words).map(str.upper)
    noise = st.text(st.sampled_from(SENTENCES[language] + string.punctuation), max_size=6)
    return st.lists(st.tuples(pieces | noise, SEPARATORS).map("".join), max_size=12).map("".join)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(data=st.data())
def test_highlights_are_exactly_what_the_formula_matched(language, data):
    title, text = data.draw(generate_texts(language)), data.draw(generate_texts(language)) + " wheat"
    index, analyzer = TokenIndex.from_documents([(title, text)], language), get_analyzer(language)
    start = data.draw(st.integers(0, len(index.tokens) - 1))
    token_ids = index.tokens[start : start + data.draw(st.integers(1, 2))].tolist()
    term = Words(tuple(index.words[token_id] for token_id in token_ids))
    keys = [index.vocabulary[token_id] for token_id in token_ids]
    assert parse_formula(to_text(term)) == parse_formula(to_text(term), index=index) == term

    highlights = find_highlights(term, title, text, index=index)
    for field, spans in ((title, highlights.title), (text, highlights.text)):
        tokens = analyzer.tokenize_text(field)
        windows = (tokens[position : position + len(keys)] for position in range(len(tokens)))
        expected = {token for window in windows if [token.key for token in window] == keys for token in window}
        assert {token for token in tokens if any(span.start <= token.start < span.end for span in spans)} == expected
        assert {span.start for span in spans} <= {token.start for token in expected}
        assert {span.end for span in spans} <= {token.end for token in expected}
    assert match_formula(term, index)[0] == bool(highlights.title or highlights.text)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(data=st.data())
def test_every_word_of_an_index_is_one_token_with_its_key(language, data):
    index = TokenIndex.from_documents(data.draw(st.lists(generate_texts(language) | st.text(), max_size=3)), language)
    assert [split_words(word) for word in index.words] == [[word] for word in index.words]
    assert list(map(index.analyzer.get_key, index.words)) == index.vocabulary


def test_learned_formula_has_a_word_of_the_text_and_survives_printing(language):
    index = TokenIndex.from_documents([SENTENCES[language], "quartz granite"] * 6, language)
    [formula] = ConciseLearner().fit(index, [1, 0] * 6).formulas_
    assert set(formula.lemmas) <= set(index.analyzer.lemmatize_phrase(SENTENCES[language])) - index.analyzer.stop_words
    assert match_formula(parse_formula(to_text(formula)), index).tolist() == [True, False] * 6

    [without_banned] = ConciseLearner().fit(index, [1, 0] * 6, banned=[split_words(SENTENCES[language])]).formulas_
    assert to_text(without_banned) == ""


def test_thesaurus_of_another_language_is_analyzed_for_the_index(language):
    text = SENTENCES[language]
    index = TokenIndex.from_documents([text], language)
    word = max((word for word in split_words(text) if word not in index.analyzer.stop_words), key=len)
    thesaurus = Thesaurus.from_entries([ConceptEntry("key", "Name", (word,))], "sw")
    spans = find_highlights(Concept("Name"), "", text, thesaurus, index).text
    assert word in [text[start:end] for start, end, _ in spans]
