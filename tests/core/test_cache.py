import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from rubricator.core import cache
from rubricator.core.cache import MemoryBudget, UsageTracker, estimate_size, memoize


@pytest.fixture(autouse=True)
def budget(monkeypatch):
    monkeypatch.setattr(cache, "MEMORY_BUDGET", MemoryBudget(100))
    return cache.MEMORY_BUDGET


def make_loader(max_entries, **options):
    """Return a memoized function that allocates `size` bytes, and the list of sizes that missed the cache."""
    misses = []

    @memoize(max_entries, **options)
    def load(size):
        misses.append(size)
        return np.zeros(size, np.uint8)

    return load, misses


def test_fewer_large_values_are_cached_but_always_two():
    load, misses = make_loader(4)
    for size in (1, 2, 3, 4, 1, 2, 500, 600, 500, 600, 700, 500):
        load(size)
    assert misses == [1, 2, 3, 4, 500, 600, 700, 500]


def test_max_entries_evicts_the_least_recently_used():
    load, misses = make_loader(4)
    for size in (1, 2, 3, 4, 1, 5, 1, 3, 4, 5, 2):
        load(size)
    assert misses == [1, 2, 3, 4, 5, 2]


def test_caches_share_one_budget(budget):
    (load_first, first_misses), (load_second, second_misses) = make_loader(4), make_loader(4)
    for load in (load_first, load_second):
        for size in (60, 1, 2):
            load(size)
    assert budget.used_bytes == 60
    load_second(60)
    load_first(60)
    assert (first_misses, second_misses) == ([60, 1, 2, 60], [60, 1, 2])


def test_oversized_entries_do_not_evict_those_of_other_caches():
    (load_small, small_misses), (load_large, _) = make_loader(10, reserved_entries=1), make_loader(4)
    for size in (1, 2, 3, 1, 2, 3):
        load_small(size)
        load_large(1000 + size)
    assert small_misses == [1, 2, 3]


def test_clearing_releases_the_budget(budget):
    load, misses = make_loader(4)
    for size in (1, 2, 3):
        load(size)
    load.cache_clear()
    assert budget.used_bytes == 0
    load(1)
    load(3)
    assert misses == [1, 2, 3, 1, 3]


def test_key_function_replaces_the_arguments():
    load, misses = make_loader(4, key=lambda size: size % 2)
    assert load(1) is load(3)
    assert misses == [1]


def test_concurrent_calls_compute_once_and_do_not_block_other_keys():
    started, may_finish = threading.Event(), threading.Event()

    @memoize(2)
    def load(key):
        if key == "slow":
            started.set()
            assert may_finish.wait(60)
        return object()

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(load, "slow") for _ in range(4)]
        assert started.wait(60)
        load("fast")
        may_finish.set()
    assert len({future.result() for future in futures}) == 1


def test_exceptions_are_not_cached():
    load, misses = make_loader(2)
    for _ in range(2):
        with pytest.raises(ValueError, match="negative"):
            load(-1)
    assert misses == [-1, -1]


def test_size_estimate_covers_nested_arrays_and_long_lists():
    matrix = sparse.csr_array(np.ones((1000, 100)))
    value = SimpleNamespace(derived={"matrix": matrix}, vectors=[np.zeros(125) for _ in range(1000)])
    value.cycle = value
    assert estimate_size(value) == pytest.approx(1_200_000 + 1_000_000, rel=0.02)


def test_usage_tracker_returns_the_previous_object_after_a_change():
    tracker, first, second = UsageTracker(), threading.Event(), threading.Event()
    assert tracker.record_use(first, "svm") is None
    assert tracker.record_use(first, "svm") is None
    assert tracker.record_use(first, "formula") is first
    assert tracker.record_use(second, "formula") is first
    del second
    assert tracker.record_use(first, "formula") is None
