"""The editor's panel that shows a formula as a search engine's query."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from corpus.models import Collection, Role
from corpus.permissions import require_role
from formulas.dialects.registry import DIALECTS
from formulas.forms import FormulaDialectForm
from formulas.language.parser import FormulaError
from formulas.selectors.dialects import create_translator
from formulas.selectors.parsing import parse_user_formula
from rubricator.web.shortcuts import validate_form


@require_role(Role.EDITOR)
@require_POST
def show_query(request: HttpRequest, collection: Collection) -> HttpResponse:
    cleaned_data = validate_form(FormulaDialectForm(request.POST))
    try:
        formula = parse_user_formula(collection, cleaned_data["formula"])
    except FormulaError as error:
        return render(request, "formulas/_query.html", {"error": error})
    translation = create_translator(collection, cleaned_data["dialect"]).translate_formula(formula)
    query = translation.query
    context = {
        "error": None,
        "dialect": DIALECTS[cleaned_data["dialect"]],
        "translation": translation,
        "query": query if isinstance(query, str) else json.dumps(query, ensure_ascii=False),
    }
    return render(request, "formulas/_query.html", context)
