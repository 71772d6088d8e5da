"""View decorators of the compression pages."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from classify.selectors.compression.model import ActiveCompressionModel
from corpus.models import Collection
from rubricator.core.exceptions import UserError

View = Callable[..., HttpResponse]


def require_compression_model(fallback_template: str) -> Callable[[View], View]:
    """Pass the `ActiveCompressionModel` after `collection`. Without one, render `fallback_template` with a `reason`."""

    def decorator(view: View) -> View:
        @wraps(view)
        def wrapper(request: HttpRequest, collection: Collection, **kwargs: Any) -> HttpResponse:
            try:
                active_model = ActiveCompressionModel.from_collection(collection)
            except UserError as error:
                return render(request, fallback_template, {"reason": str(error)})
            return view(request, collection, active_model, **kwargs)

        return wrapper

    return decorator
