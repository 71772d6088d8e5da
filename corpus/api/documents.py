"""The representation of a document in the API."""

from typing import Any

from ninja import Field, Schema

from corpus.models import Document


class DocumentOut(Schema):
    id: str
    title: str
    text: str
    labels: list[str] | None = Field(description="Null if it is unlabelled.")
    automatic_labels: list[str] = Field(description="Those of the labels that nobody has read.")
    main: str | None
    split: Document.Split
    version: int
    metadata: dict[str, Any]


def serialize_document(document: Document) -> dict[str, Any]:
    content, topics = document.content, document.topics
    return {
        "id": document.key,
        "title": content.title,
        "text": content.text,
        "labels": [topic.name for topic in topics] if document.labelled else None,
        "automatic_labels": [topic.name for topic in topics if topic.pk in document.automatic_topic_ids],
        "main": next((topic.name for topic in topics if topic.pk == document.main_topic_id), None),
        "split": document.split,
        "version": document.version,
        "metadata": content.metadata,
    }
