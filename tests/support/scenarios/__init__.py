"""A module for each feature, with what the tests of all routes need to know about the feature's routes.

A module defines `visit_routes(walker)` for `RouteWalker`. For `tests/test_access.py` it defines
`ROUTES_BY_MINIMUM_USER`, and optionally `POST_MINIMUM_USERS`, `JSON_BODIES` and `create_url_ids(collection, author)`.
"""

from importlib import import_module
from pkgutil import iter_modules


def list_scenario_modules():
    return [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
