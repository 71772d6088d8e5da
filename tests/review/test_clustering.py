"""Proposing clusters, and assigning documents to them."""

import random

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from classify.estimators.ensemble.array_utils import normalize_rows
from classify.estimators.static_embeddings.model import StaticModel
from corpus.text.index import TokenIndex
from formulas.language.evaluator import match_formula
from formulas.language.parser import parse_formula
from formulas.language.printer import to_text
from review.clustering import proposals
from review.clustering.assignment import assign_documents, select_examples
from review.clustering.kmeans import compute_silhouette, fit_centroids
from review.clustering.proposals import propose_topics
from tests.support.factories import NEWS
from tests.support.static_models import write_static_model


def list_matches(clusters, index):
    """The rows that each formula matches, after a round trip through its text."""
    formulas = [parse_formula(to_text(cluster.formula)) for cluster in clusters]
    return sorted(np.flatnonzero(match_formula(formula, index)).tolist() for formula in formulas)


def select_all(index):
    return np.ones(len(index), bool)


def test_words_alone_recover_the_topics_and_name_them():
    index = TokenIndex.from_documents(row["text"] for row in NEWS[:60])
    clusters = propose_topics(index, select_all(index))
    assert list_matches(clusters, index) == [list(range(start, start + 20)) for start in (0, 20, 40)]
    assert {cluster.keywords[0] for cluster in clusters} == {"wheat", "vessel", "bank"}
    assert clusters == propose_topics(index, select_all(index))


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("de", ["Die Bauern ernten Weizen", "Die Schiffe liegen im Hafen"]),
        ("ru", ["Фермеры собрали пшеницу", "Корабли вошли в порты"]),
        ("zh", ["农民收获小麦", "轮船进入港口"]),
    ],
)
def test_formulas_and_keywords_are_real_words_in_any_language(language, texts):
    index = TokenIndex.from_documents(texts * 10, language)
    clusters = propose_topics(index, select_all(index), cluster_count=2)
    assert list_matches(clusters, index) == [list(range(0, 20, 2)), list(range(1, 20, 2))]
    assert all(set(cluster.keywords) <= set(index.words) for cluster in clusters)


def test_embeddings_group_synonyms_that_never_occur_together(tmp_path):
    groups = [["wheat", "rye", "barley"], ["ferry", "yacht", "tanker"]]
    index = TokenIndex.from_documents(word for group in groups for word in group for _ in range(8))
    model = StaticModel(write_static_model(tmp_path, groups))
    clusters = propose_topics(index, select_all(index), model.embed_words, 2)
    assert list_matches(clusters, index) == [list(range(24)), list(range(24, 48))]


def test_a_split_follows_the_subject_and_not_the_genre_and_its_subtopics_overlap():
    rng = random.Random(0)
    genres = ["tender buyer shipment bid cargo", "forecast weather acre drought field"]
    subjects = ["wheat"] * 50 + ["corn"] * 40 + ["wheat corn"] * 15 + ["sugar", "coffee", "cocoa"] * 100
    index = TokenIndex.from_documents(f"{subject} {rng.choice(genres)}" for subject in subjects)
    clusters = propose_topics(index, np.arange(len(index)) < 105, is_split=True)
    assert {to_text(cluster.formula) for cluster in clusters} == {"wheat", "corn"}


def test_a_sample_bounds_the_work(monkeypatch):
    monkeypatch.setattr(proposals, "_MAX_SAMPLE_DOCUMENTS", 300)
    index, clustered_counts = TokenIndex.from_documents([row["text"] for row in NEWS[:60]] * 20), []
    monkeypatch.setattr(
        proposals,
        "fit_centroids",
        lambda vectors, count: clustered_counts.append(len(vectors)) or fit_centroids(vectors, count),
    )
    assert list(map(len, list_matches(propose_topics(index, select_all(index), cluster_count=3), index))) == [400] * 3
    assert set(clustered_counts) == {300}


@pytest.mark.parametrize("texts", [[], ["wheat"], ["the and of"] * 20, ["", "12"] * 10, ["wheat rose"] * 20])
@pytest.mark.parametrize("is_split", [False, True])
def test_documents_without_structure_give_no_clusters(texts, is_split):
    index = TokenIndex.from_documents(texts)
    assert propose_topics(index, select_all(index), is_split=is_split) == []


def test_the_silhouette_equals_that_of_scikit_learn():
    vectors = normalize_rows(np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32))
    centroids = fit_centroids(vectors, 3)
    expected = silhouette_score(vectors, (vectors @ centroids.T).argmax(axis=1), metric="cosine")
    assert compute_silhouette(vectors, centroids) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("is_single_label", "fills_remainder", "expected"),
    [
        (False, False, [[1, 0], [0, 1], [1, 1], [0, 0], [0, 0]]),
        (True, False, [[1, 0], [0, 1], [0, 1], [0, 0], [0, 0]]),
        (False, True, [[1, 0], [0, 1], [1, 1], [1, 0], [0, 0]]),
    ],
)
def test_overlaps_and_the_remainder_go_to_the_most_similar_topic(is_single_label, fills_remainder, expected):
    index = TokenIndex.from_documents(["wheat flour", "corn syrup", "wheat corn syrup", "flour", "tanker"])
    matches = np.column_stack([match_formula(parse_formula(word), index) for word in ("wheat", "corn")])
    assignments = assign_documents(index, matches, is_single_label=is_single_label, fills_remainder=fills_remainder)
    assert assignments.astype(int).tolist() == expected


def test_examples_are_typical_and_skip_duplicates():
    index = TokenIndex.from_documents(["tanker", *["wheat flour"] * 3, "wheat flour mill bread"])
    assert select_examples(index, np.arange(5), 2).tolist() == [1, 4]
