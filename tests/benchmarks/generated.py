"""Files of made-up Russian documents, for benchmarks of size."""

import csv
import json
from itertools import count

import numpy as np

_SYLLABLES = [consonant + vowel for consonant in "бвгдклмнпрст" for vowel in "аеиоу"]
_VOCABULARY_SIZE = 30_000
_TOPIC_COUNT = 50


def generate_documents(word_count):
    """Yield documents endlessly, with Zipf-distributed words."""
    rng = np.random.default_rng(0)
    vocabulary = ["".join(rng.choice(_SYLLABLES, rng.integers(2, 5))) for _ in range(_VOCABULARY_SIZE)]
    frequencies = 1 / np.arange(1, _VOCABULARY_SIZE + 1)
    stream = [vocabulary[word] for word in rng.choice(_VOCABULARY_SIZE, 1_000_000, p=frequencies / frequencies.sum())]
    for row_index in count():
        start = int(rng.integers(len(stream) - word_count))
        yield {
            "id": f"document-{row_index}",
            "title": " ".join(stream[start : start + 4]),
            "text": " ".join(stream[start + 4 : start + word_count]),
            "labels": [f"Тема {start % _TOPIC_COUNT}", f"Тема {row_index % _TOPIC_COUNT}"],
            "year": 2000 + row_index % 25,
        }


def write_rows(path, rows, max_bytes=None):
    """As CSV or JSON Lines, by the path's suffix."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        for row_index, row in enumerate(rows):
            if path.suffix == ".jsonl":
                file.write(json.dumps(row, ensure_ascii=False) + "\n")
            else:
                table.writerows([*([] if row_index else [row]), (row | {"labels": "|".join(row["labels"])}).values()])
            if max_bytes and row_index % 100 == 0 and file.tell() >= max_bytes:
                break
