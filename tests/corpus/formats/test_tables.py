import csv
import datetime
import gzip
import io

import pytest

from corpus.formats.loader import open_records, read_records
from corpus.formats.options import ReadOptions
from corpus.formats.record import Record
from rubricator.core.exceptions import UserError

HEADER = ["id", "title", "text", "labels"]
ROWS = [
    ["7", "Мост открыт", 'Движение по мосту "Северный" открыли утром, как и обещали;\r\nпробок нет.', "Город|Дороги"],
    ["8", "Новый парк", "В парке у реки высадили двести молодых лип и поставили скамейки.", "Город"],
]
RECORDS = [Record(text, title, key, tuple(labels.split("|"))) for key, title, text, labels in ROWS]


def format_table(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251", "koi8-r", "cp866"])
def test_common_separators_and_encodings_produce_equal_records(load_records, separator, encoding):
    assert load_records("news.csv", format_table(delimiter=separator).encode(encoding)) == RECORDS


@pytest.mark.parametrize(
    "content",
    [
        format_table(lineterminator="\n"),
        format_table(lineterminator="\r"),
        format_table(quoting=csv.QUOTE_ALL).rstrip(),
        "sep=;\r\n" + format_table(delimiter=";"),
        format_table([["Выгрузка за май, все рубрики"], [], ["", "", "", ""], HEADER, *ROWS]),
        format_table([["Описание", "новости города", "", ""], HEADER, *ROWS]),
        format_table([HEADER, [], ROWS[0], ["", " ", "", ""], HEADER, ROWS[1], []]),
        format_table([[" Doc_ID ", "HEADLINE", "Full text", "Topics:"], *ROWS]),
        format_table([["№ п/п", "Заголовок", "Текст новости", "Рубрики"], *ROWS]),
        format_table([[*row, "", ""] for row in (HEADER, *ROWS)]),
        format_table([row[::-1] for row in (HEADER, *ROWS)]),
        gzip.compress(format_table().encode()),
    ],
    ids=range(12),
)
def test_csv_variants_produce_equal_records(load_records, content):
    assert load_records("news.csv", content) == RECORDS


def test_cp1252_accents_are_preserved(load_labelled_texts):
    text = "The café on the corner serves crème brûlée, and it’s worth the £5."
    assert load_labelled_texts("a.csv", f'text,label\n"{text}",Food\n'.encode("cp1252")) == [(text, ("Food",))]


def test_mostly_ascii_utf8_is_not_detected_as_a_code_page(load_labelled_texts):
    text = "We bound the error by $O(n^{-1/2})$ for α ≥ 2 — a rate that the Erdős–Rényi model attains. " * 3
    assert load_labelled_texts("a.csv", f'text,label\n"{text}",math\n') == [(text, ("math",))]


def test_encoding_is_detected_from_late_non_ascii_lines(load_records):
    content = format_table([HEADER, *([str(key), "", "plain words " * 100, "a"] for key in range(100, 700)), *ROWS])
    assert load_records("a.csv", content.encode("cp1251"))[-2:] == RECORDS


def test_explicit_encoding_is_used_and_decode_errors_report_the_line(load_records, get_error_message):
    assert load_records("a.csv", format_table().encode("cp866"), encoding="cp866") == RECORDS
    assert "a.csv, line 2: the text is not valid utf-8" in get_error_message(
        "a.csv", format_table().encode("cp866"), encoding="utf8"
    )
    assert "no such encoding" in get_error_message("a.csv", format_table(), encoding="zip")


def test_quoted_cell_is_parsed_after_a_leading_space(load_labelled_texts):
    assert load_labelled_texts("a.csv", 'id, text, label\n1, "Rain, then sun", Weather\n') == [
        ("Rain, then sun", ("Weather",))
    ]


@pytest.mark.parametrize("texts", [['"Dawn" wins', "A draw"], ['"Never again, he said', 'It rose by 5"']])
def test_unquoted_tsv_preserves_quotes(load_labelled_texts, texts):
    content = "text\tlabel\n" + "".join(f"{text}\tSport\n" for text in texts)
    assert load_labelled_texts("a.tsv", content) == [(text, ("Sport",)) for text in texts]


def test_a_single_column_is_not_split(load_labelled_texts):
    assert load_labelled_texts("a.csv", "text\nRain, then sun; wind\n") == [("Rain, then sun; wind", None)]


def test_multi_megabyte_field_is_not_truncated(load_labelled_texts):
    assert load_labelled_texts("a.csv", f"text,label\n{'word ' * 400_000},a\n") == [("word " * 400_000, ("a",))]


def test_ids_are_verbatim_and_other_columns_are_metadata(load_records):
    [record] = load_records("a.csv", "id,text,label,year,code,note,split\n007,Rain,a,2020,1.50,,DEV\n")
    assert record == Record("Rain", "", "007", ("a",), "validation", {"year": 2020, "code": "1.50"})


def test_a_split_column_of_folds_is_metadata(load_records):
    assert load_records("a.csv", "text,label,split\nRain,a,3\n") == [
        Record("Rain", labels=("a",), metadata={"split": 3})
    ]


def test_columns_can_be_selected_by_name(load_records):
    content = "ref;Story;text;desk\nr1;Rain all day;short;Weather\n"
    [record] = load_records("a.csv", content, id_column="ref", text_column="story", label_column="desk", separator=";")
    assert record == Record("Rain all day", "", "r1", ("Weather",), metadata={"text": "short"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a.csv is empty"),
        ("id,text,labels\n", "a.csv: there are no documents"),
        ("id,year,labels\n1,2020,a\n", "no column of text is found among “id”, “year”, “labels”"),
        ("text,text,labels\na,b,c\n", "two columns are named “text”"),
        ('id,text,labels\n1,"a\nb",x\n2,Rain, then sun,x\n', "a.csv, line 4: the row has 4 cells and the header 3"),
        ('id,text,labels\n1,a,x\n2,"Rain, then', "a.csv, line 3: a quotation mark is never closed"),
        ('id,text,labels\n1,"The "Dawn" wins",x\n', "a.csv, line 2: a quoted cell has a stray quotation mark"),
        ("id,text,labels\n1,a,x\n2,Rain th", "a.csv, line 3: the last row lacks cells"),
        ("id,text,labels\n1,,x\n2, ,x\n", "a.csv: no row has a text in “text”"),
        ("id,text,labels\nk1,a,x\n2,b,x\nk1,c,x\n", "line 4: the id “k1” already belongs to another text"),
        ("text,labels,split\na,x,train\nb,x,tset\n", "a.csv, line 3: the split “tset”"),
        ("text,desk\nRain,Weather\n", "not clear whether the labels are in “desk”"),
    ],
)
def test_invalid_or_ambiguous_table_is_rejected_with_line_and_cause(get_error_message, content, message):
    assert message in get_error_message("a.csv", content)


def test_error_message_uses_the_display_name(tmp_path):
    with pytest.raises(UserError, match=r"^news\.csv cannot be read: no such file"):
        list(read_records(tmp_path / "upload-1", "news.csv"))


def test_xlsx_and_csv_produce_equal_records(load_records, make_workbook):
    rows = [[], ["", "Новости за май"], ["", *HEADER], *(["", int(key), *rest] for key, *rest in ROWS)]
    assert load_records("news.xlsx", make_workbook(rows)) == RECORDS


def test_xlsx_dates_are_iso_formatted(load_records, make_workbook):
    [record] = load_records("a.xlsx", make_workbook([["text", "date"], ["Rain", datetime.date(2024, 2, 1)]]))
    assert record.metadata == {"date": "2024-02-01"}


def test_all_document_sheets_are_read_and_other_sheets_are_skipped(load_records, make_workbook):
    legend = [["topic", "description"], ["Город", "О жизни города"]]
    records = load_records("a.xlsx", make_workbook(legend, [HEADER, ROWS[0]], [HEADER[::-1], ROWS[1][::-1]]))
    assert records == RECORDS
    assert records[1].location == "a.xlsx, sheet “Sheet3”, row 2"


def test_a_merged_cell_labels_each_of_its_rows(load_labelled_texts, make_workbook):
    rows = [["", "text", "topic"], ["", "Rain"], ["", "Snow"], ["", "Goal"]]
    content = make_workbook(rows, edit_last_sheet=lambda sheet: sheet.merge_range("C2:C3", "Weather"))
    assert load_labelled_texts("a.xlsx", content) == [("Rain", ("Weather",)), ("Snow", ("Weather",)), ("Goal", None)]


def test_description_reports_the_inferred_options(write_file):
    with open_records(write_file("a.csv", format_table(delimiter=";").encode("cp1251")), None, ReadOptions()) as (
        description,
        records,
    ):
        assert list(records) == RECORDS
    assert (description.format, description.encoding, description.separator, description.label_separator) == (
        "CSV",
        "cp1251",
        ";",
        "|",
    )
    assert [
        description.id_column,
        description.title_column,
        description.text_column,
        *description.label_column,
    ] == description.columns


def test_description_lists_the_columns_when_inference_fails(write_file):
    with open_records(write_file("a.csv", "ref,story\n17,Rain\n"), None, ReadOptions()) as (description, records):
        assert description.columns == ["ref", "story"]
        with pytest.raises(UserError, match="no column of text"):
            next(records)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,labels,text\n1,x,a\n2,y, \n3,y\n4,x,b\n"),
        ("a.jsonl", [{"id": 3}, {"text": "a", "labels": "x"}, {"text": None}, {"text": "b", "labels": "x"}]),
    ],
)
def test_rows_with_no_text_are_skipped_and_counted(write_file, name, content):
    with open_records(write_file(name, content), None, ReadOptions()) as (description, records):
        assert [(record.text, record.labels) for record in records] == [("a", ("x",)), ("b", ("x",))]
    assert (description.row_count, description.skipped_row_count) == (4, 2)


def test_repeated_row_of_a_document_may_omit_the_text(load_labelled_texts):
    assert load_labelled_texts("a.csv", "id,text,label\n1,Rain,Sky\n1,,City\n") == [("Rain", ("Sky", "City"))]


def test_row_without_text_is_not_skipped_when_classifying(load_labelled_texts):
    assert load_labelled_texts("a.csv", "id,text\n1,\n2,Rain\n", labels=False) == [("", None), ("Rain", None)]


def test_apostrophes_are_not_unescaped_in_third_party_files(load_labelled_texts):
    assert load_labelled_texts("a.csv", "\ufefftext,label\n'=' assigns,'+'\n") == [("'=' assigns", ("'+'",))]


def test_split_column_can_be_selected_or_disabled(load_records):
    content = "text,label,split,part\na,x,train,test\n"
    assert [load_records("a.csv", content, split_column=name)[0].split for name in (None, "part", "")] == [
        "train",
        "test",
        None,
    ]


def test_explicit_format_overrides_detection(load_labelled_texts, get_error_message):
    content = "Rain, then sun, all day long\nA late goal\n"
    assert "has no header row, and no separator" in get_error_message("a.txt", content)
    assert load_labelled_texts("a.txt", content, format="lines") == [(line, None) for line in content.splitlines()]
    assert load_labelled_texts("a.txt", content, format="document") == [(content, None)]
    assert load_labelled_texts("a.json", "text,label\nRain,Sky\n", format="table") == [("Rain", ("Sky",))]
    assert load_labelled_texts("a.csv", "__label__Sky Rain\n", format="fasttext") == [("Rain", ("Sky",))]
    assert "is not a format that can be imported" in get_error_message("a.txt", content, format="ris")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("TY  - JOUR\r\nTI  - Rain\r\nReview\r\nER  - \r\n", "RIS format"),
        ("PMID- 123\nTI  - Rain\n", "MEDLINE format"),
        ("% Exported\n@article{rain,\n title = {Rain},\n abstract,\n}\n", "BibTeX format"),
        ("@RELATION news\n@attribute text string\n", "ARFF format"),
        ("Weekly notes\nMonday\nRain\nTuesday\nSummary\nMostly dry\n", "no header row"),
    ],
)
def test_unsupported_text_format_is_rejected_by_name(get_error_message, content, message):
    assert message in get_error_message("a.txt", content)
