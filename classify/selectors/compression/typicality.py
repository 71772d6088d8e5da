"""The members of each topic's cores, ranked by typicality: how well the rest of the core compresses them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from classify.estimators.compression.cores import list_core_candidates
from classify.selectors.compression.model import ActiveCompressionModel
from classify.selectors.compression.settings import get_core_choices
from corpus.models import Collection, Document, Topic
from corpus.selectors.labels import get_topic_sizes
from rubricator.core.cache import memoize

_RANKING_DTYPE = np.dtype([("row", np.int64), ("saving", float)])


class CoreMember(NamedTuple):
    """A document that was a candidate for the topic's cores in the run, or was pinned to them."""

    document_id: int
    saving_percent: float  # of its code length, saved by the rest of the topic's core
    in_word_core: bool
    in_exact_core: bool


class RankedDocument(NamedTuple):
    document: Document
    pinned: bool | None  # False: excluded; None: no editor's choice
    member: CoreMember


class CoreCounts(NamedTuple):
    """A topic's document counts, in the order of the columns on the cores page."""

    labelled: int
    word_core: int
    exact_core: int
    pinned: int
    excluded: int


@dataclass(eq=False)
class TopicCores:
    active_model: ActiveCompressionModel

    def get_sizes(self, topic: Topic) -> tuple[int, int]:
        """Return the sizes of the word model's core and of the archiver's core."""
        word_rows, exact_rows = self._get_core_rows(topic)
        return len(word_rows), len(exact_rows)

    def rank_documents(self, topic: Topic) -> np.ndarray:
        """Return a structured array of training `row` and `saving`, by descending saving."""
        return _rank_by_typicality(self.active_model, tuple(self.active_model.get_topic_columns(topic)))

    def list_members(self, topic: Topic, ranking: np.ndarray | None = None) -> list[CoreMember]:
        """`ranking` is a slice of `rank_documents`; by default, all of it."""
        ranking = self.rank_documents(topic) if ranking is None else ranking
        train_ids = self.active_model.snapshot.document_set.ids[self.active_model.classifier.train_mask_]
        rows = ranking["row"]
        fields = train_ids[rows], ranking["saving"], *(np.isin(rows, core) for core in self._get_core_rows(topic))
        return list(map(CoreMember, *(field.tolist() for field in fields), strict=True))

    def _get_core_rows(self, topic: Topic) -> list[np.ndarray]:
        """Return the training rows of the word model's core and of the archiver's core."""
        columns, empty_core = self.active_model.get_topic_columns(topic), np.zeros(0, np.int64)
        return [
            reduce(np.union1d, [cores[column] for column in columns] or [empty_core])
            for cores in (self._word_cores, self.active_model.classifier.exact_cores_)
        ]

    @cached_property
    def _word_cores(self) -> list[np.ndarray]:
        return self.active_model.classifier.word_model_.cores_


def count_core_documents(
    collection: Collection, cores: TopicCores, topics: Iterable[Topic]
) -> list[tuple[Topic, CoreCounts]]:
    topic_sizes, choices, rows = get_topic_sizes(collection), get_core_choices(collection), []
    for topic in topics:
        flags, core_sizes = list(choices[topic.pk].values()), cores.get_sizes(topic)
        rows.append(
            (topic, CoreCounts(topic_sizes.get(topic.pk, 0), *core_sizes, flags.count(True), flags.count(False)))
        )
    return rows


def list_ranking_ends(
    collection: Collection, cores: TopicCores, topic: Topic, offset: int, limit: int
) -> list[list[RankedDocument]]:
    """Return one page of the most typical half, descending, and one of the least typical half, ascending.

    Documents that are no longer in use are omitted.
    """
    ranking, choices = cores.rank_documents(topic), get_core_choices(collection)[topic.pk]
    midpoint = (len(ranking) + 1) // 2
    halves = ranking[:midpoint], ranking[midpoint:][::-1]
    pages = [cores.list_members(topic, half[offset : offset + limit]) for half in halves]
    document_ids = [member.document_id for members in pages for member in members]
    documents = Document.objects.in_use(collection).with_text_and_labels().in_bulk(document_ids)
    return [
        [
            RankedDocument(documents[member.document_id], choices.get(member.document_id), member)
            for member in members
            if member.document_id in documents
        ]
        for members in pages
    ]


@memoize(100, key=lambda active_model, columns: (active_model.run.pk, active_model.run.created_at, columns))
def _rank_by_typicality(active_model: ActiveCompressionModel, columns: tuple[int, ...]) -> np.ndarray:
    """With several `columns`, after a merge, each document gets its maximum saving."""
    snapshot, classifier = active_model.snapshot, active_model.classifier
    train_rows = np.flatnonzero(classifier.train_mask_)
    candidates = list_core_candidates(snapshot.labels[train_rows], snapshot.main_columns[train_rows])
    column_rankings = [np.zeros(0, _RANKING_DTYPE)]
    for column in columns:
        rows = np.union1d(candidates[column], classifier.exact_cores_[column])
        typicality = classifier.word_model_.rank_by_typicality(column, rows)
        column_rankings.append(np.rec.fromarrays([typicality.rows, typicality.savings], _RANKING_DTYPE))
    ranking = np.concatenate(column_rankings)
    ranking = ranking[np.argsort(-ranking["saving"], kind="stable")]
    return ranking[np.sort(np.unique(ranking["row"], return_index=True)[1])]
