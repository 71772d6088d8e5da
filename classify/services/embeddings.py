"""The steps that embed the documents of a run: resolve the model, embed uncached texts, and merge with the cache."""

from collections.abc import Iterator
from itertools import batched

import numpy as np
from django.utils.translation import gettext_noop

from classify import phases
from classify.blob_names import COMPLETE_EMBEDDINGS, EMBEDDINGS_PREFIX, PARTIAL_EMBEDDINGS, STALE_EMBEDDINGS_BLOB
from classify.estimators.encoder.model_files import resolve_model
from classify.models import Failure, RunEncoder, RunStaticEmbeddings
from classify.selectors.embeddings import (
    find_complete_embeddings,
    find_uncached_contents,
    format_embeddings_prefix,
    merge_cached_embeddings,
)
from classify.selectors.encoder import ENCODER_METHOD, iter_content_texts, load_frozen_encoder
from classify.services.progress import EtaReporter
from corpus.models import Blob, Collection, Run
from corpus.selectors.runs import SNAPSHOT_BLOB, get_run_snapshot
from corpus.services.blobs import delete_blobs
from corpus.services.runs import write_unnamed_blob
from rubricator.jobs.leases import StepLease
from rubricator.jobs.queue import Task

EMBEDDING_WEIGHT = 50.0  # the progress weight of embedding every document
_EMBEDDING_ACTIVITY = gettext_noop("Embedding the documents")
_RETAINED_MODEL_COUNT = 2  # the most recently used models, even if the encoder has been disabled since


def plan_embedding_tasks(run: Run) -> Iterator[Task]:
    if RunEncoder.objects.filter(run=run).exists():  # a baseline: see `copy_run_encoder`
        return
    arguments = {"run_id": run.pk}
    yield Task("classify.fetch_encoder", arguments, phases.FETCH_MODEL, gettext_noop("Fetching the model"), 0.1)
    activity = gettext_noop("Gathering the embeddings")
    yield Task("classify.merge_embeddings", arguments, phases.MERGE_EMBEDDINGS, activity, 0.1)


def fetch_encoder(lease: StepLease, run: Run) -> None:
    """Resolve the run's model, record its identity, and add steps that embed the uncached texts."""
    model = resolve_model(run.settings[ENCODER_METHOD]["model"])
    run_encoder = RunEncoder(run=run, revision=model.revision, fingerprint=model.fingerprint, prompt=model.files.prompt)
    with lease.write_transaction():
        run_encoder.save()
    content_ids = get_run_snapshot(run).document_set.content_ids
    if uncached_ids := find_uncached_contents(run_encoder, content_ids).tolist():
        batch_size, document_weight = load_frozen_encoder(run).documents_per_step, EMBEDDING_WEIGHT / len(content_ids)
        with lease.final_transaction():
            lease.add_steps(
                Task(
                    "classify.embed_documents",
                    {"run_id": run.pk, "contents": batch},
                    phases.EMBED,
                    _EMBEDDING_ACTIVITY,
                    document_weight * len(batch),
                )
                for batch in batched(uncached_ids, batch_size)
            )


def embed_documents(lease: StepLease, run: Run, content_ids: list[int]) -> None:
    """Embed one batch of texts, and add it to the cache."""
    encoder = load_frozen_encoder(run)
    embeddings = encoder.embed_documents(iter_content_texts(content_ids), EtaReporter(lease, _EMBEDDING_ACTIVITY))
    blob = _write_embeddings(run, np.array(content_ids, np.int64), embeddings)
    with lease.final_transaction():
        _add_to_cache(RunEncoder.objects.get(run=run), blob, PARTIAL_EMBEDDINGS)


def merge_embeddings(lease: StepLease, run: Run) -> None:
    """Give the run one blob of embeddings in snapshot order, reusing an identical one if it exists."""
    run_encoder, content_ids = RunEncoder.objects.get(run=run), get_run_snapshot(run).document_set.content_ids
    blob = find_complete_embeddings(run_encoder, content_ids)
    if blob is None:
        blob = _write_embeddings(run, content_ids, merge_cached_embeddings(run_encoder, content_ids))
    run_encoder.embeddings = blob
    with lease.final_transaction():
        _add_to_cache(run_encoder, blob, COMPLETE_EMBEDDINGS)
        run_encoder.save()


def copy_run_encoder(run: Run, baseline: Run) -> None:
    """Copy the models, the embeddings and any failure of `run` to `baseline`, which has the same documents."""
    for model in (RunEncoder, RunStaticEmbeddings):
        for record in model.objects.filter(run=run):
            record.run = baseline
            record.save()
    for failure in run.failures.all():
        Failure.objects.get_or_create(run=baseline, method=failure.method, defaults={"cause": failure.cause})


def prune_embeddings(collection: Collection) -> None:
    """Delete the cache blobs that are no longer useful.

    Retained are the blobs of runs that are in progress or still have their arrays, and, for each recently used model,
    its latest complete blob and any partial blobs written since.
    """
    cache_blobs = Blob.objects.filter(collection=collection, name__startswith=EMBEDDINGS_PREFIX)
    names_by_id = dict(cache_blobs.values_list("pk", "name"))
    if not names_by_id:
        return
    snapshots = Blob.objects.filter(collection=collection, name=SNAPSHOT_BLOB)
    unpruned_run_ids = set(snapshots.values_list("run", flat=True))
    history = RunEncoder.objects.filter(run__collection=collection).select_related("run__job").order_by("-run__number")
    usages_by_prefix: dict[str, list[RunEncoder]] = {}
    for usage in history:
        usages_by_prefix.setdefault(format_embeddings_prefix(usage), []).append(usage)
    retained_ids = {usage.embeddings_id for usage in history if usage.run_id in unpruned_run_ids}
    for recency_rank, (prefix, usages) in enumerate(usages_by_prefix.items()):
        if any(usage.run.job and usage.run.job.is_running for usage in usages):
            retained_ids |= {pk for pk, name in names_by_id.items() if name.startswith(prefix)}
        elif recency_rank < _RETAINED_MODEL_COUNT:
            retained_ids.add(next((usage.embeddings_id for usage in usages if usage.embeddings_id), None))
            if not usages[0].embeddings_id:
                retained_ids |= {pk for pk, name in names_by_id.items() if name == prefix + PARTIAL_EMBEDDINGS}
    for pk in names_by_id:
        if pk not in retained_ids:
            # Renamed first, so that a partly deleted blob is never read.
            Blob.objects.filter(pk=pk).update(name=STALE_EMBEDDINGS_BLOB)
            delete_blobs(Blob.objects.filter(pk=pk))


def _write_embeddings(run: Run, content_ids: np.ndarray, embeddings: np.ndarray) -> Blob:
    """The blob belongs to `run`, and is deleted when that ends, unless it is passed to `_add_to_cache`."""
    return write_unnamed_blob(run, {"contents": content_ids, "vectors": embeddings.astype(np.float16, copy=False)})


def _add_to_cache(run_encoder: RunEncoder, blob: Blob, suffix: str) -> None:
    Blob.objects.filter(pk=blob.pk).update(run=None, name=format_embeddings_prefix(run_encoder) + suffix)
