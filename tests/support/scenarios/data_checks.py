"""The routes of the report's data checks."""

ROUTES_BY_MINIMUM_USER = {"assessor": "report-outliers report-overlap report-fields"}


def visit_routes(walker):
    for name in ROUTES_BY_MINIMUM_USER["assessor"].split():
        walker.get(name)
