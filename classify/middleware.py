"""Gives the errors of Annif's routes the statuses and media types of its specification."""

import json
import re
from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from rubricator.web.middleware import API_PATH_PREFIX
from rubricator.web.shortcuts import make_text_response

PROBLEM_MEDIA_TYPE = "application/problem+json"
MAX_REPORTED_ERRORS = 5

_ANNIF_PATH = re.compile(rf"{API_PATH_PREFIX}(?:$|(?:projects|vocabs|detect-language)(?:/|$))")


class AnnifProblemMiddleware(MiddlewareMixin):
    """A middleware rather than exception handlers, so that it also covers unknown routes and `handler500`."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        length = request.META.get("CONTENT_LENGTH", "")
        if _is_annif_request(request) and length.isdecimal() and int(length) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            return make_text_response(_("The request is over 2.5 MB, the limit for all but files."), 413)
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code < 400 or response.status_code == 413 or not _is_annif_request(request):
            return response
        status = HTTPStatus(400 if response.status_code == 422 else response.status_code)
        detail = _read_detail(response) or status.phrase
        response.status_code, response["Content-Type"] = status.value, PROBLEM_MEDIA_TYPE
        response.content = json.dumps(
            {"type": "about:blank", "title": status.phrase, "status": status, "detail": detail}
        )
        response["Content-Length"] = len(response.content)
        return response


def _is_annif_request(request: HttpRequest) -> bool:
    return bool(_ANNIF_PATH.match(request.path_info))


def _read_detail(response: HttpResponse) -> str | None:
    """Return the `detail` of a JSON error as text. For a validation error, it is a list of pydantic's errors."""
    if not response.get("Content-Type", "").startswith("application/json"):
        return None
    detail = json.loads(response.content)["detail"]
    if isinstance(detail, str):
        return detail
    # A location starts with the part of the request and the name of the handler's parameter.
    return "; ".join(
        f"{'.'.join(map(str, error['loc'][2:] or error['loc'][-1:]))}: {error['msg']}"
        for error in detail[:MAX_REPORTED_ERRORS]
    )
