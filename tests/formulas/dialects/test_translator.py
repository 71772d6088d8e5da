from dataclasses import replace

import pytest

from corpus.text.index import TokenIndex
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.dialects import lucene
from formulas.dialects.form_index import FormIndex
from formulas.dialects.registry import DIALECTS
from formulas.dialects.translator import FormulaTranslator
from formulas.language.parser import parse_formula
from formulas.language.tree import Condition

DOCUMENTS = [("Wheat", "wheat and corn"), ("", "wheat, corn"), ("", "corn, corn, corn"), ("", "Iran's corn")]


def translate_formula(text, dialect_name="fts5", documents=DOCUMENTS, thesaurus=None):
    translator = FormulaTranslator(DIALECTS[dialect_name], FormIndex.from_documents(documents, "en"), thesaurus)
    return translator.translate_formula(parse_formula(text))


@pytest.mark.parametrize(
    ("dialect_name", "expected"),
    [
        ("fts5", '{title text}: (title: ("llm" OR "llms") NOT "1986")'),
        ("postgresql", "(('llm':A | 'llms':A) & !'1986')"),
        ("lucene", '(title:("llm" OR "llms") AND NOT (title:"1986" OR text:"1986"))'),
        (
            "opensearch",
            {
                "bool": {
                    "must": [{"terms": {"title": ["llm", "llms"]}}],
                    "must_not": [
                        {
                            "bool": {
                                "should": [{"terms": {"title": ["1986"]}}, {"terms": {"text": ["1986"]}}],
                                "minimum_should_match": 1,
                            }
                        }
                    ],
                }
            },
        ),
    ],
)
def test_the_query_text(dialect_name, expected):
    translation = translate_formula("title:llm and not 1986", dialect_name)
    assert (translation.query, translation.notes, translation.differing_count) == (expected, [], 0)


@pytest.mark.parametrize(
    ("formula", "note", "missed_count", "extra_count"),
    [
        ("corn*2", "are replaced: corn*2 → corn.", 0, 3),
        ("wheat*2", "are replaced: wheat*2 → title:wheat.", 0, 0),
        ("lead:wheat", "are replaced: lead:wheat → wheat.", 0, 0),
        ("title:wheat*2", "are replaced: title:wheat*2 → title:wheat.", 0, 1),
        ("wheat@20", "are replaced: wheat@20 → wheat.", 0, 0),
        ("wheat or corn*3", "are replaced: corn*3 → corn.", 0, 1),
        ("corn and not corn*3", "are replaced: corn*3 → title:corn.", 0, 1),
        ("corn and not title:wheat*2", "match nothing: title:wheat*2.", 0, 0),
    ],
)
def test_an_inexpressible_term_gets_the_closest_substitute(formula, note, missed_count, extra_count):
    translation = translate_formula(formula)
    assert translation.notes == [f"The query cannot express these, so they {note}"]
    assert (translation.missed_count, translation.extra_count) == (missed_count, extra_count)


def test_only_lucene_keeps_the_forms_that_its_standard_analyzer_does_not_split():
    assert '"iran\'s"' in translate_formula("iran", "lucene").query
    assert "iran s" not in translate_formula("iran").query


def test_a_synonym_with_many_senses_does_not_count_for_the_broader_concept():
    crops = [ConceptEntry(name, name, ("corn",), ("crop",)) for name in ("Wheat", "Maize", "Oats", "Rye")]
    thesaurus = Thesaurus.from_entries([ConceptEntry("crop", "Crop"), *crops])
    for name, matched_count in (("Crop", 2), ("Maize", 4)):
        translation = translate_formula(f"concept:{name}", thesaurus=thesaurus)
        assert (translation.matched_count, translation.differing_count) == (matched_count, 0)


def test_an_unknown_concept_is_noted():
    translation = translate_formula("concept:Crop")
    assert translation.notes == ['These match nothing, since the thesaurus has no words for them: concept:"Crop".']


def test_forms_in_the_documents_are_the_last_to_be_left_out(monkeypatch):
    monkeypatch.setattr(lucene, "MAX_CLAUSES", 6)
    translation = translate_formula("ship or rise", "lucene", [("", "shipping"), ("", "shipping, shipped")])
    assert set(translation.query.split('"')[1::2]) == {"shipping", "shipped", "rise"}
    assert translation.notes[0].endswith("are left out: ship, rise.")


def test_a_query_that_cannot_fit_keeps_every_term_and_is_noted(monkeypatch):
    monkeypatch.setattr(lucene, "MAX_LENGTH", 10)
    translation = translate_formula("wheat or corn", "lucene")
    assert set(translation.query.split('"')[1::2]) == {"wheat", "corn"}
    assert translation.notes[-1].startswith("The query is too long")


def test_a_metadata_condition_is_rejected():
    with pytest.raises(ValueError, match="field='year'"):
        DIALECTS["fts5"].build_query(Condition("year", "exists", ()), str, ())


def test_an_index_of_other_documents_is_rebuilt_if_outdated_and_otherwise_rejected():
    index = TokenIndex.from_documents(["wheat"])
    assert FormIndex(replace(index, analyzer_version=1), DOCUMENTS).count_spellings(("corn",)) == {"corn": 6}
    with pytest.raises(ValueError, match="not the rows of index"):
        FormIndex(index, DOCUMENTS)
