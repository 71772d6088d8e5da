"""The recall of edited copies of train documents that are planted in the test split.

python -m tests.benchmarks.split_overlap CORPORA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np

from classify.estimators.ensemble.dataset import Dataset
from classify.estimators.ensemble.neighbours import LexicalIndex
from corpus.text.index import TokenIndex
from corpus.text.tokenizer import split_words
from review.data_checks.overlap import find_split_overlap
from review.ranking.duplicates import select_copy_candidates
from tests.benchmarks.corpora import read_rows

LANGUAGES = {"agnews": "en", "reuters": "en", "habr": "ru", "thucnews": "zh"}
COPY_COUNT = 200  # for each edit
EDITS = {
    "unchanged": lambda words, other_words: words,
    "a tenth replaced": lambda words, other_words: [
        other_words[index % len(other_words)] if index % 10 == 5 else word for index, word in enumerate(words)
    ],
    "a fifth cut": lambda words, other_words: words[: len(words) - len(words) // 5],
    "a fifth appended": lambda words, other_words: words + other_words[: len(words) // 5],
}


def measure_corpus(path, language):
    rows, rng = read_rows(path), np.random.default_rng(0)
    texts = [f"{row['title']} {row['text']}" for row in rows]
    is_test = np.array([row["split"] == "test" for row in rows] + [True] * (COPY_COUNT * len(EDITS)))
    for edit in EDITS.values():
        for pair in rng.choice(np.flatnonzero(~is_test), (COPY_COUNT, 2)):
            texts.append(" ".join(edit(*(split_words(texts[row]) for row in pair))))
    dataset = Dataset.from_documents(TokenIndex.from_documents(texts, language), np.ones((len(texts), 1)))
    neighbours = LexicalIndex.from_vectors(dataset.vectors.unigrams).find_held_out_neighbours(dataset.groups)
    candidates = select_copy_candidates(neighbours, np.arange(len(texts)))
    overlap = find_split_overlap(dataset.token_index, dataset.groups, is_test, candidates)
    is_found = np.isin(np.arange(len(texts)), overlap.test_rows)
    recalls = dict(zip(EDITS, is_found[len(rows) :].reshape(len(EDITS), -1).mean(axis=1).tolist(), strict=True))
    print(path.name, recalls, f"its own: {is_found[: len(rows)].sum()} of {is_test[: len(rows)].sum()}")


if __name__ == "__main__":
    for name, language in LANGUAGES.items():
        measure_corpus(Path(sys.argv[1]) / f"{name}.jsonl.gz", language)
