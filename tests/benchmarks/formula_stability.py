"""Term overlap between the formulas learned on two halves of the train split.

python -m tests.benchmarks.formula_stability reuters.jsonl.gz [--portable] [--show 5]

The overlap is the Jaccard index of the two halves' sets of (topic, term), averaged over three seeded random splits. A
term includes its modifiers and its negation. A topic counts if both halves have a document with its label. Two variants
follow in brackets: the same index without modifiers, and the mean of the topics' own indices.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from formulas.language.printer import to_text
from formulas.language.tree import And, Concept, Not, Or, Words
from formulas.learning.concise import ConciseLearner
from tests.benchmarks.corpora import load_corpus

SPLIT_COUNT = 3


def collect_signed_terms(formula, is_negated=False):
    """Return the set of (term, is_negated) in `formula`."""
    match formula:
        case Not(operand):
            return collect_signed_terms(operand, not is_negated)
        case And(operands) | Or(operands):
            return set().union(*(collect_signed_terms(operand, is_negated) for operand in operands))
    return {(formula, is_negated)}


def strip_modifiers(signed_terms):
    return {
        (replace(term, min_weight=0) if isinstance(term, Concept) else Words(term.lemmas), is_negated)
        for term, is_negated in signed_terms
    }


def count_overlap(term_set_pairs):
    """Return the sizes of the intersections and of the unions, each of shape (n_pairs,)."""
    return np.array([(len(first & second), len(first | second)) for first, second in term_set_pairs]).T


def compute_overlaps(formula_pairs):
    """Return the Jaccard index, the same without modifiers, and its mean over the pairs."""
    term_set_pairs = [tuple(map(collect_signed_terms, pair)) for pair in formula_pairs]
    shared, total = count_overlap(term_set_pairs)
    shared_words, total_words = count_overlap(tuple(map(strip_modifiers, pair)) for pair in term_set_pairs)
    return shared.sum() / total.sum(), shared_words.sum() / total_words.sum(), np.mean(shared / np.maximum(total, 1))


def measure_stability(learner, corpus, print_count):
    index, labels = corpus.index[corpus.is_train], corpus.labels[corpus.is_train]
    results = []
    for seed in range(SPLIT_COUNT):
        first_half = np.random.default_rng(seed).permutation(len(index)) < len(index) // 2
        columns = np.flatnonzero(labels[first_half].any(axis=0) & labels[~first_half].any(axis=0))
        topic_names, y = [corpus.topics[column] for column in columns], labels[:, columns]
        formulas_by_half, scores = [], []
        for half in (first_half, ~first_half):
            formulas_by_half.append(learner.fit(index[half], y[half], topic_names=topic_names).formulas_)
            scores.append(f1_score(y[~half], learner.predict(index[~half]), average="macro", zero_division=0))
        formula_pairs = list(zip(*formulas_by_half, strict=True))
        results.append((*compute_overlaps(formula_pairs), np.mean(scores)))
    print("overlap {:.3f} ({:.3f}, {:.3f}), macro F1 on the other half {:.3f}".format(*np.mean(results, axis=0)))
    for topic in np.unique(np.linspace(0, len(columns) - 1, print_count).astype(int)):
        print(f"  {topic_names[topic]}:", *map(to_text, formula_pairs[topic]), sep="\n    ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--portable", action="store_true", help="use only the terms that every search engine can run")
    parser.add_argument("--show", type=int, default=0, help="how many pairs of formulas to print")
    options = parser.parse_args()
    for path in options.corpora:
        print(f"{path.name}: ", end="", flush=True)
        measure_stability(ConciseLearner(portable=options.portable), load_corpus(path), options.show)


if __name__ == "__main__":
    main()
