"""The queue of documents that have a subtopic without one of its ancestors, where labels include parents."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from corpus.label_pairs import LabelPairs
from corpus.models import Collection, Topic
from corpus.selectors.labels import get_current_labels
from corpus.selectors.topic_tree import find_missing_ancestors, get_implied_tree
from corpus.selectors.topics import get_canonical_topics
from review.selectors.queue_scope import CandidateScope

VIOLATIONS_QUEUE = "violations"  # the value of its `QueueKind`


def get_missing_labels(collection: Collection) -> LabelPairs:
    """Return the (document, topic) pairs that the current labels imply but lack."""
    if not (tree := get_implied_tree(collection)):
        return LabelPairs(np.empty(0, np.int64))
    return find_missing_ancestors(get_current_labels(collection).labels, tree)


def count_violations(collection: Collection) -> int:
    """Count the documents."""
    return len(np.unique(get_missing_labels(collection).document_ids))


def list_missing_parents(collection: Collection) -> list[tuple[Topic, int]]:
    """Return each topic that documents lack, with their number, in descending order."""
    topics, counts = get_canonical_topics(collection), get_missing_labels(collection).counts_by_topic
    return [(topics[pk], count) for pk, count in counts.most_common() if pk in topics]


def iter_violation_ids(scope: CandidateScope) -> Iterator[int]:
    """Yield document ids, ascending. `scope.topics` selects by the missing topic."""
    missing = get_missing_labels(scope.collection)
    document_ids = missing.document_ids
    if scope.topics:
        document_ids = document_ids[np.isin(missing.topic_ids, [topic.pk for topic in scope.topics])]
    return (pk for pk in map(int, scope.select_included(np.unique(document_ids))) if pk not in scope.excluded_ids)


def build_violation_context(scope: CandidateScope) -> dict[str, Any]:
    return {"violation_count": count_violations(scope.collection)}
