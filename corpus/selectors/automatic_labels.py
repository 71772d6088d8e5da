"""The state that automatic updates are checked against, and the progress of an automatic action."""

from collections.abc import Collection as SizedIterable
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import batched

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from corpus.label_state import LabelState
from corpus.models import Action, Collection, Decision, Document, PendingChange, Topic
from corpus.selectors.documents import load_label_states
from corpus.selectors.history import LogReplayer
from rubricator.core.exceptions import ConflictError
from rubricator.db.bulk import BATCH_SIZE, build_id_subquery
from rubricator.db.compiled import compile_query


@dataclass(frozen=True)
class AutomaticActionStatus:
    document_count: int  # changed by the action so far
    is_pending: bool  # batches of the action, or of its undo, remain
    is_undone: bool


def check_topics_in_use(collection: Collection, topic_ids: SizedIterable[int]) -> None:
    """Raise `ConflictError` unless all the distinct `topic_ids` are in use."""
    if len(_fetch_topics_in_use(collection.pk, list(topic_ids))) < len(topic_ids):
        raise ConflictError(_("That topic is no longer in use: it may have been merged into another."))


@compile_query
def _fetch_topics_in_use(collection_id: int, topic_ids: list[int]) -> QuerySet:
    topics = Topic.objects.in_use(Collection(pk=collection_id))
    return topics.filter(pk__in=build_id_subquery(topic_ids)).values_list("pk")


def load_decided_states(collection: Collection, document_ids: Iterable[int]) -> dict[int, LabelState]:
    """Like `load_label_states` for the documents in use, but those with decisions in the log are replayed."""
    states, replayer = load_label_states(Document.objects.in_use(collection), document_ids), LogReplayer(collection)
    decisions = Decision.objects.filter(document=OuterRef("pk"), action__kind__in=Action.REPLAYED_KINDS)
    for ids in batched(list(states), BATCH_SIZE):
        documents = list(Document.objects.filter(Exists(decisions), pk__in=build_id_subquery(ids)))
        for pk, history in replayer.load_histories(documents).items() if documents else ():
            states[pk] = replayer.replay_history(history)
            states[pk].content_id = history.content_id
    return states


def get_automatic_action_status(action: Action) -> AutomaticActionStatus:
    # `is_pending` is read first, so that a finished action has its final count.
    is_pending = PendingChange.objects.filter(Q(action=action) | Q(action__undoes=action)).exists()
    document_count = action.decisions.values("document").distinct().count()
    return AutomaticActionStatus(document_count, is_pending, Action.objects.filter(undoes=action).exists())
