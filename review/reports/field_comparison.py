"""Label quality by the values of a metadata field, such as the annotator or the source.

Only the audit's rates estimate errors. The shares of suspects and of corrections depend on what the models notice and
on what has been reviewed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from corpus.models import Collection
from corpus.selectors.complete_labels import get_complete_labels
from corpus.selectors.labels import CurrentLabels
from corpus.selectors.snapshots import DocumentSet
from formulas.language.conditions import describe_fields
from formulas.language.metadata_index import FieldColumn
from formulas.language.printer import to_text
from formulas.selectors.metadata import get_metadata_index
from formulas.selectors.metadata_groups import group_by_field, list_groupable_fields
from review.data_checks.group_rates import AuditSample, GroupErrorRate
from review.models import Audit
from review.proportions import Proportion
from review.reports.source_labels import LabelDiff, SourceLabels
from review.selectors.outlook import get_suspect_masks
from rubricator.core.arrays import find_sorted_indices
from rubricator.core.cache import memoize
from rubricator.core.exceptions import UserError


class AuditSamples(NamedTuple):
    current: AuditSample  # the labels at the start of the audit
    source: AuditSample


@dataclass(eq=False)
class GroupQuality:
    """The labelled documents of one value. The audit's rates are None without an audit, and are computed on demand."""

    value: str | None  # None for the infrequent values together, and "" for the documents without the field
    query: str  # a search for the documents, or "" if there is none
    rows: np.ndarray
    suspects: Proportion | None  # of the documents whose labels the run scored; None without a ranking
    corrected: Proportion  # of the documents with source labels
    audit_samples: AuditSamples | None

    @property
    def title(self) -> str:
        return _("(other values)") if self.value is None else self.value or _("(no value)")

    @property
    def document_count(self) -> int:
        return len(self.rows)

    @cached_property
    def error_rate(self) -> GroupErrorRate | None:
        return self.audit_samples.current.estimate_error_rate(self.rows) if self.audit_samples else None

    @cached_property
    def source_error_rate(self) -> GroupErrorRate | None:
        return self.audit_samples.source.estimate_error_rate(self.rows) if self.audit_samples else None


class FieldComparison(NamedTuple):
    field_name: str
    groups: list[GroupQuality]  # by descending lower bound of the share that is suspect or corrected


def list_field_names(collection: Collection) -> list[str]:
    """The fields to offer. `compare_by_field` takes the others too."""
    return list_groupable_fields(get_metadata_index(collection))


def find_field_column(collection: Collection, field_name: str) -> FieldColumn:
    """Raises `UserError` if no document has the field."""
    metadata = get_metadata_index(collection)
    if (column := metadata.find_field(field_name)) is None:
        message = _("No document has the field “%(field)s”.") % {"field": field_name[:100]}
        raise UserError(f"{message} {describe_fields(metadata)}")
    return column


def compare_by_field(collection: Collection, field_name: str, audit: Audit | None) -> FieldComparison:
    """`audit` must be finished."""
    column, labels = find_field_column(collection, field_name), get_complete_labels(collection)
    has_source, is_corrected = _find_corrected_documents(SourceLabels.from_collection(collection), labels)
    suspect_masks = get_suspect_masks(collection, labels)
    is_flagged = is_corrected | suspect_masks.is_suspect if suspect_masks else is_corrected
    is_checked = suspect_masks.is_scored | is_corrected if suspect_masks else has_source
    audit_samples = _load_audit_samples(audit, labels.document_set, labels.labelled, has_source) if audit else None

    def measure_group(value: str | None, query: str, rows: np.ndarray) -> GroupQuality:
        rows = rows[labels.labelled[rows]]
        suspects = suspect_masks.compute_share(rows) if suspect_masks else None
        corrected = Proportion(int(is_corrected[rows].sum()), int(has_source[rows].sum()))
        return GroupQuality(value, query, rows, suspects, corrected, audit_samples)

    def compute_lower_bound(group: GroupQuality) -> float:
        return Proportion(int(is_flagged[group.rows].sum()), int(is_checked[group.rows].sum())).interval[0]

    grouping = group_by_field(get_metadata_index(collection), column)
    groups = [
        measure_group(text, to_text(query), rows) for text, query, rows in [*grouping.groups, grouping.missing]
    ] + [measure_group(None, "", grouping.other_rows)]
    groups = sorted((group for group in groups if len(group.rows)), key=compute_lower_bound, reverse=True)
    return FieldComparison(column.name, groups)


@memoize(4)
def _find_corrected_documents(source: SourceLabels, labels: CurrentLabels) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks of shape (documents,): it has source labels, and users have changed them."""
    make_mask = labels.document_set.make_mask
    return make_mask(source.document_ids), make_mask(LabelDiff(source, labels).changed_document_ids)


def _load_audit_samples(
    audit: Audit, document_set: DocumentSet, is_labelled: np.ndarray, has_source: np.ndarray
) -> AuditSamples:
    strata = np.full(len(document_set), -1, np.int8)
    for index, documents in enumerate(audit.strata.order_by("pk").values_list("documents", flat=True)):
        # An earlier release drew one stratum from all labelled documents, and did not store them.
        strata[document_set.make_mask(np.frombuffer(documents, np.int64)) if len(documents) else is_labelled] = index
    items = audit.items.filter(is_excluded=False).values_list("document", "wrong", "wrong_in_source")
    document_ids, *columns = np.array(list(items), float).reshape(-1, 3).T  # null becomes NaN
    rows = find_sorted_indices(document_set.ids, document_ids.astype(np.int64))
    outcomes = np.full((2, len(document_set)), np.nan, np.float32)
    outcomes[:, rows[rows >= 0]] = np.array(columns)[:, rows >= 0]
    is_answered, is_wrong = ~np.isnan(outcomes), outcomes == 1
    return AuditSamples(
        AuditSample(strata, is_answered[0], is_wrong[0]),
        AuditSample(np.where(has_source, strata, np.int8(-1)), is_answered[1], is_wrong[1]),
    )
