"""The API of the Unlabelled queue."""

ROUTES_BY_MINIMUM_USER = {"assessor": "api:list_unlabelled"}


def visit_routes(walker):
    walker.get("api:list_unlabelled")
