"""Step handlers that index segments and switch a collection to another analyzer."""

from corpus.models import Blob, Collection
from corpus.selectors.jobs import REINDEX_TASK
from corpus.selectors.languages import resolve_language
from corpus.services.reindexing import (
    delete_shared_lookups,
    make_reindex_task,
    preload_thesaurus,
    schedule_missing_indexes,
    switch_analyzer,
)
from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task
lazy from corpus.services.imports.indexer import index_segment


@register_task("corpus.analyze_segment", ["segment_id", "language"])
def analyze_segment(lease: StepLease, segment_id: str, language: str | None = None) -> None:
    """A step stored by analyzer version 1 has no `language`. Its import's publishing step schedules it again."""
    for segment in Blob.objects.filter(pk=segment_id):  # deleted if staging has restarted
        if language:
            index_segment(segment, language, lease)


@register_task(REINDEX_TASK, ["collection_id", "language", "chosen"], {"chosen": "is_chosen"})
def reindex_collection(lease: StepLease, collection_id: int, language: str | None, is_chosen: bool) -> None:
    """Switch to `language` if every segment is indexed in it. Otherwise schedule the indexing, then this step again."""
    collection = Collection.objects.get(pk=collection_id)
    language = language or resolve_language(collection)
    preload_thesaurus(collection, language)
    with lease.final_transaction():
        if not schedule_missing_indexes(
            lease, collection, language, make_reindex_task(collection, language, is_chosen)
        ):
            switch_analyzer(lease, collection, language, is_chosen=is_chosen)


@register_task("corpus.clean_up_reindexing", ["collection_id"])
def clean_up_reindexing(lease: StepLease, collection_id: int) -> None:
    delete_shared_lookups(collection_id)
