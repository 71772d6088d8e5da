"""API operation that starts a run."""

from typing import Any

from django.http import HttpRequest
from ninja import Router, Status

from corpus.api.common import get_authorized_collection
from corpus.api.jobs import JobOut
from corpus.models import Role
from review.services.training import request_retraining
from rubricator.api.common import PathId, build_response_schemas, get_token_user

router = Router(tags=["Collections"])


@router.post(
    "/{collection_id}/train",
    response=build_response_schemas(JobOut, 202),
    operation_id="rubricator_api_collections_train",
    summary="Train",
    url_name="train",
)
def train_collection(request: HttpRequest, collection_id: PathId) -> Any:
    """For admins. Answers with the job of a new run, or of the one in progress."""
    collection = get_authorized_collection(request, collection_id, Role.ADMIN)
    return Status(202, request_retraining(collection, get_token_user(request)).job)
