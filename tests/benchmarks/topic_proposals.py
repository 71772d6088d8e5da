"""Do proposed topics recover real ones? Nothing is edited: these are the proposals as an editor first sees them.

    python -m tests.benchmarks.topic_proposals CORPUS --merge wheat,corn [--merge ...]  # splits of merged topics
    python -m tests.benchmarks.topic_proposals CORPUS                                   # no topic list

Each real topic is paired with one proposed topic, so as to maximise the sum of F1 over the grouped documents.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score

from classify.estimators.static_embeddings.registry import choose_hub_model, load_static_model
from corpus.single_label import is_single_label_matrix
from formulas.language.evaluator import match_formula
from formulas.language.printer import to_text
from review.clustering.assignment import assign_documents
from review.clustering.proposals import propose_topics
from tests.benchmarks.corpora import load_corpus


def pair_topics(y_true, y_pred):
    """Return the F1 of each real topic, 0 if it is unpaired, and its proposed column by real column."""
    f1_scores = 2 * (y_true.T.astype(float) @ y_pred) / np.maximum(y_true.sum(axis=0)[:, None] + y_pred.sum(axis=0), 1)
    true_columns, proposed_columns = linear_sum_assignment(f1_scores, maximize=True)
    paired_scores = np.zeros(y_true.shape[1])
    paired_scores[true_columns] = f1_scores[true_columns, proposed_columns]
    return paired_scores, dict(zip(true_columns, proposed_columns, strict=True))


def match_clusters(clusters, index):
    return np.column_stack([match_formula(cluster.formula, index) for cluster in clusters])


def measure_split(corpus, names, embed_words, cluster_count):
    y_true = corpus.labels[:, [corpus.topics.index(name) for name in names]]
    is_member, started_at = y_true.any(axis=1), time.process_time()
    clusters = propose_topics(corpus.index, is_member, embed_words, cluster_count, is_split=True)
    seconds, index, y_true = time.process_time() - started_at, corpus.index[is_member], y_true[is_member]
    matches = match_clusters(clusters, index)
    is_single_label = is_single_label_matrix(corpus.labels)
    assignments = assign_documents(index, matches, is_single_label=is_single_label, fills_remainder=True)
    f1_scores, columns = pair_topics(y_true, assignments)
    formula_f1_scores, _columns = pair_topics(y_true, matches)
    shared_count = np.count_nonzero(y_true.sum(axis=1) > 1)
    print(f"{len(index)} documents, {shared_count} in several: {len(clusters)} subtopics in {seconds:.1f} s of CPU")
    for column, name in enumerate(names):
        formula = to_text(clusters[columns[column]].formula) if column in columns else ""
        print(f"  {name}: F1 {f1_scores[column]:.2f}, by its formula alone {formula_f1_scores[column]:.2f}: {formula}")
    return f1_scores.mean()


def measure_proposal(corpus, embed_words, cluster_count):
    started_at = time.process_time()
    clusters = propose_topics(corpus.index, np.ones(len(corpus.index), bool), embed_words, cluster_count)
    seconds, matches = time.process_time() - started_at, match_clusters(clusters, corpus.index)
    assignments = assign_documents(corpus.index, matches, is_single_label=True, fills_remainder=True)
    counts = assignments.T.astype(int) @ corpus.labels  # (proposed, real)
    for cluster, row in zip(clusters, counts, strict=True):
        name = " & ".join(cluster.keywords[: cluster.name_length])
        print(
            f"  {name} ({row.max() / max(row.sum(), 1):.0%} {corpus.topics[row.argmax()]}): {to_text(cluster.formula)}"
        )
    joined = assignments @ (counts.argmax(axis=1)[:, None] == np.arange(len(corpus.topics)))
    print(
        f"{len(clusters)} topics in {seconds:.1f} s of CPU; their formulas match {matches.any(axis=1).mean():.0%}. "
        "With each document in the most similar topic: "
        f"purity {counts.max(axis=1).sum() / len(assignments):.2f}, "
        f"NMI {normalized_mutual_info_score(corpus.labels.argmax(axis=1), assignments.argmax(axis=1)):.2f}, "
        f"macro F1 after joining by majority {pair_topics(corpus.labels, joined)[0].mean():.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--merge", action="append", help="the names of the topics to merge, separated by commas")
    parser.add_argument("--count", type=int, help="the number of topics to propose; by default it is chosen")
    parser.add_argument("--documents", type=int, help="repeat the corpus up to this size, to measure speed")
    parser.add_argument("--language", default="en")
    parser.add_argument("--no-embeddings", action="store_true")
    arguments = parser.parse_args()
    corpus, embed_words = load_corpus(arguments.corpus, language=arguments.language), None
    if arguments.documents:
        rows = np.resize(np.arange(len(corpus.index)), arguments.documents)
        corpus = replace(corpus, index=corpus.index[rows], labels=corpus.labels[rows])
    if not arguments.no_embeddings:
        embed_words = load_static_model(choose_hub_model(arguments.language), None, lambda fraction: None).embed_words
    if arguments.merge:
        scores = [measure_split(corpus, names.split(","), embed_words, arguments.count) for names in arguments.merge]
        print(f"Mean F1 {np.mean(scores):.2f}")
    else:
        measure_proposal(corpus, embed_words, arguments.count)


if __name__ == "__main__":
    main()
