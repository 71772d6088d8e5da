"""API operation that classifies new texts."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Field, Router, Schema

from classify.methods.combined import COMBINED
from classify.methods.registry import METHODS
from classify.selectors.classification import classify_records
from corpus.api.common import SafeText, get_authorized_collection
from corpus.formats.record import Record
from corpus.models import Role
from rubricator.api.common import PathId, build_response_schemas
from rubricator.core.exceptions import UserError

MAX_BATCH_SIZE = 100  # documents; they are classified synchronously, within the request

router = Router(tags=["Learning"])


class NewDocument(Schema):
    id: SafeText | None = None
    title: SafeText = ""
    text: SafeText


class ClassifyIn(Schema):
    documents: list[NewDocument] = Field(min_length=1, max_length=MAX_BATCH_SIZE)
    method: SafeText = Field(COMBINED.name, json_schema_extra={"enum": [*METHODS]})


class ClassifiedOut(Schema):
    id: str
    labels: list[str] = Field(description="Likeliest first.")
    scores: dict[str, float] = Field(description="By topic; higher is likelier.")


@router.post(
    "/{collection_id}/classify",
    response=build_response_schemas(list[ClassifiedOut]),
    operation_id="rubricator_api_learned_classify_documents",
    summary="Classify Documents",
    url_name="classify_documents",
)
def classify_documents(request: HttpRequest, collection_id: PathId, body: ClassifyIn) -> Any:
    """An answer for each document, in their order. Nothing is kept."""
    collection = get_authorized_collection(request, collection_id, Role.ASSESSOR)
    if body.method not in METHODS:
        raise UserError(_("The method is one of %s.") % ", ".join(METHODS))
    records = [Record(document.text, document.title, document.id) for document in body.documents]
    return [
        {
            "id": prediction.key,
            "labels": [topic.name for topic in prediction.labels],
            "scores": {topic.name: round(score, 6) for topic, score in prediction.scores.items()},
        }
        for prediction in classify_records(collection, records, METHODS[body.method])
    ]
