"""Parsing as the product does for a user's input, without a collection."""

from corpus.text.index import TokenIndex
from formulas.language.parser import parse_formula


def parse_to_lemmas(text, thesaurus=None, language="en"):
    return parse_formula(text, thesaurus, TokenIndex.from_documents([], language))
