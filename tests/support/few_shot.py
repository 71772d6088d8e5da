"""A synthetic collection for the few-shot classifier. The words of topic 2 are `t2w0` to `t2w14`."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import PartialLabels, TopicDescriptions
from corpus.text.index import TokenIndex
from tests.support.synthetic_data import generate_indexed_dataset

TOPIC_COUNT = 6
NAMES = [f"t{topic}w0" for topic in range(TOPIC_COUNT)]
CODES = [f"code{topic}" for topic in range(TOPIC_COUNT)]


class Archive(NamedTuple):
    index: TokenIndex
    y_true: np.ndarray
    embeddings: np.ndarray | None
    topic_embeddings: np.ndarray
    features: DocumentFeatures
    single_label: bool

    def reveal_labels(self, rows=()):
        is_labelled = np.isin(np.arange(len(self.y_true)), rows)
        positive = sparse.csr_array(self.y_true & is_labelled[:, None])
        return PartialLabels(positive, sparse.csr_array(positive.shape, dtype=bool), is_labelled)

    def fit_classifier(self, descriptions, labels=None):
        labels = labels or self.reveal_labels()
        return FewShotClassifier.from_labels(self.features, descriptions, labels, single_label=self.single_label)

    def compute_f1(self, model):
        """Micro F1 over all documents."""
        y_pred = model.decode_labels(model.predict_proba(self.features))
        return 2 * (y_pred & self.y_true).sum() / (y_pred.sum() + self.y_true.sum())


def generate_archive(single_label=True, use_embeddings=False, size=600):
    index, y_true = generate_indexed_dataset(size, second_topic_fraction=0 if single_label else 0.2)
    rng = np.random.default_rng(0)
    topic_embeddings = np.eye(TOPIC_COUNT, 32, dtype=np.float32)
    embeddings = y_true @ topic_embeddings + rng.normal(0, 0.15, (size, 32)) if use_embeddings else None
    features = DocumentFeatures.from_index(index, embeddings)
    return Archive(index, y_true, embeddings, topic_embeddings, features, single_label)


def describe_topics(names, **fields):
    return TopicDescriptions(names, **{"guidelines": [""] * len(names)} | fields)
