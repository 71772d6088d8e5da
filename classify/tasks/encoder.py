"""Step handlers of the encoder method. A failure in one disables the method, and the run continues."""

from collections.abc import Callable
from typing import Any

from corpus.models import Run
from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task
lazy from classify.selectors.encoder import ENCODER_METHOD
lazy from classify.services import embeddings, fine_tuning
lazy from classify.services.failures import run_optional_step


@register_task("classify.fetch_encoder", ["run_id"])
def fetch_encoder(lease: StepLease, run_id: int) -> None:
    _run_encoder_step(embeddings.fetch_encoder, lease, run_id)


@register_task("classify.embed_documents", ["run_id", "contents"], {"contents": "content_ids"})
def embed_documents(lease: StepLease, run_id: int, content_ids: list[int]) -> None:
    _run_encoder_step(embeddings.embed_documents, lease, run_id, content_ids)


@register_task("classify.merge_embeddings", ["run_id"])
def merge_embeddings(lease: StepLease, run_id: int) -> None:
    _run_encoder_step(embeddings.merge_embeddings, lease, run_id)


@register_task("classify.fine_tune_encoder", ["run_id", "fold", "done"], {"done": "completed_updates"})
def fine_tune_encoder(lease: StepLease, run_id: int, fold: int | None, completed_updates: int) -> None:
    _run_encoder_step(fine_tuning.fine_tune_encoder, lease, run_id, fold, completed_updates)


@register_task("classify.evaluate_tuned_encoder", ["run_id", "fold", "rows"])
def evaluate_tuned_encoder(lease: StepLease, run_id: int, fold: int | None, rows: list[int]) -> None:
    _run_encoder_step(fine_tuning.evaluate_tuned_encoder, lease, run_id, fold, rows)


def _run_encoder_step(service: Callable[..., None], lease: StepLease, run_id: int, *args: Any) -> None:
    run = Run.objects.get(pk=run_id)
    run_optional_step(lease, run_id, ENCODER_METHOD, lambda: service(lease, run, *args))
