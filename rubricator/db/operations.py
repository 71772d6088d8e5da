"""Migration operations."""

from django.db.migrations import SeparateDatabaseAndState
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState


class AlterStateOnly(SeparateDatabaseAndState):
    """Apply `state_operations` to Django's model state, and run no SQL."""

    def __init__(self, state_operations: list[Operation]) -> None:
        super().__init__(state_operations=state_operations)

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        # Without the cached model classes, they are rendered once on next use, not again after every operation.
        vars(state).pop("apps", None)
        super().state_forwards(app_label, state)
