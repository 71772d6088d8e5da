"""Running tasks in threads, for callers that have no workers. Numba's kernels and NumPy release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import call


def run_tasks[T](tasks: Sequence[Callable[[], T]], thread_count: int) -> list[T]:
    """Start `tasks` in order, and return their results. After an exception or an interrupt, no further task starts."""
    if thread_count == 1:
        return list(map(call, tasks))
    with ThreadPoolExecutor(thread_count) as executor:
        return list(executor.map(call, tasks))
