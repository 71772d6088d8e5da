"""The plan of a measurement: which documents are compressed with which cores."""

from dataclasses import dataclass
from uuid import UUID

import numpy as np
from django.utils.translation import gettext as _

from classify.blob_names import MEASUREMENT_PLAN
from classify.estimators.compression.archivers import Archiver, ArchiverCoder
from classify.estimators.compression.base import Coder
from classify.estimators.compression.classifier import pack_cores, unpack_cores
from classify.estimators.compression.word_coder import WordCoder
from classify.methods.compression import load_compression_classifier
from classify.models import CoreKind, Measurement
from classify.schemas import WORD_CODER, Trial
from corpus.models import Run
from corpus.selectors.blobs import Arrays, read_arrays
from corpus.selectors.runs import get_run_snapshot
from corpus.selectors.snapshots import Snapshot
from corpus.text.index import TokenIndex
from rubricator.core.cache import memoize
from rubricator.core.exceptions import UserError

_TEXTS_KEY_PREFIX = "texts "


@dataclass(eq=False)
class MeasurementPlan:
    """It has its own copy of the snapshot, since a long job may outlive the arrays of its run."""

    snapshot: Snapshot
    columns: np.ndarray  # the columns of the snapshot that are scored
    cores: dict[str, list[np.ndarray]]  # by core kind, then for each of `columns`: rows of the snapshot
    documents: np.ndarray | TokenIndex  # rows of the snapshot, or new texts

    def build_coder(self, measurement: Measurement, trial: Trial) -> Coder:
        index, groups = self.snapshot.document_set.index, self.snapshot.document_set.groups
        if trial.coder == WORD_CODER:
            return WordCoder.from_index(index, groups)
        return ArchiverCoder(index, Archiver(trial.coder, measurement.order, measurement.memory), groups)

    def get_trial_cores(self, trial: Trial) -> list[np.ndarray]:
        return [core[: trial.core_size] for core in self.cores[trial.core_kind]]

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = self.snapshot.to_arrays() | {"columns": self.columns}
        for kind, cores in self.cores.items():
            arrays |= pack_cores(kind, cores)
        if isinstance(self.documents, TokenIndex):
            return arrays | {_TEXTS_KEY_PREFIX + name: array for name, array in self.documents.to_arrays().items()}
        return arrays | {"rows": self.documents}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> MeasurementPlan:
        cores = {kind: unpack_cores(kind, arrays) for kind in CoreKind.values if f"{kind} cores" in arrays}
        texts = {
            name.removeprefix(_TEXTS_KEY_PREFIX): array
            for name, array in arrays.items()
            if name.startswith(_TEXTS_KEY_PREFIX)
        }
        documents = TokenIndex.from_arrays(texts) if texts else arrays["rows"]
        return cls(Snapshot.from_arrays(arrays), arrays["columns"], cores, documents)


def plan_scoring(measurement: Measurement, run: Run, texts: TokenIndex | None) -> tuple[MeasurementPlan, list[Trial]]:
    """Plan exact scores with the archiver cores of `run`. `texts` are new documents; None uses the snapshot's."""
    snapshot, classifier = get_run_snapshot(run), load_compression_classifier(run)
    if not len(classifier.columns):
        raise UserError(_("Every core is empty. Exclude fewer documents, then retrain."))
    train_rows, kind = np.flatnonzero(classifier.train_mask_), run.settings["compression"]["exact_cores"]
    cores = [train_rows[classifier.exact_cores_[column]] for column in classifier.columns]
    documents = _select_documents(measurement, snapshot) if texts is None else texts
    plan = MeasurementPlan(snapshot, classifier.columns, {kind: cores}, documents)
    return plan, [Trial(measurement.archiver, kind, core_size=None)]


def _select_documents(measurement: Measurement, snapshot: Snapshot) -> np.ndarray | TokenIndex:
    if content := measurement.content:
        rows = np.flatnonzero(snapshot.document_set.content_ids == content.pk)
        return (
            rows
            if len(rows)
            else TokenIndex.from_documents([(content.title, content.text)], snapshot.document_set.language)
        )
    # Shuffled, so that the partial result of a cancelled job is also a uniform sample.
    return np.random.default_rng(0).permutation(len(snapshot.document_set))[: measurement.options.get("size")]


def get_measurement_plan(measurement: Measurement) -> MeasurementPlan:
    return _load_plan(measurement.filter_blobs(MEASUREMENT_PLAN).get().pk)


@memoize(2)
def _load_plan(blob_id: UUID) -> MeasurementPlan:
    return MeasurementPlan.from_arrays(read_arrays(blob_id))
