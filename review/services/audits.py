"""Blind audits: users relabel a random sample, and the fraction that differs estimates the remaining error rate."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from corpus.models import Action, Collection, Label
from corpus.models.documents import DOCUMENT_IN_USE
from corpus.selectors.log_follower import get_last_action_id
from corpus.selectors.snapshots import get_document_set
from corpus.selectors.topic_tree import get_implied_tree
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from review.models import Audit, AuditItem, AuditStratum
from review.proportions import Proportion
from review.reports.source_labels import replay_source_labels
from review.selectors.audits import (
    exclude_unknown_topics,
    get_audit_progress,
    get_just_completed_audit,
    get_last_answered_item,
    get_open_audit,
    get_resumable_audit,
    get_sampled_label_ids,
    list_pending_audit_items,
)
from review.selectors.outlook import design_audit
from rubricator.core.exceptions import ConflictError, UserError
from rubricator.db.bulk import build_id_subquery
from rubricator.submissions.services import check_version

MAX_AUDIT_SIZE = 5000
AUDIT_ASSIGNMENT_TIMEOUT = timedelta(minutes=15)  # after it, an unanswered item may be assigned to another user


@dataclass
class AuditStatus:
    """One user's position in the open audit."""

    item: AuditItem | None = None  # the assigned item
    progress: Proportion | None = None  # None if no audit is open
    previous_item: AuditItem | None = None  # the user's last answer, if it can be undone
    is_just_completed: bool = False  # see `get_just_completed_audit`


def start_audit(collection: Collection, user: User, size: int) -> Audit:
    """Draw a random sample of at most `size` labelled documents, stratified by their current scores."""
    collection.refresh_from_db()
    if (plan := design_audit(collection, size)) is None:
        raise UserError(_("There are no labelled documents to audit."))
    document_ids, design = plan
    rows = design.draw_sample(np.random.default_rng())
    sample_ids = document_ids[rows].tolist()
    with transaction.atomic():
        collection.lock()
        if get_open_audit(collection):
            raise UserError(_("An audit is already under way. Finish it, or end it early, before starting another."))
        audit = Audit.objects.create(collection=collection, last_action=get_last_action_id(collection), created_by=user)
        strata = [
            audit.strata.create(documents=document_ids[stratum_rows].tobytes(), size=len(stratum_rows))
            for stratum_rows in design.list_stratum_rows()
        ]
        labels, label_ids = Label.objects.filter(document__in=build_id_subquery(sample_ids)), defaultdict(list)
        for document_id, topic_id in labels.values_list("document", "topic"):
            label_ids[document_id].append(topic_id)
        AuditItem.objects.bulk_create(
            AuditItem(audit=audit, stratum=strata[index], document_id=document_id, label_ids=label_ids[document_id])
            for document_id, index in zip(sample_ids, design.stratum_indices[rows], strict=True)
        )
    return audit


@transaction.atomic
def end_audit(audit: Audit) -> None:
    """End `audit` early. `resume_audit` undoes this."""
    audit.collection.lock()
    if not _finish_audit(audit):
        raise ConflictError(_("That audit has already ended."))


@transaction.atomic
def resume_audit(audit: Audit) -> None:
    audit.collection.lock()
    if get_resumable_audit(audit.collection) != audit:
        raise ConflictError(_("That audit cannot be resumed: it is under way or complete, or a later one was started."))
    _reopen_audit(audit)


def advance_audit(collection: Collection, user: User) -> AuditStatus:
    """Assign `user` an item of the open audit, if one is available."""
    if (audit := get_open_audit(collection)) and (item := assign_audit_item(audit, user)):
        return AuditStatus(item, get_audit_progress(audit), get_last_answered_item(audit, user))
    if completed_audit := get_just_completed_audit(collection):
        return AuditStatus(previous_item=get_last_answered_item(completed_audit, user), is_just_completed=True)
    return AuditStatus()


@transaction.atomic
def assign_audit_item(audit: Audit, user: User) -> AuditItem | None:
    """The item already assigned to `user`, or else the first unassigned or expired one. None if none is pending.

    If others hold all pending items, the oldest assignment is taken over, so that an idle page delays nobody.
    """
    audit.collection.lock()
    items = list_pending_audit_items(audit)
    item = (
        items.filter(assignee=user).first()
        or items.filter(Q(assignee=None) | Q(assigned_until__lt=Now())).first()
        or items.order_by("assigned_until", "pk").first()
    )
    if item:
        audit.items.filter(pk=item.pk).update(assignee=user, assigned_until=Now() + AUDIT_ASSIGNMENT_TIMEOUT)
    else:
        _finish_audit(audit)  # the remaining documents were withdrawn
    return item


@transaction.atomic
def record_audit_answer(item: AuditItem, user: User, topic_ids: Iterable[int], version: str) -> None:
    """Record `topic_ids` as the document's complete label set. Only an item's first answer is accepted.

    `version` is the id of the displayed content: the labels are hidden, so a change to them is not a conflict.
    """
    collection = item.audit.collection
    collection.lock()
    item = AuditItem.objects.select_related("audit", "answer").get(pk=item.pk)
    if item.answer and item.answer.user == user:
        raise ConflictError(_("You have already labelled that document, so this answer was not counted."))
    if item.answer or item.audit.finished_at:
        raise ConflictError(
            _("Somebody else labelled that document first, so your answer was not counted.")
            if item.answer
            else _("The audit has ended, so your answer was not counted.")
        )
    message = _("This document changed while you were reading. Look again, then decide.")
    check_version(version, item.document.content_id, message)
    label_ids = set(Label.objects.filter(document=item.document_id).values_list("topic", flat=True))
    answer_ids = set(topic_ids)
    answer_ids.update(get_implied_tree(collection).list_missing_ancestors(answer_ids))
    rejected_ids = label_ids - exclude_unknown_topics(collection, answer_ids, label_ids)
    presence_by_topic = {topic_id: topic_id in answer_ids for topic_id in sorted(answer_ids | rejected_ids)}
    update = LabelUpdate(item.document_id, presence_by_topic, no_topic=not answer_ids)
    item.answer = record_decisions(collection, user, [update], kind=Action.Kind.AUDIT)
    source = replay_source_labels(collection, [item.document_id])[item.document_id]
    sampled_ids, source_ids = get_sampled_label_ids(item), set(source.topic_ids)
    item.wrong = exclude_unknown_topics(collection, answer_ids, sampled_ids) != sampled_ids
    is_wrong_in_source = exclude_unknown_topics(collection, answer_ids, source_ids) != source_ids
    item.wrong_in_source = is_wrong_in_source if source.labelled else None
    item.save()
    if not list_pending_audit_items(item.audit).exists():
        _finish_audit(item.audit)


@transaction.atomic
def undo_audit_answer(item: AuditItem, user: User, version: str) -> None:
    """Reassign the item to `user`, and reopen an audit that was just completed. `version` is the answer's action id."""
    collection = item.audit.collection
    collection.lock()
    item = AuditItem.objects.select_related("audit", "answer").get(pk=item.pk)
    if item.audit.finished_at and item.audit != get_just_completed_audit(collection):
        raise ConflictError(_("The audit has ended, so its answers stand."))
    if item.answer is None or item.answer.user != user or str(item.answer_id) != version:
        raise ConflictError(_("That was already undone, so nothing was changed."))
    undo_action(item.answer, user)
    _reopen_audit(item.audit)
    item.audit.items.filter(assignee=user, answer=None).update(assignee=None)
    item.audit.items.filter(pk=item.pk).update(
        answer=None, wrong=None, wrong_in_source=None, assignee=user, assigned_until=Now() + AUDIT_ASSIGNMENT_TIMEOUT
    )


def _finish_audit(audit: Audit) -> bool:
    """Return False if it was already finished."""
    is_updated = bool(Audit.objects.filter(pk=audit.pk, finished_at=None).update(finished_at=Now()))
    if is_updated:
        _exclude_withdrawn_documents(audit)
    return is_updated


def _exclude_withdrawn_documents(audit: Audit) -> None:
    """Restrict the strata and their items to the documents in use, since withdrawn ones could not be answered.

    This is frozen at the end: withdrawing the errors that the result lists must not bias the estimate.
    """
    document_set = get_document_set(Collection.objects.get(pk=audit.collection_id))
    for stratum in AuditStratum.objects.filter(audit=audit):
        if len(document_ids := np.frombuffer(stratum.documents, np.int64)):
            stratum.size = int(document_set.make_mask(document_ids).sum())
            stratum.save(update_fields=["size"])
            stratum.items.update(is_excluded=True)
            stratum.items.filter(DOCUMENT_IN_USE).update(is_excluded=False)


def _reopen_audit(audit: Audit) -> None:
    Audit.objects.filter(pk=audit.pk).update(finished_at=None)
