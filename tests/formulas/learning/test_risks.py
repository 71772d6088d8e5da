import numpy as np
import pytest

from corpus.text.index import TokenIndex
from formulas.language.printer import to_text
from formulas.learning.concise import ConciseLearner
from formulas.learning.risks import _match_name
from formulas.learning.term_extraction import get_term_matrix


def fit_text(positive_texts, negative_texts, topic_name=""):
    texts = [*positive_texts, *negative_texts, *["bank"] * 300]
    y = np.arange(len(texts)) < len(positive_texts)
    return to_text(ConciseLearner().fit(texts, y, topic_names=[topic_name]).formulas_[0])


@pytest.mark.parametrize(("false_positive_count", "expected"), [(4, "wheat"), (15, "wheat and not brazil")])
def test_exclusion_needs_support(false_positive_count, expected):
    negative_texts = ["wheat in brazil"] * false_positive_count + ["brazil"] * 10
    assert fit_text(["wheat"] * 40, negative_texts) == expected


@pytest.mark.parametrize(("document_count", "expected"), [(2, "basketball"), (10, "basketball or kobe")])
def test_alternative_needs_support(document_count, expected):
    topical_text = "basketball " * 2 + " ".join(f"w{number}" for number in range(20))
    assert fit_text([topical_text] * 40 + ["bank bank kobe"] * document_count, []) == expected


@pytest.mark.parametrize(("false_positive_count", "expected"), [(2, "coffee"), (15, "coffee*2")])
def test_modifier_needs_support(false_positive_count, expected):
    assert fit_text(["coffee or coffee"] * 40, ["coffee"] * false_positive_count) == expected


def test_single_document_topic_prefers_its_name_to_a_unique_word():
    assert fit_text(["Balletto buys propane"], ["propane"] * 2 + ["buys"] * 20, "propane") == "propane"


@pytest.mark.parametrize(
    ("topic_name", "expected"),
    [("alum", ["aluminium"]), ("Robotics", ["robot"]), ("The robots", ["robot"]), ("al", []), ("", [])],
)
def test_topic_name_matches_by_prefix_of_content_words(topic_name, expected):
    index = TokenIndex.from_documents(["aluminium robot theory"])
    assert [index.words[lemma_id] for lemma_id in np.flatnonzero(_match_name(index, topic_name))] == expected


def test_base_keys_group_the_terms_that_differ_only_in_modifiers(dataset, thesaurus):
    matrix = get_term_matrix(dataset[0], thesaurus)
    columns = np.arange(len(matrix.document_frequencies))
    bases = [getattr(term, "lemmas", None) or term.name for term in map(matrix.get_term, columns)]
    keys = matrix.get_base_keys(columns).tolist()
    assert len(set(keys)) == len(set(bases)) == len(set(zip(keys, bases, strict=True))) < len(columns)
