"""Test macro F1 of a model, frozen and fine-tuned. It needs neither Django nor the text analysis.

python -m tests.benchmarks.encoder_tuning habr.jsonl.gz --model sentence-transformers/LaBSE [--cut head] [--epochs 4]
"""

import argparse
import gzip
import json
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from classify.estimators.encoder.fine_tuning import FineTuner
from classify.estimators.encoder.heads import LinearHeads
from classify.estimators.encoder.model import Encoder
from classify.estimators.encoder.model_files import resolve_model
from classify.estimators.encoder.truncation import TAIL_FRACTIONS


def measure_fine_tuning(rows, model_files, truncation, epochs):
    pairs = [(row["title"], row["text"]) for row in rows]
    labels = MultiLabelBinarizer().fit_transform([row["labels"] for row in rows]).astype(bool)
    train, test = (
        np.flatnonzero([(row["split"] == "train") == is_train for row in rows]) for is_train in (True, False)
    )

    def compute_f1(heads, vectors):
        return f1_score(labels[test], heads.predict(vectors).toarray(), average="macro", zero_division=0)

    encoder = Encoder(model_files, truncation)
    frozen = encoder.embed_documents(pairs)
    frozen_f1 = compute_f1(LinearHeads().fit(frozen[train], labels[train]), frozen[test])
    start_time, float32_encoder = perf_counter(), Encoder(model_files, truncation, full_precision=True)
    tuner = FineTuner(
        float32_encoder, lambda batch_rows: [pairs[row] for row in train[batch_rows]], labels[train], train, epochs
    )
    tuner.initialize_head(frozen[train])
    for _ in tuner.run_updates():
        pass
    heads, seconds = tuner.export_heads(), perf_counter() - start_time
    encoder.load_weights(tuner.export_weights())
    tuned_f1 = compute_f1(heads, encoder.embed_documents(pairs[row] for row in test))
    print(
        f"{truncation}: frozen {frozen_f1:.3f}, fine-tuned {tuned_f1:.3f} in {seconds:.0f} s on {encoder.device}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="sentence-transformers/LaBSE")
    parser.add_argument("--cut", choices=TAIL_FRACTIONS, default="head-tail")
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()
    with gzip.open(options.corpus) as lines:
        rows = list(map(json.loads, lines))
    measure_fine_tuning(rows, resolve_model(options.model).files, options.cut, options.epochs)


if __name__ == "__main__":
    main()
