"""The in-process caches and their shared memory budget.

Nothing is invalidated: a key must change whenever its value would. Each cache has two tiers. Its most recently used
entries are reserved, so the working set of one collection stays loaded however large it is. Older entries are surplus:
those of all caches share one LRU order and `MEMORY_BUDGET`.
"""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import update_wrapper
from itertools import islice
from typing import Any
from weakref import ref

_SAMPLE_SIZE = 32  # items measured per container
_MAX_DEPTH = 8


@dataclass(eq=False)
class _Entry:
    value: Any
    size: int | None = None  # bytes; estimated when it first becomes surplus, so it includes lazily computed attributes


class MemoryBudget:
    """Evicts surplus entries, least recently used first, when their total size exceeds `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.used_bytes = 0
        self.condition = threading.Condition()  # guards the budget and every cache that uses it
        self._locations: OrderedDict[_Entry, tuple[dict[Hashable, _Entry], Hashable]] = OrderedDict()

    def add(self, entry: _Entry, tier: dict[Hashable, _Entry], key: Hashable) -> None:
        """Store `entry` as `tier[key]`, unless it alone exceeds the budget."""
        if entry.size is None:
            entry.size = estimate_size(entry.value)
        if entry.size > self.max_bytes:
            return
        tier[key], self._locations[entry] = entry, (tier, key)
        self.used_bytes += entry.size
        while self.used_bytes > self.max_bytes:
            self.remove(next(iter(self._locations)))

    def remove(self, entry: _Entry) -> None:
        tier, key = self._locations.pop(entry)
        del tier[key]
        self.used_bytes -= entry.size or 0


MEMORY_BUDGET = MemoryBudget(512 << 20)


class MemoizedFunction[**P, T]:
    """A thread-safe LRU cache around a function. Concurrent calls with one key wait for a single computation."""

    def __init__(
        self, function: Callable[P, T], max_entries: int, reserved_entries: int, key: Callable[..., Hashable] | None
    ) -> None:
        update_wrapper(self, function)
        self._function, self._make_key, self._budget = function, key, MEMORY_BUDGET
        self._max_reserved, self._max_surplus = reserved_entries, max(max_entries - reserved_entries, 0)
        self._reserved: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._surplus: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._pending_keys: set[Hashable] = set()

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        key = self._make_key(*args, **kwargs) if self._make_key else (*args, *kwargs.items())
        condition = self._budget.condition
        with condition:
            while key in self._pending_keys:
                condition.wait()
            if entry := self._look_up(key):
                return entry.value
            self._pending_keys.add(key)
        try:
            value = self._function(*args, **kwargs)
            with condition:
                self._reserve(key, _Entry(value))
            return value
        finally:
            with condition:
                self._pending_keys.remove(key)
                condition.notify_all()

    def cache_clear(self) -> None:
        with self._budget.condition:
            self._reserved.clear()
            for entry in list(self._surplus.values()):
                self._budget.remove(entry)

    def _look_up(self, key: Hashable) -> _Entry | None:
        if entry := self._reserved.get(key):
            self._reserved.move_to_end(key)
        elif entry := self._surplus.get(key):
            self._budget.remove(entry)
            self._reserve(key, entry)
        return entry

    def _reserve(self, key: Hashable, entry: _Entry) -> None:
        self._reserved[key] = entry
        if len(self._reserved) <= self._max_reserved:
            return
        oldest_key, oldest_entry = self._reserved.popitem(last=False)
        if self._max_surplus:
            if len(self._surplus) == self._max_surplus:
                self._budget.remove(next(iter(self._surplus.values())))
            self._budget.add(oldest_entry, self._surplus, oldest_key)


def memoize[**P, T](
    max_entries: int,
    *,
    reserved_entries: int | None = None,
    key: Callable[..., Hashable] | None = None,
) -> Callable[[Callable[P, T]], MemoizedFunction[P, T]]:
    """Cache a function's results by its arguments, or by `key(*arguments)`.

    `max_entries` should suffice for two collections. By default half of them, and at least two, are reserved.
    """
    reserved_count = min(max(max_entries // 2, 2), max_entries) if reserved_entries is None else reserved_entries
    return lambda function: MemoizedFunction(function, max_entries, reserved_count, key)


class UsageTracker[T]:
    """Tracks the object that was used last, by weak reference, so that its attached caches can be cleared."""

    def __init__(self) -> None:
        self._last_use: tuple[ref[T], Hashable] | None = None

    def record_use(self, value: T, consumer: Hashable) -> T | None:
        """Return the previous object if it is still alive and either it or its consumer has changed."""
        last_use, self._last_use = self._last_use, (ref(value), consumer)
        if last_use is None:
            return None
        previous_value, previous_consumer = last_use[0](), last_use[1]
        return None if previous_value is value and previous_consumer == consumer else previous_value


def estimate_size(value: object) -> int:
    """Estimate the bytes reachable from `value`. Long containers are sampled, and shared data is counted in full."""
    visited_ids: set[int] = set()

    def measure(item: Any, depth: int) -> float:
        if id(item) in visited_ids or isinstance(item, type):
            return 0
        visited_ids.add(id(item))
        if hasattr(type(item), "nbytes"):
            return item.nbytes
        children, child_count = _sample_children(item) if depth < _MAX_DEPTH else ([], 0)
        sampled_bytes = sum(measure(child, depth + 1) for child in children)
        return sys.getsizeof(item) + sampled_bytes * child_count / max(len(children), 1)

    return int(measure(value, 0))


def _sample_children(item: object) -> tuple[list[object], int]:
    """Return up to `_SAMPLE_SIZE` of the values that `item` holds, and their total count."""
    if isinstance(item, (list, tuple, set, frozenset)):
        return list(islice(item, _SAMPLE_SIZE)), len(item)
    mapping = item if isinstance(item, dict) else getattr(item, "__dict__", {})
    return list(islice(mapping.values(), _SAMPLE_SIZE)), len(mapping)
