import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus.text.index import TokenIndex
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.thesaurus import Thesaurus

ENTRIES = [
    ConceptEntry("1", "Grain", ("cereals",)),
    ConceptEntry("2", "Wheat", ("durum",), ("1",)),
    ConceptEntry("3", "Barley", (), ("grain", "gone")),
    ConceptEntry("4", "Planet"),
    ConceptEntry("5", "Metal"),
    ConceptEntry("6", "Mercury", (), ("4",)),
    ConceptEntry("7", "mercury", ("quicksilver",), ("5",)),
    ConceptEntry("8", "Ёлочная игрушка"),
]
THESAURUS = Thesaurus.from_entries(ENTRIES)


def get_names(concepts, thesaurus=THESAURUS):
    return [thesaurus.names[concept] for concept in concepts]


def test_name_lookup_ignores_case():
    assert get_names([THESAURUS.find_concept(" WHEAT "), THESAURUS.find_concept("елочная игрушка")]) == [
        "Wheat",
        "Ёлочная игрушка",
    ]
    assert THESAURUS.find_concept("durum") is None


def test_duplicate_names_are_qualified_by_parent_synonym_or_number():
    assert THESAURUS.names[5:7] == ["Mercury (Planet)", "mercury (Metal)"]
    entries = [
        ConceptEntry("a", "Bank", ("shore",)),
        ConceptEntry("b", "Bank"),
        ConceptEntry("c", "Bank"),
        ConceptEntry("d", "bank (2)"),
    ]
    assert Thesaurus.from_entries(entries).names == ["Bank (shore)", "Bank", "Bank (3)", "bank (2)"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text('aA (2)"\\\n\0\t\ud800', max_size=5), max_size=8))
def test_names_are_unique_printable_and_order_independent(labels):
    entries = [ConceptEntry(str(key), label, (), (str(key // 2),)) for key, label in enumerate(labels)]
    thesaurus = Thesaurus.from_entries(entries)
    assert [thesaurus.find_concept(name.swapcase()) for name in thesaurus.names] == list(range(len(thesaurus)))
    assert all(name and name.isprintable() and not {'"', "\\"} & set(name) for name in thesaurus.names)
    assert Thesaurus.from_entries(entries[::-1]).names[::-1] == thesaurus.names


def test_entries_with_equal_keys_are_merged():
    thesaurus = Thesaurus.from_entries(
        [ConceptEntry("1", "Car", ("auto",)), ConceptEntry("1", "Car", ("motor", "auto"))]
    )
    assert (len(thesaurus), thesaurus.get_synonyms(0)) == (1, ["Car", "auto", "motor"])


def test_links_resolve_by_key_or_name_and_dangling_links_are_dropped():
    assert get_names(THESAURUS.get_narrower(THESAURUS.find_concept("grain"))) == ["Barley", "Wheat"]
    assert get_names(THESAURUS.get_broader(THESAURUS.find_concept("barley"))) == ["Grain"]
    assert get_names(THESAURUS.roots) == ["Grain", "Metal", "Planet", "Ёлочная игрушка"]


def test_cycle_is_reachable_from_the_roots():
    links = {"leaf": "hen", "hen": "egg", "egg": "hen", "self": "self"}
    thesaurus = Thesaurus.from_entries(ConceptEntry(name, name, (), (parent,)) for name, parent in links.items())
    assert get_names(thesaurus.roots, thesaurus) == ["hen", "self"]


def test_search_ranks_exact_matches_before_prefixes_and_matches_inflections():
    thesaurus = Thesaurus.from_entries(ConceptEntry(name, name) for name in ["Crude oil", "Soil", "Oil price", "Oil"])
    assert get_names(thesaurus.search_concepts("OIL", 10), thesaurus) == ["Oil", "Oil price", "Crude oil"]
    assert get_names(thesaurus.search_concepts("oil", 1), thesaurus) == ["Oil"]
    assert get_names(THESAURUS.search_concepts("quick", 5)) == ["mercury (Metal)"]
    assert get_names(THESAURUS.search_concepts("елочных игрушек", 5)) == ["Ёлочная игрушка"]
    assert THESAURUS.search_concepts(" ", 5) == []


def test_thesaurus_round_trips_through_arrays_without_pickle():
    for thesaurus in (THESAURUS, Thesaurus.from_entries([])):
        file = io.BytesIO()
        np.savez(file, **thesaurus.to_arrays())
        loaded = Thesaurus.from_arrays(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
        texts = ["durum and quicksilver", "ёлочные игрушки"]
        assert (loaded.names, loaded.roots) == (thesaurus.names, thesaurus.roots)
        assert all(loaded.get_synonyms(concept) == thesaurus.get_synonyms(concept) for concept in range(len(loaded)))
        assert np.array_equal(
            loaded.get_weights(TokenIndex.from_documents(texts)).toarray(),
            thesaurus.get_weights(TokenIndex.from_documents(texts)).toarray(),
        )


def test_with_entries_adds_concepts_synonyms_and_links_without_renaming():
    extended = THESAURUS.with_entries(
        [
            ConceptEntry("e1", "WHEAT", ("emmer",), ("e3",)),
            ConceptEntry("e2", "Mercury", (), ("mercury (metal)", "gone")),
            ConceptEntry("e3", "Export crop"),
        ]
    )
    wheat = extended.find_concept("wheat")
    assert extended.names == [*THESAURUS.names, "Mercury", "Export crop"]
    assert extended.get_synonyms(wheat) == ["Wheat", "durum", "emmer"]
    assert get_names(extended.get_broader(wheat), extended) == ["Export crop", "Grain"]
    assert get_names(extended.get_broader(extended.find_concept("mercury")), extended) == ["mercury (Metal)"]
    assert extended.find_spans(["emmer"], extended.find_concept("export crop")) == [(0, 1)]
    assert THESAURUS.get_synonyms(wheat) == ["Wheat", "durum"]
