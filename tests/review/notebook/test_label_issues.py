import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from bs4 import BeautifulSoup
from sklearn.metrics import average_precision_score

from classify.estimators.ensemble.registry import FEATURE_NAMES
from formulas.language.parser import parse_formula
from review.notebook import label_issues
from rubricator import LabelIssues, find_label_issues
from tests.support.synthetic_data import generate_dataset

NAMES = ["coffee", "grain", "oil"]
ROW_COUNT, WRONG_ROWS = 150, [3, 40, 77]


@pytest.fixture(scope="module")
def corpus():
    """Texts, true class numbers, and class numbers with errors in `WRONG_ROWS`."""
    texts, matrix = generate_dataset(ROW_COUNT, len(NAMES), second_topic_fraction=0)
    texts = [text.translate(str.maketrans("0123456789", "bcfhjklmpq")) for text in texts]  # formulas have no codes
    y_true = matrix.argmax(axis=1)
    y_given = y_true.copy()
    y_given[WRONG_ROWS] = (y_true[WRONG_ROWS] + 1) % len(NAMES)
    return texts, y_true, y_given


@pytest.fixture(scope="module")
def result(corpus):
    texts, _y_true, y_given = corpus
    return find_label_issues(texts, [NAMES[label] for label in y_given])


def test_wrong_labels_rank_first_and_are_corrected(corpus, result):
    assert isinstance(result, LabelIssues) and len(result) == ROW_COUNT and result.language == "en"
    assert sorted(result.ranked_rows[:3]) == np.flatnonzero(result.is_issue).tolist() == WRONG_ROWS
    assert result.suggested == [NAMES[label] for label in corpus[1]]
    assert result.given == [NAMES[label] for label in corpus[2]]
    assert repr(result) == "<LabelIssues: 3 likely issues in 150 labelled rows>"


def test_matched_terms_come_from_the_formulas_and_the_text(corpus, result):
    assert list(result.formulas) == NAMES
    assert all(parse_formula(formula) for formula in result.formulas.values())
    for row, text in enumerate(corpus[0]):
        formulas = result.formulas[result.given[row]], result.formulas[result.suggested[row]]
        assert set(result.matched_terms[row]) == set(" or ".join(formulas).split(" or ")) & set(text.split())
    assert sum(map(bool, result.matched_terms)) > 0.8 * ROW_COUNT


def test_a_result_can_be_pickled(result):
    expected = result.to_polars()
    assert pickle.loads(pickle.dumps(result)).to_polars().equals(expected)


def test_both_frames_have_the_same_rows(result):
    frame = result.to_pandas()
    assert list(frame) == ["score", "is_issue", "given", "suggested", "matched_terms"]
    assert frame.to_dict("records") == result.to_polars().to_dicts()
    assert frame["score"].tolist() == result.scores.tolist()
    assert result.to_polars(["text"])["text"].to_list() == result.texts
    with pytest.raises(ValueError, match="columns must be a list of names"):
        result.to_pandas("score")


def test_pandas_input_keeps_its_index_its_integers_and_its_missing_values(corpus):
    texts, y_true, y_given = corpus
    frame = pd.DataFrame({"text": texts, "label": y_given * 10}, index=np.arange(ROW_COUNT)[::-1] + 500)
    frame.loc[frame.index[0], "label"] = frame.loc[frame.index[1], "text"] = None
    issues = find_label_issues(frame["text"], frame["label"])
    table = issues.to_pandas()
    assert table.index.equals(frame.index) and table["given"].dtype == "Int64"
    assert np.flatnonzero(np.isnan(issues.scores)).tolist() == [0, 1] and len(issues.ranked_rows) == ROW_COUNT - 2
    assert repr(issues.suggested) == repr((y_true * 10).tolist())
    assert issues.given[0] is None and issues.matched_terms[0]
    assert issues.to_polars().select("score", "given").null_count().row(0) == (2, 1)


def test_label_lists_gain_and_lose_labels():
    texts, matrix = generate_dataset(300, 4, second_topic_fraction=0.5)
    expected = [np.flatnonzero(row).tolist() for row in matrix]
    labels = list(expected)
    missing_rows, spurious_rows = (np.flatnonzero(matrix.sum(axis=1) == count)[:10] for count in (2, 1))
    for row in missing_rows:
        labels[row] = labels[row][:1]
    for row in spurious_rows:
        labels[row] = [*labels[row], (labels[row][0] + 2) % 4]
    issues = find_label_issues(pl.Series(texts), pl.Series(labels))
    assert set(issues.ranked_rows[:20]) == {*missing_rows, *spurious_rows}
    assert issues.is_issue[missing_rows].any() and issues.is_issue[spurious_rows].all()
    assert issues.suggested == [expected[row] if issues.is_issue[row] else labels[row] for row in range(300)]
    assert issues.to_polars().schema["suggested"] == pl.List(pl.Int64)


def test_a_large_input_is_ranked_without_the_slow_models(corpus, static_model, monkeypatch):
    monkeypatch.setattr(label_issues, "_LARGE_ROW_COUNT", ROW_COUNT)
    issues = find_label_issues(corpus[0], corpus[2], embeddings=static_model)
    assert sorted(issues.ranked_rows[:3]) == WRONG_ROWS
    is_used = dict(zip(FEATURE_NAMES, issues._analysis.output.ranking.base_scores.any(axis=0), strict=True))
    assert is_used["svm"] and not is_used["svm_pairs"] and not is_used["formula"]


def test_the_thread_count_does_not_change_the_scores(corpus):
    scores = [find_label_issues(corpus[0], corpus[2], n_jobs=n_jobs).scores for n_jobs in (1, np.int64(4))]
    assert scores[0].tolist() == scores[1].tolist()


def test_own_embeddings_reveal_errors_that_the_texts_do_not(corpus):
    _texts, y_true, y_given = corpus
    embeddings = np.eye(8)[y_true] + np.random.default_rng(0).normal(0, 0.1, (ROW_COUNT, 8))
    issues = find_label_issues(generate_dataset(ROW_COUNT, 1)[0], y_given, embeddings=embeddings)
    assert sorted(issues.ranked_rows[:3]) == WRONG_ROWS


def test_the_display_escapes_every_user_value(corpus):
    texts, _y_true, y_given = corpus
    markup = "<img src=x onerror=alert(1)>"
    column = pd.Series([f"{markup} \ud800 {text}" for text in texts], [f"{markup}{row}" for row in range(150)], object)
    html = find_label_issues(column, [f"{markup}{label}" for label in y_given], titles=[markup] * 150)._repr_html_()
    page = BeautifulSoup(html.encode(), "html.parser")
    assert not page.find("img")
    cells = [cell.text for cell in page.select("tbody tr")[0].select("td")]
    assert cells[0] in [f"{markup}{row}" for row in WRONG_ROWS]
    assert all(cell.startswith(markup) for cell in [*cells[2:4], *cells[5:]])
    assert len(page.select("details tbody tr")) == len(NAMES)


def make_systematic_errors(topic_count):
    """Most documents of the last topic are labelled 0, which every model of the labels learns."""
    texts, matrix = generate_dataset(topic_count * 3 + 300, topic_count, second_topic_fraction=0)
    y_true = matrix.argmax(axis=1)
    is_wrong = (y_true == topic_count - 1) & (np.random.default_rng(0).random(len(texts)) < 0.8)
    return texts, y_true, np.where(is_wrong, 0, y_true)


@pytest.mark.parametrize("label_mode", ["single", "multi"])
def test_corrections_raise_similar_rows(label_mode):
    texts, y_true, y_given = make_systematic_errors(3)
    is_verified, is_wrong = np.arange(len(texts)) < 45, y_true != y_given
    before = find_label_issues(texts, y_given, label_mode=label_mode)
    labels = np.where(is_verified, y_true, y_given)
    after = find_label_issues(texts, labels, verified=is_verified, original_labels=y_given, label_mode=label_mode)
    assert not after.scores[is_verified].any() and not is_verified[after.ranked_rows].any()
    assert after.scores[is_wrong & ~is_verified].mean() > before.scores[is_wrong & ~is_verified].mean() + 0.25
    assert average_precision_score(is_wrong[~is_verified], after.scores[~is_verified]) > 0.95


def test_verified_rows_keep_their_labels_among_many_topics():
    texts, _y_true, y_given = make_systematic_errors(50)
    labels = y_given.copy()
    labels[[0, 49]] = 7, 8
    issues = find_label_issues(texts, labels, verified=np.arange(len(texts)) < 2, original_labels=y_given)
    assert issues.scores[[0, 1, 49]].tolist() == [0, 0, 0] and np.isfinite(issues.scores).all()
    assert [issues.suggested[row] for row in (0, 49)] == [7, 8]


def test_pred_probs_reveal_errors_that_the_texts_do_not():
    rng = np.random.default_rng(0)
    texts, y_true = generate_dataset(300, 1)[0], rng.integers(0, 3, 300)
    y_given = np.where(rng.random(300) < 0.1, (y_true + 1) % 3, y_true)
    pred_probs = pd.DataFrame(np.eye(3)[y_true] * 0.85 + 0.05, columns=NAMES)[NAMES[::-1]]
    labels = np.array(NAMES)[y_given]
    assert average_precision_score(y_true != y_given, find_label_issues(texts, labels).scores) < 0.4
    scores = find_label_issues(texts, labels, pred_probs=pred_probs).scores
    assert average_precision_score(y_true != y_given, scores) > 0.9
    with pytest.warns(RuntimeWarning, match="pred_probs was ignored"):
        find_label_issues(texts, labels, pred_probs=rng.dirichlet([1, 1, 1], 300))


@pytest.mark.parametrize(
    ("texts", "labels"),
    [(["wheat", "oil"], ["a", "b"]), (["?", "!", "..."], [1, 2, None]), (["same"] * 4, [["a"], [], ["a", "b"], None])],
)
def test_a_tiny_input_gives_a_table(texts, labels):
    issues = find_label_issues(texts, labels)
    assert issues.to_polars()["given"].to_list() == labels and "<table" in issues._repr_html_()
    assert all(0 <= score <= 1 for score, label in zip(issues.scores, labels, strict=True) if label is not None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"texts": [], "labels": []}, "No row has both a label and a text"),
        ({"texts": ["", None, " "]}, "No row has both a label and a text"),
        ({"labels": ["a", "a", None]}, "Every labelled row has the same labels"),
        ({"label_mode": "one"}, "label_mode must be one of"),
        ({"n_jobs": 0}, "n_jobs must be a positive integer"),
        ({"verified": [0, 2]}, "True or False for each of the 3 rows"),
        ({"labels": ["a", "b", None], "verified": [False, False, True]}, r"verified\[2\] is true"),
        ({"original_labels": [1, 2, 3]}, "must both have strings"),
        ({"pred_probs": np.ones(3)}, r"pred_probs must have shape \(3, 2\), but has \(3,\)"),
        ({"pred_probs": np.ones((3, 3))}, "pred_probs has 3 columns, but there are 2 labels: 'a', 'b'"),
        ({"pred_probs": [[0, 1], [0, 2.5], [0, 1]]}, r"pred_probs\[1, 1\] is 2.5"),
        ({"pred_probs": pl.DataFrame({"x": [0, 0, 1]})}, "must be named by the labels"),
        ({"pred_probs": pl.DataFrame({"a": ["x", "y", "z"]})}, "pred_probs must be a dense numeric matrix"),
        ({"embeddings": np.ones((2, 4))}, r"embeddings must have shape \(3, dimensions\)"),
    ],
)
def test_invalid_arguments_name_the_cause(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        find_label_issues(**{"texts": ["wheat", "oil", "corn"], "labels": ["a", "b", "a"]} | options)


def test_the_import_is_cheap_and_a_call_needs_no_django_and_no_data_frame_library():
    script = """
import sys, rubricator
assert "numpy" not in sys.modules
issues = rubricator.find_label_issues(["wheat rose", "oil fell"] * 4, ["grain", "oil"] * 3 + [None] * 2)
assert "wheat" in issues._repr_html_()
assert not {"django", "celery", "pandas", "polars"} & set(sys.modules), set(sys.modules)
"""
    blocker = "import sys; sys.meta_path.insert(0, type('Blocker', (), {'find_spec': staticmethod(block_import)}))"
    prelude = "def block_import(name, *_):\n if name in ('pandas', 'polars'): raise ModuleNotFoundError(name)\n"
    subprocess.run([sys.executable, "-c", f"{prelude}{blocker}{script}"], check=True)
