import pytest

from corpus.formats.sources import Source
from corpus.services.imports.topic_reader import read_topic_list
from corpus.thesaurus.readers.detection import read_entries
from rubricator.core.exceptions import UserError

PREFIXES = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""
ANNIF_CSV = "uri,notation,label_fi,label_sv\nhttp://a/1,,vilja,säd\nhttp://a/2,,,\nhttp://a/3,,,skepp\n"


@pytest.fixture
def create_source(tmp_path):
    def create_source(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return Source(tmp_path / name, name)

    return create_source


@pytest.mark.parametrize(
    ("name", "content", "language", "expected"),
    [
        ("a.tsv", "<http://a/1>\t\t\n<http://a/2>\tgrain\n<http://a/3>\n", "en", ["grain"]),
        ("a.csv", ANNIF_CSV, "en", ["vilja", "skepp"]),
        ("a.csv", ANNIF_CSV, "sv", ["säd", "skepp"]),
        ("a.csv", "id,title,description\n1,Grain,Wheat and other cereals\n", "en", ["Grain"]),
        ("a.csv", "id,name,parent\n1,Other,8\n2,Other,9\n", "en", ["Other", "Other (2)"]),
        ("a.ttl", PREFIXES + ':a skos:prefLabel "vilja"@fi .', "en", ["vilja"]),
    ],
)
def test_vocabularies_are_read(create_source, name, content, language, expected):
    assert [topic.name for topic in read_topic_list(create_source(name, content), language)] == expected


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (':a a skos:Concept ; rdfs:label "Зерно" . :size rdfs:label "A property" .', ["Зерно"]),
        (':a rdfs:label "Рожь" ; skos:broader :b . :b rdfs:label "Зерно" .', ["Рожь", "Зерно"]),
        (':a skos:prefLabel "Рожь"@ru ; rdfs:label "Злак"@ru .', ["Рожь"]),
        (':a skos:prefLabel "Zerno"@ru-Latn, "Зерно"@ru, "Жито"@ru-RU .', ["Зерно"]),
        (':a skos:prefLabel "Zerno"@ru-Latn, "Зерно"@ru-Cyrl .', ["Зерно"]),
    ],
)
def test_skos_name_selection_is_the_same_for_topics_and_thesauri(create_source, statements, expected):
    source = create_source("a.ttl", PREFIXES + statements)
    assert [topic.name for topic in read_topic_list(source, "ru")] == expected
    assert [entry.name for entry in read_entries([source], "ru")] == expected


def test_an_annif_table_is_also_a_thesaurus(create_source):
    entries = read_entries([create_source("a.csv", ANNIF_CSV)], "sv")
    assert [(entry.name, entry.synonyms) for entry in entries] == [("säd", ("vilja",)), ("skepp", ())]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,title,text,labels\n1,Storm,It rained.,Sky\n", "the text column “text”"),
        ("a.csv", "Название;Текст новости\nГроза;Шёл дождь.\n", "the text column “Текст новости”"),
        ("a.csv", "Class Index,Title,Description\n1,Storm,Rain\n1,Frost,Cold\n", "the labels “Class Index”"),
        ("a.csv", "id,headline,category\n1,Storm,Sky\n2,Frost,Sky\n3,Goal,Sport\n", "the labels “category”"),
        ("a.csv", "id,title\n1,Storm stops the final at half-time again\n", "“title” holds headlines"),
        ("a.jsonl", '{"title": "Storm", "text": "It rained."}\n', "the text column “text”"),
        ("a.txt", "__label__Sky It rained.\n", "the fastText format"),
        ("a.tsv", "It rained all day long.\t<http://a/1>\n", "the Annif format"),
    ],
)
def test_a_documents_file_is_rejected_with_the_cause(create_source, name, content, cause):
    with pytest.raises(UserError, match=f"holds documents, not a list of topics: .*{cause}"):
        read_topic_list(create_source(name, content), "en")
