from types import SimpleNamespace

import numpy as np
import pytest

from corpus.text.index import TokenIndex

TOPIC_WORDS = [
    "wheat barley harvest grain farmer tonne silo crop maize flour mill drought",
    "tanker vessel port berth cargo crew harbour freight anchor dock ferry canal",
    "нефть скважина баррель добыча топливо бензин месторождение труба газ мазут дизель буровая",
]
BACKGROUND_WORDS = "the report of week and price market rise fall year official 2024 plan estimate total"


def generate_collection(document_count, seed):
    """Main topics are assigned round-robin. Every fifth document has the next topic as a secondary label."""
    rng = np.random.default_rng(seed)
    main_topics = np.arange(document_count) % len(TOPIC_WORDS)
    labels = np.eye(len(TOPIC_WORDS), dtype=bool)[main_topics]
    labels[::5] |= np.roll(labels[::5], 1, axis=1)
    texts = []
    for topic, row in zip(main_topics, labels, strict=True):
        words = " ".join([BACKGROUND_WORDS, TOPIC_WORDS[topic], *np.array(TOPIC_WORDS)[row]]).split()
        texts.append((" ".join(rng.choice(TOPIC_WORDS[topic].split(), 2)), " ".join(rng.choice(words, 40))))
    return SimpleNamespace(texts=texts, index=TokenIndex.from_documents(texts), labels=labels, main_topics=main_topics)


@pytest.fixture(scope="module")
def train_set():
    return generate_collection(90, seed=0)


@pytest.fixture(scope="module")
def holdout_set():
    return generate_collection(30, seed=1)
