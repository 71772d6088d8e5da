import gzip
import json

import pytest

from corpus.formats.record import Record

ITEMS = [{"id": 1, "text": "Rain\r\n<b>all</b> day", "labels": ["Weather"]}, {"id": 2, "text": "Goal", "labels": []}]
RECORDS = [Record(item["text"], key=str(item["id"]), labels=tuple(item["labels"])) for item in ITEMS]
LINES = [json.dumps(item) for item in ITEMS]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\ufeff\r\n" + "\r\n\r\n\ufeff".join(LINES) + "\r\n",
        "\n".join(LINES).encode("utf-16"),
        gzip.compress("\n".join(LINES).encode()),
        "\n".join(json.dumps(item, indent=2) for item in ITEMS),
        json.dumps(ITEMS, indent=2),
        {"description": "May", "topics": [{"name": "Weather", "description": "Rain and sun"}], "data": ITEMS},
        {name: [item[name] for item in ITEMS] for name in ITEMS[0]},
        {name: dict(enumerate(item[name] for item in ITEMS)) for name in ITEMS[0]},
        {"columns": list(ITEMS[0]), "index": [0, 1], "data": [list(item.values()) for item in ITEMS]},
        {item["id"]: {"text": item["text"], "labels": item["labels"]} for item in ITEMS},
    ],
    ids=range(11),
)
@pytest.mark.parametrize("name", ["a.json", "export"])
def test_common_json_layouts_produce_equal_records(load_records, name, content):
    assert load_records(name, content) == RECORDS


def test_lists_named_after_splits_set_the_split(load_records):
    assert [record.split for record in load_records("a.json", {"train": ITEMS[:1], "test": ITEMS[1:]})] == [
        "train",
        "test",
    ]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, None),
        (float("nan"), None),
        ("Art|Film", ("Art", "Film")),
        (3.0, ("3",)),
        ([{"name": "Art", "id": 4}], ("Art",)),
        ({"Art": 1.0, "Film": 0.0}, ("Art",)),
    ],
)
def test_labels_are_parsed_from_any_json_type(load_labelled_texts, value, expected):
    assert load_labelled_texts("a.jsonl", [{"text": "a", "labels": value}]) == [("a", expected)]


def test_label_field_may_differ_between_rows(load_labelled_texts):
    items = [{"text": "a", "tags": ["x"]}, {"text": "b", "label": "Art"}, {"text": "c", "labels": ["Film"], "tags": []}]
    assert load_labelled_texts("a.jsonl", items) == [("a", None), ("b", ("Art",)), ("c", ("Film",))]


def test_values_are_sanitized_for_the_database(load_records):
    line = r'{"id": "k\u0000", "text": "a\ud800b\u0000", "labels": ["x\u0000"], "m\u0000": [NaN, {"k": 1e999}]}'
    assert load_records("a.jsonl", line) == [Record("a\ufffdb", "", "k", ("x",), metadata={"m": [None, {"k": None}]})]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"text": "Go', "the JSON is cut short"),
        ('{"text": "Goal",}', "the JSON is broken at character 1"),
        ('"Goal"', "a document must be a JSON object"),
        ('{"id": 5, "body": "Goal"}', "the document has no text"),
        ('{"text": {"en": "Goal"}}', "“text” holds nested values"),
        ('{"text": "Goal", "n": ' + "1" * 5000 + "}", "a number has too many digits"),
    ],
    ids=range(6),
)
def test_invalid_line_is_rejected_with_its_line_number(get_error_message, second, message):
    assert get_error_message("a.jsonl", f"{LINES[0]}\n\n{second}\n").startswith(f"a.jsonl, line 3: {message}")


def test_file_truncated_inside_a_character_is_rejected_with_the_line_number(get_error_message):
    content = '{"text": "Дождь идёт весь день, и ветер не стихает."}\n{"text": "Гол'.encode()[:-1]
    assert get_error_message("a.jsonl", content).startswith("a.jsonl, line 2: the text is not valid utf-8")
