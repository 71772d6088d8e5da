"""Signals about sample checks. Each is sent in its transaction, under the collection's lock."""

from django.dispatch import Signal

sample_check_applying = Signal()  # arguments: check, user. A receiver may raise `UserError` to refuse the action.
sample_check_discarding = Signal()  # arguments: check, user. Before the check is deleted.
