"""API operations that check a random sample of a set of documents, and label the rest automatically."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from ninja import Field, Router, Schema, Status

from corpus.api.common import SafeText, get_authorized_collection
from corpus.api.documents import DocumentOut, serialize_document
from corpus.models import Collection, Role
from corpus.selectors.automatic_labels import get_automatic_action_status
from corpus.selectors.topics import get_topic_by_name
from formulas.selectors.search import DocumentFilter, find_filter_ids
from review.acceptance_sampling import CONFIDENCE
from review.models.sample_checks import SampleCheck, Verdict
from review.selectors.sample_checks import get_sample_progress, get_sample_question
from review.selectors.sample_sources import (
    LabelOperation,
    SampleSource,
    build_formula_source,
    build_search_source,
    build_suggestion_source,
)
from review.services.sample_checks import (
    answer_sample_item,
    apply_sample_check,
    discard_sample_check,
    start_sample_check,
    undo_sample_check,
)
from rubricator.api.common import MAX_INT32, PathId, Problem, build_response_schemas, get_token_user
from rubricator.core.exceptions import UserError
from rubricator.submissions.services import run_once

router = Router(tags=["Review"])


class SampleCheckIn(Schema):
    topic: SafeText
    query: SafeText | None = Field(None, description="The set is the results of this search.")
    operation: LabelOperation = Field(LabelOperation.ADD, description="With `query`. `replace` leaves only the topic.")
    min_probability: float | None = Field(None, gt=0, le=1, description="The set is the topic’s suggestions.")
    formula: bool = Field(False, description="The set is the matches of the topic’s formula.")
    unlabelled: bool = Field(False, description="Only the unlabelled documents of the set.")


class RequestKeyIn(Schema):
    request_key: SafeText = Field(
        min_length=1, max_length=64, description="New for each request; the same for a retry."
    )


class SampleAnswerIn(RequestKeyIn):
    index: int = Field(ge=0, le=MAX_INT32)
    version: int = Field(ge=0, le=MAX_INT32, description="Of the document, as you read it.")
    verdict: Verdict = Field(description="`unsure` counts as wrong, and leaves the document as it is.")
    alternative: SafeText | None = Field(None, description="With `wrong`: the topic that fits instead.")


class SampleItemOut(Schema):
    index: int
    document: DocumentOut
    add: list[str]
    remove: list[str]


class SampleCheckOut(Schema):
    id: int
    description: str
    documents: int = Field(description="The size of the set, including the sample.")
    answered: int
    right: int
    lower_bound: float = Field(description="On the share of the unread documents that are right, whenever you stop.")
    confidence: float
    next: SampleItemOut | None = Field(description="The document to read.")
    action: int | None = Field(description="Its entry in the log, once it is applied.")
    labelled: int = Field(description="The documents that the action has changed so far.")
    pending: bool = Field(description="The action or its undo is still being applied.")
    undone: bool


_RESPONSES = build_response_schemas(SampleCheckOut) | {409: Problem}


@router.post(
    "/{collection_id}/sample-checks",
    response=_RESPONSES,
    operation_id="rubricator_api_reviewing_start_sample_check",
    summary="Start Sample Check",
    url_name="start_sample_check",
)
def start_check(request: HttpRequest, collection_id: PathId, body: SampleCheckIn) -> Any:
    """For editors. Give one of `query`, `min_probability` and `formula`. An open check of the same set is returned."""
    collection = get_authorized_collection(request, collection_id, Role.EDITOR)
    source, user = _build_source(collection, body), get_token_user(request)
    return serialize_sample_check(
        start_sample_check(
            collection, user, source.list_updates(), description=source.description, run_id=source.run_id
        )
    )


@router.get(
    "/{collection_id}/sample-checks/{check_id}",
    response=build_response_schemas(SampleCheckOut),
    operation_id="rubricator_api_reviewing_get_sample_check",
    summary="Get Sample Check",
    url_name="get_sample_check",
)
def get_check(request: HttpRequest, collection_id: PathId, check_id: PathId) -> Any:
    """For editors."""
    return serialize_sample_check(_get_check_or_404(request, collection_id, check_id))


@router.post(
    "/{collection_id}/sample-checks/{check_id}/discard",
    response=build_response_schemas(None, 204) | {409: Problem},
    operation_id="rubricator_api_reviewing_discard_sample_check",
    summary="Discard Sample Check",
    url_name="discard_sample_check",
)
def discard_check(request: HttpRequest, collection_id: PathId, check_id: PathId) -> Any:
    """For editors. Deletes a check that is not applied. The decisions of its sample stay."""
    discard_sample_check(_get_check_or_404(request, collection_id, check_id), get_token_user(request))
    return Status(204, None)


@router.post(
    "/{collection_id}/sample-checks/{check_id}/answers",
    response=_RESPONSES,
    operation_id="rubricator_api_reviewing_answer_sample_check",
    summary="Answer Sample Check",
    url_name="answer_sample_check",
)
def answer_check(request: HttpRequest, collection_id: PathId, check_id: PathId, body: SampleAnswerIn) -> Any:
    """For editors. Judges the check’s `next` document, and records that as your decision."""
    check = _get_check_or_404(request, collection_id, check_id)
    alternative_id = get_topic_by_name(check.collection, body.alternative).pk if body.alternative else None

    def record_answer() -> None:
        user = get_token_user(request)
        answer_sample_item(check, user, body.index, body.verdict, version=body.version, alternative_id=alternative_id)

    return _submit_write(request, check, body, record_answer)


@router.post(
    "/{collection_id}/sample-checks/{check_id}/apply",
    response=_RESPONSES,
    operation_id="rubricator_api_reviewing_apply_sample_check",
    summary="Apply Sample Check",
    url_name="apply_sample_check",
)
def apply_check(request: HttpRequest, collection_id: PathId, check_id: PathId, body: RequestKeyIn) -> Any:
    """For editors. Labels the unread documents automatically, as one action."""
    check = _get_check_or_404(request, collection_id, check_id)
    return _submit_write(request, check, body, lambda: apply_sample_check(check, get_token_user(request)).pk)


@router.post(
    "/{collection_id}/sample-checks/{check_id}/undo",
    response=_RESPONSES,
    operation_id="rubricator_api_reviewing_undo_sample_check",
    summary="Undo Sample Check",
    url_name="undo_sample_check",
)
def undo_check(request: HttpRequest, collection_id: PathId, check_id: PathId, body: RequestKeyIn) -> Any:
    """For editors. Undoes the automatic labels. The decisions of the sample stay."""
    check = _get_check_or_404(request, collection_id, check_id)
    return _submit_write(request, check, body, lambda: undo_sample_check(check, get_token_user(request)).pk)


def serialize_sample_check(check: SampleCheck) -> dict[str, Any]:
    progress, next_item = get_sample_progress(check), None
    status = get_automatic_action_status(check.action) if check.action else None
    if status is None and progress.next_index is not None:
        question = get_sample_question(check, progress.next_index)
        next_item = {
            "index": question.index,
            "document": serialize_document(question.document),
            "add": [topic.name for topic in question.added_topics],
            "remove": [topic.name for topic in question.removed_topics],
        }
    return {
        "id": check.pk,
        "description": check.description,
        "documents": check.document_count,
        "answered": progress.answered_count,
        "right": progress.right_count,
        "lower_bound": progress.lower_bound,
        "confidence": CONFIDENCE,
        "next": next_item,
        "action": check.action_id,
        "labelled": status.document_count if status else 0,
        "pending": bool(status and status.is_pending),
        "undone": bool(status and status.is_undone),
    }


def _get_check_or_404(request: HttpRequest, collection_id: int, check_id: int) -> SampleCheck:
    return get_object_or_404(get_authorized_collection(request, collection_id, Role.EDITOR).sample_checks, pk=check_id)


def _submit_write(request: HttpRequest, check: SampleCheck, body: RequestKeyIn, write: Callable[[], int | None]) -> Any:
    run_once(
        get_token_user(request), f"{check.collection_id}:{body.request_key}", [request.path, body.model_dump()], write
    )
    check.refresh_from_db()
    return serialize_sample_check(check)


def _build_source(collection: Collection, body: SampleCheckIn) -> SampleSource:
    if (body.query is not None) + (body.min_probability is not None) + body.formula != 1:
        raise UserError(_("Give exactly one of “query”, “min_probability” and “formula”."))
    topic = get_topic_by_name(collection, body.topic)
    if body.query is not None:
        document_ids = find_filter_ids(collection, DocumentFilter(body.query, unlabelled=body.unlabelled))
        return build_search_source(topic, body.operation, document_ids.tolist(), body.query)
    if "operation" in body.model_fields_set:
        raise UserError(_("“operation” goes only with “query”."))
    if body.min_probability is not None:
        return build_suggestion_source(collection, topic, body.min_probability, unlabelled=body.unlabelled)
    return build_formula_source(collection, topic, unlabelled=body.unlabelled)
