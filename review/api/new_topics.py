"""API operations that introduce a topic, list its candidates and complete it."""

from collections.abc import Iterator
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from corpus.api.common import SafeText, get_authorized_collection
from corpus.models import Role, Topic
from corpus.selectors.documents import load_document_headings
from corpus.selectors.topics import get_topic_by_name
from corpus.services.topic_completion import set_topic_completeness
from formulas.language.parser import MAX_LENGTH
from review.api.sample_checks import SampleCheckOut, serialize_sample_check
from review.selectors.candidates import get_topic_candidates
from review.services.new_topics import (
    MAX_EXAMPLE_COUNT,
    introduce_topic,
    plan_likely_labels,
    require_incomplete_topic,
    start_candidate_check,
    validate_new_topic,
)
from rubricator.api.common import Page, Paging, PathId, Problem, build_response_schemas, get_token_user

router = Router(tags=["New topics"])


class NewTopic(Schema):
    name: SafeText = Field(min_length=1, max_length=200)
    guideline: SafeText = Field("", max_length=10_000)
    formula: SafeText = Field("", max_length=MAX_LENGTH)
    examples: list[SafeText] = Field(
        [], max_length=MAX_EXAMPLE_COUNT, description="Documents that get its label, by id."
    )


class TopicReference(Schema):
    topic: SafeText = Field(description="Its name.")


class CompletenessIn(TopicReference):
    complete: bool


class CompletenessOut(Schema):
    topic: str
    complete: bool = Field(description="If false, a document that lacks the topic is unknown for it.")


class CandidateOut(Schema):
    id: str
    title: str
    version: int
    score: float = Field(description="The chance that it has the topic.")
    labels: list[str] | None = Field(description="Null if it is unlabelled.")


class CandidatePage(Page[CandidateOut]):
    accepted: int = Field(description="Documents that a person or a file gave the topic.")
    automatic: int = Field(description="Documents that got it automatically.")
    rejected: int
    likely: int = Field(description="Undecided documents with a score of at least 0.5.")
    expected: int = Field(description="The model’s rough guess at how many undecided documents have the topic.")


@router.post(
    "/{collection_id}/topics/new",
    response=build_response_schemas(CompletenessOut, 201),
    operation_id="rubricator_api_topics_add_topic",
    summary="Add Topic",
    url_name="add_topic",
)
def add_topic(request: HttpRequest, collection_id: PathId, body: NewTopic) -> Any:
    """For editors. In a collection that has labels already, the topic starts incomplete and has candidates at once."""
    collection = get_authorized_collection(request, collection_id, Role.EDITOR)
    validate_new_topic(collection, body.formula)
    topic = introduce_topic(
        collection,
        get_token_user(request),
        body.name,
        guideline=body.guideline,
        formula=body.formula,
        example_keys=body.examples,
    )
    return Status(201, _serialize_completeness(topic))


@router.get(
    "/{collection_id}/candidates",
    response=build_response_schemas(CandidatePage) | {409: Problem},
    operation_id="rubricator_api_topics_list_candidates",
    summary="List Candidates",
    url_name="list_candidates",
)
def list_candidates(
    request: HttpRequest,
    collection_id: PathId,
    page: Query[Paging],
    topic: SafeText = "",
    order: Literal["informative", "likely"] = "informative",
) -> Any:
    """The undecided documents of an incomplete topic. By default those that teach the most come first.

    Answer with Add Decision. Each decision changes the order, so ask for the first page again.
    409 means that the topic is complete.
    """
    collection = get_authorized_collection(request, collection_id, Role.ASSESSOR)
    require_incomplete_topic(incomplete_topic := get_topic_by_name(collection, topic))
    candidates = get_topic_candidates(collection, incomplete_topic)

    def serialize_page(document_ids: list[int]) -> Iterator[dict[str, Any]]:
        headings = load_document_headings(document_ids)
        for document_id in document_ids:
            key, title, version, labels = headings[document_id]
            score = round(candidates.get_probability(document_id), 4)
            yield {"id": key, "title": title, "version": version, "score": score, "labels": labels}

    document_ids = candidates.iter_likeliest_ids() if order == "likely" else candidates.iter_queued_ids()
    return page.paginate(document_ids, serialize_page) | {
        "accepted": candidates.accepted_count,
        "automatic": candidates.automatic_count,
        "rejected": candidates.rejected_count,
        "likely": len(candidates.likely_ids),
        "expected": candidates.expected_count,
    }


@router.post(
    "/{collection_id}/candidates/sample-check",
    response=build_response_schemas(SampleCheckOut, 201) | {409: Problem},
    operation_id="rubricator_api_topics_check_candidates",
    summary="Check Candidates",
    url_name="check_candidates",
)
def check_candidates(request: HttpRequest, collection_id: PathId, body: TopicReference) -> Any:
    """For editors. Starts a sample check of the likely candidates, after which they can be labelled automatically."""
    collection, user = get_authorized_collection(request, collection_id, Role.EDITOR), get_token_user(request)
    topic = get_topic_by_name(collection, body.topic)
    return Status(201, serialize_sample_check(start_candidate_check(topic, user, plan_likely_labels(topic))))


@router.post(
    "/{collection_id}/topics/completeness",
    response=build_response_schemas(CompletenessOut) | {409: Problem},
    operation_id="rubricator_api_topics_set_completeness",
    summary="Set Completeness",
    url_name="set_completeness",
)
def set_completeness(request: HttpRequest, collection_id: PathId, body: CompletenessIn) -> Any:
    """For editors. Once a topic is complete, a labelled document that lacks it counts as not having it."""
    topic = get_topic_by_name(get_authorized_collection(request, collection_id, Role.EDITOR), body.topic)
    set_topic_completeness(topic, get_token_user(request), is_complete=body.complete)
    return _serialize_completeness(topic)


def _serialize_completeness(topic: Topic) -> dict[str, Any]:
    return {"topic": topic.name, "complete": topic.is_complete}
