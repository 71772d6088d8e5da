"""The two ways of cutting a long text, by the frozen encoder's macro F1 on a random sample of a corpus.

python -m tests.benchmarks.encoder_cuts rt.jsonl.gz [--documents 1200] [--model sentence-transformers/LaBSE]

Every document is scored once, by 5-fold cross-validation. The interval is a bootstrap over the documents.
"""

import argparse

import numpy as np
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import MultiLabelBinarizer

from classify.estimators.encoder.heads import LinearHeads
from tests.benchmarks.corpora import read_rows
from tests.benchmarks.encoder_vectors import add_options, load_embeddings


def cross_validate_heads(vectors, labels):
    y_pred = np.zeros_like(labels)
    for train, test in KFold(5).split(vectors):
        y_pred[test] = LinearHeads().fit(vectors[train], labels[train]).predict(vectors[test]).toarray()
    return y_pred


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--documents", type=int, default=1200)
    options = parser.parse_args()
    rows, rng = read_rows(options.corpus), np.random.default_rng(0)
    rows = [rows[row] for row in rng.permutation(len(rows))[: options.documents]]
    labels = MultiLabelBinarizer().fit_transform([row["labels"] for row in rows]).astype(bool)
    y_pred = {
        truncation: cross_validate_heads(load_embeddings(rows, options, truncation), labels)
        for truncation in ("head", "head-tail")
    }

    def compute_f1(truncation, sample=slice(None)):
        return f1_score(labels[sample], y_pred[truncation][sample], average="macro", zero_division=0)

    gains = [
        compute_f1("head-tail", sample) - compute_f1("head", sample)
        for sample in rng.choice(len(rows), (500, len(rows)))
    ]
    low, high = np.percentile(gains, [2.5, 97.5])
    print(
        f"head {compute_f1('head'):.3f}, head and tail {compute_f1('head-tail'):.3f}; "
        f"95% of gains: {low:+.3f} to {high:+.3f}"
    )


if __name__ == "__main__":
    main()
