"""The current run's outliers and copies across the splits, among the documents that have not changed since."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.utils.translation import gettext_lazy

from corpus.models import Collection, Document, Run
from corpus.selectors.blobs import read_arrays
from corpus.selectors.documents import select_opening_text
from corpus.selectors.runs import get_run_snapshot, list_run_blob_ids
from corpus.selectors.snapshots import DocumentSet, get_document_set
from review.blob_names import OUTLIERS_BLOB, SPLIT_OVERLAP_BLOB
from review.data_checks.outliers import OUTLIER_THRESHOLD, OutlierReason, Outliers
from review.data_checks.overlap import SplitOverlap
from review.proportions import Proportion
from rubricator.core.arrays import find_sorted_indices
from rubricator.core.cache import memoize

NEXT_OUTLIER_COUNT = 100  # listed after the outliers, since fluent junk may score below the threshold

_REASON_TITLES = {
    OutlierReason.ATYPICAL: gettext_lazy("unlike the others"),
    OutlierReason.NO_WORDS: gettext_lazy("no words"),
    OutlierReason.UNKNOWN_WORDS: gettext_lazy("mostly unknown words"),
    OutlierReason.REPETITIVE: gettext_lazy("repeats itself"),
}


class OutlierFinding(NamedTuple):
    document_id: int
    score: float
    reason: OutlierReason

    @property
    def is_outlier(self) -> bool:
        return self.score >= OUTLIER_THRESHOLD

    @property
    def reason_title(self) -> str:
        return str(_REASON_TITLES[self.reason])


class OverlapFinding(NamedTuple):
    test_id: int
    train_id: int
    similarity: float


@dataclass(eq=False)
class OutlierCheck:
    share: Proportion  # of all the documents
    findings: list[OutlierFinding]  # by descending score: the outliers, and then `NEXT_OUTLIER_COUNT` more
    has_enough_texts: bool  # otherwise only the documents without words were found

    @property
    def outliers(self) -> list[OutlierFinding]:
        return self.findings[: self.share.count]


@dataclass(eq=False)
class OverlapCheck:
    share: Proportion  # of the labelled test documents
    copy_count: int  # the findings with the same words
    findings: list[OverlapFinding]  # by descending similarity


def get_outlier_check(collection: Collection) -> OutlierCheck | None:
    """None without a run, or if an earlier release made it."""
    run = collection.current_run
    if not run or not (blob_ids := list_run_blob_ids(run, OUTLIERS_BLOB)):
        return None
    return _load_outlier_check(run, blob_ids[0], get_document_set(collection))


def get_overlap_check(collection: Collection) -> OverlapCheck | None:
    """Like `get_outlier_check`. Also None if the run had too few labels to rank any."""
    run = collection.current_run
    if not run or not (blob_ids := list_run_blob_ids(run, SPLIT_OVERLAP_BLOB)):
        return None
    return _load_overlap_check(run, blob_ids[0], get_document_set(collection))


def load_document_previews(document_ids: Sequence[int]) -> dict[int, Any]:
    """Documents by id, each with its `opening_text` instead of a text that may be long."""
    documents = Document.objects.select_related("content").defer("content__text", "content__metadata_json")
    return documents.annotate(opening_text=select_opening_text("content__text")).in_bulk(document_ids)


@memoize(4)
def _load_outlier_check(run: Run, blob_id: UUID, document_set: DocumentSet) -> OutlierCheck:
    outliers, run_set = Outliers.from_arrays(read_arrays(blob_id)), get_run_snapshot(run).document_set
    rows = np.flatnonzero(_find_current_rows(run_set, document_set) >= 0)
    share = Proportion(int(outliers.is_outlier[rows].sum()), len(rows))
    rows = rows[np.argsort(-outliers.scores[rows], kind="stable")[: share.count + NEXT_OUTLIER_COUNT]]
    rows = rows[outliers.scores[rows] > 0]
    reasons = map(OutlierReason, outliers.reasons[rows].tolist())
    findings = map(OutlierFinding, run_set.ids[rows].tolist(), outliers.scores[rows].tolist(), reasons, strict=True)
    return OutlierCheck(share, list(findings), outliers.has_enough_texts)


@memoize(4)
def _load_overlap_check(run: Run, blob_id: UUID, document_set: DocumentSet) -> OverlapCheck:
    overlap, snapshot = SplitOverlap.from_arrays(read_arrays(blob_id)), get_run_snapshot(run)
    run_set = snapshot.document_set
    current_rows = _find_current_rows(run_set, document_set)
    is_current = current_rows >= 0
    is_current[is_current] = document_set.is_train[current_rows[is_current]] == run_set.is_train[is_current]
    ids, is_current = run_set.ids[snapshot.labelled], is_current[snapshot.labelled]
    is_current_pair = is_current[overlap.test_rows] & is_current[overlap.train_rows]
    columns = ids[overlap.test_rows], ids[overlap.train_rows], overlap.similarities
    findings = list(map(OverlapFinding, *(column[is_current_pair].tolist() for column in columns), strict=True))
    share = Proportion(len(findings), int((snapshot.test[snapshot.labelled] & is_current).sum()))
    return OverlapCheck(share, int((overlap.similarities[is_current_pair] == 1).sum()), findings)


def _find_current_rows(run_set: DocumentSet, document_set: DocumentSet) -> np.ndarray:
    """(documents of the run,): the row in `document_set`, or -1 if the document was withdrawn or replaced."""
    rows = find_sorted_indices(document_set.ids, run_set.ids)
    return np.where(np.append(document_set.content_ids, -1)[rows] == run_set.content_ids, rows, -1)
