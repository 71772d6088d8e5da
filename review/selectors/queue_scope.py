"""The arguments of a queue source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corpus.models import Collection, Topic


class CandidateScope(NamedTuple):
    """The restrictions on the documents that a source may yield."""

    collection: Collection
    topics: Sequence[Topic]  # if not empty, only documents with a suggestion for one of them
    excluded_ids: set[int]  # skipped by the user, or assigned to other users
    included_ids: np.ndarray | None  # ascending ids of the documents that match the queue's filter; None if it has none

    def select_included(self, document_ids: np.ndarray) -> np.ndarray:
        """Return those of `document_ids` that match the filter, in their order."""
        return document_ids if self.included_ids is None else document_ids[np.isin(document_ids, self.included_ids)]
