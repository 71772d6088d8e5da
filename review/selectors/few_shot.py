"""Fitting the few-shot classifier to a collection's current labels and topic descriptions."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from django.db.models import Max

from classify.estimators.ensemble.array_utils import iter_blocks
from classify.estimators.few_shot.acquisition import build_labelling_queue
from classify.estimators.few_shot.blending import blend_predictions
from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.convergence import Convergence, measure_convergence
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import PartialLabels, TopicDescriptions
from classify.run_settings import get_few_shot_weight
from classify.selectors.few_shot import build_features, describe_topics, select_suggestible_columns
from corpus.models import Action, Collection, Decision, Document, Run, Topic
from corpus.selectors.blobs import Arrays
from corpus.selectors.complete_labels import get_complete_labels
from corpus.selectors.labels import CurrentLabels, get_current_labels
from corpus.selectors.runs import get_run_snapshot
from corpus.selectors.topics import get_canonical_topics
from corpus.single_label import is_single_label_matrix
from formulas.models import SavedFormula
from review.ranking.suggestions import Suggestions
from review.selectors.feed import build_label_matrix
from review.selectors.questions import pin_run
from review.selectors.suggestions import CONVERGENCE_KEY, get_ensemble_suggestions
from rubricator.core.arrays import find_sorted_indices
from rubricator.core.cache import memoize
from rubricator.db.bulk import fetch_integer_columns

_BLOCK_CELL_COUNT = 5_000_000  # documents times topics
_CONVERGENCE_INTERVAL = 10  # labelled documents between measurements


def compute_description_digest(collection: Collection) -> str:
    """A digest of the few-shot classifier's inputs that change without an action in the log."""
    topics = Topic.objects.in_use(collection).order_by("pk").values_list("pk", "name", "guideline", "parent")
    last_formula = SavedFormula.objects.filter(topic__collection=collection).aggregate(last=Max("pk"))
    inputs = list(topics), last_formula, collection.thesaurus_id, collection.label_mode, collection.implies_parents
    return hashlib.blake2b(repr(inputs).encode(), digest_size=16).hexdigest()


@dataclass(eq=False)
class FewShotUpdate:
    """The current inputs of the few-shot classifier of `collection.current_run`."""

    collection: Collection
    run: Run
    labels: CurrentLabels
    description_digest: str

    @classmethod
    def from_run(cls, collection: Collection, run: Run, description_digest: str) -> FewShotUpdate:
        return cls(pin_run(collection, run), run, get_current_labels(collection), description_digest)

    def compute_digest(self) -> str:
        labels, digest = self.labels, hashlib.blake2b(self.description_digest.encode(), digest_size=16)
        arrays = labels.document_set.content_ids, labels.labelled, labels.automation, labels.labels.keys
        for array in (*arrays, labels.verified.keys, np.array(sorted(labels.incomplete_topic_ids))):
            digest.update(b"%d:%b" % (len(array), array.tobytes()))
        return digest.hexdigest()

    def compute_arrays(self) -> Arrays:
        """Return the serialized `Suggestions`, the most informative first, with the convergence of the labelling."""
        document_set, topic_ids = self.labels.document_set, self._topic_ids
        if not (len(topic_ids) and (is_unlabelled := ~self.labels.has_manual_labels).any()):
            no_rows = np.arange(0)
            return Suggestions.from_probabilities(topic_ids, no_rows, no_rows, np.zeros((0, 1), np.float32)).to_arrays()
        features, labels = build_features(document_set, self.run), self._build_partial_labels()
        descriptions = describe_topics(self.collection, self._topics)
        single_label = is_single_label_matrix(labels.positive[labels.is_labelled], self.collection.label_mode)
        single_label &= not self.collection.implies_parents
        model = FewShotClassifier.from_labels(features, descriptions, labels, single_label=single_label)
        queued_rows = build_labelling_queue(model, features, labels, ~self.labels.labelled).rows
        all_rows, blocks = np.concatenate([queued_rows, np.flatnonzero(is_unlabelled & self.labels.labelled)]), []
        for block in iter_blocks(len(all_rows), _BLOCK_CELL_COUNT // len(topic_ids)):
            rows = all_rows[block]
            probabilities = self._blend_with_ensemble(model, model.predict_proba(features.select_rows(rows)), rows)
            probabilities[labels.negative[rows].nonzero()] = 0
            if single_label:
                probabilities /= probabilities.sum(axis=1, keepdims=True) + 1e-9
            ids = document_set.ids[rows], document_set.content_ids[rows]
            blocks.append(Suggestions.from_probabilities(topic_ids, *ids, probabilities))
        arrays = Suggestions.concatenate(blocks).to_arrays()
        convergence = self._measure_convergence(features, descriptions, labels, single_label)
        return arrays | {CONVERGENCE_KEY: np.array(convergence, float)} if convergence else arrays

    @cached_property
    def _topics(self) -> list[Topic]:
        """By ascending id."""
        topics = get_canonical_topics(self.collection).items()
        complete_topics = [topic for topic_id, topic in topics if topic.pk == topic_id and topic.is_complete]
        label_counts = np.array([self.labels.labels.counts_by_topic[topic.pk] for topic in complete_topics])
        return [complete_topics[column] for column in select_suggestible_columns(complete_topics, label_counts)]

    @cached_property
    def _topic_ids(self) -> np.ndarray:
        return np.array([topic.pk for topic in self._topics], np.int64)

    def _build_partial_labels(self) -> PartialLabels:
        """An automatic label is an unknown cell, and so are the other undecided cells of its document."""
        labels, axes = get_complete_labels(self.collection), (self.labels.document_set.ids, self._topic_ids)
        return PartialLabels(
            positive=build_label_matrix(labels.labels - labels.automatic, *axes),
            negative=build_label_matrix(labels.verified - labels.labels, *axes),
            is_labelled=labels.labelled & (labels.automation == Document.Automation.NONE),
        )

    def _blend_with_ensemble(self, model: FewShotClassifier, probabilities: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`probabilities` is (rows, topics). Documents and topics that the ensemble has not scored keep theirs."""
        weight = get_few_shot_weight(self.run)
        if weight == 1 or not (current := get_ensemble_suggestions(self.run, self.labels.document_set)):
            return probabilities
        ensemble_rows, snapshot = current.rows_by_document[rows], get_run_snapshot(self.run)
        is_scored, columns = ensemble_rows >= 0, find_sorted_indices(snapshot.topic_ids, self._topic_ids)
        is_learned = (columns >= 0) & (snapshot.labels[np.flatnonzero(snapshot.train)].sum(axis=0) > 0)[columns]
        scored = current.suggestions.select_rows(ensemble_rows[is_scored]).to_matrix().toarray()[:, columns]
        thresholds = np.where(is_learned, model.thresholds, np.inf)
        probabilities[is_scored], _ = blend_predictions(
            weight, probabilities[is_scored], model.thresholds, scored, thresholds
        )
        return probabilities

    def _measure_convergence(
        self, features: DocumentFeatures, descriptions: TopicDescriptions, labels: PartialLabels, single_label: bool
    ) -> Convergence | None:
        """Measure it as of the last multiple of `_CONVERGENCE_INTERVAL` labelled documents, so that it is cached."""
        decisions = Decision.objects.active(Action.VERIFYING_KINDS).filter(action__collection=self.collection)
        document_ids, action_ids = fetch_integer_columns(decisions, "document", "action")
        indices, last_action_ids = (
            find_sorted_indices(self.labels.document_set.ids, document_ids),
            np.zeros(len(features), np.int64),
        )
        np.maximum.at(last_action_ids, indices[indices >= 0], action_ids[indices >= 0])
        rows = np.flatnonzero(labels.is_labelled)
        rows = rows[np.argsort(last_action_ids[rows], kind="stable")]
        rows = rows[: len(rows) - len(rows) % _CONVERGENCE_INTERVAL]
        earlier_labels = labels.exclude_rows(np.setdiff1d(np.arange(len(features)), rows))
        return _measure_convergence(features, descriptions, earlier_labels, rows, single_label, self.description_digest)


def _make_convergence_key(
    features: DocumentFeatures,
    descriptions: TopicDescriptions,
    labels: PartialLabels,
    rows: np.ndarray,
    single_label: bool,
    description_digest: str,
) -> tuple:
    return (
        features.space,
        np.array(labels.positive.nonzero()).tobytes(),
        rows.tobytes(),
        single_label,
        description_digest,
    )


@memoize(2, key=_make_convergence_key)
def _measure_convergence(
    features: DocumentFeatures,
    descriptions: TopicDescriptions,
    labels: PartialLabels,
    rows: np.ndarray,
    single_label: bool,
    description_digest: str,
) -> Convergence | None:
    """`description_digest` stands for `descriptions` in the cache key."""
    return measure_convergence(features, descriptions, labels, rows, single_label=single_label)
