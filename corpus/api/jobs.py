"""API operation that reads a job's state."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema

from corpus.api.common import get_authorized_collection
from corpus.models import Role
from rubricator.api.common import PathId, build_response_schemas
from rubricator.jobs.models import Job

router = Router(tags=["Collections"])


class JobOut(Schema):
    id: int
    kind: str
    state: Job.State
    progress: float = Field(description="From 0 to 1.")
    activity: str
    error: str
    lacks_worker: bool = Field(description="Nothing will happen until somebody runs `rubricator worker`.")
    created_at: datetime
    finished_at: datetime | None

    @staticmethod
    def resolve_progress(job: Job) -> float:
        return job.get_progress()

    @staticmethod
    def resolve_activity(job: Job) -> str:
        return job.get_activity()

    @staticmethod
    def resolve_lacks_worker(job: Job) -> bool:
        return job.is_running and job.lacks_worker()


@router.get(
    "/{collection_id}/jobs/{job_id}",
    response=build_response_schemas(JobOut),
    operation_id="rubricator_api_collections_get_job",
    summary="Get Job",
    url_name="get_job",
)
def get_job(request: HttpRequest, collection_id: PathId, job_id: PathId) -> Any:
    return get_object_or_404(Job, scope=get_authorized_collection(request, collection_id, Role.ASSESSOR).pk, pk=job_id)
