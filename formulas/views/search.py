"""Document search, with a formula as the query."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from corpus.models import Collection, Role
from corpus.permissions import get_document_or_404, require_role
from corpus.selectors.snapshots import get_document_set
from corpus.selectors.thesaurus import get_thesaurus
from formulas.forms import DocumentSearchForm, HighlightedTextForm
from formulas.language.parser import FormulaError
from formulas.selectors.diagnostics import highlight_syntax_error, list_unknown_terms
from formulas.selectors.highlights import HighlightedDocument
from formulas.selectors.parsing import parse_search_query
from formulas.selectors.search import (
    DocumentFilter,
    build_highlight_formula,
    find_filter_ids,
    find_snippet_by_key,
    list_snippets,
)
from rubricator.core.exceptions import UserError
from rubricator.web.shortcuts import is_partial_request, validate_form

PAGE_SIZE = 20


@require_role(Role.ASSESSOR)
def list_documents(request: HttpRequest, collection: Collection) -> HttpResponse:
    return render_documents(request, collection)


def render_documents(
    request: HttpRequest, collection: Collection, status: int = 200, **extra_context: Any
) -> HttpResponse:
    """Render the search in the query string: the page, or its results for htmx."""
    filters = validate_form(DocumentSearchForm(request.GET))
    key_match = find_snippet_by_key(collection, filters["q"])
    context: dict[str, Any] = {
        "filters": filters,
        "is_filtered": any(filters.values()),
        "document_count": len(get_document_set(collection)),
        "key_match": key_match,
        "results": [],
        "unknown_terms": [],
        "error": None,
        "error_segments": None,
        "topic_name": "",
        **extra_context,
    }
    try:
        context |= _build_results_context(collection, filters, request.GET.get("page"))
    except FormulaError as error:
        if not key_match:  # a document's key need not be a valid formula
            context |= {"error": error, "error_segments": highlight_syntax_error(filters["q"], error)}
    except UserError as error:
        context["error"] = error  # rendered with the form, to preserve the query
    template = "formulas/documents.html#results" if is_partial_request(request) else "formulas/documents.html"
    return render(request, template, context, status=status)


@require_role(Role.ASSESSOR)
def show_document_text(request: HttpRequest, collection: Collection, document_id: int) -> HttpResponse:
    cleaned_data = validate_form(HighlightedTextForm(request.GET))
    query, topic_ids = cleaned_data["q"], cleaned_data["topic"]
    formula = build_highlight_formula(collection, query, topic_ids)
    document = get_document_or_404(collection, document_id)
    highlighted = HighlightedDocument.from_full_text(
        document, formula, get_thesaurus(collection), cleaned_data["part"], q=query, topic=topic_ids
    )
    return render(request, "formulas/_full_text.html", {"highlighted": highlighted})


def _build_results_context(collection: Collection, filters: dict[str, Any], page_number: str | None) -> dict[str, Any]:
    thesaurus = get_thesaurus(collection)
    formula = parse_search_query(collection, filters["q"])
    document_ids = find_filter_ids(collection, DocumentFilter.from_data(filters))
    page = Paginator(document_ids, PAGE_SIZE).get_page(page_number)
    return {
        "formula": formula,
        "unknown_terms": list_unknown_terms(collection, formula) if filters["q"] else [],
        "page": page,
        "results": list_snippets(list(map(int, page)), formula, thesaurus),
    }
