"""The comments that users left with their decisions and skips."""

from collections.abc import Iterator
from itertools import batched

from django.db.models import Exists, OuterRef

from corpus.models import Action, Collection, Decision, Document
from corpus.selectors.exports import Row, format_timestamp
from review.models import ReviewEvent
from rubricator.db.bulk import BATCH_SIZE, build_id_subquery

COMMENT_COLUMNS = ("id", "title", "comment", "who", "when", "how", "undone")
_SKIP = "skip"  # in the column `how`, which otherwise has the kind of action


def iter_comment_rows(collection: Collection) -> Iterator[Row]:
    """Yield a row for each comment on a document in use, oldest first. A copied action adds none."""
    actions = collection.actions.filter(kind__in=Action.REVIEW_KINDS, copy_of=None).exclude(comment="")
    active_copies = Action.objects.filter(Action.build_not_undone_filter("pk"), copy_of=OuterRef("action"))
    decisions = Decision.objects.filter(action__in=actions).annotate(
        is_active=Action.build_not_undone_filter("action") | Exists(active_copies)
    )
    fields = "action__at", "document", "action__comment", "action__user__username", "action__kind", "is_active"
    skips = ReviewEvent.objects.filter(collection=collection, action=None).exclude(comment="")
    comments = [
        *decisions.values_list(*fields).distinct(),
        *((*row, _SKIP, True) for row in skips.values_list("at", "document", "comment", "user__username")),
    ]
    for batch in batched(sorted(comments), BATCH_SIZE):
        documents = Document.objects.in_use(collection).filter(pk__in=build_id_subquery([row[1] for row in batch]))
        headings = {pk: heading for pk, *heading in documents.values_list("pk", "key", "content__title")}
        for at, document_id, comment, username, kind, is_active in batch:
            if document_id in headings:
                values = *headings[document_id], comment, username, format_timestamp(at), kind, not is_active
                yield dict(zip(COMMENT_COLUMNS, values, strict=True))
