"""The decisions that a run's ranking learns from, with the origin of each."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from django.db.models import BigIntegerField, Exists, OuterRef, Q
from django.db.models.functions import Coalesce

from corpus.models import Action, Collection, Decision, Run, Topic, Verification
from corpus.selectors.runs import get_run_snapshot
from corpus.selectors.snapshots import DocumentSet, get_document_set
from corpus.selectors.topics import get_canonical_topics
from review.models import ListingAnswer, ReviewEvent
from review.ranking.feedback import OTHER_TOPICS, Feedback
from rubricator.core.arrays import find_indices
from rubricator.db.bulk import build_indicator, fetch_integer_columns
lazy from classify.methods.base import is_single_label_run

_FEEDBACK_KINDS = (*Action.VERIFYING_KINDS, Action.Kind.AUDIT)
# The product chose the document. A copy has the origin of its original; a second opinion always comes from a queue.
_IS_CALIBRATING = (
    Q(kind=Action.Kind.AUDIT)
    | Q(copy_of__kind=Action.Kind.SECOND_OPINION)
    | Exists(ReviewEvent.objects.filter(action=OuterRef("pk"), is_filtered=False))
    | Exists(ListingAnswer.objects.filter(action=Coalesce(OuterRef("copy_of"), OuterRef("pk"))))
)


class _Decisions(NamedTuple):
    """Active decisions, in the order of replay. Each field is (decisions,) int64."""

    document_ids: np.ndarray
    topic_ids: np.ndarray  # 0 for "no topic"
    content_ids: np.ndarray  # 0 in rows from releases that stored none
    was_present: np.ndarray
    is_present: np.ndarray
    positions: np.ndarray  # the id of the action, or of its original
    is_audit: np.ndarray
    is_calibrating: np.ndarray

    def select_rows(self, rows: np.ndarray) -> _Decisions:
        return _Decisions(*(column[rows] for column in self))


class _Axes(NamedTuple):
    """A cell is a flat index into a matrix of these documents by these topics."""

    document_set: DocumentSet
    topic_ids: np.ndarray  # ascending

    def find_cells(self, document_ids: np.ndarray, topic_ids: np.ndarray) -> np.ndarray:
        """The result is -1 where the document or the topic is absent."""
        rows, columns = find_indices(self.document_set.ids, document_ids), find_indices(self.topic_ids, topic_ids)
        return np.where((rows >= 0) & (columns >= 0), rows * len(self.topic_ids) + columns, -1)


def get_feedback(collection: Collection, run: Run, feed_content_ids: Iterable[np.ndarray] = ()) -> Feedback:
    """Return the feedback as of now, on the documents in use whose texts are ranked and that were given no new topic.

    `feed_content_ids` are the texts that were ranked after the run.
    """
    snapshot, decisions = get_run_snapshot(run), _fetch_decisions(collection)
    axes = _Axes(snapshot.document_set, snapshot.topic_ids)
    if collection.documents_version != run.documents_version:
        axes = _Axes(in_use := get_document_set(collection), snapshot.topic_ids)
        is_ranked = np.isin(in_use.content_ids, np.concatenate([snapshot.document_set.content_ids, *feed_content_ids]))
        decisions = decisions.select_rows(np.isin(decisions.document_ids, in_use.ids[is_ranked]))
    verifications = Verification.objects.filter(topic__collection=collection)
    document_ids, topic_ids, present = fetch_integer_columns(
        verifications, "document", "topic", build_indicator(present=True)
    )
    # The model would attribute a swap for a topic that the run has not learned to one of the run's other topics.
    learned_topic_ids = snapshot.topic_ids[np.diff(snapshot.labels.indptr) > 0]
    is_unlearned = (present == 1) & ~np.isin(topic_ids, learned_topic_ids)
    if is_unlearned.any() and not is_single_label_run(run):  # an incomplete topic then replaces no other
        incomplete_topics = Topic.objects.filter(collection=collection, is_complete=False)
        is_unlearned &= ~np.isin(topic_ids, list(incomplete_topics.values_list("pk", flat=True)))
    omitted_ids = document_ids[is_unlearned]
    decisions = decisions.select_rows(~np.isin(decisions.document_ids, omitted_ids))
    cells = axes.find_cells(document_ids, topic_ids)
    return _build_feedback(collection, axes, decisions, cells, cells[present == 1])


def get_snapshot_feedback(run: Run) -> Feedback:
    """Return the feedback as of the snapshot of `run`."""
    snapshot, decisions = get_run_snapshot(run), _fetch_decisions(run.collection, run.last_action)
    verified_cells, present_cells = (
        np.ravel_multi_index(matrix.nonzero(), matrix.shape)
        for matrix in (snapshot.verified, snapshot.verified.multiply(snapshot.labels))
    )
    axes = _Axes(snapshot.document_set, snapshot.topic_ids)
    return _build_feedback(run.collection, axes, decisions, verified_cells, present_cells)


def compute_feedback_digest(feedback: Feedback, other_inputs: str = "") -> str:
    return hashlib.blake2b(np.array(feedback, "<i8").tobytes() + other_inputs.encode(), digest_size=16).hexdigest()


def _fetch_decisions(collection: Collection, last_action_id: int | None = None) -> _Decisions:
    """Omit documents that were imported without labels: labelling one corrects no error."""
    actions = collection.actions.filter(kind__in=_FEEDBACK_KINDS)
    if last_action_id is not None:
        actions = actions.filter(pk__lte=last_action_id)
    # The actions' attributes are joined in NumPy, since a query would evaluate them again for every decision.
    action_ids, positions, is_audit, is_calibrating = fetch_integer_columns(
        actions.filter(Action.build_not_undone_filter("pk")),
        "pk",
        Coalesce("copy_of", "pk", output_field=BigIntegerField()),
        build_indicator(kind=Action.Kind.AUDIT),
        build_indicator(_IS_CALIBRATING),
    )
    decision_action_ids, *columns = fetch_integer_columns(
        Decision.objects.filter(action__in=actions, document__source_topics__isnull=False),
        "action",
        "document",
        Coalesce("topic", 0, output_field=BigIntegerField()),
        Coalesce("content", 0, output_field=BigIntegerField()),
        build_indicator(was_present=True),
        build_indicator(present=True),
    )
    action_rows = find_indices(action_ids, decision_action_ids)
    rows = np.flatnonzero(action_rows >= 0)
    rows = rows[np.argsort(positions[action_rows[rows]], kind="stable")]
    return _Decisions(
        *(column[rows] for column in columns), *np.array([positions, is_audit, is_calibrating])[:, action_rows[rows]]
    )


def _build_feedback(
    collection: Collection,
    axes: _Axes,
    decisions: _Decisions,
    verified_cells: np.ndarray,
    present_cells: np.ndarray,
) -> Feedback:
    """Reduce `decisions` to one entry per cell, ordered by its latest decision.

    A verified cell has the value that the replay of the log gave it, which accounts for merges and replaced texts.
    Any other cell counts only if an audit has answered it for the same text. An audited document also has an entry
    for `OTHER_TOPICS`, unless a sought-out decision corrected it.
    """
    canonical_ids = {topic_id: topic.pk for topic_id, topic in get_canonical_topics(collection).items()}
    topic_ids, topic_indices = np.unique(decisions.topic_ids, return_inverse=True)
    target_ids = np.array([canonical_ids.get(topic_id, -1) for topic_id in topic_ids.tolist()], np.int64)
    cells = axes.find_cells(decisions.document_ids, target_ids[topic_indices])
    topic_count = len(axes.topic_ids)
    content_ids = axes.document_set.content_ids
    is_audited = (decisions.is_audit == 1) & (find_indices(content_ids, decisions.content_ids) >= 0)
    audits = decisions.select_rows(is_audited)
    is_used = (cells >= 0) & (np.isin(cells, verified_cells) | is_audited)
    decisions, member_indices = decisions.select_rows(is_used), topic_indices[is_used]
    cells, first_rows, cell_indices = np.unique(cells[is_used], return_index=True, return_inverse=True)

    def pool_merged_topics(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(cells,) bool: whether `values` is true in the first of `rows` for any topic that is merged into the cell."""
        rows = rows[np.unique((cell_indices * len(topic_ids) + member_indices)[rows], return_index=True)[1]]
        return np.bincount(cell_indices[rows], values[rows], len(cells)) > 0

    audited_values = pool_merged_topics(decisions.is_present, np.flatnonzero(decisions.is_audit)[::-1])
    last_positions = np.zeros(len(cells), np.int64)
    np.maximum.at(last_positions, cell_indices, decisions.positions)
    feedback = Feedback(
        document_ids=decisions.document_ids[first_rows],
        topic_indices=cells % topic_count,
        was_present=pool_merged_topics(decisions.was_present, np.arange(len(cell_indices))),
        is_present=np.where(np.isin(cells, verified_cells), np.isin(cells, present_cells), audited_values),
        is_calibrating=decisions.is_calibrating[first_rows] == 1,
    )
    # Such an entry would calibrate as a confirmation of the labels that a sought-out decision had already corrected.
    is_sought_change = ~feedback.is_calibrating & (feedback.was_present != feedback.is_present)
    audits = audits.select_rows(~np.isin(audits.document_ids, feedback.document_ids[is_sought_change]))
    audited_ids, audit_rows = np.unique(audits.document_ids, return_index=True)
    other_topics = np.broadcast_arrays(audited_ids, OTHER_TOPICS, False, False, True)
    feedback = Feedback(*map(np.concatenate, zip(feedback, other_topics, strict=True)))
    positions = np.concatenate([last_positions, audits.positions[audit_rows]])
    return feedback.select_cells(np.argsort(positions, kind="stable"))
