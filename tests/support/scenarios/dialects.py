"""A formula as a search engine's query."""

ROUTES_BY_MINIMUM_USER = {"editor": "formula-query"}


def visit_routes(walker):
    walker.post_partial("formula-query", formula="not пшеница*2", dialect="fts5")
