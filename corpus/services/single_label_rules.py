"""The rules that keep one topic on a document, for `corpus.services.decisions`. Callers hold the collection's lock."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from corpus.label_state import LabelState
from corpus.models import Action, Collection, Decision, Document, Label, LabelMode, Revision
from corpus.selectors.documents import load_label_states
from corpus.selectors.history import LogReplayer
from corpus.selectors.topic_tree import get_topic_tree
from rubricator.core.exceptions import UserError
from rubricator.db.bulk import BATCH_SIZE, build_id_subquery


class LabelModeError(UserError):
    """An action would leave a document with no topic or with several, under `LabelMode.SINGLE`."""


def is_single_label_enforced(collection: Collection) -> bool:
    """Reads the stored mode, which may have changed since `collection` was loaded."""
    return Collection.objects.filter(pk=collection.pk, label_mode=LabelMode.SINGLE).exists()


def validate_single_label(presence_by_topic: dict[int, bool], no_topic: bool, state: LabelState) -> None:
    """Raise `LabelModeError` if a decision on a document in `state` accepts several topics, or leaves none."""
    accepted_count = sum(presence_by_topic.values())
    if accepted_count > 1:
        raise LabelModeError(_("Each document of this collection has exactly one topic. Choose only one."))
    remaining_ids = [topic_id for topic_id in state.topic_ids if presence_by_topic.get(topic_id, True)]
    if not accepted_count and not remaining_ids and (no_topic or state.topic_ids):
        raise LabelModeError(_("Each document of this collection has exactly one topic. Choose the one that fits."))


@contextmanager
def guard_replay(collection: Collection, document_ids: Iterable[int]) -> Iterator[None]:
    """Raise `LabelModeError` if the block gives a document several topics, or removes the last one that a file gave.

    The caller's transaction must roll the block back.
    """
    if not is_single_label_enforced(collection):
        yield
        return
    documents, tree = Document.objects.in_use(collection), get_topic_tree(collection)
    old_states = load_label_states(documents, document_ids)
    yield
    for document_id, state in load_label_states(documents, old_states).items():
        has_lost_topic = old_states[document_id].topic_ids and state.labelled and not state.topic_ids
        if tree.count_most_specific(state.topic_ids) > 1 or (
            has_lost_topic and documents.get(pk=document_id).source_topics
        ):
            raise _build_replay_error(documents.get(pk=document_id))


def validate_unmerged_labels(collection: Collection, topic_ids: Iterable[int]) -> None:
    """Raise `LabelModeError` if a document has several topics, now that a merge is undone and its links are restored.

    `topic_ids` are the merge's target and the topics that it moved. It replays the log for the documents in their
    subtrees, since the stored labels may still await their recomputation.
    """
    if not is_single_label_enforced(collection):
        return
    has_events = [Exists(model.objects.filter(document=OuterRef("pk"))) for model in (Decision, Revision)]
    may_have_several = Q(source_topics__1__isnull=False) | has_events[0] | has_events[1]
    tree = get_topic_tree(collection)
    subtree_ids = list({pk for topic_id in topic_ids for pk in tree.list_subtree(topic_id)})
    document_ids = Label.objects.filter(topic__in=build_id_subquery(subtree_ids)).values("document")
    _validate_replay(collection, Document.objects.in_use(collection).filter(may_have_several, pk__in=document_ids))


def validate_undone_automatic_labels(action: Action) -> None:
    """Raise `LabelModeError` if a document of `action` has several topics, now that `action` is undone."""
    if not is_single_label_enforced(action.collection):
        return
    additions = Decision.objects.filter(action__kind__in=Action.REPLAYED_KINDS, present=True, exclusive=False)
    has_rows = [
        Exists(rows.filter(document=OuterRef("pk")))
        for rows in (additions, Revision.objects.filter(topics__1__isnull=False))
    ]
    may_have_several = Q(source_topics__1__isnull=False) | has_rows[0] | has_rows[1]
    documents = Document.objects.in_use(action.collection).filter(pk__in=action.decisions.values("document"))
    _validate_replay(action.collection, documents.filter(may_have_several))


def _validate_replay(collection: Collection, candidates: QuerySet[Document]) -> None:
    replayer, tree = LogReplayer(collection), get_topic_tree(collection)
    for ids in batched(candidates.values_list("pk", flat=True), BATCH_SIZE):
        documents = Document.objects.filter(pk__in=build_id_subquery(ids)).in_bulk()
        for document_id, history in replayer.load_histories(list(documents.values())).items():
            if tree.count_most_specific(replayer.replay_history(history).topic_ids) > 1:
                raise _build_replay_error(documents[document_id])


def _build_replay_error(document: Document) -> LabelModeError:
    message = _(
        "Each document of this collection has exactly one topic, and that would leave “%(id)s” with none or several. "
        "Choose its topic on its page instead."
    )
    return LabelModeError(message % {"id": document.key})
