"""Recomputing documents after a change of the imports in use, of the merges or of the automatic labels.

The change commits immediately, with a `PendingChange` row. Its documents are then recomputed in short transactions, so
decisions wait for one batch at most. Recomputation is idempotent and includes concurrent decisions, so any worker can
resume from the row's cursor. Each batch appends an action that lists the documents for caches to reload.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from itertools import batched
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from corpus.models import (
    Action,
    AutomaticRemoval,
    Collection,
    Decision,
    Import,
    Label,
    PendingChange,
    Revision,
    StoredLabelPlan,
    Verification,
)
from corpus.selectors.jobs import IMPORT_JOB, RECOMPUTE_JOB, filter_open_label_jobs
from corpus.services.automatic_batches import record_automatic_decisions
from corpus.services.replay import rebuild_documents
from corpus.services.topic_visibility import refresh_topic_visibility
from corpus.signals import automatic_labels_applied, automatic_labels_undone
from rubricator.core.exceptions import UserError
from rubricator.jobs import queue
from rubricator.jobs.models import CLEANUP_PHASE

BATCH_DOCUMENTS = 250  # per transaction


def get_import_concurrency_key(collection: Collection) -> str:
    """Return the key that serializes a collection's imports, topic list imports and recomputations."""
    return f"import-{collection.pk}"


def require_idle(collection: Collection) -> None:
    """Raise `UserError` during an import or a recomputation, which need stable imports and merges.

    The caller holds the collection's lock.
    """
    kinds = set(filter_open_label_jobs(collection).values_list("kind", flat=True))
    if IMPORT_JOB in kinds:
        raise UserError(_("An import is running. Try again when it is done."))
    if kinds and collection.pending_changes.exists():
        raise UserError(_("An earlier change is still being applied to the documents. Try again when it is done."))


def begin_change(action: Action, *, changes_documents_version: bool = False) -> bool:
    """Record a pending change in the transaction of `action`. Apply it and return True if it fits in one batch."""
    change = PendingChange.objects.create(
        collection=action.collection, action=action, changes_documents_version=changes_documents_version
    )
    document_ids = _list_document_ids(change, limit=BATCH_DOCUMENTS + 1)
    if len(document_ids) > BATCH_DOCUMENTS:
        return False
    action.recomputed_ids = _rebuild_documents(change, document_ids)
    action.save(update_fields=["recomputed_ids"])
    _finish_change(change)
    return True


def apply_change(action: Action, *, changes_documents_version: bool = False) -> None:
    """Call `begin_change`, and start a job if the change exceeds one batch."""
    if not begin_change(action, changes_documents_version=changes_documents_version):
        _start_job(action.collection, action.user)


def resume_changes() -> None:
    """Start a job for each collection with pending changes and no open job, as after an upgrade or a failed job."""
    collection_ids = PendingChange.objects.values("collection")
    for collection in Collection.objects.filter(pk__in=collection_ids, deleted=False):
        with transaction.atomic():
            collection.lock()
            if collection.pending_changes.exists() and not filter_open_label_jobs(collection).exists():
                _start_job(collection, None)


def log_topic_renames(collection: Collection, topic_ids: Iterable[int]) -> None:
    """Append a hidden action for each topic, so that the change feed lists its documents. The caller holds the lock."""
    Action.objects.bulk_create(
        Action(collection=collection, kind=Action.Kind.RECOMPUTATION, into_id=topic_id) for topic_id in topic_ids
    )


def make_recompute_task(collection: Collection, phase: int, weight: float = 1) -> queue.Task:
    return queue.Task(
        "corpus.recompute_documents",
        {"collection_id": collection.pk},
        phase,
        gettext_noop("Updating documents"),
        weight,
    )


def complete_changes(
    collection_id: int,
    open_transaction: Callable[[], AbstractContextManager] = transaction.atomic,
    report_progress: Callable[[float], None] = lambda fraction: None,
) -> None:
    """Complete the collection's pending changes. Safe to run in several processes concurrently."""
    changes = PendingChange.objects.filter(collection=collection_id, collection__deleted=False)
    for change in list(changes.select_related("collection", "action__plan", "action__undoes").order_by("pk")):
        collection, document_ids = change.collection, _list_document_ids(change)
        change_row = changes.filter(pk=change.pk)
        for batch_index, batch in enumerate(batched(document_ids, BATCH_DOCUMENTS)):
            report_progress(batch_index * BATCH_DOCUMENTS / len(document_ids))
            with open_transaction():
                collection.lock()
                if not change_row.filter(cursor__lt=batch[-1]).update(cursor=batch[-1]):
                    continue  # another process is ahead
                if changed_ids := _rebuild_documents(change, list(batch)):
                    collection.actions.create(kind=Action.Kind.RECOMPUTATION, recomputed_ids=changed_ids)
        with open_transaction():
            collection.lock()
            if change_row.exists():
                _finish_change(change)


def _start_job(collection: Collection, user: User | None) -> None:
    # The cleanup step completes the change even if the job is cancelled or its first step fails.
    tasks = [make_recompute_task(collection, 0), make_recompute_task(collection, CLEANUP_PHASE)]
    queue.start_job(
        RECOMPUTE_JOB,
        tasks,
        scope=collection.pk,
        user=user,
        concurrency_key=get_import_concurrency_key(collection),
        priority=1,
    )


def _list_document_ids(change: PendingChange, limit: int | None = None) -> list[int]:
    """Return the affected ids after the cursor, ascending. The list is complete only if shorter than `limit`."""
    ids: set[int] = set()
    if change.action and change.action.kind == Action.Kind.AUTOMATIC:
        ids.update(pk for group in change.action.plan.groups for pk in group["documents"])
    for rows in _list_affected_rows(change):
        ids.update(rows.order_by().values_list("document", flat=True).distinct()[:limit])
    return sorted(pk for pk in ids if pk > change.cursor)


def _list_affected_rows(change: PendingChange) -> list[QuerySet]:
    action = change.action
    if action is None:
        decisions = Decision.objects.filter(action__collection=change.collection)
        return [Revision.objects.filter(imported__collection=change.collection), decisions]
    if action.kind == Action.Kind.IMPORT:
        return [Revision.objects.filter(imported=action.imported_id, changed_document=True)]
    if action.kind in Action.IMPORT_KINDS:
        return [Revision.objects.filter(imported=action.imported_id)]
    if action.kind == Action.Kind.MERGE:
        return [model.objects.filter(topic=action.merged_id) for model in (Label, Verification, AutomaticRemoval)]
    if action.kind == Action.Kind.AUTOMATIC:
        return []
    if action.undoes and action.undoes.kind == Action.Kind.AUTOMATIC:
        return [action.undoes.decisions.all()]
    # An undone merge. An affected document has either a label of the merge target or a decision on these topics.
    assert action.undo_data
    topic_ids = action.undo_data["topic_ids"]
    return [model.objects.filter(topic__in=topic_ids) for model in (Label, Decision)]


def _rebuild_documents(change: PendingChange, document_ids: list[int]) -> list[int]:
    if change.action and change.action.kind == Action.Kind.AUTOMATIC:
        document_ids = record_automatic_decisions(change.action, document_ids)
    is_import = change.action is not None and change.action.kind in Action.IMPORT_KINDS
    return rebuild_documents(change.collection, document_ids, cause=change.action if is_import else None)


def _finish_change(change: PendingChange) -> None:
    collection, action = change.collection, change.action
    if action and action.imported_id and action.kind == Action.Kind.WITHDRAWAL:
        # Done last, so that documents shared with other imports are never out of use.
        Import.objects.filter(pk=action.imported_id).update(state=Import.State.WITHDRAWN, withdrawal_pending=False)
    refresh_topic_visibility(collection)
    if change.changes_documents_version:
        collection.save_fields(documents_version=uuid4())
    PendingChange.objects.filter(pk=change.pk).delete()
    if action and action.kind == Action.Kind.AUTOMATIC:
        StoredLabelPlan.objects.filter(action=action).delete()
        automatic_labels_applied.send(Action, action=action)
    elif action and action.undoes and action.undoes.kind == Action.Kind.AUTOMATIC:
        automatic_labels_undone.send(Action, action=action.undoes)
