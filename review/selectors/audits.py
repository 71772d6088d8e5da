"""The state and results of blind audits."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from corpus.models import Collection, Topic
from corpus.models.documents import DOCUMENT_IN_USE
from corpus.selectors.label_modes import is_single_label
from corpus.selectors.topics import get_canonical_topics
from review.models import Audit, AuditItem, AuditStratum
from review.proportions import Proportion
from review.sampling import StratifiedProportion, StratumCounts, restrict_to_subpopulation
from rubricator.core.translation import format_thousands

UNDO_WINDOW = timedelta(minutes=15)  # after completion; a later answer could be informed by the published result


@dataclass
class AuditResult:
    audit: Audit
    error_rate: StratifiedProportion  # the answer differs from the labels at the start of the audit
    source_error_rate: StratifiedProportion  # the answer differs from the source labels

    @property
    def summary(self) -> str:
        rate = self.error_rate
        counts = zip(("errors", "low", "high"), (rate.estimated_count, *rate.count_interval), strict=True)
        values = {name: format_thousands(count) for name, count in counts} | {
            "date": date_format(timezone.localtime(self.audit.created_at)),
            "population": format_thousands(rate.population_size),
        }
        if rate.total == rate.population_size:
            message = _("The audit of %(date)s read every document: %(errors)s of %(population)s had a wrong label.")
        else:
            message = _(
                "According to the audit of %(date)s, about %(errors)s of %(population)s documents had a wrong label "
                "(%(low)s to %(high)s, with 95%% confidence)."
            )
        return message % values


class Disagreement(NamedTuple):
    item: AuditItem
    rejected_topics: list[Topic]  # labels that the answer lacks
    added_topics: list[Topic]


def get_open_audit(collection: Collection) -> Audit | None:
    return Audit.objects.filter(collection=collection, finished_at=None).first()


def list_audit_results(collection: Collection) -> list[AuditResult]:
    """Finished audits, the latest first. An open audit is omitted: its totals would reveal each answer's outcome."""
    strata = AuditStratum.objects.filter(audit__collection=collection, audit__finished_at__isnull=False)
    is_included = Q(items__is_excluded=False)
    counted_strata = strata.defer("documents").annotate(
        wrong=Count("items", filter=is_included & Q(items__wrong=True)),
        answered=Count("items__wrong", filter=is_included),
        wrong_in_source=Count("items", filter=is_included & Q(items__wrong_in_source=True)),
        in_source=Count("items__wrong_in_source", filter=is_included),
    )
    results = []
    for audit, group in groupby(counted_strata.select_related("audit").order_by("-audit", "pk"), attrgetter("audit")):
        rows = list(group)
        counts = tuple(StratumCounts(row.size, row.answered, row.wrong) for row in rows)
        source_error_rate = restrict_to_subpopulation(counts, [(row.in_source, row.wrong_in_source) for row in rows])
        results.append(AuditResult(audit, StratifiedProportion(counts), source_error_rate))
    return [result for result in results if result.error_rate.total]


def find_audit_result(collection: Collection, audit_id: int) -> AuditResult | None:
    """None if the audit is open, has no answers or does not exist."""
    return next((result for result in list_audit_results(collection) if result.audit.pk == audit_id), None)


def list_wrong_items(audit: Audit) -> QuerySet[AuditItem]:
    """The items whose answer differs from the labels, with their documents and decisions prefetched."""
    items = audit.items.filter(wrong=True, is_excluded=False).select_related("document__content", "answer__user")
    return items.prefetch_related("answer__decisions", "document__labels__topic").order_by("pk")


def list_disagreements(collection: Collection, items: Iterable[AuditItem]) -> list[Disagreement]:
    """`items` are from `list_wrong_items`."""
    topics, disagreements = get_canonical_topics(collection), []
    for item in items:
        decisions = item.answer.decisions.all() if item.answer else ()
        answer_ids = [decision.topic_id for decision in decisions if decision.present and decision.topic_id]
        labels, answer = ({topics[pk] for pk in ids if pk in topics} for ids in (item.label_ids, answer_ids))
        disagreements.append(Disagreement(item, sorted(labels - answer, key=str), sorted(answer - labels, key=str)))
    return disagreements


def get_sampled_label_ids(item: AuditItem) -> set[int]:
    """`item.label_ids`, after the merges and deletions of topics since the audit started."""
    topics = get_canonical_topics(item.audit.collection)
    return {topics[topic_id].pk for topic_id in item.label_ids if topic_id in topics}


def exclude_unknown_topics(collection: Collection, answer_ids: set[int], label_ids: set[int]) -> set[int]:
    """Return the answer to compare with `label_ids`. Lacking an incomplete topic is no error.

    On a single-label collection such a topic displaces the answer's other topic, so the labels count as right.
    """
    topics = get_canonical_topics(collection)
    unknown_ids = {pk for pk in answer_ids - label_ids if pk in topics and not topics[pk].is_complete}
    if unknown_ids and unknown_ids == answer_ids and is_single_label(collection):
        return label_ids
    return answer_ids - unknown_ids


def list_pending_audit_items(audit: Audit) -> QuerySet[AuditItem]:
    return audit.items.filter(DOCUMENT_IN_USE, answer=None).order_by("pk")


def is_item_readable(item: AuditItem, user: User) -> bool:
    """Only assignees may read an item, so that the sample stays hidden. The last items can have several."""
    if item.assignee == user:
        return True
    pending_items = list_pending_audit_items(item.audit)
    return pending_items.filter(pk=item.pk).exists() and not pending_items.filter(assignee=None).exists()


def get_audit_progress(audit: Audit) -> Proportion:
    """Answered items, out of the answered and the pending ones."""
    answered = audit.items.exclude(answer=None).count()
    return Proportion(answered, answered + list_pending_audit_items(audit).count())


def get_resumable_audit(collection: Collection) -> Audit | None:
    """The latest audit, if it was ended early."""
    audit = collection.audits.order_by("pk").last()
    return audit if audit and audit.finished_at and list_pending_audit_items(audit).exists() else None


def get_just_completed_audit(collection: Collection) -> Audit | None:
    """The latest audit, if its last document was answered within `UNDO_WINDOW`."""
    audit = collection.audits.order_by("pk").last()
    if audit and audit.finished_at and timezone.now() - audit.finished_at < UNDO_WINDOW:
        return None if list_pending_audit_items(audit).exists() else audit
    return None


def get_last_answered_item(audit: Audit, user: User) -> AuditItem | None:
    return audit.items.filter(answer__user=user).order_by("answer").last()
