"""Documents embedded in a second, beside plain `SentenceTransformer.encode`, and how far their vectors agree.

OMP_NUM_THREADS=1 python -m tests.benchmarks.encoder_speed agnews.jsonl.gz [--model NAME] [--documents 200]

Both read the head of each text, which is all that the library offers. The best of the rounds counts.
"""

import argparse
import gzip
import json
from itertools import islice
from pathlib import Path
from time import perf_counter

from sentence_transformers import SentenceTransformer

from classify.estimators.encoder.model import Encoder
from classify.estimators.encoder.model_files import resolve_model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--documents", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with gzip.open(options.corpus) as lines:
        texts = [row["text"] for row in map(json.loads, islice(lines, options.documents))]
    model_files, pairs = resolve_model(options.model).files, [("", text) for text in texts]
    default_encoder, float32_encoder = Encoder(model_files, "head"), Encoder(model_files, "head", full_precision=True)
    library = SentenceTransformer(str(model_files.transformer_directory), model_kwargs={"dtype": "float32"})
    implementations = {
        "SentenceTransformer.encode": lambda: library.encode(texts, normalize_embeddings=True),
        "ours, float32": lambda: float32_encoder.embed_documents(pairs),
        f"ours as it runs here, {default_encoder.transformer.dtype} on {default_encoder.device}": lambda: (
            default_encoder.embed_documents(pairs)
        ),
    }
    vectors = []
    for title, embed in implementations.items():
        seconds = []
        for _ in range(options.rounds):
            start_time = perf_counter()
            vectors.append(embed())
            seconds.append(perf_counter() - start_time)
        cosine = (vectors[0] * vectors[-1]).sum(axis=1).min()
        print(f"{len(texts) / min(seconds):7.1f} a second, least cosine {cosine:.4f}  {title}", flush=True)


if __name__ == "__main__":
    main()
