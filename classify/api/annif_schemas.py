"""The requests and responses of Annif's API. The class names are public: they appear in the OpenAPI document."""

from datetime import datetime
from typing import Annotated, Any

from ninja import Field, Schema
from pydantic import BaseModel

from corpus.api.common import SafeText
from rubricator.api.common import MAX_INT32

MAX_BATCH_SIZE = 32
MAX_CANDIDATE_LANGUAGES = 5


class AnnifProblem(Schema):
    """Sent as `application/problem+json`."""

    type: str
    title: str
    status: int
    detail: str


def build_annif_responses(schema: Any, status: int = 200) -> dict[Any, Any]:
    """An operation's `response` argument. `classify.middleware` produces the errors."""
    return {status: schema, frozenset({400, 401, 403, 404, 503}): AnnifProblem}


class About(Schema):
    title: str
    version: str


class Vocabulary(Schema):
    vocab_id: str
    languages: list[str]
    size: int
    loaded: bool


class Vocabularies(Schema):
    vocabs: list[Vocabulary]


class Project(Schema):
    project_id: str
    name: str
    language: str
    backend: dict[str, str]
    vocab: Vocabulary
    vocab_language: str
    is_trained: bool
    modification_time: datetime | None
    metadata_fields: list[str]


class Projects(Schema):
    projects: list[Project]


class SuggestionOptions(Schema):
    limit: int = Field(10, ge=0, le=MAX_INT32)
    threshold: float = Field(0.0, ge=0, le=1)
    language: SafeText = Field("", description="Of the labels. Only the collection's is available.")


class SuggestionRequest(SuggestionOptions):
    text: SafeText
    metadata_title: SafeText = ""


# JSON bodies are plain pydantic models: a ninja `Schema` accepts any value, such as a string, as an object.
class BatchDocument(BaseModel):
    text: SafeText
    document_id: SafeText = ""
    metadata: dict[SafeText, SafeText] = Field({}, description="Only `title` is used.")


class Batch(BaseModel):
    documents: list[BatchDocument] = Field(max_length=MAX_BATCH_SIZE)


class Subject(Schema):
    uri: str
    label: str
    notation: str | None
    score: float = Field(ge=0, le=1)


class Suggestion(Schema):
    results: list[Subject]


class BatchSuggestion(Suggestion):
    document_id: str | None


class KnownSubject(BaseModel):
    uri: SafeText
    label: SafeText = ""


class IndexedDocument(BaseModel):
    text: SafeText = ""
    metadata: dict[SafeText, SafeText] = Field({}, description="`title` is the document's title.")
    subjects: list[KnownSubject] = Field([], description="Empty for no topic; absent for an unlabelled document.")


class LanguageQuery(BaseModel):
    text: SafeText
    languages: list[Annotated[str, Field(min_length=2, max_length=3)]] = Field(
        min_length=1, max_length=MAX_CANDIDATE_LANGUAGES
    )


class DetectedLanguage(Schema):
    language: str | None = Field(description="Null for any language that is not a candidate.")
    score: float = Field(ge=0, le=1)


class DetectedLanguages(Schema):
    results: list[DetectedLanguage]
