"""Setting a collection's label mode, and enforcing `LabelMode.SINGLE` when documents are put in use."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import batched

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from corpus.models import Collection, Document, Import, Label, LabelMode, Revision, Topic
from corpus.schemas.import_preview import MAX_EXAMPLE_IDS, ImportConflicts
from corpus.selectors.history import LogReplayer
from corpus.selectors.topic_tree import get_topic_tree
from corpus.services.single_label_rules import is_single_label_enforced
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands
from rubricator.db.bulk import BATCH_SIZE


@transaction.atomic
def set_label_mode(collection: Collection, label_mode: str) -> None:
    """Raises `UserError` if `label_mode` is single and a document in use has several topics."""
    collection.lock()
    collection.refresh_from_db()
    if label_mode == LabelMode.SINGLE != collection.label_mode:
        if collection.pending_changes.exists():
            raise UserError(_("An earlier change is still being applied to the documents. Try again when it is done."))
        reject_multi_label_documents(collection, Document.objects.in_use(collection))
    collection.save_fields(label_mode=label_mode)


def enforce_label_mode(collection: Collection, documents: QuerySet[Document]) -> None:
    """Reject the `documents` that the collection's stored label mode forbids. The caller holds its lock."""
    if is_single_label_enforced(collection):
        reject_multi_label_documents(collection, documents)


def enforce_label_mode_after_import_change(imported: Import) -> None:
    """Call it in the transaction that withdraws or restores `imported`, before its documents are recomputed."""
    collection = imported.collection
    if not is_single_label_enforced(collection):
        return
    revisions = Revision.objects.filter(imported__state=Import.State.PUBLISHED, imported__withdrawal_pending=False)
    has_active_revision = Exists(revisions.filter(document=OuterRef("pk")))
    revised = Document.objects.filter(has_active_revision, revisions__imported=imported, withdrawn=False)
    conflicts, replayer, tree = ImportConflicts(), LogReplayer(collection), get_topic_tree(collection)
    for documents in batched(revised.order_by("pk"), BATCH_SIZE):
        histories = replayer.load_histories(documents)
        for document in documents:
            if tree.count_most_specific(replayer.replay_history(histories[document.pk]).topic_ids) > 1:
                conflicts.add(document.key)
    if conflicts.count:
        raise UserError(describe_multi_label_documents(conflicts))
    unrevised = Document.objects.in_use(collection).filter(imported=imported, revisions=None)
    reject_multi_label_documents(collection, unrevised.filter(imported__withdrawal_pending=False))


def enforce_label_mode_after_merge(merged: Topic, into: Topic) -> None:
    """Call it in the merge's transaction, once the subtopics have moved and before the documents are recomputed."""
    if is_single_label_enforced(collection := merged.collection):
        documents = Document.objects.in_use(collection).filter(pk__in=merged.labels.values("document"))
        reject_multi_label_documents(collection, documents, {merged.pk: into.pk})


def reject_multi_label_documents(
    collection: Collection, documents: QuerySet[Document], merge_targets: Mapping[int, int] = {}
) -> None:
    """A topic with its ancestors counts as one. `merge_targets` maps the ids of topics whose merge is pending."""
    multi_label = documents.annotate(label_count=Count("labels", distinct=True)).filter(label_count__gt=1)
    if (tree := get_topic_tree(collection)) or merge_targets:
        topic_ids = defaultdict(set)
        labels = Label.objects.filter(document__in=multi_label.values("pk")).order_by("document")
        for key, topic_id in labels.values_list("document__key", "topic"):
            topic_ids[key].add(merge_targets.get(topic_id, topic_id))
        if keys := [key for key, ids in topic_ids.items() if tree.count_most_specific(ids) > 1]:
            raise UserError(describe_multi_label_documents(ImportConflicts(len(keys), keys[:MAX_EXAMPLE_IDS])))
    elif keys := list(multi_label.order_by("pk").values_list("key", flat=True)[:MAX_EXAMPLE_IDS]):
        raise UserError(describe_multi_label_documents(ImportConflicts(multi_label.count(), keys)))


def describe_multi_label_documents(conflicts: ImportConflicts) -> str:
    message = ngettext(
        "Exactly one topic a document is required, but %(count)s document has several: %(ids)s. "
        "Leave one topic on it, or allow any number.",
        "Exactly one topic a document is required, but %(count)s documents have several: %(ids)s. "
        "Leave one topic on each, or allow any number.",
        conflicts.count,
    )
    return message % {"count": format_thousands(conflicts.count), "ids": conflicts.examples}
