import numpy as np
import pytest

from classify.estimators.compression import cores as cores_module
from classify.estimators.compression.cores import (
    CORE_KINDS,
    build_cores,
    fill_parent_cores,
    list_core_candidates,
    select_best_compressors,
)


def convert_to_lists(cores):
    return [core.tolist() for core in cores]


def test_document_with_main_topic_is_candidate_only_for_that_topic():
    labels = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0]], bool)
    assert convert_to_lists(list_core_candidates(labels)) == [[0, 1], [0, 1, 2], [2], []]
    assert convert_to_lists(list_core_candidates(labels, np.array([0, -1, 1]))) == [[0, 1], [1, 2], [2], []]


def test_random_cores_depend_only_on_seed(train_set):
    first, repeated, other = (
        convert_to_lists(build_cores(train_set.index, train_set.labels, size=5, seed=seed)) for seed in (1, 1, 2)
    )
    assert first == repeated != other


@pytest.mark.parametrize("kind", ["random", "selected"])
def test_prefix_of_core_equals_smaller_core(train_set, kind):
    small, large = (
        build_cores(train_set.index, train_set.labels, train_set.main_topics, kind=kind, size=size) for size in (4, 12)
    )
    assert convert_to_lists(small) == [core[:4].tolist() for core in large]
    assert [train_set.main_topics[core].tolist() for core in large] == [[topic] * 12 for topic in range(3)]


def test_kind_all_ignores_size(train_set):
    cores = build_cores(train_set.index, train_set.labels, kind="all", size=1)
    assert convert_to_lists(map(np.sort, cores)) == convert_to_lists(list_core_candidates(train_set.labels))


@pytest.mark.parametrize("kind", CORE_KINDS)
def test_pinned_rows_come_first_and_excluded_rows_are_omitted(train_set, kind):
    default_core = build_cores(train_set.index, train_set.labels, kind=kind, size=5)[0]
    core = build_cores(
        train_set.index,
        train_set.labels,
        kind=kind,
        size=5,
        pinned={0: [1, 3]},
        excluded={0: default_core[:3][default_core[:3] != 3]},
    )[0]
    assert core[:2].tolist() == [1, 3]
    assert not set(default_core[:3]) & set(core[2:])
    assert len(set(core)) == len(core)
    assert kind == "all" or len(core) == 5


@pytest.mark.parametrize("kind", ["random", "selected"])
def test_pinned_rows_may_exceed_size_and_empty_topic_has_empty_core(train_set, kind):
    labels = train_set.labels & [True, False, False]
    assert convert_to_lists(build_cores(train_set.index, labels, kind=kind, size=1, pinned={0: [0, 3]})) == [
        [0, 3],
        [],
        [],
    ]


@pytest.mark.parametrize("kind", CORE_KINDS)
def test_topic_subset_gives_same_cores(train_set, kind):
    all_cores = build_cores(train_set.index, train_set.labels, kind=kind, size=5)
    assert convert_to_lists(
        build_cores(train_set.index, train_set.labels, kind=kind, size=5, topic_indices=[2])
    ) == convert_to_lists(all_cores[2:])


@pytest.mark.parametrize("seed", range(5))
def test_selection_matches_reference_implementation(seed):
    matrix = np.random.default_rng(seed).random((12, 12))
    remaining, expected = list(range(12)), []
    for _ in range(8):
        expected.append(
            min(remaining, key=lambda column: np.mean([matrix[row, column] for row in remaining if row != column]))
        )
        remaining.remove(expected[-1])
    assert select_best_compressors(matrix, 8).tolist() == expected


def test_selection_skips_mislabelled_documents(train_set):
    labels = (train_set.main_topics == 0) | np.isin(np.arange(90), [1, 2, 4, 7, 8])
    assert (
        train_set.main_topics[build_cores(train_set.index, labels[:, None], kind="selected", size=15)[0]] == 0
    ).all()


@pytest.mark.parametrize("size", [3, 33, 89, 500])
def test_compression_matrix_size_is_bounded(train_set, monkeypatch, size):
    matrix_sizes = []
    monkeypatch.setattr(cores_module, "_MAX_MATRIX_SIZE", 10)
    monkeypatch.setattr(
        cores_module,
        "select_best_compressors",
        lambda matrix, count: matrix_sizes.append(len(matrix)) or select_best_compressors(matrix, count),
    )
    core = build_cores(train_set.index, np.ones((90, 1), bool), kind="selected", size=size)[0]
    assert max(matrix_sizes) <= 10
    assert len(set(core)) == min(size, 90)


def test_empty_core_gets_descendant_cores_despite_parent_cycle():
    assert convert_to_lists(fill_parent_cores([[1], [2], [], [], [5]], np.array([2, 3, 3, 2, 0]))) == [
        [1],
        [2],
        [1, 2, 5],
        [1, 2, 5],
        [5],
    ]


@pytest.mark.parametrize("settings", [{"kind": "best"}, {"size": 0}])
def test_rejects_invalid_settings(train_set, settings):
    with pytest.raises(ValueError):
        build_cores(train_set.index, train_set.labels, **settings)
