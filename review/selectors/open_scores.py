"""The ranking's scores, restricted to the documents that a queue can still suggest a change for."""

import numpy as np

from corpus.models import Collection
from corpus.selectors.label_modes import is_single_label
from corpus.selectors.labels import get_current_labels
from review.selectors.ranking import CurrentRanking


def get_open_scores(collection: Collection, current: CurrentRanking) -> np.ndarray:
    """(rows,): `current.scores`, with -1 for each document of a single-label collection whose labels are all verified.

    Such a document has no `TopicChoice`, although the cells of its other topics are still open.
    """
    if not is_single_label(collection):
        return current.scores
    labels, scores = get_current_labels(collection), current.scores.copy()
    verified_ids = (labels.verified & labels.labels).document_ids
    unverified_labels = labels.labels.filter_documents(verified_ids) - labels.verified
    scores[current.find_rows(np.setdiff1d(verified_ids, unverified_labels.document_ids))] = -1
    return scores
