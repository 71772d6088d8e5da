"""Inference of the label column, with and without a header or earlier imports."""

import csv
import io
import json

import pytest

from corpus.formats.errors import OptionRequiredError
from corpus.formats.loader import open_records
from corpus.formats.options import FileDescription, ReadOptions

TEXTS = [
    "The tram to the harbour runs again from Monday.",
    "Heavy rain, and then hail, ended the match early.",
    "Two new buses serve the hospital at night.",
    "The home side scored in the last minute.",
    "Frost is expected across the valley tonight.",
    "The airport shuttle now leaves every hour.",
]
TITLES = ["Tram returns", "Match called off", "Night buses", "Late winner", "Frost warning", "Hourly shuttle"]
TOPICS = ["Transport", "Sport", "Transport", "Sport", "Weather", "Transport"]
NUMBERS = ["1", "2", "1", "2", "3", "1"]
IDS = ["ed3fk2a", "eqwpzlx", "ef9a0cc", "eczbbmu", "ee71hhd", "edpqrst"]
FLAGS = ["yes", "no", "no", "yes", "no", "no"]
OTHER_FLAGS = ["no", "no", "yes", "yes", "no", "no"]
REGIONS = ["North", "North", "South", "South", "North", "South"]
ONE_HOT = {topic: [int(topic == other) for other in TOPICS] for topic in dict.fromkeys(TOPICS)}


def format_rows(rows, separator=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows(rows)
    return stream.getvalue()


def format_table(columns):
    return format_rows([columns, *zip(*columns.values(), strict=True)])


def wrap_labels(names):
    return [(name,) for name in names] if names else [None] * len(TEXTS)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Class Index": NUMBERS, "Title": TITLES}, NUMBERS),
        ({"label_id": NUMBERS}, NUMBERS),
        ({"Код рубрики": NUMBERS}, NUMBERS),
        ({"category_id": NUMBERS, "category_name": TOPICS}, TOPICS),
        ({"subject": TOPICS}, TOPICS),
        ({"subject": TITLES, "category": TOPICS}, TOPICS),
        ({"Тема": TITLES, "Раздел": TOPICS}, TOPICS),
        ({"Тема": TOPICS, "Регион": REGIONS}, TOPICS),
        ({"topic": TOPICS, "tags": REGIONS, "is_read": FLAGS}, TOPICS),
        ({"sentiment": TOPICS, "views": NUMBERS}, TOPICS),
        (ONE_HOT | {"region": REGIONS}, TOPICS),
        ({"year": [2020] * 6, "pages": NUMBERS, "lead": TEXTS}, None),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_an_unambiguous_label_column_is_used(load_records, columns, expected):
    assert [record.labels for record in load_records("a.csv", format_table({"text": TEXTS} | columns))] == wrap_labels(
        expected
    )


def test_email_subject_column_is_not_a_label_column(load_records):
    assert {record.labels for record in load_records("a.csv", format_table({"Subject": TITLES, "Body": TEXTS}))} == {
        None
    }


@pytest.mark.parametrize(
    ("columns", "candidates"),
    [
        ({"subject": TITLES, "department": TOPICS}, ["department"]),
        ({"subject": REGIONS, "product": TOPICS}, ["subject", "product"]),
        ({"subject": REGIONS, "from": IDS}, ["subject"]),
        ({"Тема": TITLES, "Отдел": TOPICS}, ["Отдел"]),
        ({"topic": TITLES}, ["topic"]),
        ({"topic": TOPICS, "category": REGIONS}, ["topic", "category"]),
        ({"tags": REGIONS, "intent": TOPICS}, ["tags", "intent"]),
        ({"is_read": FLAGS, "has_file": OTHER_FLAGS}, ["is_read", "has_file"]),
        ({"Срочно": FLAGS, "Решено": OTHER_FLAGS}, ["Срочно", "Решено"]),
        ({"callback": FLAGS, "refund": OTHER_FLAGS}, ["callback", "refund"]),
        ({"product": TOPICS, "a": ONE_HOT["Sport"], "b": ONE_HOT["Transport"]}, ["product", "a", "b"]),
        (ONE_HOT | {"is_read": FLAGS}, [*ONE_HOT, "is_read"]),
        ({"email_type": TOPICS}, ["email_type"]),
        ({"y": NUMBERS}, ["y"]),
        ({"grade": list("ABABCA")}, ["grade"]),
    ],
    ids=lambda value: ",".join(value),
)
def test_ambiguous_label_column_is_rejected_with_its_candidates(write_file, columns, candidates):
    path = write_file("a.csv", format_table({"body": TEXTS} | columns))
    with (
        open_records(path, None, ReadOptions()) as (description, records),
        pytest.raises(OptionRequiredError) as exc_info,
    ):
        next(records)
    assert (description.label_candidates, description.columns) == (candidates, ["body", *columns])
    assert exc_info.value.option == "label_column"
    assert all(f"“{name}”" in str(exc_info.value) for name in candidates)
    assert "--" not in str(exc_info.value)


def test_repeated_subject_lines_are_ambiguous(get_error_message):
    content = format_table({"text": TEXTS, "subject": TITLES[:3] * 2, "product": TOPICS})
    assert "labels are in “subject”, “product”" in get_error_message("a.csv", content)


def read_with_known(write_file, known_columns, known_options, columns):
    with open_records(write_file("known.csv", format_table(known_columns)), None, known_options) as (known, _records):
        path = write_file("new.csv", format_table(columns))
    with open_records(path, None, ReadOptions(), known_files=[known]) as (_description, records):
        return list(records)


@pytest.mark.parametrize(
    "metadata", [{"region": REGIONS}, {"label": NUMBERS}, {"tags": REGIONS}, {"a": FLAGS, "b": OTHER_FLAGS}]
)
def test_known_columns_without_the_label_column_are_unlabelled(write_file, metadata):
    columns = {"text": TEXTS} | metadata
    records = read_with_known(write_file, columns | {"labels": TOPICS}, ReadOptions(), columns)
    assert [(record.labels, list(record.metadata)) for record in records] == [(None, list(metadata))] * len(TEXTS)


def test_column_roles_of_an_earlier_import_are_reused(write_file):
    columns = {"ref": IDS, "story": TEXTS, "desk": TOPICS, "region": REGIONS}
    options = ReadOptions(id_column="ref", text_column="story", label_column="desk")
    records = read_with_known(write_file, columns, options, columns)
    assert [(record.key, record.text, *record.labels) for record in records] == list(
        zip(IDS, TEXTS, TOPICS, strict=True)
    )


def test_known_columns_do_not_hide_new_labels(write_file):
    columns = {"text": TEXTS, "region": REGIONS}
    options = ReadOptions(label_column="")
    records = read_with_known(write_file, columns, options, columns | {"category": TOPICS})
    assert [record.labels for record in records] == wrap_labels(TOPICS)
    with pytest.raises(OptionRequiredError, match="labels are in “desk”;"):
        read_with_known(write_file, columns, options, columns | {"desk": TOPICS})


def test_options_and_descriptions_without_newer_fields_load():
    options = '{"encoding": null, "separator": ";", "label_separator": null, "id_column": "", "labels": true}'
    assert ReadOptions.from_json(json.loads(options)).format is None
    assert FileDescription("a.csv", "CSV", 1, "utf-8", ",", ["text"], "", "", "text", [], "").skipped_row_count == 0


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "columns",
    [
        {"labels": NUMBERS, "title": TITLES, "text": TEXTS},
        {"labels": TOPICS, "text": TEXTS},
        {"labels": ["Sport", "review", "Sport", "post", "review", "Sport"], "text": TEXTS},
        {"text": TEXTS, "labels": ["27", "2,14", "3", "26", "8,20", "15"], "key": IDS},
        {"key": list("123456"), "text": TEXTS, "labels": TOPICS[::-1]},
        {"text": TEXTS, "labels": TOPICS, "date": ["2024-05-01"] * 6},
        {"text": TEXTS},
    ],
    ids=["AG News", "SMS spam", "label named like a column", "GoEmotions", "row numbers", "dates", "text only"],
)
def test_a_headerless_table_is_read_from_its_first_row(load_records, columns, separator):
    rows = list(zip(*columns.values(), strict=True))
    records = load_records("a.csv", format_rows(rows, separator if len(columns) > 1 else ","))
    assert [record.text for record in records] == TEXTS
    assert [record.title for record in records] == columns.get("title", [""] * 6)
    assert [record.key for record in records] == columns.get("key", [None] * 6)
    expected_labels = [tuple(cell.split(",")) for cell in columns.get("labels", ())] or [None] * 6
    assert [record.labels for record in records] == expected_labels


@pytest.mark.parametrize("header", [["v1", "v2"], ["0", "1"]])
def test_positional_header_is_skipped_and_roles_are_inferred(load_labelled_texts, header):
    content = format_rows([header, *zip(TOPICS, TEXTS, strict=True)])
    assert load_labelled_texts("a.csv", content) == list(zip(TEXTS, wrap_labels(TOPICS), strict=True))


def test_a_headerless_workbook_is_read(load_labelled_texts, make_workbook):
    content = make_workbook(list(zip(TEXTS, TOPICS, strict=True)))
    assert load_labelled_texts("a.xlsx", content) == list(zip(TEXTS, wrap_labels(TOPICS), strict=True))


def test_ambiguous_headerless_columns_require_explicit_selection(load_records, get_error_message):
    content = format_rows(zip(TOPICS, REGIONS, TEXTS, strict=True))
    assert "labels are in “column 1”, “column 2”" in get_error_message("a.csv", content)
    assert [record.labels for record in load_records("a.csv", content, label_column="column 2")] == wrap_labels(REGIONS)
    content = format_rows(zip(TOPICS, TITLES, TEXTS, TEXTS[::-1], strict=True))
    assert "which of “column 3”, “column 4”, “column 2” holds the text" in get_error_message("a.csv", content)


def test_unrecognized_header_is_not_read_as_a_document(get_error_message, load_records):
    content = format_table({"Product line": TOPICS, "What the customer wrote": TEXTS})
    assert "no column of text is found among “Product line”" in get_error_message("a.csv", content)
    assert len(load_records("a.csv", content, header=False, label_column="column 1")) == 7
