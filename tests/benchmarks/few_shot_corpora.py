"""A corpus as the few-shot classifier takes it: analysed in its own language, with static embeddings."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from classify.estimators.few_shot.inputs import PartialLabels, embed_descriptions
from classify.estimators.static_embeddings.registry import choose_hub_model, load_static_model
from corpus.text.index import TokenIndex
from corpus.text.languages.detection import detect_language
from tests.benchmarks.corpora import read_rows


@dataclass
class EmbeddedCorpus:
    index: TokenIndex
    topics: list[str]
    labels: np.ndarray  # (documents, topics) bool
    is_train: np.ndarray  # (documents,) bool
    embeddings: np.ndarray | None
    topic_embeddings: np.ndarray | None


def load_embedded_corpus(path, use_embeddings=True):
    rows = read_rows(path)
    topics = sorted({label for row in rows for label in row["labels"]})
    labels = np.array([[topic in row["labels"] for topic in topics] for row in rows])
    texts = [f"{row['title']}\n{row['text']}" for row in rows]
    index = TokenIndex.from_documents(((row["title"], row["text"]) for row in rows), detect_language(texts))
    embeddings = topic_embeddings = None
    if use_embeddings:
        model = load_static_model(choose_hub_model(index.language), report_progress=lambda _fraction: None)
        embeddings, topic_embeddings = model.embed_index(index), embed_descriptions(model, topics, [""] * len(topics))
    is_train = np.array([row["split"] == "train" for row in rows])
    return EmbeddedCorpus(index, topics, labels, is_train, embeddings, topic_embeddings)


def reveal_labels(true_labels, is_labelled):
    """The `PartialLabels` in which the documents in `is_labelled` have all their true labels."""
    positive = sparse.csr_array(true_labels & is_labelled[:, None])
    return PartialLabels(positive, sparse.csr_array(true_labels.shape, dtype=bool), is_labelled.copy())
