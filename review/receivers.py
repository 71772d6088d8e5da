"""Signal receivers that keep a split in step with its sample check."""

from typing import Any

from django.contrib.auth.models import User
from django.dispatch import receiver

from corpus.models import Action
from corpus.signals import automatic_labels_applied, automatic_labels_undoing, automatic_labels_undone
from review.models.sample_checks import SampleCheck
from review.models.topic_proposals import TopicProposal
from review.signals import sample_check_applying, sample_check_discarding
lazy from review.services import topic_splits


@receiver(sample_check_applying)
def begin_applying_split(check: SampleCheck, **kwargs: Any) -> None:
    for proposal in TopicProposal.objects.filter(sample_check=check):
        topic_splits.handle_split_applying(proposal)


@receiver(automatic_labels_applied)
def finish_applying_split(action: Action, **kwargs: Any) -> None:
    for proposal in TopicProposal.objects.filter(sample_check__action=action):
        topic_splits.handle_split_applied(proposal, action.user)


@receiver(automatic_labels_undoing)
def begin_undoing_split(action: Action, user: User, **kwargs: Any) -> None:
    for proposal in TopicProposal.objects.filter(sample_check__action=action):
        topic_splits.handle_split_undoing(proposal, user)


@receiver(automatic_labels_undone)
def finish_undoing_split(action: Action, **kwargs: Any) -> None:
    for proposal in TopicProposal.objects.filter(sample_check__action=action):
        topic_splits.handle_split_undone(proposal, Action.objects.get(undoes=action).user)


@receiver(sample_check_discarding)
def abandon_split(check: SampleCheck, user: User, **kwargs: Any) -> None:
    for proposal in TopicProposal.objects.filter(sample_check=check):
        topic_splits.handle_split_undoing(proposal, user)
        topic_splits.handle_split_undone(proposal, user)
