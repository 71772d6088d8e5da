"""Step handlers of the job that `attach_thesaurus` starts."""

from contextlib import ExitStack

from corpus.models import Collection
from corpus.selectors.blobs import extract_blob_to_disk
from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task
lazy from corpus.formats.sources import Source
lazy from corpus.selectors.languages import resolve_language
lazy from corpus.services.thesaurus_files import delete_thesaurus_uploads, set_thesaurus_files
lazy from corpus.thesaurus.readers.detection import read_entries  # imports rdflib
lazy from corpus.thesaurus.thesaurus import Thesaurus


@register_task("corpus.import_thesaurus", ["collection_id", "uploads"])
def import_thesaurus(lease: StepLease, collection_id: int, uploads: list[list[str]]) -> None:
    collection = Collection.objects.get(pk=collection_id)
    language = resolve_language(collection)
    with ExitStack() as stack:
        sources = [Source(stack.enter_context(extract_blob_to_disk(blob_id)), name) for blob_id, name in uploads]
        lease.report_progress(0.1)
        entries = read_entries(sources, language)
    lease.report_progress(0.6)
    thesaurus = Thesaurus.from_entries(entries, language)
    lease.report_progress(0.9)
    with lease.final_transaction():
        collection.lock()
        set_thesaurus_files(collection, thesaurus, ", ".join(source.name for source in sources))


@register_task("corpus.clean_up_thesaurus", ["uploads"])
def clean_up_thesaurus(lease: StepLease, uploads: list[list[str]]) -> None:
    delete_thesaurus_uploads(uploads)
