import json

import numpy as np
import pytest

from corpus.text.index import TokenIndex
from review.data_checks.outliers import MIN_DISTINCT_TEXTS, OutlierReason, score_outliers
from tests.support.factories import DEMO_DIRECTORY
from tests.support.junk import make_junk_text
from tests.support.synthetic_data import generate_dataset


def score_texts(texts, language="en"):
    return score_outliers(TokenIndex.from_documents(texts, language), np.unique(texts, return_inverse=True)[1])


def read_demo_texts(name):
    rows = map(json.loads, (DEMO_DIRECTORY / f"{name}.jsonl").read_text().splitlines())
    return [f"{row['title']} {row['text']}" for row in rows]


@pytest.mark.parametrize(("name", "language"), [("english", "en"), ("russian", "ru")])
def test_junk_outranks_every_real_text(name, language):
    texts, rng = read_demo_texts(name), np.random.default_rng(0)
    kinds = "random letters", "mojibake", "base64", "repeated phrase", "numbers"
    junk = ["404 Not Found nginx", "Zwei Schiffe konnten wegen des Sturms nicht einlaufen."]
    outliers = score_texts(texts + junk + [make_junk_text(kind, language, texts[0], rng) for kind in kinds], language)
    assert outliers.scores[len(texts) :].min() > outliers.scores[: len(texts)].max()
    assert not outliers.is_outlier[: len(texts)].any()


def test_each_outlier_has_its_reason():
    texts, _labels = generate_dataset(200)
    outliers = score_texts([*texts, "", "12 34 ...", "zwei schiffe im hafen", "t0w1 t0w2 " * 30])
    expected = [OutlierReason.NO_WORDS, OutlierReason.NO_WORDS, OutlierReason.UNKNOWN_WORDS, OutlierReason.REPETITIVE]
    assert outliers.reasons[outliers.is_outlier].tolist() == expected


@pytest.mark.parametrize("template", ["404 Not Found nginx", "404 Not Found nginx page{}"])
def test_copies_and_variants_of_junk_do_not_make_it_typical(template):
    texts, _labels = generate_dataset(300)
    outliers = score_texts(texts + [template.format(number) for number in range(30)])
    assert np.flatnonzero(outliers.is_outlier).tolist() == list(range(300, 330))


def test_a_collection_of_templates_has_no_outliers():
    texts = [f"{subject} rose by {number} tonnes" for subject in ("Wheat exports", "Oil sales") for number in range(60)]
    assert not score_texts(texts).is_outlier.any()


def test_documents_outside_the_sample_score_like_those_in_it(monkeypatch):
    monkeypatch.setattr("review.data_checks.outliers._MAX_SAMPLE_SIZE", 300)
    texts, _labels = generate_dataset(900)
    assert np.flatnonzero(score_texts([*texts, "404 Not Found nginx"]).is_outlier).tolist() == [900]


@pytest.mark.parametrize("text_count", [0, 1, MIN_DISTINCT_TEXTS - 1])
def test_a_small_collection_has_only_its_empty_texts_flagged(text_count):
    outliers = score_texts(["", *generate_dataset(text_count)[0]])
    assert (np.flatnonzero(outliers.is_outlier).tolist(), outliers.has_enough_texts) == ([0], False)


def test_texts_of_one_word_get_finite_scores():
    assert np.isfinite(score_texts([f"word{number}" for number in range(80)]).scores).all()
