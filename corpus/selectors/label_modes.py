"""Whether a collection behaves as single-label: suggestions and predictions then give exactly one topic."""

import numpy as np

from corpus.models import Collection, LabelMode
from corpus.selectors.complete_labels import CompleteLabels, get_complete_labels
from corpus.selectors.labels import CurrentLabels
from corpus.selectors.snapshots import Snapshot
from corpus.selectors.topic_tree import drop_ancestor_labels, get_implied_tree
from corpus.single_label import has_single_label_counts, is_single_label_matrix
from corpus.topic_tree import TopicTree, has_nested_labels
from rubricator.core.cache import memoize


def is_single_label(collection: Collection) -> bool:
    """Apply the collection's label mode to its current labels."""
    if collection.label_mode != LabelMode.AUTO:
        return collection.label_mode == LabelMode.SINGLE
    return _has_single_labels(get_complete_labels(collection, allow_stale=True), get_implied_tree(collection))


def is_single_label_snapshot(snapshot: Snapshot, label_mode: str) -> bool:
    """Apply `label_mode` to the snapshot's train split, so that no prediction depends on test labels."""
    labels = snapshot.labels[snapshot.train]
    if label_mode == LabelMode.SINGLE and has_nested_labels(labels, snapshot.parent_columns):
        return False  # the models see a parent and its child as two labels
    return is_single_label_matrix(labels, label_mode)


@memoize(2)
def _has_single_labels(complete: CurrentLabels, tree: TopicTree) -> bool:
    """Ignore the documents whose only labels are automatic, or are incomplete topics."""
    ids, labels = complete.document_set.ids, drop_ancestor_labels(complete.labels, tree)
    if not complete.has_manual_labels.any():
        return False
    label_counts = np.bincount(labels.document_ids - ids[0], minlength=ids[-1] - ids[0] + 1)[ids - ids[0]]
    is_counted = complete.has_manual_labels
    if isinstance(complete, CompleteLabels):
        is_counted = is_counted & ((label_counts > 0) | ~complete.has_omitted_label)
    return has_single_label_counts(label_counts[is_counted], len(labels.counts_by_topic))
