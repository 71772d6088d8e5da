"""Starting, answering, applying and discarding a sample check."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from corpus.label_updates import LabelPlan, LabelUpdate
from corpus.models import Action, Collection, Label, StoredLabelPlan
from corpus.services.automatic_labels import build_label_plan, create_automatic_action
from corpus.services.recomputation import apply_change
from review.models.sample_checks import SampleCheck, SampleItem, Verdict
from review.selectors.sample_checks import (
    MAX_SAMPLE_SIZE,
    MIN_SAMPLE_SIZE,
    SampleProgress,
    filter_answered_items,
    get_sample_progress,
)
from review.services.decisions import submit_label_updates, undo_review_action
from review.signals import sample_check_applying, sample_check_discarding
from rubricator.core.exceptions import ConflictError, UserError
from rubricator.submissions.services import check_version, compute_version


def start_sample_check(
    collection: Collection, user: User, updates: Sequence[LabelUpdate], **options: Any
) -> SampleCheck:
    """Call `build_label_plan`, then `create_sample_check` with `options`."""
    return create_sample_check(collection, user, build_label_plan(collection, updates), **options)


@transaction.atomic
def create_sample_check(
    collection: Collection,
    user: User,
    plan: LabelPlan,
    *,
    description: str,
    return_url: str = "",
    alternative_topic_ids: Sequence[int] = (),
    run_id: int | None = None,
) -> SampleCheck:
    """Store `plan` and draw its sample. An open check of an equal plan is returned, so that no sample is redrawn."""
    groups = plan.to_json()
    digest = compute_version(groups)
    collection.lock()
    if existing := collection.sample_checks.filter(action=None, plan_digest=digest).first():
        return existing
    check = collection.sample_checks.create(
        created_by=user,
        description=description,
        return_url=return_url,
        run_id=run_id,
        alternative_topic_ids=list(alternative_topic_ids),
        plan=StoredLabelPlan.objects.create(collection=collection, groups=groups),
        plan_digest=digest,
        document_count=len(plan),
    )
    sample = random.sample(list(plan.updates.values()), min(len(plan), MAX_SAMPLE_SIZE))
    SampleItem.objects.bulk_create(
        SampleItem(
            sample_check=check,
            index=index,
            document_id=update.document_id,
            topics=list(update.topics.items()),
            exclusive=update.exclusive,
        )
        for index, update in enumerate(sample)
    )
    return check


@transaction.atomic
def answer_sample_item(
    check: SampleCheck,
    user: User,
    index: int,
    verdict: str,
    *,
    version: int | None = None,
    alternative_id: int | None = None,
) -> None:
    """Record the verdict on the next item, and the user's decision that follows from it.

    `version` is the document's. `alternative_id` is the topic that fits instead, for the verdict `WRONG`.
    """
    if _lock_open_check(check).next_index != index:
        raise ConflictError(_("The sample’s answers changed while you were reading, so yours was not saved."))
    item = check.items.get(index=index)
    update = replace(item.update, version=version)
    if verdict == Verdict.WRONG:
        update = _build_rejection(check, update, alternative_id)
    item.verdict, item.action = verdict, None
    if verdict != Verdict.UNSURE and update.topics:
        item.action = submit_label_updates(check.collection, user, [update])
    item.save(update_fields=["verdict", "action"])


@transaction.atomic
def undo_sample_answer(check: SampleCheck, user: User, version: str) -> None:
    """Undo the last answer. `version` is `SampleProgress.version`."""
    progress = _lock_open_check(check, version)
    if not progress.answered_count:
        raise ConflictError(_("That was already undone, so nothing was changed."))
    item = check.items.get(index=progress.answered_count - 1)
    if item.action:
        undo_review_action(item.action, user)
    item.verdict, item.action = "", None
    item.save(update_fields=["verdict", "action"])


@transaction.atomic
def apply_sample_check(check: SampleCheck, user: User, version: str | None = None) -> Action:
    """Apply the updates of the unread documents as one automatic action. `version` is `SampleProgress.version`."""
    progress = _lock_open_check(check, version)
    if not progress.remaining_count:
        raise UserError(_("Every document has been read, so nothing is left to apply."))
    if not progress.can_apply:
        raise UserError(_("Read at least %(count)s documents of the sample first.") % {"count": MIN_SAMPLE_SIZE})
    sample_check_applying.send(SampleCheck, check=check, user=user)
    stored_plan = StoredLabelPlan.objects.get(pk=check.plan_id or 0)
    plan = stored_plan.parsed.exclude_documents(set(filter_answered_items(check).values_list("document", flat=True)))
    action = create_automatic_action(check.collection, user, plan, comment=check.description, run_id=check.run_id)
    check.action, check.plan = action, None
    check.save(update_fields=["action", "plan"])
    stored_plan.delete()
    check.items.filter(verdict="").delete()
    apply_change(action)
    return action


def undo_sample_check(check: SampleCheck, user: User) -> Action:
    """Undo the automatic action. The decisions of the sample stay."""
    if check.action is None:
        raise ConflictError(_("This check has not been applied, so there is nothing to undo."))
    return undo_review_action(check.action, user)


@transaction.atomic
def discard_sample_check(check: SampleCheck, user: User) -> None:
    """Delete a check that is not applied. The decisions of its sample stay."""
    _lock_open_check(check)
    sample_check_discarding.send(SampleCheck, check=check, user=user)
    StoredLabelPlan.objects.filter(pk=check.plan_id or 0).delete()
    SampleCheck.objects.filter(pk=check.pk).delete()


def _lock_open_check(check: SampleCheck, version: str | None = None) -> SampleProgress:
    check.collection.lock()
    if not SampleCheck.objects.filter(pk=check.pk, action=None).exists():
        raise ConflictError(_("This check has been applied or discarded, so nothing was saved."))
    progress = get_sample_progress(check)
    if version is not None:
        message = _("The sample’s answers changed after this page was opened. Look again, then retry.")
        check_version(version, progress.version, message)
    return progress


def _build_rejection(check: SampleCheck, update: LabelUpdate, alternative_id: int | None) -> LabelUpdate:
    """Reject the topics that `update` adds or, if it adds none, confirm those that it removes."""
    automatic_by_topic = dict(Label.objects.filter(document=update.document_id).values_list("topic", "automatic"))
    accepted_ids = [topic_id for topic_id, present in update.topics.items() if present]
    removed_ids = [pk for pk, present in update.topics.items() if not present and pk in automatic_by_topic]
    if [alternative_id] == accepted_ids:
        raise UserError(_("That is the topic that was proposed. Choose another, or say that it is right."))
    topics = {topic_id: False for topic_id in accepted_ids if automatic_by_topic.get(topic_id, True)}
    if alternative_id is None:
        return replace(update, topics=topics if accepted_ids else dict.fromkeys(removed_ids, True), exclusive=False)
    if alternative_id in check.alternative_topic_ids:
        topics |= dict.fromkeys(removed_ids, False)
    return replace(update, topics=topics | {alternative_id: True})
