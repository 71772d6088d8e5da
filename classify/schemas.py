"""The values in the JSON columns of `Measurement`. Their keys and field order are stored, so they must not change."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

WORD_CODER = "words"  # the word model, as `Trial.coder`


class Trial(NamedTuple):
    """One configuration in which all documents are compressed with all cores. An item of `Measurement.trials`."""

    coder: str  # an `ArchiverName`, or `WORD_CODER`
    core_kind: str  # a `CoreKind`
    core_size: int | None  # each core is truncated to this many documents; None for no limit


@dataclass
class ExperimentDesign:
    """An experiment's `Measurement.options`."""

    archivers: list[str]  # in addition to the word model
    topic_count: int  # the largest topics are used
    documents_per_topic: int  # test documents
    core_size: int
    archiver_curves: bool  # whether the archivers are also run with smaller cores, for the paper's Figure 3

    def to_json(self) -> dict[str, Any]:
        return {
            "archivers": list(self.archivers),
            "topics": self.topic_count,
            "per_topic": self.documents_per_topic,
            "core_size": self.core_size,
            "archiver_curves": self.archiver_curves,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> ExperimentDesign:
        return cls(data["archivers"], data["topics"], data["per_topic"], data["core_size"], data["archiver_curves"])


@dataclass
class ExperimentErrors:
    """An experiment's `Measurement.findings`."""

    topic_ids: list[int]
    counts_by_trial: list[list[list[int]]]  # (n_trials, 4, n_topics): the fields of `ErrorCounts`, in order

    def to_json(self) -> dict[str, Any]:
        return {"topics": self.topic_ids, "errors": self.counts_by_trial}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> ExperimentErrors:
        return cls(data["topics"], data["errors"])
