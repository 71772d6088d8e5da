"""PPMd primed once and forked, beside compressing core and document anew, with random cores of 100.

python -m tests.benchmarks.compression_priming RT
"""

import argparse
import sys

import numpy as np

from classify.estimators.compression.archivers import Archiver, encode_lemma_lines
from tests.benchmarks.compression_corpora import build_training_cores, time_call
from tests.benchmarks.corpora import load_corpus

TARGET_SPEEDUP = 5


def compare_priming(path, topics, documents):
    corpus = load_corpus(path)
    texts = encode_lemma_lines(corpus.index, np.flatnonzero(~corpus.is_train)[:documents])
    cores = [b"".join(encode_lemma_lines(corpus.index, core)) for core in build_training_cores(corpus)[:topics]]

    def compute_lengths(primed):
        return [Archiver().compute_code_lengths(core, texts, primed) for core in cores]

    (unprimed_lengths, unprimed_seconds), (primed_lengths, primed_seconds) = (
        time_call(compute_lengths, False),
        time_call(compute_lengths, True),
    )
    is_identical = np.array_equal(unprimed_lengths, primed_lengths)
    print(f"{len(texts)} documents, {len(cores)} cores of {np.mean([len(core) for core in cores]) / 1000:.0f} KB")
    thousands = np.size(unprimed_lengths) / 1000
    print(
        f"for a document and topic: anew {unprimed_seconds / thousands:.1f} ms, "
        f"primed {primed_seconds / thousands:.1f} ms"
    )
    print(
        f"{unprimed_seconds / primed_seconds:.1f} times faster (target {TARGET_SPEEDUP}); "
        f"identical lengths: {is_identical}"
    )
    return is_identical and unprimed_seconds / primed_seconds >= TARGET_SPEEDUP


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--topics", type=int, default=4)
    parser.add_argument("--documents", type=int, default=200)
    options = parser.parse_args()
    sys.exit(not compare_priming(options.corpus, options.topics, options.documents))
