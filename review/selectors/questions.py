"""Questions: the labels and suggested changes that a queue displays for one document."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _

from corpus.models import Collection, Document, Run, Topic
from corpus.selectors.label_modes import is_single_label
from corpus.selectors.topic_tree import get_implied_tree
from corpus.selectors.topics import get_canonical_topics
from corpus.topic_tree import FLAT_TREE, TopicTree
from review.models import DoubleCheck, ReviewEvent
from review.schemas import Answer, SuggestedChange, Support, TopicChoice
from review.selectors.agreement import get_answer_pairs
from review.selectors.assignments import find_resumable_document_id, get_recent_changes, restore_assigned_changes
from review.selectors.implied_changes import include_required_changes, suggest_missing_ancestors
from review.selectors.queues import QueueKind, ReviewQueue, list_open_skips, list_queue_double_checks
from review.selectors.ranking import get_run_ranking
from review.selectors.suspects import get_suspect, list_similar_document_ids
from review.selectors.violations import VIOLATIONS_QUEUE
from review.swaps import DEFAULT_THRESHOLD
from review.topic_choices import list_topic_choices, select_topic_choice
from rubricator.db.compiled import compile_query

MAX_SUGGESTIONS = 5  # not counting swap partners
MIN_RELATIVE_PROBABILITY = 0.25  # as a fraction of the top suggestion's probability
LOW_PROBABILITY_THRESHOLD = 0.1  # if the top change is below it, no other is suggested for a labelled document


@dataclass
class Question:
    """In a double check, every field but `document` has its value from before the first decision."""

    document: Document
    labelled: bool
    labels: list[Topic]
    suggestions: list[SuggestedChange]
    run: Run | None
    neighbour_ids: list[int]  # nearest first
    skips: list[ReviewEvent]  # only those with a comment
    double_check: DoubleCheck | None = None
    is_single_label: bool = False
    tree: TopicTree = FLAT_TREE  # from `get_implied_tree`

    @cached_property
    def choice(self) -> TopicChoice | None:
        """On a single-label collection, the suggested choice. Any later additions are its runners-up."""
        if not self.is_single_label:
            return None
        first_added = next((change.topic for change in self.suggestions if change.is_addition), None)
        return select_topic_choice(list_topic_choices(self.labels, self.suggestions, self.tree), first_added)

    @cached_property
    def specific_labels(self) -> list[Topic]:
        """`labels` without those that another implies."""
        specific_ids = self.tree.list_most_specific([topic.pk for topic in self.labels])
        return [topic for topic in self.labels if topic.pk in specific_ids]

    @property
    def suggested_topics(self) -> list[Topic]:
        return [change.topic for change in self.suggestions]

    @property
    def is_unlikely(self) -> bool:
        """Whether the run has suggestions, but none is preselected."""
        has_scores = any(change.support for change in self.suggestions)
        return has_scores and not any(change.is_default for change in self.suggestions)

    @property
    def has_likely_change(self) -> bool:
        return any(change.probability > DEFAULT_THRESHOLD for change in self.suggestions)


def get_question(queue: ReviewQueue, document: Document) -> Question:
    """The double check or dispute that `queue` has for `document`, or else a first review."""
    collection, double_check = queue.collection, None
    [(has_double_check, has_skip_comment)] = _fetch_review_flags(document.pk)
    if has_double_check:
        double_checks = list_queue_double_checks(queue).filter(document=document)
        double_check = double_checks.select_related("run", "first__user", "second__user").first()
    if double_check and queue.kind != QueueKind.DISPUTED:
        return load_double_check_question(collection, double_check, document)
    single_label, tree = is_single_label(collection), get_implied_tree(collection)
    if double_check:
        suggestions = _list_disputes(collection, double_check, document)
        # A dispute is one choice only if that covers every topic on which the reviewers differ.
        choices = list_topic_choices(document.topics, suggestions, tree)
        single_label &= any(len(choice.changes) == len(suggestions) for choice in choices)
    elif queue.kind == VIOLATIONS_QUEUE:
        suggestions, single_label = suggest_missing_ancestors(document.topics, tree), False
    else:
        changes = restore_assigned_changes(queue, document.pk, get_suspect(collection, document).changes)
        select_suggestions = _select_choice_suggestions if single_label else _select_suggestions
        suggestions = select_suggestions(document, changes, queue.select_topic(changes), tree)
    skips: list[ReviewEvent] = []
    if has_skip_comment:
        skips += list_open_skips(collection).filter(document=document).exclude(comment="").select_related("user")
    return Question(
        document=document,
        labelled=document.labelled,
        labels=document.topics,
        suggestions=suggestions,
        run=collection.current_run,
        neighbour_ids=list_similar_document_ids(collection, document),
        skips=skips,
        double_check=double_check,
        is_single_label=single_label,
        tree=tree,
    )


def find_resumable_run(queue: ReviewQueue) -> Run | None:
    """Return the earlier run whose question the user still has open, so that a new run does not change it on reload."""
    entries = get_recent_changes(queue)
    if not entries or entries[0]["run"] in (None, queue.collection.current_run_id):
        return None
    run = queue.collection.runs.filter(pk=entries[0]["run"]).first()
    return run if find_resumable_document_id(replace(queue, collection=pin_run(queue.collection, run))) else None


def find_answered_run(queue: ReviewQueue, event_id: int) -> Run | None:
    """Return the run whose suggestions the user answered in the event `event_id`, if its ranking is still stored.

    A later run may have learned that answer as verified, so it has no suggestions to display after an undo.
    """
    events = ReviewEvent.objects.filter(collection=queue.collection, user=queue.user, pk=event_id)
    run = Run.objects.filter(pk__in=events.values("action__run")).first()
    return run if get_run_ranking(run) else None


def rebuild_question(queue: ReviewQueue, document: Document, answer: Answer) -> Question:
    """The question that `answer` responds to, built from the run that was displayed."""
    if queue.kind != QueueKind.DISPUTED and answer.double_check_id:
        double_check = document.double_checks.filter(pk=answer.double_check_id).first()
        if double_check:
            return load_double_check_question(queue.collection, double_check, document)
    if answer.run_id != queue.collection.current_run_id:
        run = queue.collection.runs.filter(pk=answer.run_id or 0, published_at__isnull=False).first()
        queue = replace(queue, collection=pin_run(queue.collection, run))
    return get_question(queue, document)


def build_double_check(question: Question) -> DoubleCheck:
    """Serialize `question` as an unsaved `DoubleCheck` without `first`; the inverse of `load_double_check_question`."""
    return DoubleCheck(
        document=question.document,
        fingerprint=question.document.content.fingerprint,
        labelled=question.labelled,
        labels=[topic.pk for topic in question.labels],
        run=question.run,
        suggestions=[
            [change.topic.pk, change.probability, change.support and change.support.to_json()]
            for change in question.suggestions
        ],
        default_topics=[change.topic.pk for change in question.suggestions if change.is_default],
        neighbours=question.neighbour_ids,
        skips=[skip.pk for skip in question.skips],
    )


def load_double_check_question(collection: Collection, double_check: DoubleCheck, document: Document) -> Question:
    """Topics that were merged after the first decision are replaced by their canonical topics."""
    canonical_topics = get_canonical_topics(collection)
    labels = list(dict.fromkeys(canonical_topics[pk] for pk in double_check.labels if pk in canonical_topics))
    changes: dict[Topic, SuggestedChange] = {}
    is_reversed = False  # whether a merge has turned an addition into a removal, which clears every preselection
    for topic_id, probability, support in double_check.suggestions:
        if topic := canonical_topics.get(topic_id):
            change = changes.setdefault(topic, _load_change(topic, topic not in labels, probability, support))
            change.is_default |= topic_id in double_check.default_topics
            is_reversed |= change.is_addition == (topic_id in double_check.labels)
    for change in changes.values():
        change.is_default &= not is_reversed
        if is_reversed and change.support:
            change.support = change.support._replace(stage_probabilities=())
    neighbour_ids = double_check.neighbours
    return Question(
        document=document,
        labelled=double_check.labelled,
        labels=labels,
        suggestions=list(changes.values()),
        run=double_check.run,
        neighbour_ids=list_similar_document_ids(collection, document) if neighbour_ids is None else neighbour_ids,
        skips=list(ReviewEvent.objects.filter(pk__in=double_check.skips).select_related("user")),
        double_check=double_check,
        is_single_label=is_single_label(collection),
        tree=get_implied_tree(collection),
    )


def pin_run(collection: Collection, run: Run | None) -> Collection:
    """A copy of `collection` whose suggestions and learned formulas are those of `run`."""
    pinned = copy(collection)
    pinned.current_run = run
    return pinned


@compile_query
def _fetch_review_flags(document_id: int) -> QuerySet:
    """Return whether the document has any double check, and any skip with a comment. Few have either."""
    double_checks = DoubleCheck.objects.filter(document=OuterRef("pk"))
    skips = ReviewEvent.objects.filter(document=OuterRef("pk")).exclude(comment="")
    return Document.objects.filter(pk=document_id).values_list(Exists(double_checks), Exists(skips))


def _select_suggestions(
    document: Document, changes: list[SuggestedChange], topic: Topic | None, tree: TopicTree
) -> list[SuggestedChange]:
    """The most probable changes, each with its swap partner and what it implies. The change to `topic` comes first."""
    likely = [change for change in changes if change.probability >= MIN_RELATIVE_PROBABILITY * changes[0].probability]
    if document.labelled and changes and changes[0].probability < LOW_PROBABILITY_THRESHOLD:
        likely = likely[:1]
    changes = sorted(changes, key=lambda change: change.topic != topic)
    selected = [change for change in changes if change.topic == topic or change in likely][:MAX_SUGGESTIONS]
    partner_ids = {change.partner_topic_id for change in selected}
    selected = [change for change in changes if change in selected or change.topic.pk in partner_ids]
    return include_required_changes(selected, changes, tree)


def _select_choice_suggestions(
    document: Document, changes: list[SuggestedChange], topic: Topic | None, tree: TopicTree
) -> list[SuggestedChange]:
    """The changes of the best choice, or of the best one that changes `topic`, and then the runners-up."""
    choices = list_topic_choices(document.topics, changes, tree)
    if (choice := select_topic_choice(choices, topic) or select_topic_choice(choices)) is None:
        return []
    min_probability = max(MIN_RELATIVE_PROBABILITY * choice.probability, LOW_PROBABILITY_THRESHOLD)
    runners_up = [
        other.addition
        for other in choices[:MAX_SUGGESTIONS]
        if choice.addition and other.addition and other is not choice and other.probability >= min_probability
    ]
    selected = [*choice.changes, *(change for change in runners_up if change not in choice.changes)]
    return [
        replace(change, is_default=choice.is_default and change in choice.changes)
        for change in include_required_changes(selected, changes, tree)
    ]


def _load_change(topic: Topic, is_addition: bool, probability: float, support: Any) -> SuggestedChange:
    if isinstance(support, list):  # the legacy format: formatted sentences
        return SuggestedChange(topic, is_addition, probability, notes=support)
    return SuggestedChange(topic, is_addition, probability, support and Support.from_json(support))


def _list_disputes(collection: Collection, double_check: DoubleCheck, document: Document) -> list[SuggestedChange]:
    """A change, relative to the current labels and not preselected, for each topic on which the reviewers differ."""
    assert double_check.second
    canonical_topics, changes = get_canonical_topics(collection), []
    for topic_id, answers in get_answer_pairs(collection, double_check).items():
        if answers[0] != answers[1] and (topic := canonical_topics.get(topic_id)):
            notes = []
            for action, is_present in zip((double_check.first, double_check.second), answers, strict=True):
                template = _("%(name)s says it has this topic") if is_present else _("%(name)s says it has not")
                notes.append(template % {"name": action.user})
            changes.append(SuggestedChange(topic, topic not in document.topics, 0, notes=notes))
    return changes
