"""Signals about an action of kind `AUTOMATIC`. Each is sent in its transaction, under the collection's lock."""

from django.dispatch import Signal

automatic_labels_applied = Signal()  # arguments: action. After its last batch.
automatic_labels_undoing = Signal()  # arguments: action, user. A receiver may raise `UserError` to refuse the undo.
automatic_labels_undone = Signal()  # arguments: action. After the last batch of its undo.
