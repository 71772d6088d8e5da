"""Embeddings for benchmarks, kept in pieces in a folder, so that a stopped benchmark goes on where it was.

python -m tests.benchmarks.encoder_vectors habr.jsonl.gz --model sentence-transformers/LaBSE --save habr.npy
"""

import argparse
import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from classify.estimators.encoder.model_files import resolve_model
from tests.benchmarks.corpora import read_rows

BATCH_SIZE = 200  # documents


def add_options(parser):
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="sentence-transformers/LaBSE")
    parser.add_argument("--cache", type=Path, default=user_cache_path("rubricator-benchmarks"))


def list_title_text_pairs(rows):
    return [(row["title"], row["text"]) for row in rows]


def load_embeddings(rows, options, truncation="head-tail"):
    model, pairs, batches = resolve_model(options.model), list_title_text_pairs(rows), []
    options.cache.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(pairs), BATCH_SIZE):
        batch = pairs[start : start + BATCH_SIZE]
        key = hashlib.sha256(
            json.dumps([model.fingerprint, model.files.prompt, truncation, batch]).encode()
        ).hexdigest()[:32]
        path = options.cache / f"{key}.npy"
        if not path.exists():
            np.save(path.with_suffix(".part.npy"), _load_encoder(model.files, truncation).embed_documents(batch))
            path.with_suffix(".part.npy").rename(path)
        batches.append(np.load(path))
    return np.concatenate(batches)


@cache
def _load_encoder(model_files, truncation):
    from classify.estimators.encoder.model import Encoder

    return Encoder(model_files, truncation)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--save", type=Path, required=True, help="a file for all of them, in the corpus's order")
    options = parser.parse_args()
    np.save(options.save, load_embeddings(read_rows(options.corpus), options))


if __name__ == "__main__":
    main()
