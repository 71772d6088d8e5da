"""Processor time of the editor's suggestions for the first half of each learned formula.

python -m tests.benchmarks.formula_suggestions arxiv.jsonl.gz
"""

import argparse
from time import process_time

import numpy as np

from formulas.language.tree import build_disjunction, get_conjuncts
from formulas.learning.concise import ConciseLearner
from formulas.learning.suggestions import suggest_edits
from tests.benchmarks.corpora import load_corpus


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    corpus = load_corpus(parser.parse_args().corpus)
    index, labels = corpus.index[corpus.is_train], corpus.labels[corpus.is_train]
    learner = ConciseLearner(price=1).fit(index, labels)
    learner.predict(index)  # the editor's index is warm too
    times = []
    for topic, formula in enumerate(learner.formulas_):
        conjuncts = get_conjuncts(formula)
        start_time = process_time()
        suggest_edits(build_disjunction(conjuncts[: (len(conjuncts) + 1) // 2]), index, labels[:, topic])
        times.append(1000 * (process_time() - start_time))
    print(f"median {np.median(times):.0f} ms, longest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
