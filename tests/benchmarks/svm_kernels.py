"""The SVM solver's explicit SIMD kernel against the same algorithm in plain Numba: CPU time, the best of several runs.

python -m tests.benchmarks.svm_kernels CORPUS
"""

import argparse
import time
from functools import partial
from unittest import mock

import numba
import numpy as np

from classify.estimators.ensemble.tfidf import NgramVectorizer
from rubricator.core.jit import CACHE_LINE_ITEMS, prefetch
from rubricator.core.svm import solver
from rubricator.core.svm.simd import SIMD_LANE_COUNT
from tests.benchmarks.corpora import load_corpus

MAX_DOCUMENTS = 20_000
REPEAT_COUNT = 5


def compile_plain_kernel(*, has_constant_lane_count, entries_per_iteration):
    """The solver's kernel with loops over the lanes in place of vector types. It keeps the prefetches.

    LLVM unrolls a loop of constant length into scalar instructions, but vectorizes one whose length is a variable. The
    margins are then accumulated in memory, which four entries per iteration amortize.
    """

    @numba.njit(nogil=True, error_model="numpy", fastmath=True)
    def run_epoch(
        starts,
        columns,
        values,
        order,
        signs,
        diagonals,
        variances,
        stride,
        bias_variance,
        norms,
        steps,
        duals,
        weights,
        biases,
    ):
        lane_count = np.uint64(SIMD_LANE_COUNT if has_constant_lane_count else weights.shape[1])
        buffers = np.zeros((3, SIMD_LANE_COUNT), np.float32)
        margins, updates, max_gradients = buffers[0], buffers[1], buffers[2]
        for position, row in enumerate(order):
            next_row, later_row = order[min(position + 1, len(order) - 1)], order[min(position + 2, len(order) - 1)]
            for entry in range(starts[later_row], starts[later_row + 1], CACHE_LINE_ITEMS):
                prefetch(columns, entry)
                prefetch(values, entry)
            for offset in range(next_row * SIMD_LANE_COUNT, (next_row + 1) * SIMD_LANE_COUNT, CACHE_LINE_ITEMS):
                prefetch(signs, offset)
                prefetch(diagonals, offset)
                prefetch(steps, offset)
                prefetch(duals, offset)

            start, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
            if steps[row, 0] == 0:
                for entry in range(start, stop):
                    square, variance_row = values[entry] * values[entry], np.uint64(stride * columns[entry])
                    for lane in range(lane_count):
                        norms[row, lane] += square * variances[variance_row, lane]
                for lane in range(lane_count):
                    steps[row, lane] = 1 / (norms[row, lane] + diagonals[row, lane] + bias_variance)
            for lane in range(lane_count):
                margins[lane] = biases[lane]
            tail_start = start
            if entries_per_iteration == 4:
                tail_start = stop - (stop - start) % np.uint64(4)
                for entry in range(starts[row], np.int64(tail_start), 4):
                    x0, x1, x2, x3 = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
                    c0, c1, c2, c3 = columns[entry], columns[entry + 1], columns[entry + 2], columns[entry + 3]
                    for lane in range(lane_count):
                        pair_sum = x0 * weights[c0, lane] + x1 * weights[c1, lane]
                        margins[lane] += pair_sum + x2 * weights[c2, lane] + x3 * weights[c3, lane]
            for entry in range(tail_start, stop):
                value, column = values[entry], columns[entry]
                for lane in range(lane_count):
                    margins[lane] += value * weights[column, lane]
            for entry in range(np.uint64(starts[next_row]), np.uint64(starts[next_row + 1])):
                for offset in range(0, SIMD_LANE_COUNT, CACHE_LINE_ITEMS):
                    prefetch(weights, columns[entry] * SIMD_LANE_COUNT + offset)
                    prefetch(variances, stride * columns[entry] * SIMD_LANE_COUNT + offset)
            for lane in range(lane_count):
                dual, sign, step = duals[row, lane], signs[row, lane], steps[row, lane]
                delta = max((np.float32(1) - sign * margins[lane] - diagonals[row, lane] * dual) * step, -dual)
                duals[row, lane] += delta
                updates[lane] = delta * sign
                biases[lane] += delta * sign * bias_variance
                max_gradients[lane] = max(max_gradients[lane], abs(delta) / step)
            for entry in range(start, stop):
                value, column, variance_row = values[entry], columns[entry], np.uint64(stride * columns[entry])
                for lane in range(lane_count):
                    weights[column, lane] += value * (variances[variance_row, lane] * updates[lane])
        return max_gradients

    return run_epoch


def build_workloads(path):
    """Calls of the solver like those of the ensemble, for the corpus's largest topics."""
    corpus = load_corpus(path)
    index, labels = corpus.index[:MAX_DOCUMENTS], corpus.labels[:MAX_DOCUMENTS]
    y = labels[:, np.argsort(-labels.sum(axis=0))[:SIMD_LANE_COUNT]]
    costs = 0.3 * np.sqrt(solver.compute_balanced_weights(y))
    vectors = NgramVectorizer.from_index(index).transform(index)
    variances = np.random.default_rng(0).uniform(0.5, 1.5, (vectors.bigrams.shape[1], y.shape[1])).astype(np.float32)
    fit = partial(solver.fit_linear_svms, y=y, costs=costs, max_epochs=4)
    return {
        "unigrams": partial(fit, vectors.unigrams),
        "bigrams with prior variances": partial(fit, vectors.bigrams, prior_variances=variances),
    }


def time_kernel(kernel, workload):
    """Return the seconds of the fastest run, which excludes compilation, and the fitted weights."""
    durations = []
    with mock.patch.object(solver, "_get_epoch_kernel", lambda lane_count: kernel):
        for _ in range(1 + REPEAT_COUNT):
            start = time.process_time()
            weights = workload().weights
            durations.append(time.process_time() - start)
    return min(durations), weights


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    plain_kernels = {
        "constant lane count": compile_plain_kernel(has_constant_lane_count=True, entries_per_iteration=1),
        "variable lane count": compile_plain_kernel(has_constant_lane_count=False, entries_per_iteration=1),
        "variable lane count, 4 entries": compile_plain_kernel(has_constant_lane_count=False, entries_per_iteration=4),
    }
    for title, workload in build_workloads(parser.parse_args().corpus).items():
        simd_seconds, expected_weights = time_kernel(solver._get_epoch_kernel(SIMD_LANE_COUNT), workload)
        print(f"{title}\n  explicit SIMD: {1000 * simd_seconds:.0f} ms")
        for name, kernel in plain_kernels.items():
            seconds, weights = time_kernel(kernel, workload)
            np.testing.assert_allclose(weights, expected_weights, atol=1e-3)
            print(f"  plain Numba, {name}: {1000 * seconds:.0f} ms, ratio {seconds / simd_seconds:.2f}", flush=True)


if __name__ == "__main__":
    main()
