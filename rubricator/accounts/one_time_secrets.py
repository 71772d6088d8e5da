"""Passing a new link or token across a redirect in a signed cookie, since the database stores only its digest."""

from base64 import urlsafe_b64encode
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.crypto import salted_hmac

from rubricator.accounts.selectors import find_link
from rubricator.submissions.views import get_request_key, submit_once
from rubricator.web.shortcuts import get_request_user

COOKIE_NAME = "rubricator-secret"
COOKIE_MAX_AGE = timedelta(minutes=10)


def issue_secret(request: HttpRequest, page_url: str, store: Callable[[str], object]) -> HttpResponse:
    """Call `store(secret)` once, and redirect to `page_url`, where `get_issued_secret` returns the secret.

    The secret is an HMAC of the request key, so a repeated request gets the same one even if the first response
    was lost. It travels in a cookie that is valid for this session and that page only.
    """
    message = f"{get_request_user(request).pk}:{get_request_key(request)}"
    secret = urlsafe_b64encode(salted_hmac(COOKIE_NAME, message, algorithm="sha256").digest()).decode().rstrip("=")

    def store_secret() -> None:
        store(secret)

    submit_once(request, store_secret)
    response = HttpResponseRedirect(page_url)
    options = {"max_age": COOKIE_MAX_AGE, "path": page_url, "secure": request.is_secure(), "samesite": "Strict"}
    response.set_signed_cookie(COOKIE_NAME, secret, _get_salt(request), httponly=True, **options)
    return response


def get_issued_secret(request: HttpRequest) -> str:
    """The secret last issued for this page, or an empty string. It may since have been used or revoked."""
    return request.get_signed_cookie(COOKIE_NAME, "", _get_salt(request), COOKIE_MAX_AGE) or ""


def get_link_context(request: HttpRequest) -> dict[str, Any]:
    """Context for accounts/_link.html: the link last issued on this page, unless it was used or replaced."""
    secret = get_issued_secret(request)
    link = find_link(secret)
    if link is None:
        return {}
    path = reverse("welcome", args=[secret])
    url = settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
    return {"invitee": link.user, "link": url}


def _get_salt(request: HttpRequest) -> str:
    return request.session.session_key or ""
