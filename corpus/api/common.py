"""Collection permissions and text sanitizing for API operations."""

from typing import Annotated

from django.http import HttpRequest
from pydantic import AfterValidator

from corpus.formats.validation import sanitize_text
from corpus.models import Collection, Role
from corpus.permissions import CollectionAccess, check_access
from rubricator.api.common import get_token_user

SafeText = Annotated[str, AfterValidator(sanitize_text)]  # PostgreSQL rejects NUL characters


def authorize_request(request: HttpRequest, collection_id: int, required_role: Role) -> CollectionAccess:
    """The API's counterpart of `require_role`. It sets `request.access` too, which middleware reads."""
    access = check_access(get_token_user(request), collection_id, required_role)
    request.access = access  # type: ignore[attr-defined]
    return access


def get_authorized_collection(request: HttpRequest, collection_id: int, required_role: Role) -> Collection:
    return authorize_request(request, collection_id, required_role).collection
