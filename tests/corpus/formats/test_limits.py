import contextlib
import gzip
import random
import tracemalloc

import pytest

from corpus.formats import archives, record_builder
from corpus.formats.limits import MAX_KEY, MAX_TEXT, MB
from corpus.formats.loader import read_records
from rubricator.core.exceptions import UserError


def measure_peak_memory(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [("a.csv", "id,text,labels\n", "{},{},a\n"), ("a.jsonl", "", '{{"id": {}, "text": "{}", "labels": "a"}}\n')],
)
def test_large_file_is_streamed_even_with_repeated_ids(write_file, name, header, line):
    path = write_file(name, header + "".join(line.format(number % 1000, "word " * 2000) for number in range(2000)))
    assert measure_peak_memory(lambda: sum(1 for _ in read_records(path))) < path.stat().st_size / 5


def test_decompression_bomb_is_rejected_with_bounded_memory(get_error_message, make_zip, monkeypatch):
    monkeypatch.setattr(archives, "FREE_EXPANSION_BYTES", MB)
    messages = []
    for name, content in (("a.gz", gzip.compress(bytes(20 * MB))), ("a.zip", make_zip({"a.txt": bytes(20 * MB)}))):
        assert (
            measure_peak_memory(lambda name=name, content=content: messages.append(get_error_message(name, content)))
            < 8 * MB
        )
        assert messages[-1].startswith(f"{name} expands to more than")


@pytest.mark.parametrize("path", ["../a.txt", "/a.txt", "Sky\\..\\..\\a.txt"])
def test_archive_path_traversal_is_rejected(get_error_message, make_zip, path):
    assert "leads out of its folder" in get_error_message("a.zip", make_zip({path: "Rain"}))


def test_nested_archive_is_rejected(get_error_message, make_zip):
    assert "archive inside an archive" in get_error_message(
        "a.zip", make_zip({"a.csv.gz": gzip.compress(b"text\nRain")})
    )


def test_sheet_with_an_oversized_range_is_rejected_before_loading(get_error_message, make_workbook):
    content = make_workbook([["text"], ["Rain"]], edit_last_sheet=lambda sheet: sheet.write("XFD1048576", "stray"))
    assert "spans more than 20,000,000 cells" in get_error_message("a.xlsx", content)


def test_workbook_with_oversized_shared_string_copies_is_rejected(get_error_message, make_workbook):
    content = make_workbook([["text"], *[["a" * 30_000]] * 9000])
    assert "holds more than 256 MB of text" in get_error_message("a.xlsx", content)


def test_oversized_document_or_id_is_rejected(get_error_message):
    assert "line 1: a value is longer than" in get_error_message("a.jsonl", [{"text": "a" * (MAX_TEXT + 1)}])
    assert "line 2: a cell is longer than" in get_error_message("a.csv", "text\n" + "a" * (MAX_TEXT + 2))
    assert "is longer than 500 characters" in get_error_message("a.jsonl", [{"id": "k" * (MAX_KEY + 1), "text": "a"}])


@pytest.mark.parametrize("depth", [40, 100_000])
def test_deep_nesting_is_rejected(get_error_message, depth):
    assert "nested more than 32 levels deep" in get_error_message(
        "a.jsonl", f'{{"text": "a", "m": {"[" * depth}{"]" * depth}}}'
    )


def test_too_many_topics_are_rejected(get_error_message, monkeypatch):
    monkeypatch.setattr(record_builder, "MAX_TOPICS", 2)
    assert "line 4: there are more than 2 topics" in get_error_message("a.csv", "text,label\na,x\nb,y\nc,z\n")


def test_corrupt_file_yields_records_or_raises_user_error(load_records, make_zip, make_workbook):
    table = b"id,text,labels\n1,\"Rain, wind\",\"['Sky', 'City']\"\n2,Goal,Sport|City\n"
    samples = {
        "a.csv": table,
        "a.csv.gz": gzip.compress(table, mtime=0),
        "a.zip": make_zip({"Sky/a.txt": "Rain", "Sport/b.html": "<p>Goal"}),
        "a.xlsx": make_workbook([["text", "label"], ["Rain", "Sky"]]),
        "a.json": b'[{"data": {"text": "a"}, "annotations": [{"result": [{"value": {"choices": ["x"]}}]}]}]',
    }
    rng = random.Random(1)
    for name, sample in samples.items():
        for _ in range(60):
            offset = rng.randrange(len(sample))
            corrupt = sample[:offset] + rng.choice([b"", rng.randbytes(1) + sample[offset + 1 :]])
            with contextlib.suppress(UserError):
                assert all(record.text or record.title for record in load_records(name, corrupt))


@pytest.mark.parametrize(("name", "prefix", "suffix"), [("a.json", "[", "{}]"), ("a.jsonl", '{"m": [', "{}]}")])
def test_json_with_too_many_values_is_rejected_before_parsing(get_error_message, name, prefix, suffix):
    content = gzip.compress((prefix + "{}," * 4_000_000 + suffix).encode())
    messages = []
    assert measure_peak_memory(lambda: messages.append(get_error_message(f"{name}.gz", content))) < 80 * MB
    assert "too many values" in messages[0]
