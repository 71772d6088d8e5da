"""Macro F1 on the test split after labelling documents of the train split, starting from topic names alone.

python -m tests.benchmarks.cold_start CORPUS... [--budgets 0 100 300] [--no-embeddings]

The peer is margin sampling with a TF-IDF SVM, after a random first batch; its figure is the mean of three seeds.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

from classify.estimators.few_shot.acquisition import build_labelling_queue
from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.convergence import measure_convergence
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import TopicDescriptions
from tests.benchmarks.few_shot_corpora import load_embedded_corpus, reveal_labels

BATCH_SIZE = 10
PEER_SEED_COUNT = 3


def compute_macro_f1(y_true, y_pred):
    return f1_score(y_true, y_pred, average="macro", zero_division=0)


def simulate_labelling(corpus, budgets, single_label):
    """Yield (macro F1, `Convergence` or None) at each budget."""
    train_embeddings, test_embeddings = (
        None if corpus.embeddings is None else corpus.embeddings[mask] for mask in (corpus.is_train, ~corpus.is_train)
    )
    features = DocumentFeatures.from_index(corpus.index[corpus.is_train], train_embeddings)
    test_features = features.space.transform(corpus.index[~corpus.is_train], test_embeddings)
    descriptions = TopicDescriptions(corpus.topics, [""] * len(corpus.topics), corpus.topic_embeddings)
    y_train, row_order = corpus.labels[corpus.is_train], np.zeros(0, int)
    while len(row_order) <= max(budgets):
        labels = reveal_labels(y_train, np.isin(np.arange(len(features)), row_order))
        model = FewShotClassifier.from_labels(features, descriptions, labels, single_label=single_label)
        if len(row_order) in budgets:
            y_pred = model.decode_labels(model.predict_proba(test_features))
            convergence = measure_convergence(features, descriptions, labels, row_order, single_label=single_label)
            yield compute_macro_f1(corpus.labels[~corpus.is_train], y_pred), convergence
        queue = build_labelling_queue(model, features, labels, ~labels.is_labelled)
        row_order = np.append(row_order, queue.rows[:BATCH_SIZE])


def simulate_peer(X, corpus, budgets, single_label, seed):
    """Yield macro F1 at each budget. A document gets its best topic and, if multi-label, all with a margin above 0."""
    train_rows, y = np.flatnonzero(corpus.is_train), corpus.labels
    labelled_rows = np.random.default_rng(seed).permutation(train_rows)[:BATCH_SIZE]
    if 0 in budgets:
        yield 0.0
    while len(labelled_rows) <= max(budgets):
        margins = np.full(y.shape, -2.0)
        for topic in np.flatnonzero(y[labelled_rows].any(axis=0) & ~y[labelled_rows].all(axis=0)):
            svm = LinearSVC(class_weight="balanced", random_state=seed).fit(X[labelled_rows], y[labelled_rows, topic])
            margins[:, topic] = svm.decision_function(X)
        if len(labelled_rows) in budgets:
            y_pred = (margins.argmax(axis=1)[:, None] == np.arange(y.shape[1])) | ((margins > 0) & (not single_label))
            yield compute_macro_f1(y[~corpus.is_train], y_pred[~corpus.is_train])
        candidates = np.setdiff1d(train_rows, labelled_rows)
        if single_label:
            distances = np.diff(np.sort(margins[candidates], axis=1)[:, -2:]).ravel()
        else:
            distances = np.abs(margins[candidates]).min(axis=1)
        labelled_rows = np.append(labelled_rows, candidates[np.argsort(distances)[:BATCH_SIZE]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--budgets", type=int, nargs="+", default=[0, 100, 300], help=f"multiples of {BATCH_SIZE}")
    parser.add_argument("--no-embeddings", action="store_true")
    options = parser.parse_args()
    budgets = sorted(options.budgets)
    for path in options.corpora:
        corpus = load_embedded_corpus(path, not options.no_embeddings)
        single_label = bool((corpus.labels.sum(axis=1) == 1).all())
        counts = corpus.index.counts
        X = TfidfTransformer(sublinear_tf=True).fit(counts[corpus.is_train]).transform(counts)
        peer_scores = [list(simulate_peer(X, corpus, budgets, single_label, seed)) for seed in range(PEER_SEED_COUNT)]
        results = simulate_labelling(corpus, budgets, single_label)
        for budget, (score, convergence), peer_score in zip(
            budgets, results, np.mean(peer_scores, axis=0), strict=True
        ):
            change = f", recent labels changed {convergence.changed_fraction:.1%}" if convergence else ""
            print(f"{path.name}, {budget} labels: {score:.3f}, peer {peer_score:.3f}{change}", flush=True)


if __name__ == "__main__":
    main()
