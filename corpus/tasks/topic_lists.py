"""Step handlers that preview and load a topic list."""

from corpus.models import Blob, TopicListUpload
from corpus.schemas.topic_list_preview import TopicListPreview
from corpus.services.blobs import delete_blobs
from corpus.services.imports.topic_lists import read_stored_topic_list
from corpus.services.imports.topic_loader import load_topics, preview_topics
from rubricator.core.exceptions import UserError
from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task


@register_task("corpus.preview_topic_list", ["upload_id"])
def preview_topic_list(lease: StepLease, upload_id: int) -> None:
    uploads = TopicListUpload.objects.filter(pk=upload_id)
    for list_upload in list(uploads):
        try:
            entries = read_stored_topic_list(
                list_upload.collection,
                str(list_upload.blob_id),
                list_upload.name,
                list_upload.language,
                list_upload.path_separator,
            )
            preview = preview_topics(list_upload.collection, entries)
        except UserError as error:
            preview = TopicListPreview(error=str(error))
        with lease.write_transaction():
            uploads.update(preview=preview.to_json())


@register_task("corpus.import_topic_list", ["blob_id", "name", "language", "version", "path_separator"])
def import_topic_list(
    lease: StepLease,
    blob_id: str,
    name: str,
    language: str,
    version: str | None = None,
    path_separator: str | None = None,
) -> None:
    collection = Blob.objects.get(pk=blob_id).collection
    entries = read_stored_topic_list(collection, blob_id, name, language, path_separator)
    with lease.final_transaction():
        load_topics(collection, entries, version)


@register_task("corpus.clean_up_topic_list", ["blob_id"])
def clean_up_topic_list(lease: StepLease, blob_id: str) -> None:
    delete_blobs(Blob.objects.filter(pk=blob_id))
