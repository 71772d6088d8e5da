"""The number of mislabelled documents, which only an audit measures, and what has changed since that audit.

Later corrections are reported beside the estimate and never subtracted from it: they can be wrong or partial, and an
interval would not cover that.
"""

from dataclasses import dataclass

import numpy as np
from django.db.models import F, Q
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from corpus.models import Action, Collection, Decision
from corpus.selectors.complete_labels import get_complete_labels
from review.selectors.audits import AuditResult, list_audit_results
from review.selectors.decisions import get_decision_arrays
from rubricator.core.translation import format_thousands
from rubricator.db.bulk import fetch_integer_columns


@dataclass
class RemainingErrors:
    result: AuditResult  # of the latest finished audit
    relabelled_count: int  # documents whose labels users have changed since its start
    has_population_changed: bool  # by imports, withdrawals, merges, completed topics or newly labelled documents
    has_automatic_changes: bool  # applied or undone since its start

    @property
    def is_current(self) -> bool:
        return not (self.relabelled_count or self.has_population_changed or self.has_automatic_changes)

    @property
    def min_error_rate(self) -> float:
        """The estimate if every later change removed an error. It only serves to forecast the next audit."""
        rate = self.result.error_rate
        return max(rate.estimated_count - self.relabelled_count, 0) / rate.population_size

    @property
    def staleness_note(self) -> str:
        """Empty if `is_current`."""
        sentences = []
        if self.relabelled_count:
            message = ngettext(
                "Since it started, people have changed the labels of %(count)s document.",
                "Since it started, people have changed the labels of %(count)s documents.",
                self.relabelled_count,
            )
            sentences.append(message % {"count": format_thousands(self.relabelled_count)})
        if self.has_automatic_changes:
            sentences.append(_("Automatic labels have been applied or undone since it started."))
        if self.has_population_changed:
            sentences.append(_("The collection’s documents or topics are no longer those that it sampled."))
        return " ".join([*sentences, _("A new audit would tell how many errors are left now.")]) if sentences else ""


def get_remaining_errors(collection: Collection) -> RemainingErrors | None:
    """None until an audit has a result."""
    if not (results := list_audit_results(collection)):
        return None
    result = results[0]
    last_action_id = result.audit.last_action
    later_actions = collection.actions.filter(pk__gt=last_action_id)
    changes_completeness = Q(kind__in=[Action.Kind.COMPLETION, Action.Kind.REOPENING])
    source_changes = later_actions.filter(Action.build_source_change_filter() | changes_completeness)
    automatic_changes = later_actions.filter(
        Q(kind=Action.Kind.AUTOMATIC, undone_by=None)
        | Q(undoes__kind=Action.Kind.AUTOMATIC, undoes__lte=last_action_id)
    )
    is_resized = int(get_complete_labels(collection).labelled.sum()) != result.error_rate.population_size
    relabelled_count = _count_relabelled_documents(collection, last_action_id)
    return RemainingErrors(result, relabelled_count, is_resized or source_changes.exists(), automatic_changes.exists())


def _count_relabelled_documents(collection: Collection, last_action_id: int) -> int:
    """Count the documents with an active change after `last_action_id`, or an earlier one that was undone since."""
    decisions = get_decision_arrays(collection)
    changed_ids = decisions.document_ids[(decisions.action_ids > last_action_id) & (decisions.is_change > 0)]
    undos = collection.actions.filter(kind=Action.Kind.UNDO, pk__gt=last_action_id, undoes__lte=last_action_id)
    undone = Decision.objects.filter(action__in=undos.values("undoes"), action__kind__in=Action.VERIFYING_KINDS)
    [undone_ids] = fetch_integer_columns(undone.exclude(present=F("was_present")), "document")
    return len(np.union1d(changed_ids, undone_ids))
