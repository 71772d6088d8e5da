"""The base models of the ensemble, and the order of their features.

To add one, add a module to `base_models` whose `BASE_MODELS` lists subclasses of `MultiOutputModel` or
`OneVsRestModel`. Ensembles that were stored without a new `OneVsRestModel` raise `IncompatibleModelError`.
"""

import pkgutil
from importlib import import_module

from classify.estimators.ensemble import base_models
from classify.estimators.ensemble.interfaces import BaseModel, MultiOutputModel, OneVsRestModel
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _


class IncompatibleModelError(UserError):
    """Stored arrays have another format, or other base models than the registered ones."""

    def __init__(self) -> None:
        super().__init__(_("The combined model was saved by another version of Rubricator. Retrain the collection."))


def _discover_base_models() -> list[type[BaseModel]]:
    modules = pkgutil.iter_modules(base_models.__path__, f"{base_models.__name__}.")
    models = [model for module in modules for model in import_module(module.name).BASE_MODELS]
    orders = [model.order for model in models]
    names = [feature.name for model in models for feature in model.features]
    if len(set(orders)) < len(orders) or len(set(names)) < len(names):
        raise ValueError(f"Base models must have distinct orders and feature names; {orders=}, {names=}")
    return sorted(models, key=lambda model: model.order)


_MODELS = _discover_base_models()
MULTI_OUTPUT_MODELS = tuple(model for model in _MODELS if issubclass(model, MultiOutputModel))
ONE_VS_REST_MODELS = {model.features[0].name: model for model in _MODELS if issubclass(model, OneVsRestModel)}

# The last axis of every `base_scores` array. In an array that an earlier release stored, it has a prefix of these.
FEATURES = tuple(feature for model in _MODELS for feature in model.features)
# The prefix that the combined classifier has: up to the last model that it fits.
_LAST_FITTED_ORDER = max(model.order for model in (*MULTI_OUTPUT_MODELS, *ONE_VS_REST_MODELS.values()))
FEATURE_NAMES = tuple(
    feature.name for model in _MODELS if model.order <= _LAST_FITTED_ORDER for feature in model.features
)
