"""The few-shot classifier as a component of the combined method."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import add_key_prefix, select_key_prefix
from classify.estimators.few_shot.blending import blend_predictions
from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import PartialLabels
from classify.methods.base import FitRequest
from classify.selectors.few_shot import build_descriptions, build_features, select_suggestible_columns
from corpus.models import Topic
from corpus.selectors.blobs import Arrays
from formulas.selectors.evaluation import was_fitted_to_test
from formulas.selectors.formulas import list_active_formulas


class FewShotModel(NamedTuple):
    """A classifier of some of a run's topics. Its results have a column for every topic, and are 0 for the others."""

    classifier: FewShotClassifier
    is_fitted: np.ndarray  # (topics,) bool

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> FewShotModel:
        return cls(FewShotClassifier.from_arrays(select_key_prefix("classifier", arrays)), arrays["is_fitted"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        return add_key_prefix("classifier", self.classifier.to_arrays()) | {"is_fitted": self.is_fitted}

    def predict(self, features: DocumentFeatures) -> tuple[np.ndarray, np.ndarray]:
        """Return probabilities and labels, each (documents, topics)."""
        probabilities = self.classifier.predict_proba(features)
        return self._expand(probabilities), self._expand(self.classifier.decode_labels(probabilities))

    def predict_blend(
        self,
        features: DocumentFeatures,
        weight: float,
        ensemble_probabilities: np.ndarray,
        ensemble_thresholds: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Like `predict`, with the share `1 - weight` from the ensemble."""
        probabilities, labels = blend_predictions(
            weight,
            self.classifier.predict_proba(features),
            self.classifier.thresholds,
            ensemble_probabilities[:, self.is_fitted],
            ensemble_thresholds[self.is_fitted],
        )
        return self._expand(probabilities), self._expand(labels)

    def _expand(self, values: np.ndarray) -> np.ndarray:
        expanded = np.zeros((len(values), len(self.is_fitted)), values.dtype)
        expanded[:, self.is_fitted] = values
        return expanded


def fit_run_few_shot_model(request: FitRequest) -> tuple[DocumentFeatures, FewShotModel]:
    """Return the features of all the snapshot's documents, and a model of the labels in `request.train_mask`."""
    snapshot, collection = request.snapshot, request.run.collection
    topics_by_id = Topic.objects.in_bulk(request.topic_ids)
    topics = [topics_by_id[topic_id] for topic_id in request.topic_ids]
    positive = sparse.csc_array((snapshot.labels > snapshot.automatic).multiply(request.train_mask[:, None]))
    positive.eliminate_zeros()
    columns = select_suggestible_columns(topics, positive.sum(axis=0))
    topics = [topics[column] for column in columns]
    formula_texts = {
        active.topic.pk: active.text
        for active in list_active_formulas(collection, topics)
        if active.saved and not was_fitted_to_test(active, snapshot)
    }
    features = build_features(snapshot.document_set, request.run)
    descriptions = build_descriptions(collection, snapshot.document_set, request.run, topics, formula_texts)
    no_rejections = sparse.csc_array((len(features), len(columns)), dtype=bool)
    is_labelled = request.train_mask & (snapshot.automatic.sum(axis=1) == 0)
    labels = PartialLabels(positive[:, columns], no_rejections, is_labelled)
    classifier = FewShotClassifier.from_labels(features, descriptions, labels, single_label=request.is_single_label)
    return features, FewShotModel(classifier, np.isin(np.arange(len(snapshot.topic_ids)), columns))
