"""The labels that a file marks as automatic. They are no source labels: an automatic action of the import adds them."""

from corpus.label_updates import LabelPlan
from corpus.models import Action, Import, PendingChange, StoredLabelPlan
from corpus.services.recomputation import begin_change


def stage_label_plan(imported: Import, plan: LabelPlan) -> None:
    StoredLabelPlan.objects.filter(imported=imported).delete()  # from an earlier attempt
    if plan:
        StoredLabelPlan.objects.create(collection=imported.collection, imported=imported, groups=plan.to_json())


def publish_label_plan(imported: Import) -> bool:
    """Call it last in the transaction that publishes `imported`. Return False if documents remain to be labelled."""
    if (plan := StoredLabelPlan.objects.filter(imported=imported).first()) is None:
        return True
    collection = imported.collection
    plan.action = collection.actions.create(kind=Action.Kind.AUTOMATIC, user=imported.created_by, imported=imported)
    plan.save(update_fields=["action"])
    if collection.pending_changes.exists():  # the plan refers to the recomputed documents
        PendingChange.objects.create(collection=collection, action=plan.action)
        return False
    return begin_change(plan.action)
