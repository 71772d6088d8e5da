"""Labels that are paths, and names that only contain a separator."""

import csv
import io

import pytest

from corpus.formats.loader import open_records
from corpus.formats.options import ReadOptions
from corpus.formats.schema_inference import label_statistics

PATHS = [("Sport", "Football"), ("Sport", "Tennis"), ("Finance", "Banks"), ("Finance", "Tax", "VAT")]
PARENT_NAMES = {"Football": "Sport", "Tennis": "Sport", "Banks": "Finance", "Tax": "Finance", "VAT": "Tax"}


def format_table(cells, column="labels"):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([("text", column), *((f"text {index}", cell) for index, cell in enumerate(cells))])
    return buffer.getvalue()


@pytest.fixture
def read_hierarchy(write_file):
    """Returns the labels of each document, and the parent of each subtopic."""

    def read_hierarchy(content, name="a.csv", **options):
        with open_records(write_file(name, content), None, ReadOptions(**options)) as (description, records):
            return [record.labels for record in records], description.parent_names

    return read_hierarchy


@pytest.mark.parametrize(
    "sign", [" > ", ">", " >> ", " &gt; ", " › ", " » ", " → ", " -> ", "=>", " :: ", "::", "/", " / ", "\\", "--"]
)
def test_paths_give_their_last_topic_and_its_parents(read_hierarchy, sign):
    labels, parent_names = read_hierarchy(format_table(sign.join(path) for path in PATHS))
    assert (labels, parent_names) == ([path[-1:] for path in PATHS], PARENT_NAMES)


@pytest.mark.parametrize(
    "names",
    [
        ["Age > 65", "Age > 18", "Age"],
        ["Income > $50k", "> 5 years", "pH >= 7"],
        ["science/technology", "travel", "health"],
        ["CI/CD", "TCP/IP", "UI/UX", "C/C++", "C", "UI"],
        ["List<int>", "List<string>", "List"],
        ["Газета «Правда» сегодня", "Газета «Правда» вчера"],
        ["Supply > Demand", "Grain", "Ships"],
        ["http://example.org/a/b", "http://example.org/a/c", "http://example.org/a/d"],
        ["2020/21", "2020/22", "2020/23"],
    ],
)
def test_names_that_only_contain_a_sign_stay_whole(read_hierarchy, names):
    rows = [{"text": name, "labels": [name]} for name in names]
    assert read_hierarchy(rows, "a.jsonl") == ([(name,) for name in names], {})


def test_names_with_a_sign_stay_whole_among_paths(read_hierarchy):
    cells = ["Health > Diet", "Health > Age > 65", "Age > 65", "Tech > CI/CD", "Tech > 3D printing", "art/design"]
    labels, parent_names = read_hierarchy(format_table([*cells, "Tech > Phones"]))
    assert [name for (name,) in labels][3:6] == ["CI/CD", "3D printing", "art/design"]
    assert parent_names.keys() == {"Diet", "Age > 65", "CI/CD", "3D printing", "Phones"}


def test_a_child_name_under_two_parents_is_two_topics(read_hierarchy):
    labels, parent_names = read_hierarchy(format_table(["Sport > Other", "Finance > other", "sport>OTHER", "A > A"]))
    assert labels == [("Sport/Other",), ("Finance/other",), ("Sport/Other",), ("A/A",)]
    assert parent_names == {"Sport/Other": "Sport", "Finance/other": "Finance", "A/A": "A"}


def test_opposite_paths_make_no_cycle(read_hierarchy):
    assert read_hierarchy(format_table(["A > B", "B > A"]))[1] == {"A/B": "A", "B/A": "B"}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Music, Music > Albums", "Music, Music > Singles"], [("Music", "Albums"), ("Music", "Singles")]),
        (["A > Bee, C > Dog", "A > Bee", "C > Eel"], [("Bee", "Dog"), ("Bee",), ("Eel",)]),
        (["Food, Drink > Tea", "Food, Drink > Bread", "Toys > Dolls"], [("Tea",), ("Bread",), ("Dolls",)]),
        (["A > B|A > C", "A"], [("B", "C"), ("A",)]),
        (["['A > B', 'A > C']"], [("B", "C")]),
        (["/Arts/Music", "/Arts", "/News/Weather"], [("Music",), ("Arts",), ("Weather",)]),
    ],
)
def test_paths_combine_with_label_separators(read_hierarchy, cells, expected):
    assert read_hierarchy(format_table(cells, "categories"))[0] == expected


def test_the_option_disables_or_forces_paths(read_hierarchy):
    assert read_hierarchy(format_table(["A > B", "A > C"]), path_separator="") == ([("A > B",), ("A > C",)], {})
    assert read_hierarchy(format_table(["Year > 2020"]), path_separator=">") == ([("2020",)], {"2020": "Year"})
    assert read_hierarchy(format_table(["cs.AI"]), path_separator=".") == ([("AI",)], {"AI": "cs"})


@pytest.mark.parametrize("kind", ["taxonomy", "choices"])
def test_label_studio_paths_give_parents(read_hierarchy, kind):
    tasks = [{"data": {"text": "a"}, "annotations": [{"result": [{"value": {kind: PATHS}}]}]}]
    leaves = [tuple(path[-1] for path in PATHS)]
    assert read_hierarchy(tasks, "a.json") == (leaves, PARENT_NAMES)
    assert read_hierarchy(tasks, "a.json", path_separator="") == (leaves, {})


def test_indicator_columns_and_the_main_topic_may_be_paths(read_hierarchy, load_records):
    table = "text,A > B,A > C\none,1,0\ntwo,0,1\n"
    assert read_hierarchy(table, label_column=["A > B", "A > C"]) == ([("B",), ("C",)], {"B": "A", "C": "A"})
    [record] = load_records("b.csv", "text,labels,main_topic\none,A > B|A > C,A > C\n")
    assert (record.labels, record.has_main_topic) == (("C", "B"), True)


def test_paths_after_the_limit_of_distinct_cells_are_read(read_hierarchy, monkeypatch):
    monkeypatch.setattr(label_statistics, "MAX_DISTINCT_CELLS", 2)
    assert read_hierarchy(format_table(" > ".join(path) for path in PATHS))[1] == PARENT_NAMES


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Sport/Golf", "Sport/Chess", "Sport/Polo", "science/technology"], "line 5: “/” in “science/technology” may"),
        (["A > B", "A > C", "D :: E", "D :: F"], "line 4: “D :: E” and “A > B” are paths with different signs"),
        ([" > ".join("abcdefgh" * 5)], "line 2: the path"),
    ],
)
def test_an_ambiguous_or_excessive_path_is_rejected_with_its_cause(get_error_message, cells, expected):
    assert expected in get_error_message("a.csv", format_table(cells))


@pytest.mark.parametrize(
    ("value", "expected"), [({"A": "B", "B": "A"}, "under itself"), (["A"], "must be a JSON object")]
)
def test_an_invalid_parent_column_is_rejected(get_error_message, value, expected):
    assert expected in get_error_message("a.jsonl", [{"text": "a", "labels": ["A"], "topic_parents": value}])
