"""The paper's learner against the plain-sets oracle on a corpus's ten largest topics.

python -m tests.benchmarks.formula_oracle reuters.jsonl.gz
"""

import argparse
import sys
from time import process_time

import numpy as np

from formulas.learning.paper import PaperLearner
from tests.benchmarks.corpora import load_corpus
from tests.formulas.learning.oracle import build_postings, fit_reference_formula

TARGET_SPEEDUP = 300


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--topics", type=int, default=10)
    options = parser.parse_args()
    corpus = load_corpus(options.corpus)
    index, labels = corpus.index[corpus.is_train], corpus.labels[corpus.is_train]
    largest = np.argsort(-labels.sum(axis=0), kind="stable")[: options.topics]
    PaperLearner(min_documents=1).fit(["compile", "first"], [True, False])

    start_time = process_time()
    formulas = PaperLearner().fit(index, labels[:, largest]).formulas_
    learner_seconds = process_time() - start_time

    start_time = process_time()
    postings = build_postings(index)
    expected = [fit_reference_formula(postings, set(np.flatnonzero(labels[:, topic]).tolist())) for topic in largest]
    oracle_seconds = process_time() - start_time

    print(f"learner {learner_seconds / len(largest):.3f} s a topic, oracle {oracle_seconds / len(largest):.1f} s")
    print(
        f"{oracle_seconds / learner_seconds:.0f} times faster (target {TARGET_SPEEDUP}), "
        f"same formulas: {formulas == expected}"
    )
    return 0 if formulas == expected and oracle_seconds / learner_seconds >= TARGET_SPEEDUP else 1


if __name__ == "__main__":
    sys.exit(main())
