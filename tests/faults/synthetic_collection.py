"""Generates a collection of any size from the demo's sentences."""

import json
import random
from collections import defaultdict

from tests.support.factories import DEMO_DIRECTORY


def write_collection(path, document_count, padding=0):
    """`padding` adds that many spaces to each text, which increases its size but not its token count."""
    rng, sentences = random.Random(0), defaultdict(list)
    for row in map(json.loads, (DEMO_DIRECTORY / "english.jsonl").read_text().splitlines()):
        for topic in (row.get("labels") or [])[:1]:
            sentences[topic] += row["text"].split(". ")
    with path.open("w") as file:
        for index in range(document_count):
            topics = rng.sample(sorted(sentences), rng.choice([1, 1, 2]))
            sampled_sentences = [sentence for topic in topics for sentence in rng.sample(sentences[topic], 2)]
            text = f"{sampled_sentences[0]}. {' ' * padding}{'. '.join(sampled_sentences[1:])}"
            labels = topics if rng.random() > 0.1 else [rng.choice(sorted(sentences))]
            print(json.dumps({"id": f"d{index}", "text": text, "labels": labels}), file=file)
    return path
