"""The tables and columns that a backup contains."""

from django.db.migrations.state import ProjectState
from django.db.models import Field, Model

# These describe processes that no longer exist at restore time. Sessions also depend on SECRET_KEY.
EXCLUDED_TABLES = {"django_session", "jobs_message", "jobs_worker"}


def get_models_by_table(state: ProjectState) -> dict[str, type[Model]]:
    """The historical models of `state`, which match a database at that migration."""
    models = state.apps.get_models(include_auto_created=True)
    concrete_models = (model for model in models if model._meta.managed and not model._meta.proxy)
    return {model._meta.db_table: model for model in concrete_models if model._meta.db_table not in EXCLUDED_TABLES}


def get_fields_by_column(model: type[Model]) -> dict[str, Field]:

    return {str(field.column): field for field in model._meta.local_fields if field.concrete and not field.generated}
