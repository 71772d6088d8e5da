"""Detection order, for files that match more than one input format."""

import pytest

from corpus.formats.loader import open_records
from corpus.formats.options import ReadOptions

DOCCANO_ROW = {"id": 1, "text": "Rain", "label": ["Sky"]}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.jsonl", [DOCCANO_ROW], "doccano"),
        ("a.jsonl", [DOCCANO_ROW | {"answer": "accept"}], "Prodigy"),
        ("a.jsonl", [DOCCANO_ROW | {"annotator": 1, "annotation_id": 1}], "Label Studio JSON-MIN"),
        ("a.jsonl", [{"text": "Rain", "label": True, "category_name": "Sky", "answer": "accept"}], "Prodigy"),
        ("a.txt", ' {"text": "Rain"}\n__label__Sky Snow\n', "fastText"),
        ("a.tsv", "Rain\t<http://example.org/a>\n", "Annif"),
    ],
)
def test_the_format_with_the_highest_priority_is_detected(write_file, name, content, expected):
    with open_records(write_file(name, content), None, ReadOptions()) as (description, _records):
        assert description.format == expected
