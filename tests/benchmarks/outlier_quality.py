"""How high planted junk ranks among a corpus's documents, and how many clean documents are flagged.

python -m tests.benchmarks.outlier_quality CORPORA_DIRECTORY [--development] [--no-embeddings] [CORPUS...]

`--development` plants the kinds that the score was tuned on, in train splits. The default plants the other kinds.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from classify.estimators.static_embeddings.registry import choose_hub_model, load_static_model
from corpus.text.index import TokenIndex
from review.data_checks.outliers import score_outliers
from tests.benchmarks.corpora import read_rows
from tests.support.junk import DEVELOPMENT_KINDS, HELD_OUT_KINDS, make_junk_text

# Each corpus's language, and a corpus on other subjects in that language.
DEVELOPMENT_CORPORA = {
    "agnews": ("en", "arxiv"),
    "arxiv": ("en", "agnews"),
    "reuters": ("en", "movies"),
    "habr": ("ru", "sib-rus"),
    "sib-deu": ("de", None),
}
HELD_OUT_CORPORA = {
    "movies": ("en", "reuters"),
    "rt": ("ru", "habr"),
    "thucnews": ("zh", "sib-zho"),
    "hausa": ("ha", None),
    "sib-fin": ("fi", None),
    "sib-arb": ("ar", None),
}
CORPORA = DEVELOPMENT_CORPORA | HELD_OUT_CORPORA
MAX_DOCUMENTS = 5000
DOCUMENTS_PER_KIND = 3
TOP_FRACTION = 0.01


def read_pairs(directory, name, is_development):
    rows = [row for row in read_rows(directory / f"{name}.jsonl.gz") if row["split"] == "train" or not is_development]
    rng = np.random.default_rng(int(is_development))
    return [(rows[row]["title"], rows[row]["text"]) for row in rng.permutation(len(rows))[:MAX_DOCUMENTS]]


def plant_junk(directory, name, pairs, is_development, rng):
    """Return (kind, text) for each junk document."""
    language, other_corpus = CORPORA[name]
    junk = [
        (kind, make_junk_text(kind, language, " ".join(pairs[rng.integers(len(pairs))]).strip(), rng))
        for kind in (DEVELOPMENT_KINDS if is_development else HELD_OUT_KINDS)
        for _ in range(DOCUMENTS_PER_KIND)
    ]
    foreign_corpora = ["sib-eng", "sib-deu", "sib-rus"] if is_development else ["sib-fin", "sib-hin", "hausa"]
    sources = [
        ("another language", other) for other in foreign_corpora if CORPORA.get(other, (other[4:6],))[0] != language
    ]
    for kind, source in sources + [("another corpus", other_corpus)] * DOCUMENTS_PER_KIND * bool(other_corpus):
        source_pairs = read_pairs(directory, source, is_development)
        junk.append((kind, " ".join(source_pairs[rng.integers(len(source_pairs))]).strip()))
    return junk


def prepare_inputs(index, language, use_embeddings):
    """Return the arguments of `score_outliers`."""
    first_rows = {}
    groups = np.array([first_rows.setdefault(index.get_tokens(row).tobytes(), row) for row in range(len(index))])
    model = load_static_model(choose_hub_model(language), None, lambda fraction: None) if use_embeddings else None
    return index, groups, model and model.embed_index(index)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--no-embeddings", action="store_true")
    arguments = parser.parse_intermixed_args()
    results_by_kind = {}
    print(f"corpus documents | junk: flagged, in the top {TOP_FRACTION:.0%}, median rank | clean: flagged | CPU")
    for name in arguments.names or (DEVELOPMENT_CORPORA if arguments.development else CORPORA):
        language, pairs = CORPORA[name][0], read_pairs(arguments.directory, name, arguments.development)
        junk = plant_junk(arguments.directory, name, pairs, arguments.development, np.random.default_rng(0))
        index = TokenIndex.from_documents([*pairs, *(text for _, text in junk)], language)
        inputs = prepare_inputs(index, language, not arguments.no_embeddings)
        start = time.process_time()
        outliers = score_outliers(*inputs)
        seconds = time.process_time() - start
        clean = score_outliers(
            index[: len(pairs)], *(None if array is None else array[: len(pairs)] for array in inputs[1:])
        )
        # A rank counts only the corpus's own documents that score at least as high.
        ranks = 1 + (outliers.scores[: len(pairs), None] >= outliers.scores[len(pairs) :]).sum(axis=0)
        results = np.column_stack([outliers.is_outlier[len(pairs) :], ranks <= TOP_FRACTION * len(pairs), ranks])
        for (kind, _), result in zip(junk, results, strict=True):
            results_by_kind.setdefault(kind, []).append(result)
        print(f"{name} {len(pairs)} | {format_results(results)} | {clean.is_outlier.mean():.2%} | {seconds:.2f} s")
    for kind, results in results_by_kind.items():
        print(f"{kind} | {format_results(np.array(results))}")
    print(f"all | {format_results(np.concatenate(list(results_by_kind.values())))}")


def format_results(results):
    return f"{results[:, 0].mean():.2f}, {results[:, 1].mean():.2f}, {np.median(results[:, 2]):.0f}"


if __name__ == "__main__":
    main()
