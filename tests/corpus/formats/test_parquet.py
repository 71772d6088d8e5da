import datetime
import gzip
import io
import json
import random
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus.formats import validation
from corpus.formats.limits import FREE_EXPANSION_BYTES
from corpus.formats.loader import open_records, read_records
from corpus.formats.options import ReadOptions
from corpus.formats.readers import parquet
from corpus.formats.record import Record
from corpus.formats.upload_validation import validate_upload_size
from corpus.formats.writers import parquet as parquet_writer
from corpus.formats.writers.export import write_records, write_rows
from rubricator.core.exceptions import UserError

CLASS_LABEL = {"names": ["Oil, gas", "NA", "[Art]"], "_type": "ClassLabel"}
RECORDS = [
    Record("Rain", "Sky", "1", ("Sky", "Art"), "test", {"year": 2020, "score": 0.5, "tags": ["a"], "mixed": 1}),
    Record("Hello", key="2", labels=(), metadata={"mixed": "1", "nested": {"a": [None]}, "flag": False}),
    Record("Goal", key="3", metadata={"tags": [], "source": "", "serial": 2**64}),
]
METADATA_COLUMNS = ["year", "score", "tags", "mixed", "nested", "flag", "source", "serial"]


def build_parquet(columns, features=None, **options):
    table, buffer = pa.table(columns), io.BytesIO()
    if features:
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, buffer, **options)
    return buffer.getvalue()


def export_records(format):
    return b"".join(write_records(format, RECORDS, METADATA_COLUMNS))


@pytest.mark.parametrize("name", ["a.parquet", "a.parquet.gz", "a.txt", "a.csv", "a"])
def test_list_column_distinguishes_no_topic_from_unlabelled(load_labelled_texts, name):
    content = build_parquet({"text": ["a", "b", "c"], "label": [["Oil, gas", "Sky"], [], None]}, row_group_size=2)
    content = gzip.compress(content) if name.endswith(".gz") else content
    assert load_labelled_texts(name, content) == [("a", ("Oil, gas", "Sky")), ("b", ()), ("c", None)]


def test_table_that_starts_with_the_magic_number_is_not_parquet(load_labelled_texts):
    assert load_labelled_texts("a.csv", "PAR1,text,label\n1,a,Sky\n") == [("a", ("Sky",))]


def test_files_from_pandas_and_polars_are_read(load_labelled_texts):
    columns, expected = {"text": ["a", "b", "c"], "topic": ["Sky", None, "Art"]}, [("Sky",), None, ("Art",)]
    polars_buffer = io.BytesIO()
    pl.DataFrame(columns).cast({"topic": pl.Categorical}).write_parquet(polars_buffer)
    for content in (pd.DataFrame(columns, index=[7, 3, 5]).astype("category").to_parquet(), polars_buffer.getvalue()):
        assert [labels for _, labels in load_labelled_texts("a.parquet", content)] == expected


@pytest.mark.parametrize("column", ["label", "coarse"])
@pytest.mark.parametrize("index_type", [pa.int64(), pa.float64()])
def test_class_indices_become_whole_names(load_records, column, index_type):
    content = build_parquet(
        {"text": [*"abcde"], column: pa.array([0, 1, 2, -1, None], index_type)}, {column: CLASS_LABEL}
    )
    labels = [record.labels for record in load_records("a.parquet", content)]
    assert labels == [("Oil, gas",), ("NA",), ("[Art]",), None, None]


@pytest.mark.parametrize(
    ("feature", "list_type"),
    [
        ({"feature": CLASS_LABEL, "length": -1, "id": None, "_type": "Sequence"}, pa.list_),
        ({"feature": CLASS_LABEL, "_type": "List"}, pa.list_),
        ({"feature": CLASS_LABEL, "_type": "LargeList"}, pa.large_list),
        ([CLASS_LABEL], pa.list_),
    ],
)
def test_lists_of_class_indices_are_read_in_every_spelling(load_records, feature, list_type):
    indices = pa.array([[2, 0], [], None, [-1], [1, -1]], list_type(pa.int32()))
    records = load_records("a.parquet", build_parquet({"text": [*"abcde"], "labels": indices}, {"labels": feature}))
    assert [record.labels for record in records] == [("[Art]", "Oil, gas"), (), None, None, ("NA",)]


def test_other_class_columns_are_metadata(load_records):
    columns = {"text": ["a"], "label": ["Sky"], "source": [1], "votes": [{"class": [0, 2]}]}
    features = {"source": CLASS_LABEL, "votes": {"feature": {"class": CLASS_LABEL}, "_type": "Sequence"}}
    expected = Record("a", labels=("Sky",), metadata={"source": "NA", "votes": {"class": ["Oil, gas", "[Art]"]}})
    assert load_records("a.parquet", build_parquet(columns, features)) == [expected]


@pytest.mark.parametrize("index", [3, -2])
def test_class_index_without_a_name_is_rejected_with_its_row(get_error_message, index):
    content = build_parquet({"text": [*"abcd"], "label": [0, 1, 2, index]}, {"label": CLASS_LABEL}, row_group_size=2)
    assert get_error_message("a.parquet", content) == (
        f"a.parquet, row 4: “label” has the class index {index}, but the file names only the classes 0 to 2."
    )


def test_shard_names_give_the_split(load_records, make_zip):
    def build_shard(text, index):
        return build_parquet({"text": [text], "label": [index]}, {"label": CLASS_LABEL})

    files = {
        "README.md": "# Dataset",
        "dataset_infos.json": "{}",
        "data/test-00000-of-00001.parquet": build_shard("a", -1),
        "data/train-00000-of-00002-1f0de5.parquet": build_shard("b", 0),
        "data/train-00001-of-00002-9a77c1.parquet": build_shard("c", 1),
        "data/unsupervised-00000-of-00001.parquet": build_shard("d", -1),
        "data/validation/0000.parquet": build_shard("e", 1),
    }
    assert [(record.text, record.split, record.labels) for record in load_records("a.zip", make_zip(files))] == [
        ("a", "test", None),
        ("b", "train", ("Oil, gas",)),
        ("c", "train", ("NA",)),
        ("d", None, None),
        ("e", "validation", ("NA",)),
    ]


def test_partition_directories_are_columns(tmp_path):
    table = pa.table({"text": ["a", "b"], "label": ["Oil/gas", None], "year": [2020, 2021]})
    pq.write_to_dataset(table, tmp_path, ["year", "label"])
    (tmp_path / "_SUCCESS").touch()
    assert list(read_records(tmp_path)) == [
        Record("a", labels=("Oil/gas",), metadata={"year": 2020}),
        Record("b", metadata={"year": 2021}),
    ]


@pytest.mark.parametrize(
    ("value", "arrow_type", "expected"),
    [
        (1_600_000_000_000_000_001, pa.timestamp("ns"), "2020-09-13 12:26:40.000000001"),
        (0, pa.timestamp("us", "Europe/Moscow"), "1970-01-01 03:00:00+0300"),
        (datetime.date(2020, 2, 3), pa.date32(), "2020-02-03"),
        (datetime.time(10, 30), pa.time64("us"), "10:30:00"),
        (90, pa.duration("s"), "90 s"),
        (Decimal("1.50"), pa.decimal128(5, 2), 1.5),
        (Decimal("0.12345678901234567890"), pa.decimal128(30, 20), "0.12345678901234567890"),
        (0.1, pa.float32(), 0.1),
        (0.5, pa.float16(), 0.5),
        (2**64 - 1, pa.uint64(), 2**64 - 1),
        ("да".encode(), pa.binary(), "да"),
        (b"\xff\x00", pa.large_binary(), "ff00"),
        (b"ab", pa.binary(2), "6162"),
        (uuid.UUID(int=1).bytes, pa.uuid(), "00000000-0000-0000-0000-000000000001"),
        ('{"a": [1]}', pa.json_(), {"a": [1]}),
        ([1, 2], pa.list_(pa.int8(), 2), [1, 2]),
        ([[0], None], pa.list_(pa.list_(pa.date32())), [["1970-01-01"], None]),
        ([(1, 0)], pa.map_(pa.int8(), pa.date32()), {"1": "1970-01-01"}),
        ({"image": b"\xff" * 99}, pa.struct({"image": pa.binary()}), {"image": {"byte_count": 99}}),
    ],
)
def test_typed_columns_become_json_metadata(load_records, value, arrow_type, expected):
    content = build_parquet({"text": ["a", "b"], "label": ["x", "y"], "extra": pa.array([None, value], arrow_type)})
    assert [record.metadata for record in load_records("a.parquet", content)] == [{}, {"extra": expected}]


def test_row_with_a_null_text_is_skipped(load_labelled_texts):
    content = build_parquet(
        {"text": [None, "b"], "label": ["x", "y"], "note": ["a note of more than a few words", None]}
    )
    assert load_labelled_texts("a.parquet", content) == [("b", ("y",))]


VALID_FILE = build_parquet({"text": ["Rain", "Snow"]}, compression="none", write_statistics=False)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (VALID_FILE[:-20], "a.parquet: the file is not valid Parquet; it may be damaged or cut short"),
        (b"text,label\na,b\n", "a.parquet: the file is not valid Parquet"),
        (b"PARE" + VALID_FILE[4:], "a.parquet is an encrypted Parquet file"),
        (VALID_FILE.replace(b"Snow", b"Sn\xffw"), "a.parquet, row 2: the text in “text” is not valid UTF-8."),
        (export_records("parquet").replace(b"Hello", b"Jello", 1), "checksum"),
        (build_parquet({"text": pa.array([], pa.string())}), "a.parquet: there are no documents in it."),
        (build_parquet(pa.table([["a"], ["b"]], ["text", "text"])), "a.parquet: two columns are named “text”"),
        (build_parquet(pa.table({"text": ["a"]}, metadata={"huggingface": "{"})), "Hugging Face metadata is damaged"),
    ],
    ids=["truncated", "csv", "encrypted", "utf-8", "checksum", "no rows", "duplicate column", "metadata"],
)
def test_invalid_file_is_rejected_with_the_cause(get_error_message, content, expected):
    assert expected in get_error_message("a.parquet", content)


def test_corrupt_bytes_raise_only_user_errors(load_records):
    content, generator, error_count = export_records("huggingface"), random.Random(0), 0
    for _ in range(150):
        corrupted = bytearray(content)
        corrupted[generator.randrange(len(content))] = generator.randrange(256)
        try:
            load_records("a.parquet", bytes(corrupted))
        except UserError:
            error_count += 1
    assert error_count > 50


def test_upload_past_the_row_limit_is_rejected_by_its_footer(monkeypatch):
    monkeypatch.setattr(validation, "MAX_ROWS", 1)
    with pytest.raises(UserError, match="more than 1 row"):
        validate_upload_size("a.parquet", io.BytesIO(VALID_FILE))


def test_dictionary_expansion_is_rejected_in_bounded_batches(get_error_message, monkeypatch):
    texts = pa.DictionaryArray.from_arrays([0] * 5000, ["a" * 5_000_000])
    content, batch_sizes = build_parquet({"text": texts}, compression="zstd", store_schema=False), []
    iter_batches = parquet._iter_batches

    def record_batch_sizes(*arguments):
        for batch in iter_batches(*arguments):
            batch_sizes.append(batch.nbytes)
            yield batch

    monkeypatch.setattr(parquet, "_iter_batches", record_batch_sizes)
    assert "a.parquet expands to more than 64 MB" in get_error_message("a.parquet", content)
    assert max(batch_sizes) <= FREE_EXPANSION_BYTES


def test_export_has_typed_columns():
    schema = pq.read_schema(io.BytesIO(export_records("parquet")))
    assert dict(zip(schema.names, schema.types, strict=True)) == {
        **dict.fromkeys(["id", "title", "text", "split", "source"], pa.string()),
        **dict.fromkeys(["labels", "tags"], pa.list_(pa.string())),
        **dict.fromkeys(["mixed", "nested", "serial"], pa.json_()),
        "year": pa.int64(),
        "score": pa.float64(),
        "flag": pa.bool_(),
    }


def test_export_is_read_by_pandas_and_polars():
    content = export_records("parquet")
    assert pl.read_parquet(io.BytesIO(content))["labels"].to_list() == [["Sky", "Art"], [], None]
    assert pd.read_parquet(io.BytesIO(content))["text"].tolist() == ["Rain", "Hello", "Goal"]


def test_hugging_face_export_has_class_indices_and_names():
    table = pq.read_table(io.BytesIO(export_records("huggingface")))
    assert table["labels"].to_pylist() == [[1, 0], [], None]
    assert json.loads(table.schema.metadata[b"huggingface"])["info"]["features"] == {
        "labels": {"_type": "Sequence", "feature": {"_type": "ClassLabel", "names": ["Art", "Sky"]}}
    }


@pytest.mark.parametrize("format", ["parquet", "huggingface"])
def test_export_of_several_row_groups_round_trips(load_records, monkeypatch, format):
    monkeypatch.setattr(parquet_writer, "ROW_GROUP_BYTES", 1)
    content = export_records(format)
    assert pq.read_metadata(io.BytesIO(content)).num_row_groups == 3
    assert load_records("a.parquet", content) == RECORDS


@pytest.mark.parametrize("rows", [[], [{"id": "007", "score": 0.5, "topics": ["Sky"], "note": None}]])
def test_rows_are_exported_with_their_columns(rows):
    table = pq.read_table(io.BytesIO(b"".join(write_rows("parquet", ["id", "score", "topics", "note"], rows))))
    assert (table.column_names, table.to_pylist()) == (["id", "score", "topics", "note"], rows)


@pytest.mark.parametrize(("name", "expected"), [("id", ["10", "12", "14"]), (None, [None] * 3)])
def test_named_range_index_of_pandas_is_a_column(tmp_path, name, expected):
    frame = pd.DataFrame({"text": ["a", "b", "c"]}, pd.RangeIndex(10, 16, 2, name=name))
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=2)
    with open_records(tmp_path / "a.parquet", None, ReadOptions()) as (_description, records):
        assert [(record.key, record.metadata) for record in records] == [(key, {}) for key in expected]
