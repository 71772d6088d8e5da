import csv
import io

import pytest


def format_label_column(cells, name="labels"):
    text = io.StringIO()
    csv.writer(text).writerows([["text", name], *([f"Text {number}", cell] for number, cell in enumerate(cells))])
    return text.getvalue()


@pytest.fixture
def load_labels(load_records):
    return lambda content, **options: [record.labels for record in load_records("a.csv", content, **options)]


@pytest.mark.parametrize(
    "cell",
    [
        *("Art|Film", "Art; Film;", "Art, Film", "Art\r\nFilm", "Art#Film", " Art | Film |art"),
        *('["Art", "Film"]', "['Art', 'Film']", "[Art, Film]", "['Art' 'Film']", "('Art', 'Film')", "{Art,Film}"),
        *('{"choices": ["Art", "Film"]}', "[{'name': 'Art'}, {'name': 'Film'}]"),
        *(
            "<Art><Film>",
            "&lt;Art&gt;&lt;Film&gt;",
            "|Art|Film|",
            "'Art', 'Film'",
            'c("Art", "Film")',
            'c("Art", NA, "Film")',
        ),
        *('{Art,"Film"}', '{"Art",Film,NULL}', "{'Art', 'Film'}", "{Art, Film}", "WrappedArray(Art, Film)"),
        *("array(['Art', 'Film'], dtype=object)", '[{"taxonomy": [["Culture", "Art"], ["Culture", "Film"]]}]'),
    ],
)
def test_cell_with_several_labels_is_split(load_labels, cell):
    assert load_labels(format_label_column([cell, "Art"], "label")) == [("Art", "Film"), ("Art",)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["C#|CI/CD", "Oil, gas"], [("C#", "CI/CD"), ("Oil, gas",)]),
        (["C#", "F#"], [("C#",), ("F#",)]),
        (["C##.NET", ".NET#C#"], [("C#", ".NET"), (".NET", "C#")]),
        (["Oil, gas; Ships", "Ships"], [("Oil, gas", "Ships"), ("Ships",)]),
        (["Oil, gas", "Ships", "Oil, gas"], [("Oil, gas",), ("Ships",), ("Oil, gas",)]),
        (["Oil (crude, refined), Ships", "Ships"], [("Oil (crude, refined)", "Ships"), ("Ships",)]),
        (["R&amp;D; Kids&#039; TV", "Q&A &copy"], [("R&D", "Kids' TV"), ("Q&A &copy",)]),
        (["Oil &amp; gas", "Ships"], [("Oil & gas",), ("Ships",)]),
        ([r"Oil\, gas", r"Oil\, gas", "Art, Film", "Art, Film"], [("Oil, gas",)] * 2 + [("Art", "Film")] * 2),
        ([r'{"Oil, gas","a \"b\""}', "{}", "character(0)"], [("Oil, gas", 'a "b"'), (), ()]),
        (["hep-th math.CO", "cs.AI"], [("hep-th", "math.CO"), ("cs.AI",)]),
        (
            ["earn", "acq", "oil", "earn acq", "oil acq", "oil earn"],
            [("earn",), ("acq",), ("oil",), ("earn", "acq"), ("oil", "acq"), ("oil", "earn")],
        ),
        (["Science", "Fiction", "Science Fiction"], [("Science",), ("Fiction",), ("Science Fiction",)]),
        (["Web 2.0", "Formula 1", "Wi-Fi 6", "2.0"], [("Web 2.0",), ("Formula 1",), ("Wi-Fi 6",), ("2.0",)]),
        (["2", "2.0", "10.00", "[2.0, 3.0]"], [("2",), ("2",), ("10",), ("2", "3")]),
        (["2.0", "2.5"], [("2.0",), ("2.5",)]),
        (["NA", r"\N", "NULL", "[nan]", "Na", "None"], [None, None, None, None, ("Na",), ("None",)]),
        (["[old] Art|Film [new]"], [("[old] Art", "Film [new]")]),
        (["""["Children's, teens'", 'a|b']"""], [("Children's, teens'", "a|b")]),
    ],
)
def test_separator_characters_inside_names_are_preserved(load_labels, cells, expected):
    assert load_labels(format_label_column(cells)) == expected


def test_label_separator_can_be_set_or_disabled(load_labels):
    assert load_labels(format_label_column(["Art/Film"]), label_separator="/") == [("Art", "Film")]
    assert load_labels(format_label_column(["Art|Film"]), label_separator="") == [("Art|Film",)]


def test_an_empty_list_is_no_topic_and_an_empty_cell_is_unlabelled(load_labels):
    assert load_labels(format_label_column(["[]", "", " ", "NaN", "#N/A"])) == [(), None, None, None, None]


def test_labels_are_normalized_and_deduplicated(load_labels):
    assert load_labels(format_label_column(["Новыи\u0306\u00a0 год\u200b|новый ГОД"])) == [("Новый год",)]


@pytest.mark.parametrize("header", ["label1,label2", "Topic,Topic", "Основная рубрика,Доп. рубрика"])
def test_several_label_columns_are_joined_in_order(load_labels, header):
    assert load_labels(f"text,{header}\na,Film,Art\nb,Art,\nc,,\n") == [("Film", "Art"), ("Art",), None]


def test_tags_column_is_metadata_if_there_is_a_labels_column(load_records):
    [record] = load_records("a.csv", "text,tags,labels,all_tags\na,x,Art,y\n")
    assert (record.labels, record.metadata) == (("Art",), {"tags": "x", "all_tags": "y"})


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0.00"), ("1.0E+00", "0e0"), ("TRUE", "False"), ("да", "нет")]
)
def test_indicator_columns_are_topics(load_labels, yes, no):
    content = f",text,year,Art,Film\n0,a,2020,{yes},{yes}\n1,b,2021,{no},{no}\n2,c,2021,,\n3,d,2022,,{yes}\n"
    assert load_labels(content) == [("Art", "Film"), (), None, ("Film",)]


def test_the_prefix_of_dummy_columns_is_dropped(load_labels):
    assert load_labels("text,topic_Art,topic_Film\na,0,1\n") == [("Film",)]


def test_indicator_columns_can_be_selected(load_labels):
    assert load_labels("text,paid,Art,Film\na,1,0,1\n", label_column="Art,Film") == [("Film",)]


def test_non_adjacent_rows_of_one_document_are_merged(load_labelled_texts):
    content = "id,text,label\n1,a,Film\n2,b,Art\n1,a,Art\n"
    assert load_labelled_texts("a.csv", content) == [("b", ("Art",)), ("a", ("Film", "Art"))]


@pytest.mark.parametrize("content", ["text,label\na,Film\na,Art\n", "id,text,label\n,a,Film\n,a,Art\n"])
def test_duplicates_without_ids_are_not_merged(load_labelled_texts, content):
    assert load_labelled_texts("a.csv", content) == [("a", ("Film",)), ("a", ("Art",))]


def test_a_file_without_labels_is_unlabelled(load_labels):
    assert load_labels("id,text,url,year\n1,a,http://example.org/a,2020\n") == [None]
    assert load_labels("text,desk\na,Weather\n", label_column="") == [None]


INVALID_LABEL_CASES = [
    (format_label_column(["Art|Film", "Film; Art"]), "line 3: “Film; Art” joins labels by “;” and other rows by “|”"),
    (format_label_column(["Art", "['Art', 'Film]"]), "line 3: the list of labels"),
    (format_label_column(["[0, 1, 0]"]), "line 2: the labels are a row of 0 and 1"),
    (format_label_column(['[[0, 4, "PERSON"]]']), "line 2: the labels are not names of topics"),
    (format_label_column(["x" * 201]), "is longer than 200 characters"),
    ("text,Art,Film\na,1,0\nb,0,1\nc,1,0\nd,0,11\n", "line 5: the column of the topic “Film” holds “11”"),
    ("text,spam\na,1\nb,0\n", "not clear whether the labels are in “spam”"),
]


@pytest.mark.parametrize(("content", "message"), INVALID_LABEL_CASES)
def test_invalid_or_ambiguous_labels_are_rejected(get_error_message, content, message):
    assert message in get_error_message("a.csv", content)


@pytest.mark.parametrize("content", [content for content, _ in INVALID_LABEL_CASES])
def test_invalid_labels_are_ignored_when_only_classifying(load_labels, content):
    assert set(load_labels(content, labels=False)) == {None}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("train", 0), ("train", 1), ("test", -1)], ["0", "1", None]),
        ([("train", -1), ("train", 1), ("test", -1)], ["-1", "1", "-1"]),
        ([("", -1), ("", 0), ("", 1)], ["-1", "0", "1"]),
        ([("test", -1), ("test", 1)], ["-1", "1"]),
        ([("", -1), ("", -1)], [None, None]),
        ([("train", 1), ("unsupervised", -1)], ["1", None]),
    ],
)
def test_minus_one_is_unlabelled_only_as_a_hidden_test_label(load_records, rows, expected):
    records = load_records("a.jsonl", [{"text": "a", "split": split, "label": label} for split, label in rows])
    assert [record.labels for record in records] == [name and (name,) for name in expected]
