"""The progress of a sample check, and its next question."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from django.db.models import Exists, OuterRef, QuerySet

from corpus.models import Action, Collection, Document, LabelMode, Topic
from corpus.selectors.topic_tree import get_implied_tree
from review.acceptance_sampling import compute_lower_bound
from review.models.sample_checks import SampleCheck, SampleItem, Verdict
from rubricator.submissions.services import compute_version

MIN_SAMPLE_SIZE = 10  # answers before the rest may be applied
MAX_SAMPLE_SIZE = 500


@dataclass(frozen=True)
class SampleProgress:
    document_count: int  # of the whole set
    verdicts: list[str]  # of the items before the first unanswered one

    @property
    def answered_count(self) -> int:
        return len(self.verdicts)

    @property
    def right_count(self) -> int:
        return self.verdicts.count(Verdict.RIGHT)

    @property
    def remaining_count(self) -> int:
        return self.document_count - self.answered_count

    @property
    def next_index(self) -> int | None:
        return self.answered_count if self.remaining_count and self.answered_count < MAX_SAMPLE_SIZE else None

    @property
    def can_apply(self) -> bool:
        return self.answered_count >= MIN_SAMPLE_SIZE and self.remaining_count > 0

    @cached_property
    def lower_bound(self) -> float:
        """On the fraction of the remaining updates that are right."""
        return compute_lower_bound([verdict == Verdict.RIGHT for verdict in self.verdicts], self.document_count)

    @property
    def lower_bound_percent(self) -> int:
        return math.floor(round(100 * self.lower_bound, 9))

    @property
    def max_error_count(self) -> int:
        return round((1 - self.lower_bound) * self.remaining_count)

    @property
    def version(self) -> str:
        return compute_version(self.verdicts)


@dataclass(frozen=True)
class SampleQuestion:
    """An item, with what its update would do to the document's current labels."""

    index: int
    document: Document
    added_topics: list[Topic]
    removed_topics: list[Topic]
    alternatives: list[tuple[int, Topic]]  # each with its number, which is the same for all items


def get_sample_progress(check: SampleCheck) -> SampleProgress:
    rows = filter_answered_items(check).order_by("index").values_list("index", "verdict")
    prefix = takewhile(lambda pair: pair[0] == pair[1][0], enumerate(rows))
    return SampleProgress(check.document_count, [verdict for _position, (_index, verdict) in prefix])


def filter_answered_items(check: SampleCheck) -> QuerySet[SampleItem]:
    return check.items.exclude(verdict="").filter(Action.build_not_undone_filter("action"))


def get_sample_question(check: SampleCheck, index: int) -> SampleQuestion:
    update = check.items.get(index=index).update
    document = Document.objects.with_text_and_labels().get(pk=update.document_id)
    topics = Topic.objects.filter(collection=check.collection_id).in_bulk(
        [*update.topics, *check.alternative_topic_ids]
    )
    accepted = [topics[topic_id] for topic_id, present in update.topics.items() if present]
    removed = [topics[topic_id] for topic_id, present in update.topics.items() if not present]
    if len(accepted) == 1 and (update.exclusive or check.collection.label_mode == LabelMode.SINGLE):
        kept_ids = {*update.topics, *get_implied_tree(check.collection).list_ancestors(accepted[0].pk)}
        removed += [topic for topic in document.topics if topic.pk not in kept_ids]
    numbered = enumerate((topics[pk] for pk in check.alternative_topic_ids), 1)
    alternatives = [(number, topic) for number, topic in numbered if topic.is_in_use and [topic] != accepted]
    return SampleQuestion(index, document, accepted, removed, alternatives)


def filter_open_checks(collection: Collection) -> QuerySet[SampleCheck]:
    """The checks that are not applied and have unread documents, newest first."""
    checks = collection.sample_checks.filter(action=None).select_related("created_by")
    last_items = SampleItem.objects.filter(Action.build_not_undone_filter("action"), sample_check=OuterRef("pk"))
    is_read = Exists(last_items.filter(index=OuterRef("document_count") - 1).exclude(verdict=""))
    return checks.exclude(is_read).order_by("-pk")


def find_open_topic_check(collection: Collection, topic: Topic) -> SampleCheck | None:
    """The newest open check of the topic's candidates, suggestions or formula matches."""
    return filter_open_checks(collection).filter(return_url=topic.get_absolute_url()).first()
