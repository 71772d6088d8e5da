"""F1 over the whole archive for a topic that is introduced by its name, after some decisions on its candidates.

python -m tests.benchmarks.new_topic CORPUS [--topics coffee sugar ship] [--decisions 50] [--no-embeddings]

A decided document counts with its decision. Without `--topics`, it tries every topic of at least 50 documents.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score

from classify.estimators.few_shot.acquisition import order_topic_candidates
from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import PartialLabels, TopicDescriptions
from tests.benchmarks.few_shot_corpora import load_embedded_corpus

MIN_TOPIC_SIZE = 50
TARGET_F1 = 0.9


def simulate_decisions(features, descriptions, y_true, decision_count):
    """Yield F1 before the first decision and after each one."""
    is_decided = np.zeros(len(y_true), bool)
    for _ in range(decision_count + 1):
        positive, negative = (sparse.csr_array((is_decided & mask)[:, None]) for mask in (y_true, ~y_true))
        labels = PartialLabels(positive, negative, np.zeros_like(is_decided))
        model = FewShotClassifier.from_labels(features, descriptions, labels, single_label=False)
        probabilities = model.predict_proba(features)
        yield f1_score(y_true, np.where(is_decided, y_true, model.decode_labels(probabilities)[:, 0]))
        is_decided[order_topic_candidates(probabilities[:, 0], ~is_decided)[0]] = True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--topics", nargs="+")
    parser.add_argument("--decisions", type=int, default=50)
    parser.add_argument("--no-embeddings", action="store_true")
    options = parser.parse_args()
    corpus = load_embedded_corpus(options.corpus, not options.no_embeddings)
    features, sizes = DocumentFeatures.from_index(corpus.index, corpus.embeddings), corpus.labels.sum(axis=0)
    columns = list(map(corpus.topics.index, options.topics or [])) or np.flatnonzero(sizes >= MIN_TOPIC_SIZE)
    curves = []
    for column in columns:
        name = corpus.topics[column]
        embeddings = None if corpus.topic_embeddings is None else corpus.topic_embeddings[[column]]
        descriptions = TopicDescriptions([name], [""], embeddings)
        curve = list(simulate_decisions(features, descriptions, corpus.labels[:, column], options.decisions))
        curves.append(curve)
        counts = [count for count, score in enumerate(curve) if score >= TARGET_F1]
        outcome = f"; first reached {TARGET_F1} after {counts[0]}" if counts else ""
        print(f"{name} ({sizes[column]} documents): {curve[0]:.3f} by name, {curve[-1]:.3f} at the end{outcome}")
    mean_curve = np.mean(curves, axis=0)
    print(f"Mean of {len(curves)} topics: {mean_curve[0]:.3f} by name, {mean_curve[-1]:.3f} at the end")


if __name__ == "__main__":
    main()
