import numpy as np
import pandas as pd
import polars as pl
import pytest

from rubricator import find_label_issues
from tests.support.synthetic_data import generate_dataset

WRONG_ROWS = list(range(3, 60, 6))


@pytest.fixture(scope="module")
def frame():
    """Rows 0 and 1 are unlabelled junk. Row 148 copies row 100, and row 149 nearly copies row 101."""
    texts, matrix = generate_dataset(150, 3, second_topic_fraction=0)
    texts[:2], texts[148:] = ["", "404 Not Found nginx"], [texts[100], f"{texts[101]} updated"]
    labels = matrix.argmax(axis=1)
    labels[WRONG_ROWS] += 1
    columns = {"text": texts, "label": pd.array([None, None, *labels[2:]]), "split": ["train"] * 120 + ["test"] * 30}
    return pd.DataFrame(columns | {"annotator": ["ann", "bob", None] * 50}, index=range(1000, 1150))


@pytest.fixture(scope="module")
def result(frame):
    return find_label_issues(frame["text"], frame["label"], embeddings=False)


def test_outliers_cover_unlabelled_rows_and_keep_the_index(result):
    outliers = result.find_outliers().to_pandas().query("is_outlier")
    assert outliers["reason"].to_dict() == {1000: "no_words", 1001: "unknown_words"}


def test_outliers_use_the_embeddings_of_all_rows(frame):
    vectors = np.random.default_rng(0).normal([30, 0, 0], 1, (150, 3))
    vectors[70] *= -1
    table = find_label_issues(frame["text"], frame["label"], embeddings=vectors).find_outliers()
    assert np.flatnonzero(table["is_outlier"]).tolist() == [0, 1, 70]


def test_the_overlap_names_input_positions(frame, result):
    for splits in (frame["split"], pl.Series(frame["split"].eq("test").tolist())):
        rows = result.find_split_overlap(splits).to_polars().rows()
        assert rows == [(148, 100, 1), (149, 101, pytest.approx(40 / 41))]


def test_groups_have_an_error_rate_only_with_an_audit(frame, result):
    table = result.compare_groups(frame["annotator"])
    assert (table["value"][0], set(table["value"]), table["row_count"][0]) == ("ann", {"ann", "bob", None}, 49)
    assert table["issue_share_low"][0] < table["issue_share"][0] == 10 / 49 < table["issue_share_high"][0]
    assert "error_rate" not in table.columns

    audit = [row in WRONG_ROWS if row % 3 == 0 and row < 75 else None for row in range(150)]
    ann, other, _ = result.compare_groups(frame["annotator"], audit=audit).to_polars().to_dicts()
    assert (ann["audited_count"], ann["error_rate"]) == (24, pytest.approx(10 / 24))
    assert (other["error_rate"], other["error_rate_low"], other["error_rate_high"]) == (None, 0, 1)


def test_a_row_with_a_list_is_in_several_groups(result):
    table = result.compare_groups([["a", "b", "a"], ["a"], []] * 50)
    assert dict(zip(table["value"], table["row_count"], strict=True)) == {"a": 98, "b": 49, None: 50}


def test_invalid_columns_name_the_cause(result):
    for call, message in (
        (lambda: result.find_split_overlap(["train"] * 150), "both train and test"),
        (lambda: result.find_split_overlap(["dev"] * 150), r"splits\[2\]"),
        (lambda: result.compare_groups(["a"]), "values has 1 rows"),
        (lambda: result.compare_groups(["a"] * 150, audit=["yes"] * 150), r"audit\[0\]"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_groups_of_mixed_types_convert_to_polars(result):
    assert sorted(result.compare_groups(["ann", 7] * 75).to_polars()["value"]) == ["7", "ann"]
