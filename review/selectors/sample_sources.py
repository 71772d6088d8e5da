"""The sets of updates that a sample check can start from: a search, a formula's matches, or suggestions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from django.db.models import TextChoices
from django.utils.translation import gettext as _

from corpus.label_updates import LabelUpdate
from corpus.models import Collection, Topic
from corpus.selectors.label_modes import is_single_label
from corpus.selectors.labels import get_current_labels
from formulas.selectors.formulas import get_active_formula
from formulas.selectors.search import search_documents
from review.selectors.suggestions import list_suggested_documents


class LabelOperation(TextChoices):
    ADD = "add"
    REMOVE = "remove"
    REPLACE = "replace"  # the topic becomes the document's only one


@dataclass(frozen=True)
class SampleSource:
    """One operation on many documents."""

    topic: Topic
    operation: str
    document_ids: list[int]
    origin: str  # says where the documents come from, in the user's language
    run_id: int | None = None

    @property
    def description(self) -> str:
        templates: dict[str, str] = {
            LabelOperation.ADD: _("Add “%(topic)s”: %(origin)s"),
            LabelOperation.REMOVE: _("Remove “%(topic)s”: %(origin)s"),
            LabelOperation.REPLACE: _("Make “%(topic)s” the only topic: %(origin)s"),
        }
        return templates[self.operation] % {"topic": self.topic.name, "origin": self.origin}

    def list_updates(self) -> list[LabelUpdate]:
        return build_operation_updates(self.topic, self.operation, ((pk, None) for pk in self.document_ids))


def build_operation_updates(
    topic: Topic, operation: str, versioned_ids: Iterable[tuple[int, int | None]]
) -> list[LabelUpdate]:
    """`versioned_ids` are pairs of a document's id and its expected version."""
    topics, exclusive = {topic.pk: operation != LabelOperation.REMOVE}, operation == LabelOperation.REPLACE
    return [LabelUpdate(pk, topics, version, exclusive=exclusive) for pk, version in versioned_ids]


def build_search_source(topic: Topic, operation: str, document_ids: list[int], query: str) -> SampleSource:
    origin = _("the search for %(query)s") % {"query": query} if query else _("a list of documents")
    return SampleSource(topic, operation, document_ids, origin)


def build_suggestion_source(
    collection: Collection, topic: Topic, min_probability: float, *, unlabelled: bool = False
) -> SampleSource:
    """With `unlabelled`, only the documents that no file or user has labelled."""
    document_ids, _probabilities = list_suggested_documents(collection, topic, min_probability)
    origin = _("suggestions with a chance of at least %(percent)s%%") % {"percent": f"{100 * min_probability:g}"}
    return _build_topic_source(collection, topic, document_ids, unlabelled, origin, collection.current_run_id)


def build_formula_source(collection: Collection, topic: Topic, *, unlabelled: bool = False) -> SampleSource:
    """The matches of the topic's active formula. `unlabelled` is as for `build_suggestion_source`."""
    document_ids = np.array(search_documents(collection, get_active_formula(collection, topic).formula), np.int64)
    return _build_topic_source(collection, topic, document_ids, unlabelled, _("the matches of its formula"))


def _build_topic_source(
    collection: Collection,
    topic: Topic,
    document_ids: np.ndarray,
    unlabelled: bool,
    origin: str,
    run_id: int | None = None,
) -> SampleSource:
    labels = get_current_labels(collection)
    mask = labels.document_set.make_mask(document_ids) & ~labels.get_label_mask(topic)
    mask &= ~labels.get_verified_mask(topic) & ~(labels.has_manual_labels & unlabelled)
    operation = LabelOperation.REPLACE if is_single_label(collection) else LabelOperation.ADD
    return SampleSource(topic, operation, labels.document_set.ids[mask].tolist(), origin, run_id)
