"""API operations that list suspects and unlabelled documents, and record decisions."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from ninja import Field, Query, Router, Schema

from corpus.api.common import SafeText, get_authorized_collection
from corpus.api.documents import DocumentOut, serialize_document
from corpus.models import Collection, Document, Role
from corpus.selectors.runs import get_current_run
from corpus.selectors.topics import get_topic_by_name
from corpus.services.decisions import LabelUpdate
from formulas.selectors.search import find_query_ids
from review.schemas import Suspect
from review.selectors.exports import Row, iter_suspect_rows
from review.selectors.queue_scope import CandidateScope
from review.selectors.suspects import iter_suspects
from review.selectors.unlabelled import iter_unlabelled_ids, iter_unlabelled_rows
from review.services.decisions import submit_label_updates
from review.services.listings import mark_if_listed, record_listing
from rubricator.api.common import MAX_INT32, Page, Paging, PathId, Problem, build_response_schemas, get_token_user
from rubricator.core.exceptions import UserError
from rubricator.submissions.services import run_once

router = Router(tags=["Review"])


class ChangeOut(Schema):
    topic: str
    action: Literal["add", "remove"]
    probability: float
    reasons: list[str] | None = Field(None, description="Only if you ask for them.")


class SwapOut(Schema):
    remove: str
    add: str
    probability: float


class SuspectOut(Schema):
    id: str
    title: str
    version: int
    score: float = Field(description="The chance that any of its unsettled labels is wrong.")
    labels: list[str]
    changes: list[ChangeOut] = Field(description="Where a document has one topic, together they leave it exactly one.")
    swap: SwapOut | None = Field(description="The changes as one choice, if they replace the document’s only topic.")


class UnlabelledOut(Schema):
    id: str
    title: str
    version: int
    scores: dict[str, float] = Field(
        description="The chances of its likeliest topics, by name, likeliest first. Empty until it has been scored."
    )


class DecisionIn(Schema):
    document: SafeText = Field(description="Its id.")
    version: int = Field(ge=0, le=MAX_INT32, description="Of the document, as you read it.")
    request_key: SafeText = Field(
        min_length=1, max_length=64, description="New for each decision; the same for a retry."
    )
    topics: dict[SafeText, bool] = Field({}, max_length=200, description="Yes or no for each topic decided, by name.")
    main: SafeText | None = Field(None, description="A topic that is also to be the main one.")
    no_topic: bool = Field(False, description="An unlabelled document becomes labelled even if it gains no topic.")
    comment: SafeText = Field("", max_length=2000)


class DecisionOut(Schema):
    action: int = Field(description="Its entry in the log.")
    document: DocumentOut


@router.get(
    "/{collection_id}/suspects",
    response=build_response_schemas(Page[SuspectOut]),
    operation_id="rubricator_api_reviewing_list_suspects",
    summary="List Suspects",
    url_name="list_suspects",
)
def list_suspects(
    request: HttpRequest,
    collection_id: PathId,
    page: Query[Paging],
    topic: SafeText | None = None,
    reasons: bool = False,
    q: SafeText = "",
) -> Any:
    """Likeliest wrong first. Decisions change the order, so a client that decides asks for the first page again.

    `q` is a search, such as `desk:London`. Decisions on the documents that it lists do not calibrate the scores.
    """
    collection = get_authorized_collection(request, collection_id, Role.ASSESSOR)
    get_current_run(collection)  # raises `UserError` if the collection is untrained
    included_ids = find_query_ids(collection, q) if q.strip() else None
    topics = [get_topic_by_name(collection, topic)] if topic else []
    suspects = iter_suspects(collection, topics, included_ids=included_ids)

    def serialize_page(listed: list[Suspect]) -> Iterator[Row]:
        if included_ids is None:
            document_ids = [suspect.document_id for suspect in listed]
            record_listing(collection, get_token_user(request), document_ids, page.offset)
        return iter_suspect_rows(listed, collection if reasons else None)

    return page.paginate(suspects, serialize_page)


@router.get(
    "/{collection_id}/unlabelled",
    response=build_response_schemas(Page[UnlabelledOut]),
    operation_id="rubricator_api_reviewing_list_unlabelled",
    summary="List Unlabelled",
    url_name="list_unlabelled",
)
def list_unlabelled(
    request: HttpRequest, collection_id: PathId, page: Query[Paging], topic: SafeText | None = None, q: SafeText = ""
) -> Any:
    """Most informative first. Decisions change the order, so a client that decides asks for the first page again.

    With `topic`, only the documents for which it is suggested. `q` is a search, such as `desk:London`.
    """
    collection = get_authorized_collection(request, collection_id, Role.ASSESSOR)
    topics = [get_topic_by_name(collection, topic)] if topic else []
    scope = CandidateScope(collection, topics, set(), find_query_ids(collection, q) if q.strip() else None)
    return page.paginate(iter_unlabelled_ids(scope), partial(iter_unlabelled_rows, collection))


@router.post(
    "/{collection_id}/decisions",
    response=build_response_schemas(DecisionOut) | {409: Problem},
    operation_id="rubricator_api_reviewing_add_decision",
    summary="Add Decision",
    url_name="add_decision",
)
def add_decision(request: HttpRequest, collection_id: PathId, body: DecisionIn) -> Any:
    """Settles these topics of one document. Within seconds the order of the suspects follows.

    A decision on a document that was listed to you among the first suspects also calibrates their scores.

    If the collection’s label mode is `single`, a yes to one topic removes the other, and a decision that would leave
    none or several is refused.

    409 means that it has changed since `version`, or that you have sent `request_key` with another body. Nothing is
    saved then.
    """
    collection, user = get_authorized_collection(request, collection_id, Role.ASSESSOR), get_token_user(request)
    documents = Document.objects.published(collection).filter(key=body.document)
    document = get_object_or_404(documents)

    def submit_decision() -> int:
        updates = [_build_label_update(collection, document, body)]
        action = submit_label_updates(collection, user, updates, run_id=collection.current_run_id, comment=body.comment)
        mark_if_listed(action, user, document.pk)
        return action.pk

    action_id = run_once(user, f"{collection.pk}:{body.request_key}", body.model_dump(), submit_decision)
    return {"action": action_id, "document": serialize_document(documents.with_text_and_labels().get())}


def _build_label_update(collection: Collection, document: Document, body: DecisionIn) -> LabelUpdate:
    main_topic_id = get_topic_by_name(collection, body.main).pk if body.main else None
    presence_by_topic = {main_topic_id: True} if main_topic_id else {}
    for name, present in body.topics.items():
        if presence_by_topic.setdefault(get_topic_by_name(collection, name).pk, present) != present:
            raise UserError(_("The topic “%s” gets both a yes and a no.") % name)
    return LabelUpdate(document.pk, presence_by_topic, body.version, main_topic_id, body.no_topic)
