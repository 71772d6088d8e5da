"""Test macro F1, length and processor time of the formula learners.

python -m tests.benchmarks.formula_quality reuters.jsonl.gz [--thesaurus stw-skos.ttl] [--show 5]

Each --thesaurus is measured on its own, after the run with none. Times include cross-validation and all preparation
of the analysed text.
"""

import argparse
from pathlib import Path
from time import process_time

import numpy as np
from sklearn.metrics import f1_score

from corpus.thesaurus.readers.detection import read_thesaurus
from formulas.language.printer import to_text
from formulas.language.tree import EMPTY_FORMULA, Concept, iter_terms
from formulas.learning.concise import ConciseLearner
from formulas.learning.paper import PaperLearner
from tests.benchmarks.corpora import load_corpus

LEARNERS = {"concise": ConciseLearner, "paper": PaperLearner}


def measure_learner(learner, corpus, print_count):
    train, test = corpus.is_train, ~corpus.is_train
    learner.fit(corpus.index[train][:300], corpus.labels[train][:300, :20])  # loads the compiled code
    index = corpus.index[train]
    start_time = process_time()
    learner.fit(index, corpus.labels[train])
    seconds = (process_time() - start_time) / len(corpus.topics)

    scores = f1_score(corpus.labels[test], learner.predict(corpus.index[test]), average=None, zero_division=0)
    terms = [term for formula in learner.formulas_ for term in iter_terms(formula)]
    nonempty_count = max(1, sum(formula != EMPTY_FORMULA for formula in learner.formulas_))
    concept_count = sum(isinstance(term, Concept) for term in terms)
    print(
        f"macro F1 {scores.mean():.3f}, "
        f"{len(terms) / nonempty_count:.1f} terms ({concept_count / nonempty_count:.1f} concepts), "
        f"{seconds:.3f} s a topic, {nonempty_count} of {len(scores)} topics learned",
        flush=True,
    )
    for topic in np.unique(np.linspace(0, len(scores) - 1, print_count).astype(int)):
        print(f"  {corpus.topics[topic]} ({scores[topic]:.2f}): {to_text(learner.formulas_[topic])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--learner", choices=LEARNERS, help="default: both")
    parser.add_argument("--thesaurus", action="append", default=[], type=Path, help="a file, or a directory of files")
    parser.add_argument("--field", default="labels", help="the field that holds the labels")
    parser.add_argument("--show", type=int, default=0, help="how many formulas to print")
    options = parser.parse_args()
    thesauri = {"no thesaurus": None}
    for path in options.thesaurus:
        thesauri[path.name] = read_thesaurus([path])
    for path in options.corpora:
        corpus = load_corpus(path, options.field)
        for name in [options.learner] if options.learner else LEARNERS:
            for thesaurus_name, thesaurus in thesauri.items():
                print(f"{path.name}, {name}, {thesaurus_name}: ", end="")
                measure_learner(LEARNERS[name](thesaurus=thesaurus), corpus, options.show)


if __name__ == "__main__":
    main()
