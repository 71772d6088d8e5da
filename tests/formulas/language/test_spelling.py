import pytest

from corpus.text.index import TokenIndex
from formulas.language.spelling import MAX_CORRECTED_TERMS, find_misspellings
from tests.support.formulas import parse_to_lemmas


@pytest.fixture(scope="module")
def index():
    return TokenIndex.from_documents(["wheat price", "wheat cheat", "пшеница"])


def test_known_terms_are_not_reported(index, thesaurus):
    assert find_misspellings(parse_to_lemmas('prices or "price wheat" or concept:grain'), index, thesaurus) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wheatt", ["wheat", "cheat"]),
        ("xheat", ["wheat", "cheat"]),
        ("cheatt", ["cheat", "wheat"]),
        ("пшеиница", ["пшеница"]),
        ("title:pirce*2", ["title:price*2"]),
        ('"xheat pirce"', ['"wheat price"', '"cheat price"']),
        ('"xheat zebra"', []),
        ("zebra", []),
        ('concept:"central bnak"@40', ['concept:"Central bank"@40']),
    ],
)
def test_corrections_are_ranked_by_distance_then_frequency(index, thesaurus, text, expected):
    assert find_misspellings(parse_to_lemmas(f"wheat and not {text} or {text}"), index, thesaurus) == [(text, expected)]


def test_concepts_are_unknown_without_thesaurus(index):
    assert find_misspellings(parse_to_lemmas("concept:Grain"), index) == [('concept:"Grain"', [])]


def test_subset_index_ignores_lemmas_of_other_documents(index):
    assert find_misspellings(parse_to_lemmas("cheat"), index[:1]) == [("cheat", ["wheat"])]


def test_all_unknown_terms_are_reported_but_corrections_are_limited(index):
    unknown = find_misspellings(
        parse_to_lemmas(" ".join(f"wheat{number}" for number in range(MAX_CORRECTED_TERMS + 2))), index
    )
    assert [bool(term.corrections) for term in unknown] == [True] * MAX_CORRECTED_TERMS + [False] * 2


def test_corrections_require_three_letters():
    index = TokenIndex.from_documents(["pi pg oil"])
    assert find_misspellings(parse_to_lemmas("py or oli"), index) == [("py", []), ("oli", ["oil"])]
