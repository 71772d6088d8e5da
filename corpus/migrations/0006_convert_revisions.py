"""Make each revision a complete statement of a document, and leave one Document row for each id.

Revisions used to hold only what an import changed, and an id that was imported again after a withdrawal got a second
row. Labels are not touched here: a PendingChange has a worker recompute them.
"""

from collections import defaultdict
from itertools import batched

from django.db import migrations
from django.db.models import Count, Min, OuterRef, Subquery

_BATCH_SIZE = 500
_STAGE_HANDLER = "corpus.imports.pipeline.stage"


def convert(apps, schema_editor):
    _restart_staging(apps)
    _complete_imports(apps)
    decisions = apps.get_model("corpus", "Decision").objects
    content = apps.get_model("corpus", "Document").objects.filter(pk=OuterRef("document")).values("content")
    decisions.exclude(action__kind__in=["import", "undo"]).update(content=Subquery(content))
    for collection in apps.get_model("corpus", "Collection").objects.all():
        is_converted = _convert_documents(apps, collection)
        if is_converted or collection.actions.filter(kind="merge").exists():
            collection.pending_changes.create(changes_edition=is_converted)
        unlabelled = {"document__source_topics__isnull": True, "document__revisions": None}
        decisions.filter(action__collection=collection, topic=None, **unlabelled).update(exclusive=True)


def _restart_staging(apps):
    """An unfinished import is staged again from its files, since its rows omit the documents that it did not change."""
    apps.get_model("corpus", "Revision").objects.filter(imported__state="pending").delete()
    pending = apps.get_model("corpus", "Import").objects.filter(state="pending")
    jobs = apps.get_model("jobs", "Job").objects.filter(pk__in=pending.values("job"), state="running")
    steps = apps.get_model("jobs", "Step").objects.filter(job__in=jobs)
    steps.filter(handler=_STAGE_HANDLER, state="done").update(state="waiting", fraction=0)
    steps.filter(phase__gt=0, state="claimed").update(state="waiting", fraction=0)
    jobs.update(phase=0)


def _complete_imports(apps):
    imports = apps.get_model("corpus", "Import").objects.exclude(state="pending")
    for position, imported in enumerate(imports.order_by("job", "pk"), 1):
        topic_ids = set(imported.topics.values_list("pk", flat=True))
        for rows, field in ((imported.documents, "source_topics"), (imported.revisions, "topics")):
            topic_ids.update(*filter(None, rows.values_list(field, flat=True).distinct()))
        imported.position, imported.topic_ids = position, sorted(topic_ids)
        imported.last_action = imported.actions.aggregate(first=Min("pk", default=0))["first"]
        imported.save(update_fields=["position", "topic_ids", "last_action"])


def _convert_documents(apps, collection):
    """Return whether any document was converted."""
    Revision = apps.get_model("corpus", "Revision")
    imports = collection.imports.exclude(state="pending").select_related("job").in_bulk()
    documents = apps.get_model("corpus", "Document").objects.filter(imported__in=list(imports))
    names = dict(apps.get_model("corpus", "Topic").objects.filter(collection=collection).values_list("pk", "name"))
    repeated = documents.values("key").annotate(row_count=Count("pk")).filter(row_count__gt=1)
    keys = set(repeated.values_list("key", flat=True))
    keys.update(Revision.objects.filter(imported__collection=collection).values_list("document__key", flat=True))
    for batch in batched(sorted(keys), _BATCH_SIZE):
        rows_by_key, revisions = defaultdict(list), []
        for document in documents.filter(collection=collection, key__in=batch).prefetch_related("revisions"):
            rows_by_key[document.key].append(document)
            revisions += _convert_revisions(apps, document, imports, names)
        Revision.objects.filter(pk__in=[revision.pk for revision in revisions if revision.pk]).delete()
        for revision in revisions:
            revision.pk = None
        Revision.objects.bulk_create(revisions)
        for rows in rows_by_key.values():
            *duplicates, survivor = sorted(
                rows, key=lambda row: (imports[row.imported_id].state == "published", row.pk)
            )
            for duplicate in duplicates:
                _fold_document(duplicate, survivor)
    return bool(keys)


def _convert_revisions(apps, document, imports, names):
    """Return the document's revisions, starting with a new one for its own import."""
    revisions = sorted(document.revisions.all(), key=lambda revision: imports[revision.imported_id].position)
    content_id = next((revision.replaced_id for revision in revisions if revision.replaced_id), document.content_id)
    source = apps.get_model("corpus", "Revision")(
        imported_id=document.imported_id,
        document_id=document.pk,
        content_id=content_id,
        split=document.split,
        labels=document.source_labels,
        topics=document.source_topics,
        has_main=document.source_main,
    )
    replacements = []  # of (time, content id before it)
    for revision in revisions:
        imported = imports[revision.imported_id]
        if revision.content_id is None:
            revision.content_id = content_id
        elif imported.state == "published":
            replacements.append(((imported.job and imported.job.finished_at) or imported.created_at, content_id))
            content_id = revision.content_id
        revision.split, revision.has_main = document.split, imported.options.get("main_topic_first", False)
        revision.labels = None if revision.topics is None else [names[topic] for topic in revision.topics]
    for replaced_at, old_content_id in reversed(replacements):
        document.decisions.filter(action__at__lt=replaced_at).exclude(content=None).update(content=old_content_id)
    return [source, *revisions]


def _fold_document(duplicate, survivor):
    """Move everything that refers to `duplicate`, except the rows that are derived or that `survivor` has too."""
    for relation in duplicate._meta.get_fields(include_hidden=True):
        if not (relation.auto_created and relation.is_relation):
            continue
        model, field = relation.related_model, relation.field.name
        if model._meta.model_name in ("label", "settlement", "hold"):
            continue  # deleted with the duplicate
        rows = model._base_manager.filter(**{field: duplicate})
        if model._meta.model_name == "corechoice":
            rows = rows.exclude(topic__in=model._base_manager.filter(document=survivor).values("topic"))
        rows.update(**{field: survivor})
    if duplicate.withdrawn and not survivor.withdrawn:
        survivor.withdrawn = True
        survivor.save(update_fields=["withdrawn"])
    duplicate.delete()


class Migration(migrations.Migration):
    dependencies = [
        ("classify", "0001_initial"),
        ("corpus", "0005_revision_fields"),
        ("review", "0001_initial"),
    ]

    operations = [migrations.RunPython(convert)]
