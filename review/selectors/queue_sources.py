"""The registry of review queues. To add one, list it in `QueueKind` and `QUEUE_SOURCES`, and link it in _nav.html."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from corpus.models import Collection
from review.selectors.queue_scope import CandidateScope
from review.selectors.suspects import iter_suspects
from review.selectors.unlabelled import build_unlabelled_context, count_unlabelled_documents, iter_unlabelled_ids
from review.selectors.violations import VIOLATIONS_QUEUE, build_violation_context, count_violations, iter_violation_ids


class QueueKind(TextChoices):
    SUSPECTS = "suspects", _("Suspects")
    UNLABELLED = "unlabelled", _("Unlabelled")
    SKIPPED = "skipped", _("Skipped")
    DISPUTED = "disputed", _("Disputed")
    VIOLATIONS = VIOLATIONS_QUEUE, _("Missing parents")


class QueueSource(NamedTuple):
    """The contents of a queue. Skips, double checks and assignments are handled by `review.selectors.queues`."""

    iter_ids: Callable[[CandidateScope], Iterator[int]]  # lazily, in assignment order
    count_documents: Callable[[Collection], int] | None = None  # for its tab, which loads it in a separate request
    header_template: str = ""  # included above the document, also if the queue is empty
    empty_template: str = ""  # explains an empty queue that has no filter
    build_context: Callable[[CandidateScope], dict[str, Any]] | None = None  # for both templates, on every answer


def _iter_suspect_ids(scope: CandidateScope) -> Iterator[int]:
    """A reviewed document's remaining suggestions are deferred until the next run has scored them again."""
    collection, topics, excluded_ids, included_ids = scope
    suspects = iter_suspects(
        collection, topics, excluded_ids=excluded_ids, included_ids=included_ids, include_reviewed=False
    )
    return (suspect.document_id for suspect in suspects)


QUEUE_SOURCES: dict[str, QueueSource] = {
    QueueKind.SUSPECTS: QueueSource(_iter_suspect_ids),  # no count, since it ranks every labelled document
    QueueKind.UNLABELLED: QueueSource(
        iter_unlabelled_ids,
        count_unlabelled_documents,
        header_template="review/queues/_unlabelled_header.html",
        build_context=build_unlabelled_context,
    ),
    QueueKind.VIOLATIONS: QueueSource(
        iter_violation_ids,
        count_violations,
        "review/queues/_violations_header.html",
        "review/queues/_violations_empty.html",
        build_violation_context,
    ),
}
