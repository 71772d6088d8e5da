from random import Random

import numpy as np
import pytest

from corpus.text.analyzer import get_analyzer
from corpus.text.index import TokenIndex
from corpus.text.weights import get_lemma_weights
from formulas.language import evaluator
from formulas.language.evaluator import match_formula
from formulas.language.highlighter import find_highlights
from formulas.language.parser import parse_formula
from formulas.language.tree import LEAD_WORD_COUNT, And, Concept, Not, Or, Words

FORMS = ["Wheat", "ships", "ship", "the", "нефти", "central", "bank"]
LEMMAS = ["wheat", "ship", "the", "нефть", "absent"]


def find_matching_rows(text, documents, thesaurus=None):
    return np.flatnonzero(match_formula(parse_formula(text), TokenIndex.from_documents(documents), thesaurus)).tolist()


def generate_documents(rng):
    def generate_text(word_count):
        return "".join(rng.choice(FORMS) + rng.choice([" ", ",\r\n", " 🌾 "]) for _ in range(word_count))

    return [
        (generate_text(rng.randrange(5)), generate_text(rng.choice([0, 1, 3, 10, LEAD_WORD_COUNT + 5])))
        for _ in range(20)
    ]


def generate_words_term(rng):
    phrase = tuple(rng.choices(LEMMAS, [4, 4, 4, 4, 1], k=rng.choice([1, 1, 2, 3])))
    weight = rng.choice([0, 0, 40, 70]) if len(phrase) == 1 else 0
    return Words(phrase, rng.choice(["anywhere", "title", "lead"]), rng.choice([1, 1, 2, 6]), weight)


def generate_formula(rng, depth=3):
    node_type = rng.choice([Words, Not, And, Or]) if depth else Words
    if node_type is Words:
        return generate_words_term(rng)
    operands = tuple(generate_formula(rng, depth - 1) for _ in range(rng.randint(2, 3)))
    return Not(operands[0]) if node_type is Not else node_type(operands)


def find_reference_occurrences(term, title, text):
    """Reference implementation: return each occurrence as (field, start, end), in characters."""
    occurrences = []
    for field, words in enumerate([get_analyzer().tokenize_text(title), get_analyzer().tokenize_text(text)]):
        for start in range(len(words)):
            phrase = words[start : start + len(term.lemmas)]
            in_scope = field == 0 or term.scope == "anywhere" or (term.scope == "lead" and start < LEAD_WORD_COUNT)
            if in_scope and tuple(word.key for word in phrase) == term.lemmas:
                occurrences.append((field, phrase[0].start, phrase[-1].end))
    if occurrences and term.min_weight:
        document_index = TokenIndex.from_documents([(title, text)])
        if get_lemma_weights(document_index)[0, document_index.lemma_to_id[term.lemmas[0]]] < term.min_weight:
            return []
    return occurrences if len(occurrences) >= term.min_count else []


def match_reference(formula, document):
    if isinstance(formula, Words):
        return bool(find_reference_occurrences(formula, *document))
    if isinstance(formula, Not):
        return not match_reference(formula.operand, document)
    combine = all if isinstance(formula, And) else any
    return combine(match_reference(operand, document) for operand in formula.operands)


@pytest.mark.parametrize("max_scan_tokens", [0, evaluator.MAX_SCAN_TOKENS], ids=["inverted", "scanned"])
@pytest.mark.parametrize("seed", range(4))
def test_random_formulas_agree_with_reference_implementation(seed, max_scan_tokens, monkeypatch):
    monkeypatch.setattr(evaluator, "MAX_SCAN_TOKENS", max_scan_tokens)
    monkeypatch.setattr(evaluator, "MAX_CACHED_TERMS", 30)
    rng = Random(seed)
    documents = generate_documents(rng)
    index = TokenIndex.from_documents(documents)
    for _ in range(40):
        formula = generate_formula(rng)
        assert match_formula(formula, index).tolist() == [match_reference(formula, document) for document in documents]
    assert len(index.get_or_compute("term_bitsets", dict)) <= 30


@pytest.mark.parametrize("seed", range(4))
def test_highlights_cover_exactly_the_term_occurrences(seed):
    rng = Random(seed)
    documents = generate_documents(rng)
    index = TokenIndex.from_documents(documents)
    for term in [generate_words_term(rng) for _ in range(20)]:
        for document, matched in zip(documents, match_formula(term, index), strict=True):
            highlighted_spans = [
                (field, *span[:2]) for field, spans in enumerate(find_highlights(term, *document)) for span in spans
            ]
            assert bool(highlighted_spans) == matched
            assert collect_covered_words(highlighted_spans, document) == collect_covered_words(
                find_reference_occurrences(term, *document), document
            )


def collect_covered_words(spans, document):
    return {
        (field, word)
        for field, start, end in spans
        for word in get_analyzer().tokenize_text(document[field])
        if start <= word[0] < end
    }


@pytest.mark.parametrize("name", ["Grain", "Central bank"])
@pytest.mark.parametrize("weight", [0, 50, 80])
def test_concept_is_highlighted_only_in_matching_documents(name, weight, thesaurus):
    documents, term = generate_documents(Random(0)), Concept(name, weight)
    highlighted = [any(find_highlights(term, *document, thesaurus)) for document in documents]
    assert highlighted == match_formula(term, TokenIndex.from_documents(documents), thesaurus).tolist()


def test_phrase_does_not_cross_document_or_title_boundary():
    documents = ["crude", "oil", ("Crude", "Oil"), ("Crude oil", ""), "Crude, oils"]
    assert find_matching_rows('"crude oil"', documents) == [3, 4]


def test_lead_scope_depends_on_phrase_start():
    documents = [("Title", "word " * before + "crude oil") for before in (LEAD_WORD_COUNT - 1, LEAD_WORD_COUNT)]
    assert find_matching_rows('lead:"crude oil"', documents) == [0]


def test_min_count_applies_within_scope():
    documents = [("Oil", "oil"), ("Oil, oil", ""), ("", "oil")]
    assert find_matching_rows("oil*2", documents) == [0, 1]
    assert find_matching_rows("title:oil*2", documents) == [1]


def test_concept_matches_synonyms_and_narrower_concepts(thesaurus):
    assert find_matching_rows("concept:grain", ["урожай зерна", "wheat", "oil"], thesaurus) == [0, 1]


def test_min_weight_excludes_single_late_occurrence(thesaurus):
    documents = [("Wheat", "wheat and wheat"), ("Oil", "oil " * 100 + "wheat")]
    assert (
        find_matching_rows("wheat@60", documents) == find_matching_rows("concept:Wheat@60", documents, thesaurus) == [0]
    )


@pytest.mark.parametrize("text", ["", "oats", '"wheat oats"', "oats@20", "concept:Oats"])
def test_unknown_term_matches_no_document(text, thesaurus):
    assert find_matching_rows(text, ["wheat", ""], thesaurus) == []


def test_concept_matches_no_document_without_thesaurus():
    assert find_matching_rows("not concept:Wheat", ["wheat"]) == [0]


def test_empty_index_has_no_matches(thesaurus):
    assert find_matching_rows('not "a b"*2 or concept:Wheat or a@20', [], thesaurus) == []


def test_mutating_result_does_not_affect_cache():
    index, formula = TokenIndex.from_documents(["oil", "gas"]), parse_formula("oil")
    match_formula(formula, index)[:] = False
    assert match_formula(formula, index).tolist() == [True, False]
