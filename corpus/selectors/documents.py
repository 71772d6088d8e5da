"""Bulk reads of documents' headings and current labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched

from django.db.models import QuerySet
from django.db.models.functions import Substr

from corpus.label_state import LabelState
from corpus.models import Collection, Document, Label
from rubricator.db.bulk import BATCH_SIZE, build_id_subquery
from rubricator.db.compiled import compile_query

HEADING_BATCH_SIZE = 2000
OPENING_TEXT_LENGTH = 200  # characters


def select_opening_text(text_field: str) -> Substr:
    """Return an annotation with the start of a text, which stands for a missing title without loading the rest."""
    return Substr(text_field, 1, OPENING_TEXT_LENGTH)


def attach_labels(documents: list[Document]) -> list[Document]:
    """Load the labels and topics of a few `documents` with one compiled query, and return `documents`."""
    labels = _fetch_labels([document.pk for document in documents]) if documents else []
    for document in documents:
        document.attached_labels = [label for label in labels if label.document_id == document.pk]
    return documents


@compile_query
def _fetch_labels(document_ids: list[int]) -> QuerySet:
    return Label.objects.filter(document__in=build_id_subquery(document_ids)).select_related("topic")


def load_label_names(document_ids: Sequence[int]) -> dict[int, dict[int, str]]:
    """Return {document id: {topic id: name}} for the current labels, in label order."""
    label_names: dict[int, dict[int, str]] = defaultdict(dict)
    rows = Label.objects.filter(document__in=build_id_subquery(document_ids))
    for document_id, topic_id, name in rows.values_list("document", "topic", "topic__name"):
        label_names[document_id][topic_id] = name
    return label_names


def load_automatic_names(document_ids: Sequence[int]) -> dict[int, list[str]]:
    """Return the names of the automatic labels by document id, in label order."""
    names = defaultdict(list)
    labels = Label.objects.filter(document__in=build_id_subquery(document_ids), automatic=True)
    for document_id, name in labels.values_list("document", "topic__name"):
        names[document_id].append(name)
    return names


def load_document_headings(document_ids: Sequence[int]) -> dict[int, tuple[str, str, int, list[str] | None]]:
    """Return (key, title, version, label names) by document id. The names are None for an unlabelled document."""
    fields = ("pk", "key", "content__title", "version", "labelled", "main_topic")
    rows = list(Document.objects.filter(pk__in=build_id_subquery(document_ids)).values_list(*fields))
    label_names = load_label_names(document_ids)
    return {
        pk: (key, title, version, order_label_names(label_names[pk], main_topic_id) if labelled else None)
        for pk, key, title, version, labelled, main_topic_id in rows
    }


def filter_withdrawn_headings(collection: Collection) -> QuerySet[Document, tuple[int, str, str]]:
    """Return (id, key, title) for each individually withdrawn document."""
    return Document.objects.published(collection).filter(withdrawn=True).values_list("pk", "key", "content__title")


def order_label_names(names_by_id: dict[int, str], main_topic_id: int | None) -> list[str]:
    """Return the names with the main topic first."""
    if main_topic_id is None:
        return list(names_by_id.values())
    return [names_by_id[topic_id] for topic_id in sorted(names_by_id, key=lambda topic_id: topic_id != main_topic_id)]


def load_label_states(documents: QuerySet[Document], ids: Iterable[int]) -> dict[int, LabelState]:
    """Return the current state of each of `ids` that is in `documents`. Only the labels' values are loaded."""
    states: dict[int, LabelState] = {}
    fields = ("pk", "labelled", "main_topic", "version", "content", "automation", "labels__topic")
    for batch in batched(set(ids), BATCH_SIZE):
        rows = documents.filter(pk__in=batch).values_list(*fields)
        for pk, labelled, main_topic_id, version, content_id, automation, topic_id in rows.order_by("labels__pk"):
            if pk not in states:
                states[pk] = LabelState(
                    labelled, [], main_topic_id, version=version, content_id=content_id, stored_automation=automation
                )
            states[pk].topic_ids += [topic_id] if topic_id else []
    return states
