"""One topic's suspects as a list, for deciding many documents in one action."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from django.contrib.auth.models import User

from corpus.models import Collection, Document, Topic
from corpus.selectors.thesaurus import get_thesaurus
from formulas.selectors.formulas import get_active_formula
from formulas.selectors.highlights import HighlightedDocument
from review.schemas import BulkSelection, SuggestedChange, TopicChoice
from review.selectors.queues import list_ids_assigned_to_others
from review.selectors.suspects import iter_suspects, list_open_changes

PAGE_SIZE = 40


class BulkRow(NamedTuple):
    highlighted: HighlightedDocument
    change: SuggestedChange
    partner: SuggestedChange | None  # the other half of a swap
    choice: TopicChoice | None = None  # on a single-label collection, where it replaces `partner`

    @property
    def is_default(self) -> bool:
        return self.choice.is_default if self.choice else self.change.is_default


def list_bulk_rows(collection: Collection, topic: Topic, user: User) -> list[BulkRow]:
    """The top `PAGE_SIZE` suspects of `topic`, excluding the documents that are assigned to other users."""
    suspects = iter_suspects(collection, topic, excluded_ids=set(list_ids_assigned_to_others(collection, user)))
    choices = {suspect.document_id: suspect.choice for suspect in islice(suspects, PAGE_SIZE)}
    document_ids = list(choices)
    documents = Document.objects.with_text_and_labels().in_bulk(document_ids)
    open_changes = list_open_changes(collection, document_ids)
    formula, thesaurus = get_active_formula(collection, topic).formula, get_thesaurus(collection)
    rows = []
    for document_id in document_ids:
        changes_by_topic = {change.topic.pk: change for change in open_changes[document_id]}
        if change := changes_by_topic.get(topic.pk):
            highlighted = HighlightedDocument.from_snippet(documents[document_id], formula, thesaurus)
            choice = choices[document_id]
            partner = None if choice else changes_by_topic.get(change.partner_topic_id or 0)
            rows.append(BulkRow(highlighted, change, partner, choice))
    return rows


def list_unchanged_ids(collection: Collection, selections: Sequence[BulkSelection]) -> list[int]:
    """The ids of the selected documents that are still in use and at the version that was displayed."""
    displayed_versions = {selection.document_id: selection.version for selection in selections}
    documents = Document.objects.in_use(collection).filter(pk__in=list(displayed_versions))
    return [pk for pk, version in documents.values_list("pk", "version") if version == displayed_versions[pk]]
