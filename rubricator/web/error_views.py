"""Handlers for uncaught errors. They use neither the database nor the session."""

import sys

from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from rubricator.db.errors import is_disk_full, is_outage
from rubricator.web.middleware import API_PATH_PREFIX
from rubricator.web.shortcuts import make_text_response


def handle_server_error(request: HttpRequest) -> HttpResponse:
    """As `handler500`, this also receives errors from middleware, such as a failure to load the session."""
    error, reassurance = sys.exception() or Exception(), _("What you saved before is safe.")
    if is_disk_full(error):
        advice = _("Nothing more can be saved until the site’s administrator makes room.")
        return _make_error_response(request, 507, _("The server’s disk is full"), advice, reassurance)
    if is_outage(error):
        response = _make_error_response(
            request, 503, _("The database is not answering"), _("Try again in a moment."), reassurance
        )
        response["Retry-After"] = "5"
        return response
    return _make_error_response(
        request, 500, _("Something went wrong"), _("The server’s log has the cause."), reassurance
    )


def handle_bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        advice = _("Its administrator can set RUBRICATOR_URL to the address that people use.")
        return _make_error_response(request, 400, _("This site is not known by that name"), advice)
    if isinstance(exception, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        return _make_error_response(
            request, 400, _("That is too much at once"), _("Send less, or put it in one file or archive.")
        )
    return _make_error_response(request, 400, _("The request cannot be read"), _("Reload the page and try again."))


def _make_error_response(request: HttpRequest, status: int, heading: str, *messages: str) -> HttpResponse:
    advice = " ".join(messages)
    if request.path_info.startswith(API_PATH_PREFIX):
        return JsonResponse({"detail": f"{heading}. {advice}"}, status=status)
    if "HX-Request" in request.headers:
        return make_text_response(f"{heading}. {advice}", status)
    return HttpResponse(render_to_string("error.html", {"heading": heading, "advice": advice}), status=status)
