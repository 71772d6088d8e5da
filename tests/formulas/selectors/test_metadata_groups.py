import numpy as np
import pytest

from formulas.language.conditions import match_condition
from formulas.language.metadata_index import MetadataIndex, build_segment_columns
from formulas.language.printer import to_text
from formulas.selectors.metadata_groups import group_by_field, list_groupable_fields


def build_index(rows):
    return MetadataIndex(np.arange(len(rows)), [build_segment_columns(enumerate(rows))])


def group_values(values):
    metadata = build_index([{"field": value} for value in values])
    return metadata, group_by_field(metadata, metadata.find_field("field"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["Ann", "ann", "Ann", "New York", "New York", None], {"field:Ann": 3, 'field:"New York"': 2}),
        ([["a", "b"], ["a"], []], {"field:a": 2, "field:b": 1}),
        ([7, 7, 7, 12, 12], {'field:"7"': 3, 'field:"12"': 2}),
        (["2020-03-01T10:00:00", "2020-03-01T11:00:00", "2020-04-02"], {"field:2020-03-01": 2, "field:2020-04-02": 1}),
        (
            [f"2020-0{month}-{day:02}" for month in (1, 2) for day in range(1, 26)],
            {"field:2020-01": 25, "field:2020-02": 25},
        ),
        (["2020-03", "2020-03-04"], {"field:2020-03": 2}),
        (list(range(30)), {f"field:{start}..{start + 2}": 3 for start in range(0, 30, 3)}),
    ],
)
def test_groups_are_values_periods_or_ranges(values, expected):
    _metadata, grouping = group_values(values)
    assert {to_text(group.query): len(group.rows) for group in grouping.groups} == expected
    assert (len(grouping.other_rows), len(grouping.missing.rows)) == (0, sum(value in (None, []) for value in values))


def test_infrequent_values_are_pooled():
    metadata, grouping = group_values([f"frequent {number}" for number in range(100)] * 2 + ["rare", "rarer"])
    assert (len(grouping.groups), grouping.other_rows.tolist()) == (100, [200, 201])
    assert match_condition(grouping.groups[0].query, metadata).sum() == 2


def test_identifiers_and_constants_are_not_offered():
    rows = [
        {"url": f"u{row}", "source": "feed", "date": f"2020-01-0{row + 1}", "user": "ab"[row % 2]} for row in range(4)
    ]
    assert list_groupable_fields(build_index(rows)) == ["user", "date"]
