"""Queries over the action log."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby

from django.contrib.auth.models import User
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils.timezone import make_aware

from corpus.models import Action, Collection, Decision, Document, Topic
from corpus.selectors.topics import get_canonical_topics

BLIND_KINDS = (Action.Kind.SECOND_OPINION, Action.Kind.AUDIT)  # hidden, so that later assessors stay independent
EDITOR_KINDS = (Action.Kind.MERGE, Action.Kind.AUTOMATIC)  # only editors may undo them
UNDOABLE_KINDS = (*Action.REVIEW_KINDS, *EDITOR_KINDS)  # the kinds that the log offers to undo
MAX_DECISIONS_PER_ENTRY = 6


@dataclass
class LogEntry:
    """An action with the decisions that are visible to one user."""

    action: Action
    document_count: int
    decisions_by_document: list[tuple[Document, list[Decision]]]
    is_truncated: bool

    @property
    def is_blind(self) -> bool:
        return self.action.kind in BLIND_KINDS

    @property
    def needs_editor(self) -> bool:
        return self.action.kind in EDITOR_KINDS

    @property
    def can_be_undone(self) -> bool:
        return self.action.kind in UNDOABLE_KINDS and not hasattr(self.action, "undone_by")


def filter_actions(
    collection: Collection,
    *,
    user: User | None = None,
    topic: Topic | None = None,
    kind: str = "",
    since: date | None = None,
    until: date | None = None,
    reveal: bool = False,
) -> QuerySet[Action]:
    """Return the matching actions, newest first. `since` and `until` are inclusive.

    Unless `reveal` is set, filtering by `topic` excludes blind actions, since a match would disclose their answer.
    """
    related_fields = "user", "undoes__user", "undone_by__user", "copy_of", "imported", "merged", "into"
    actions = collection.actions.exclude(kind=Action.Kind.RECOMPUTATION).select_related(*related_fields)
    if user:
        actions = actions.filter(user=user)
    if kind:
        actions = actions.filter(kind=kind)
    if since:
        actions = actions.filter(at__gte=make_aware(datetime.combine(since, datetime.min.time())))
    if until:
        actions = actions.filter(at__lte=make_aware(datetime.combine(until, datetime.max.time())))
    if topic:
        topic_ids = [topic_id for topic_id, canonical in get_canonical_topics(collection).items() if canonical == topic]
        action_ids = Decision.objects.filter(topic__in=topic_ids).values("action")
        actions = actions.filter(Q(pk__in=action_ids) | Q(into__in=topic_ids)).exclude(
            kind__in=[] if reveal else BLIND_KINDS
        )
    return actions.order_by("-pk")


def filter_log_authors(collection: Collection) -> QuerySet[User]:
    """Return the users who have an action in the log, including former members."""
    return User.objects.filter(Exists(collection.actions.filter(user=OuterRef("pk")))).order_by("username")


def filter_visible_decisions(actions: Sequence[Action], *, reveal: bool) -> QuerySet[Decision]:
    """Return the decisions of `actions`. Unless `reveal` is set, omit audits, so that their samples stay hidden."""
    visible_actions = [action for action in actions if reveal or action.kind != Action.Kind.AUDIT]
    return Decision.objects.filter(action__in=visible_actions).order_by("pk")


def build_log_entries(
    actions: Sequence[Action], *, reveal: bool, decision_ids: Iterable[int] | None = None
) -> list[LogEntry]:
    """Build an entry for each action, with the decisions in `decision_ids` or, by default, its first few."""
    decisions = filter_visible_decisions(actions, reveal=reveal)
    if decision_ids is None:
        numbered = decisions.annotate(row_number=Window(RowNumber(), partition_by="action", order_by="pk"))
        decision_ids = numbered.filter(row_number__lte=MAX_DECISIONS_PER_ENTRY).values_list("pk", flat=True)
    decisions_by_action = defaultdict(list)
    selected = decisions.filter(pk__in=list(decision_ids)).select_related("topic", "document__content")
    for decision in selected.defer("document__content__text", "document__content__metadata_json"):
        decisions_by_action[decision.action_id].append(decision)
    count_rows = decisions.order_by().values_list("action").annotate(Count("document", distinct=True), Count("pk"))
    counts = {action: (document_count, decision_count) for action, document_count, decision_count in count_rows}
    entries = []
    for action in actions:
        document_count, decision_count = counts.get(action.pk, (0, 0))
        is_hidden = action.kind in BLIND_KINDS and not reveal
        groups = groupby(decisions_by_action[action.pk], lambda decision: decision.document)
        decisions_by_document = [(document, [] if is_hidden else list(group)) for document, group in groups]
        entries.append(
            LogEntry(
                action, document_count, decisions_by_document, decision_count > len(decisions_by_action[action.pk])
            )
        )
    return entries


def is_undone(action: Action) -> bool:
    return Action.objects.filter(undoes=action).exists()


def list_active_merges(collection: Collection) -> list[Action]:
    return list(collection.actions.filter(kind=Action.Kind.MERGE, undone_by=None).order_by("pk"))
