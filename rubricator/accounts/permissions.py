"""Site-wide permissions. Roles in a collection are checked in `corpus.permissions`."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from rubricator.web.shortcuts import get_request_user


def require_site_admin(request: HttpRequest) -> None:
    if not get_request_user(request).is_superuser:
        raise PermissionDenied
