"""Template tags for the saved filters on the search page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django import template

from corpus.models import Collection
from formulas.selectors.search import DocumentFilter
from review.models.tasks import SavedFilter
from review.selectors.saved_filters import build_document_filter, list_saved_filters

register = template.Library()


class FilterLinks(NamedTuple):
    query_string: str  # of the displayed search
    saved: list[tuple[SavedFilter, str]]  # each saved filter, with its query string
    current: SavedFilter | None  # the saved filter that equals the displayed search


@register.simple_tag(name="filter_links")
def build_filter_links(collection: Collection, search_data: Mapping[str, Any]) -> FilterLinks:
    """`search_data` is the cleaned data of a `DocumentSearchForm`."""
    query_string = DocumentFilter.from_data(search_data).to_query_string()
    saved = [(item, build_document_filter(item).to_query_string()) for item in list_saved_filters(collection)]
    return FilterLinks(query_string, saved, next((item for item, other in saved if other == query_string), None))
