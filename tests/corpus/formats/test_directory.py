from concurrent.futures import ThreadPoolExecutor

import pytest

from corpus.formats.loader import read_records
from corpus.formats.options import ReadOptions
from corpus.formats.record import Record
from tests.support.factories import build_pdf

FILES = {
    "news/README.md": "About these files",
    "news/City/1.txt": "Rain",
    "news/Sky/1.txt": "Rain",
    "news/Sky/.DS_Store": "\0",
    "news/Sport/1.txt": "Goal",
    "news/Sport/2024/2.pdf": build_pdf("A draw"),
    "news/Sport/3.html": "<p>A win</p>",
    "news/Sport/3_files/frame.html": "An advert",
    "news/Sport/logo.png": "\0",
}
DOCUMENTS = [("Rain", ("City", "Sky")), ("Goal", ("Sport",)), ("A draw", ("Sport",)), ("A win", ("Sport",))]


def test_zip_subdirectories_are_topics(load_labelled_texts, make_zip):
    assert load_labelled_texts("news.zip", make_zip(FILES | {"__MACOSX/news/City/._1.txt": "\0"})) == DOCUMENTS


def test_subdirectories_are_topics(write_file, tmp_path):
    for name, content in FILES.items():
        write_file(name, content)
    assert [(record.text, record.labels) for record in read_records(tmp_path / "news")] == DOCUMENTS


def test_train_and_test_directories_set_the_split(load_records, make_zip):
    records = load_records("a.zip", make_zip({"test/Sky/101": "Snow", "train/Sky/102": "Rain"}))
    assert [(record.split, record.labels) for record in records] == [("test", ("Sky",)), ("train", ("Sky",))]


@pytest.mark.parametrize("encoding", ["cp866", "utf-8"])
def test_cyrillic_zip_member_names_are_decoded_without_the_utf8_flag(load_labelled_texts, make_zip, encoding):
    name = "Погода".encode(encoding)
    content = make_zip({"Sport/b.txt": "Goal", f"{'X' * len(name)}/a.txt": "Rain"}).replace(b"X" * len(name), name)
    assert load_labelled_texts("a.zip", content) == [("Goal", ("Sport",)), ("Rain", ("Погода",))]


def test_files_to_classify_are_keyed_by_path(write_file, tmp_path):
    for name in ("a.txt", "old/a.txt"):
        write_file(f"inbox/{name}", "Rain")
    records = read_records(tmp_path / "inbox", options=ReadOptions(labels=False))
    assert list(records) == [Record("Rain", key="a.txt"), Record("Rain", key="old/a.txt")]


def test_single_text_file_to_classify_is_one_document(load_records):
    assert load_records("note.txt", "text\r\nRain, wind\r\n", labels=False) == [
        Record("text\r\nRain, wind\r\n", key="note.txt")
    ]


def test_html_title_and_visible_text_are_extracted(load_records):
    page = """<html><title>Rain &amp; wind</title><style>p {}</style><nav>Home</nav><![odd]>
        <p>It <b>rain</b>ed
        all day.<script>a < b</script><br>Then<td>it</td><td>cleared"""
    assert load_records("a.html", page) == [Record("It rained all day.\nThen\nit\ncleared", "Rain & wind", "a.html")]


def test_pdf_reading_is_thread_safe(write_file):
    paths = [write_file(f"{number}.pdf", build_pdf(f"Page {number}")) for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda path: [record.text for record in read_records(path)], paths))
    assert texts == [[f"Page {number}"] for number in range(16)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_pdf(""), "a.pdf has no text layer"),
        (build_pdf("Secret", "/Encrypt 5 0 R /ID [<00> <00>]"), "a.pdf is locked with a password"),
        (build_pdf("Rain")[:40], "a.pdf cannot be opened as a PDF"),
    ],
    ids=["scan", "locked", "cut"],
)
def test_unreadable_pdf_is_rejected_with_the_cause(get_error_message, content, message):
    assert get_error_message("a.pdf", content).startswith(message)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"Sky/a.txt": "Rain", "Sky/b.docx": "?"}, "a.zip/Sky/b.docx is not text, HTML, PDF"),
        ({"a.txt": "Rain", "labels.csv": "file,label"}, "a.zip/labels.csv is a table or a list among"),
        ({"Sky/a.txt": " "}, "a.zip: no row has a text"),
        ({"logo.png": "?"}, "a.zip holds no text"),
    ],
)
def test_archive_with_unreadable_or_no_documents_is_rejected(get_error_message, make_zip, files, message):
    assert get_error_message("a.zip", make_zip(files)).startswith(message)


def test_unsupported_file_type_is_rejected_with_advice(get_error_message):
    assert "save it as text, HTML or PDF" in get_error_message("a.docx", "?")
    assert "old or password-locked Office file" in get_error_message("a.xlsx", bytes.fromhex("d0cf11e0a1b11ae1"))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["news_test.csv", "news_train.csv"], ["test", "train"]),
        (["dev/data.csv", "train/data.csv"], ["validation", "train"]),
        (["test.txt", "train.txt"], ["test", "train"]),
        (["contest.csv", "training.csv"], [None, None]),
    ],
)
def test_archive_member_names_set_the_split(load_records, make_zip, names, expected):
    content = make_zip(dict.fromkeys(names, "text,label\nRain,Sky\n"))
    assert [record.split for record in load_records("a.zip", content)] == expected


def test_archived_table_without_a_text_column_is_rejected(get_error_message, make_zip):
    content = make_zip({"a.csv": "id,text\n1,Rain\n", "submission.csv": "id,label\n1,Sky\n"})
    assert "submission.csv, line 2: the document has no text" in get_error_message("a.zip", content)


@pytest.mark.parametrize(("rotation", "text_matrix"), [(90, "0 1 -1 0 100 20"), (270, "0 -1 1 0 100 180")])
def test_rotated_pdf_page_preserves_line_breaks(load_labelled_texts, rotation, text_matrix):
    content = build_pdf(f") Tj {text_matrix} Tm (Rain fell) Tj 0 -14 Td (Sun rose) Tj 0 -14 Td (Rain fell")
    content = content.replace("/MediaBox", f"/Rotate {rotation} /MediaBox")
    assert load_labelled_texts("a.pdf", content) == [("Rain fell\nSun rose\nRain fell", None)]
