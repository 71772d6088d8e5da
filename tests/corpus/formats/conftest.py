import io
import json
import zipfile

import pytest
import xlsxwriter

from corpus.formats.loader import read_records
from corpus.formats.options import ReadOptions
from rubricator.core.exceptions import UserError


@pytest.fixture
def write_file(tmp_path):
    """Writes bytes, text or a JSON value. A list written to .jsonl has one value per line."""

    def write_file(name, content):
        if isinstance(content, list) and name.endswith(".jsonl"):
            content = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in content)
        elif isinstance(content, list | dict):
            content = json.dumps(content, ensure_ascii=False)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def load_records(write_file):
    return lambda name, content, **options: list(
        read_records(write_file(name, content), options=ReadOptions(**options))
    )


@pytest.fixture
def load_labelled_texts(load_records):
    """Returns the (text, labels) of each document."""
    return lambda *file, **options: [(record.text, record.labels) for record in load_records(*file, **options)]


@pytest.fixture
def get_error_message(load_records):
    def get_error_message(*file, **options):
        with pytest.raises(UserError) as exc_info:
            load_records(*file, **options)
        return str(exc_info.value)

    return get_error_message


@pytest.fixture
def make_zip():
    def make_zip(files):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return make_zip


@pytest.fixture
def make_workbook():
    """Builds an XLSX with a sheet for each list of rows, using a different library from the reader's."""

    def make_workbook(*sheets, edit_last_sheet=lambda sheet: None):
        buffer = io.BytesIO()
        with xlsxwriter.Workbook(buffer, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
            for rows in sheets:
                sheet = book.add_worksheet()
                for row_index, row in enumerate(rows):
                    sheet.write_row(row_index, 0, row)
            edit_last_sheet(sheet)
        return buffer.getvalue()

    return make_workbook
