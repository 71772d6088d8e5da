"""The root API: the apps' routers, the exception handlers and the reference page."""

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied, RequestDataTooBig, SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.urls import include, path
from django.utils.translation import gettext as _
from django.views.generic import TemplateView
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError

from rubricator.api.common import Bearer, TokenAsPassword
from rubricator.core.exceptions import ConflictError, UserError

# URL prefixes and the apps' routers, in the order of the OpenAPI schema.
ROUTERS = [
    ("/collections", "corpus.api.collections.router"),
    ("/collections", "corpus.api.imports.router"),
    ("/collections", "review.api.training.router"),
    ("/collections", "corpus.api.jobs.router"),
    ("/collections", "review.api.exports.router"),
    ("/collections", "review.api.formulas.router"),
    ("/collections", "classify.api.classification.router"),
    ("/collections", "formulas.api.search.router"),
    ("/collections", "review.api.suspects.router"),
    ("/collections", "review.api.sample_checks.router"),
    ("/collections", "review.api.new_topics.router"),
    ("", "classify.api.annif.router"),
]

api = NinjaAPI(
    title="Rubricator",
    version="1",
    description="Make a token on the API page, and send it as a bearer token or as a password. "
    "It has the roles of your account. Where no role is named, any member of the collection may ask.",
    auth=[Bearer(), TokenAsPassword()],
    docs_url=None,
    urls_namespace="api",
)
for prefix, router_path in ROUTERS:
    api.add_router(prefix, router_path)


def _build_error_response(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    return api.create_response(request, {"detail": detail}, status=status)


@api.exception_handler(UserError)
def handle_user_error(request: HttpRequest, error: Exception) -> HttpResponse:
    return _build_error_response(request, 409 if isinstance(error, ConflictError) else 400, str(error))


@api.exception_handler(PermissionDenied)
def handle_permission_denied(request: HttpRequest, error: Exception) -> HttpResponse:
    return _build_error_response(request, 403, _("Your role does not allow this."))


@api.exception_handler(AuthenticationError)
def handle_authentication_error(request: HttpRequest, error: Exception) -> HttpResponse:
    response = _build_error_response(request, 401, _("Send a valid token: “Authorization: Bearer TOKEN”."))
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(HttpError)
@api.exception_handler(MultiPartParserError)
@api.exception_handler(SuspiciousOperation)
def handle_malformed_request(request: HttpRequest, error: Exception) -> HttpResponse:
    if isinstance(error.__cause__ or error, RequestDataTooBig):
        return _build_error_response(request, 400, _("The request is over 2.5 MB, the limit for all but files."))
    return _build_error_response(request, getattr(error, "status_code", 400), str(error))


_patterns, _app_name, _namespace = api.urls
for _pattern in _patterns:
    assert _pattern.callback
    login_not_required(_pattern.callback)  # the API authenticates by token, not by session

urlpatterns = [
    path("v1/", include((_patterns, _app_name), _namespace)),
    path("docs/", login_not_required(TemplateView.as_view(template_name="api/docs.html")), name="api-docs"),
]
