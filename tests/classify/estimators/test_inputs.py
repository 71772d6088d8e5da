from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from classify.estimators.inputs.columns import read_column
from classify.estimators.inputs.documents import Documents, build_dataset
from classify.estimators.inputs.embeddings import load_embedding_model, read_embedding_matrix
from classify.estimators.inputs.labels import EncodedLabels

COLUMN_TYPES = [list, tuple, iter, pd.Series, pl.Series, pa.array, lambda values: pa.chunked_array([values])]


@pytest.mark.parametrize("make_column", COLUMN_TYPES)
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["b", None, "a"], [["b"], None, ["a"]]),
        ([10, None, 0], [[10], None, [0]]),
        ([True, None, False], [[True], None, [False]]),
        ([["b", "a", "b"], None, []], [["a", "b"], None, []]),
        ([[10, 2], None, [2, None]], [[2, 10], None, [2]]),
    ],
)
def test_labels_keep_their_type_in_every_library(make_column, values, expected):
    labels = EncodedLabels.from_column(make_column(values))
    assert repr(labels.to_lists()) == repr(expected)
    assert labels.is_list == isinstance(values[0], list)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["a", None], index=[7, 3], dtype="category"),
        pd.Series(["a", None], dtype="string"),
        pd.Series(["a", pd.NaT], dtype=object),
        pd.Index(["a", None]),
        pl.Series(["a", None], dtype=pl.Categorical),
        np.array(["a", np.nan], object),
    ],
)
def test_every_missing_value_becomes_none(column):
    assert read_column(column, "labels") == ["a", None]


def test_indicator_matrices_have_a_label_for_each_column():
    indicators = np.array([[1, 0], [1, 1], [0, 0]])
    for matrix in (indicators, indicators.astype(bool), sparse.csr_matrix(indicators)):
        assert EncodedLabels.from_column(matrix).to_lists() == [[0], [0, 1], []]
    for frame in (pd.DataFrame(indicators, columns=["z", "a"]), pl.DataFrame(indicators, ["z", "a"])):
        assert EncodedLabels.from_column(frame).to_lists() == [["z"], ["z", "a"], []]
    assert EncodedLabels.from_column(np.array([[3], [5]])).to_lists() == [[3], [5]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", 1], "mixes strings and integers, such as 'a' and 1"),
        ([1, 1.5], r"labels\[1\] must have strings or integers, but has 1.5"),
        ([["a"], [["b"]]], r"labels\[1\] must have strings or integers"),
        (["a"], "labels has 1 rows, but texts has 2"),
        ("ab", "must be a list, an array or a column, but has type str"),
        ({"a", "b"}, "has type set"),
        (np.array([[1, 2], [0, 1]]), "must contain only 0 and 1"),
        (pd.DataFrame({"label": ["a", "b"]}), "Pass other labels as one column"),
    ],
)
def test_invalid_labels_name_the_cause(labels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        EncodedLabels.from_column(labels, 2)


def test_invalid_documents_name_the_cause():
    with pytest.raises(TypeError, match=r"texts\[1\] must be a string or missing, but has type int"):
        Documents.from_columns(["a", 1])
    with pytest.raises(TypeError, match="texts must be one column, but is a whole DataFrame"):
        Documents.from_columns(pl.DataFrame({"text": ["a"]}))
    with pytest.raises(ValueError, match="titles has 2 rows, but texts has 1"):
        Documents.from_columns(["a"], ["a", "b"])
    with pytest.raises(ValueError, match="language must be an ISO 639 code"):
        Documents.from_columns(["a"]).resolve_language("klingon")


def test_the_language_is_detected_or_normalized():
    documents = Documents.from_columns(["Die Weizenpreise sind in diesem Jahr wegen der Dürre stark gestiegen."] * 3)
    assert documents.resolve_language(None) == "de"
    assert documents.resolve_language("fr-CA") == "fr"


def test_a_dataset_has_the_labelled_rows_and_groups_duplicates():
    documents = Documents.from_columns(["Wheat  rose", "Oil fell", "wheat rose", None])
    labels = EncodedLabels.from_column(["grain", None, "oil", "oil"])
    dataset = build_dataset(documents.build_index("en"), documents.compute_groups(), labels, np.eye(4))
    assert dataset.labels.toarray().tolist() == [[True, False], [False, True], [False, True]]
    assert dataset.groups[0] == dataset.groups[1] != dataset.groups[2]
    assert dataset.embeddings.argmax(axis=1).tolist() == [0, 2, 3]


def test_the_default_model_follows_the_environment(static_model, tmp_path, monkeypatch):
    assert load_embedding_model(True, "en") is None
    monkeypatch.setenv("RUBRICATOR_EMBEDDINGS", str(static_model))
    assert load_embedding_model(True, "en") is load_embedding_model(static_model, "en") is not None
    assert load_embedding_model(False, "en") is None
    monkeypatch.setenv("RUBRICATOR_EMBEDDINGS", str(tmp_path / "absent"))
    with pytest.warns(RuntimeWarning, match="without pretrained embeddings") as records:
        assert load_embedding_model(True, "en") is None
    assert records[0].filename == __file__
    with pytest.raises(ValueError, match="is not a model directory"):
        load_embedding_model(tmp_path / "absent", "en")


def test_own_embeddings_are_validated():
    vectors = [[1.0, 0.0], [0.0, 2.0]]
    for column in (vectors, np.array(vectors), pd.Series(vectors), pl.Series(vectors), pl.DataFrame(vectors)):
        assert read_embedding_matrix(column, 2).tolist() == vectors
    with pytest.raises(ValueError, match=r"shape \(3, dimensions\), but has \(2, 2\)"):
        read_embedding_matrix(vectors, 3)
    with pytest.raises(ValueError, match=r"embeddings\[1\] contains NaN"):
        read_embedding_matrix([[1.0], [np.nan]], 2)


@pytest.mark.parametrize("make_column", COLUMN_TYPES)
def test_a_column_of_indicator_vectors_is_an_indicator_matrix(make_column):
    labels = EncodedLabels.from_column(make_column([[0, 0, 1], [1, 1, 0], [0, 0, 0], None]))
    assert labels.to_lists() == [[2], [0, 1], [], None]


@pytest.mark.parametrize("values", [[[0], [1]], [[0, 1], [1]], [[0, 1], [0, 1]], [[0, 1], [1, 2]]])
def test_other_integer_lists_are_label_lists(values):
    assert EncodedLabels.from_column(values).to_lists() == values


def test_a_missing_row_of_an_indicator_matrix_is_unlabelled():
    frame = pd.DataFrame({"a": [1, None], "b": [0, None]})
    for indicators in (frame, frame.astype("Int64"), frame.astype("boolean"), pl.from_pandas(frame)):
        assert EncodedLabels.from_column(indicators).to_lists() == [["a"], None]
    with pytest.raises(ValueError, match="must contain only 0 and 1"):
        EncodedLabels.from_column(frame.fillna({"a": 1}))


def test_nanosecond_timestamps_stay_timestamps():
    assert read_column(np.array(["2020-01-02", "NaT"], "datetime64[ns]"), "values") == [datetime(2020, 1, 2), None]


def test_own_embeddings_are_copied():
    vectors = np.ones((2, 2), np.float32)
    assert not np.shares_memory(read_embedding_matrix(vectors, 2), vectors)
