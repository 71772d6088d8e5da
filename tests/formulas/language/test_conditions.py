import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus.text.index import TokenIndex
from formulas.language.conditions import build_value_condition
from formulas.language.evaluator import match_formula
from formulas.language.metadata_index import MetadataIndex, build_segment_columns
from formulas.language.metadata_values import iter_field_values
from formulas.language.parser import MAX_TERMS, FormulaError, parse_formula
from formulas.language.printer import to_text
from formulas.language.query_parser import parse_query, parse_topic_formula

TEXTS = ["oil rose at 12:30", "oil fell, see rate_id:a5", "wheat rose", "wheat fell", "gas"]
METADATA = [
    {"desk": "London", "pages": 3, "date": "2020-03-01", "tags": ["Energy", "New York"], "zip": "007", "price": "1.10"},
    {"desk": "LONDON", "pages": 10, "date": "2020-03-31T23:59:59+02:00", "tags": ["energy"], "zip": 7, "price": 1.1},
    {"Desk": "New  York", "pages": -2.5, "date": "01.04.2021", "news desk": 'The "A" team', "title": "Dr", "ok": True},
    {"desk": "İzmir", "pages": "12", "date": "26-FEB-1987 15:01:01.79", "source": {"name": "AP"}, "path": "../a"},
    {
        "desk": None,
        "tags": [],
        "Отдел": "Москва",
        "部门": "北京",
        "विभाग": "दिल्ली",
        "pub_date": 2020,
        "mail": "a@b.org",
    },
]
INDEX = TokenIndex.from_documents([("", text) for text in TEXTS])


def build_metadata_index(rows):
    """Two segments, whose content ids descend with the rows. One content is not in use."""
    contents = [
        *((100 - row, metadata) for row, metadata in enumerate(rows)),
        (500, {"withdrawn": "x", "desk": "Oslo"}),
    ]
    segments = [build_segment_columns(contents[:2]), build_segment_columns(contents[2:])]
    return MetadataIndex(100 - np.arange(len(rows)), segments)


def parse_with_metadata(query, rows=METADATA):
    return parse_query(query, None, INDEX, lambda: build_metadata_index(rows))


def find_rows(query, rows=METADATA):
    return np.flatnonzero(
        match_formula(parse_with_metadata(query, rows), INDEX, None, build_metadata_index(rows))
    ).tolist()


def pad_rows(*rows):
    return [*rows, *[{}] * (len(TEXTS) - len(rows))]


@pytest.mark.parametrize(
    ("query", "expected_rows"),
    [
        ("desk:London", [0, 1]),
        ("DESK:london", [0, 1]),
        ("desk:Lon", []),
        ("desk:Oslo", []),
        ('desk:"new york"', [2]),
        ("desk:«New York»", [2]),
        ("desk:izmir", [3]),
        ('"News Desk":"the ""a"" team"', [2]),
        ('"title":dr', [2]),
        ("title:dr", []),
        ("отдел:МОСКВА", [4]),
        ("部门：北京", [4]),
        ("विभाग:दिल्ली", [4]),
        ("mail:a@b.org", [4]),
        ("source.name:ap", [3]),
        ("path:../a", [3]),
        ("ok:true", [2]),
        ("tags:energy", [0, 1]),
        ('tags:energy tags:"New York"', [0]),
        ("tags:*", [0, 1]),
        ("not desk:*", [4]),
        ("pages:3.0", [0]),
        ("pages:12", [3]),
        ("pages:>3", [1, 3]),
        ("pages>=3", [0, 1, 3]),
        ("pages < 3", [2]),
        ("pages:<=3", [0, 2]),
        ("pages:-2.5..3", [0, 2]),
        ("pages:10..", [1, 3]),
        ("pages:*..3", [0, 2]),
        ("zip:007", [0]),
        ("zip:7", [1]),
        ("zip:1..9", [0, 1]),
        ("price:1.1", [0, 1]),
        ('price:"1.10"', [0]),
        ("date:2020", [0, 1]),
        ("date:2020-03", [0, 1]),
        ("date:2020-03-31", [1]),
        ("date:1987-02-26", [3]),
        ("date:>2020-03", [2]),
        ("date:<2020-03-31", [0, 3]),
        ("date:<=2020-03-31", [0, 1, 3]),
        ("date:>2020-03-31T23:00", [1, 2]),
        ('date:>="2020-03-31 23:00"', [1, 2]),
        ("date:2020-03-02..2021", [1, 2]),
        ("pub_date:2019..2020", [4]),
        ("rose desk:London", [0]),
        ("rose and not desk:London", [2]),
        ("(desk:izmir или desk:London) fell", [1, 3]),
        ("gas or (pages:>5)", [1, 3, 4]),
    ],
)
def test_query_finds_the_expected_rows_and_prints_as_an_equal_query(query, expected_rows):
    assert find_rows(query) == expected_rows
    assert parse_with_metadata(to_text(parse_with_metadata(query))) == parse_with_metadata(query)


@pytest.mark.parametrize(
    "text",
    ["12:30", "9:45", "title:12:30", "title: 12:30", "rate_id:a5", "oil>rose", '"oil":rose', "desk: oil", "注意：石油"],
)
def test_a_formula_with_no_condition_keeps_its_meaning(text):
    assert parse_with_metadata(text) == parse_formula(text, None, INDEX)


@pytest.mark.parametrize(
    ("invalid_text", "cause"),
    [
        ("dsk:London", "no metadata field “dsk”"),
        ("pub_day:>2020", "no metadata field “pub_day”"),
        ("pges>3", "no metadata field “pges”"),
        ('"old desk":x', "no metadata field “old desk”"),
        ("withdrawn:x", "no metadata field “withdrawn”"),
        ("desk:>3", "“desk” has no numbers or dates"),
        ("desk:", "“desk” needs one value"),
        ("pages:>=", "“pages” needs one value"),
        ("pages:many", "“pages” needs a number .* not “many”"),
        ("pages:1..x", "not “x”"),
        ("pages:>1..2", "not “1..2”"),
        ("pages:9..1", "from the smaller value"),
        ("date:2020-02-30", "“date” needs a date .* not “2020-02-30”"),
        ("date:>03/04/2020", "needs a date"),
        ("date:>2020-03-01T10:00Z", "needs a date"),
    ],
)
def test_error_names_the_cause_and_the_existing_fields(invalid_text, cause):
    with pytest.raises(FormulaError, match=cause) as error_info:
        parse_with_metadata(f"(oil or {invalid_text})")
    assert (error_info.value.start, error_info.value.end) == (8, 8 + len(invalid_text))
    assert "The metadata fields are: date, desk, pages," in str(error_info.value)


def test_conditions_count_towards_the_term_limit():
    metadata = build_metadata_index(METADATA)
    with pytest.raises(FormulaError, match="terms"):
        parse_query("pages:3 " * (MAX_TERMS + 1), None, INDEX, lambda: metadata)


@pytest.mark.parametrize("text", ["oil and desk:London", "pub_date:2020", "pages>3"])
def test_a_topic_formula_refuses_metadata(text):
    with pytest.raises(FormulaError, match="cannot use the metadata field"):
        parse_topic_formula(text, None, INDEX, lambda: build_metadata_index(METADATA))


def test_metadata_is_not_loaded_for_a_query_of_words():
    assert parse_query('title:oil or "a b"*2', None, INDEX, pytest.fail) == parse_formula(
        'title:oil or "a b"*2', None, INDEX
    )


@pytest.mark.parametrize(
    "text",
    [
        "2020/3/4",
        "4.3.2020",
        "Wed, 4 Mar 2020 10:00:00 +0000 (UTC)",
        "March 4, 2020",
        "2020年3月4日",
        "2020-03-04 9:05 PM",
    ],
)
def test_common_date_formats_are_dates(text):
    assert find_rows("day:2020-03-04", pad_rows({"day": text}, {"day": "2020-04-03"})) == [0]


def test_the_order_of_day_and_month_is_inferred_from_the_whole_field():
    assert find_rows("day:2020-03", pad_rows({"day": "03/04/2020"}, {}, {"day": "12/31/2020"})) == [0]
    assert find_rows("day:2020-04", pad_rows({"day": "03/04/2020"}, {}, {"day": "31/12/2020"})) == [0]
    with pytest.raises(FormulaError, match="no numbers or dates"):
        parse_with_metadata("day:>2020-01", pad_rows({"day": "03/04/2020"}))


def test_ids_that_are_too_long_for_a_float_stay_distinct():
    assert find_rows(f"uid:{2**62}", pad_rows({"uid": 2**62 + 1}, {"uid": 2**62})) == [1]


_TEXTS = st.text('aZя北 ."«»“„()*:<>=-/@|017\n\u200b', max_size=8) | st.sampled_from(
    ["not", "title", "2020-03-04T10:00Z"]
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(_TEXTS.filter(lambda name: name.strip(" \n\u200b")), _TEXTS | st.integers() | st.floats() | st.booleans())
def test_the_link_of_any_value_finds_its_document(name, value):
    rows = pad_rows({}, {name: value})
    for field, text in iter_field_values(rows[1]):
        assert find_rows(to_text(build_value_condition(field, text)), rows) == [1]
