"""The view side of `{% submission %}`."""

import hashlib
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.utils.translation import gettext as _

from rubricator.core.exceptions import UserError
from rubricator.submissions.services import release_key, run_once
from rubricator.web.shortcuts import get_request_user

_CSRF_FIELD = "csrfmiddlewaretoken"  # changes with the session, so it is no part of the payload


def submit_once[T](request: HttpRequest, write: Callable[[], T]) -> T:
    """`run_once` for a form. The payload is the URL with all fields and files."""
    return run_once(get_request_user(request), get_request_key(request), _get_payload(request), write)


def make_idempotent(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Run a POST to `view` once, in one transaction. A repeated request gets the same redirect.

    Any other response, such as a form with errors, leaves the request key unused.
    """

    @wraps(view)
    def call_view(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        response: HttpResponseBase | None = None

        def write() -> str | None:
            nonlocal response
            response = view(request, *args, **kwargs)
            return response.get("Location")

        user, request_key, payload = get_request_user(request), get_request_key(request), _get_payload(request)
        with transaction.atomic():
            location = run_once(user, request_key, payload, write)
            if location is None:
                release_key(user, request_key)
        return HttpResponseRedirect(cast(str, location)) if response is None else response

    return call_view


def get_request_key(request: HttpRequest) -> str:
    return _get_required_field(request, "request_key")


def get_posted_version(request: HttpRequest) -> str:
    return _get_required_field(request, "version")


def _get_required_field(request: HttpRequest, name: str) -> str:
    if value := request.POST.get(name):
        return value
    raise UserError(_("This page is out of date, so nothing was saved. Reload it, then retry."))


def _get_payload(request: HttpRequest) -> list[Any]:
    fields = {name: values for name, values in request.POST.lists() if name != _CSRF_FIELD}
    files = {name: [_hash_upload(upload) for upload in uploads] for name, uploads in request.FILES.lists()}
    return [request.get_full_path(), fields, files]


def _hash_upload(upload: UploadedFile) -> tuple[str | None, str]:
    digest = hashlib.file_digest(cast(Any, upload.file), "sha256").hexdigest()
    upload.seek(0)
    return upload.name, digest
