from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus.text.analyzer import get_analyzer
from corpus.text.index import TokenIndex
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.hierarchy import MAX_INCLUDED_CONCEPTS, MAX_INCLUSION_DEPTH
from corpus.thesaurus.thesaurus import Thesaurus

THESAURUS = Thesaurus.from_entries(
    [
        ConceptEntry("fuel", "Fuel"),
        ConceptEntry("oil", "Oil", ("crude oil", "сырая нефть"), ("fuel",)),
        ConceptEntry("coal", "Coal", (), ("fuel",)),
        ConceptEntry("planet", "Mercury (planet)", (), ("sky",)),
        ConceptEntry("metal", "Mercury (metal)"),
        ConceptEntry("venus", "Venus", (), ("sky",)),
        ConceptEntry("sky", "Celestial body"),
        ConceptEntry("it", "Information technology", ("IT", "it", "as such")),
        ConceptEntry("bill", "BILL OF LADING"),
    ]
)


def get_weight(name, document, thesaurus=THESAURUS):
    return int(thesaurus.get_weights(TokenIndex.from_documents([document]))[0, thesaurus.find_concept(name)])


def find_mentions(name, text, thesaurus=THESAURUS):
    tokens = get_analyzer().tokenize_text(text)
    spans = thesaurus.find_spans([token.key for token in tokens], thesaurus.find_concept(name))
    return [text[tokens[start].start : tokens[end - 1].end] for start, end in spans]


def test_longest_synonym_matches_in_any_inflection():
    assert find_mentions("oil", "Crude oils, oil и запасы сырой нефти") == ["Crude oils", "oil", "сырой нефти"]


def test_phrase_does_not_span_title_and_text():
    assert get_weight("celestial body", ("Celestial", "body")) == 0
    assert get_weight("celestial body", ("Celestial body", "")) > get_weight("celestial body", "Celestial body") > 0


def test_stop_words_match_only_as_acronyms_or_inside_phrases():
    assert find_mentions("information technology", "It is, as such, a job for the IT people") == ["IT"]
    assert find_mentions("bill of lading", "two bills of lading") == ["bills of lading"]


def test_a_broader_concept_includes_narrower_ones_at_a_discount_but_not_the_reverse():
    assert get_weight("coal", "coal") > get_weight("fuel", "coal") > 0
    assert get_weight("coal", "fuel") == 0


def test_repeated_mentions_and_sibling_concepts_increase_the_weight():
    baseline = get_weight("coal", "coal and tea")
    assert get_weight("coal", "coal and coal") > baseline
    assert get_weight("coal", "coal and oil") > baseline


def test_sibling_concept_disambiguates_an_ambiguous_word():
    baseline = get_weight("mercury (planet)", "Mercury")
    assert baseline == get_weight("mercury (metal)", "Mercury") < get_weight("venus", "Venus")
    assert (
        get_weight("mercury (planet)", "Mercury, Venus")
        > baseline
        > get_weight("mercury (metal)", "Mercury, Venus")
        > 0
    )


def test_highly_ambiguous_word_does_not_count_for_broader_concepts():
    thesaurus = Thesaurus.from_entries(
        [ConceptEntry("top", "Action"), *(ConceptEntry(key, key, ("run",), ("top",)) for key in "wxyz")]
    )
    assert get_weight("w", "run", thesaurus) > 0
    assert (get_weight("action", "run", thesaurus), find_mentions("action", "run", thesaurus)) == (0, [])


def test_inclusion_is_limited_to_the_maximum_depth():
    chain = Thesaurus.from_entries(ConceptEntry(f"n{level}", f"n{level}", (), (f"n{level - 1}",)) for level in range(9))
    assert find_mentions("n0", " ".join(chain.names), chain) == chain.names[: MAX_INCLUSION_DEPTH + 1]


def test_large_sibling_group_counts_only_for_its_parent_and_gives_no_support():
    towns = [ConceptEntry(f"t{number}", f"t{number}", (), ("town",)) for number in range(MAX_INCLUDED_CONCEPTS + 1)]
    thesaurus = Thesaurus.from_entries(
        [ConceptEntry("place", "place"), ConceptEntry("town", "town", (), ("place",)), *towns]
    )
    assert find_mentions("town", "town t7", thesaurus) == ["town", "t7"]
    assert find_mentions("place", "town t7", thesaurus) == ["town"]
    assert get_weight("t7", "t7 t8", thesaurus) == get_weight("t7", "t7", thesaurus)


def test_weights_are_cached_by_thesaurus_content():
    index = TokenIndex.from_documents(["anthracite"])
    coal = THESAURUS.find_concept("coal")
    assert THESAURUS.get_weights(index) is Thesaurus.from_arrays(THESAURUS.to_arrays()).get_weights(index)
    for synonym, is_match in [("anthracite", True), ("lignite", False), ("coke", False), ("anthracite", True)]:
        assert (
            bool(THESAURUS.with_entries([ConceptEntry("", "coal", (synonym,))]).get_weights(index)[0, coal]) == is_match
        )


def test_weights_do_not_depend_on_other_documents():
    texts = [" ".join(words) for words in product(["coal", "crude", "oil", "mercury", "venus", "tea", ""], repeat=3)]
    index = TokenIndex.from_documents(texts)
    batch_weights = THESAURUS.get_weights(index).toarray()
    for row in range(0, len(texts), 17):
        assert np.array_equal(
            THESAURUS.get_weights(TokenIndex.from_documents([texts[row]])).toarray()[0], batch_weights[row]
        )
        assert np.array_equal(THESAURUS.get_weights(index[[row]]).toarray()[0], batch_weights[row])
    assert THESAURUS.get_weights(TokenIndex.from_documents([])).shape == (0, len(THESAURUS))


WORDS = st.sampled_from(["x", "y", "z"])
PHRASE = st.lists(WORDS, min_size=1, max_size=3)
FIELD = st.lists(WORDS, max_size=7)
CONCEPTS = st.lists(st.tuples(st.lists(PHRASE, max_size=3), st.sets(st.integers(0, 3))), min_size=1, max_size=3)


def find_reference_spans(concepts, concept, field):
    descendants = {concept}
    for _ in concepts:
        descendants |= {child for child, (_, broader) in enumerate(concepts) if broader & descendants}
    phrases = [phrase for member in descendants for phrase in concepts[member][0]]
    spans, start = [], 0
    while start < len(field):
        longest = max((len(phrase) for phrase in phrases if field[start : start + len(phrase)] == phrase), default=0)
        if longest:
            spans.append((start, start + longest))
        start += longest or 1
    return spans


@settings(derandomize=True, deadline=None, max_examples=150)
@given(CONCEPTS, FIELD, FIELD)
def test_spans_and_weights_match_a_reference_implementation(concepts, title, text):
    thesaurus = Thesaurus.from_entries(
        ConceptEntry(str(key), f"c{key}", tuple(map(" ".join, phrases)), tuple(map(str, broader)))
        for key, (phrases, broader) in enumerate(concepts)
    )
    weights = thesaurus.get_weights(TokenIndex.from_documents([(" ".join(title), " ".join(text))])).toarray()[0]
    for concept in range(len(concepts)):
        spans = [find_reference_spans(concepts, concept, field) for field in (title, text)]
        assert [thesaurus.find_spans(field, concept) for field in (title, text)] == spans
        assert (1 <= weights[concept] <= 100) if any(spans) else weights[concept] == 0
