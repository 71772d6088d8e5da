"""A collection's formulas as the queries of search engines."""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from corpus.models import Collection, Content
from corpus.selectors.snapshots import DocumentSet, get_document_set
from corpus.selectors.thesaurus import get_thesaurus
from formulas.dialects.form_index import FormIndex
from formulas.dialects.registry import DIALECTS
from formulas.dialects.translator import FormulaTranslator
from rubricator.core.cache import memoize

MAX_SAMPLE_TOKENS = 10_000_000  # a larger collection is sampled, since its texts must be read and tokenized again
_READ_BATCH_SIZE = 500


def create_translator(collection: Collection, dialect_name: str) -> FormulaTranslator:
    form_index = _load_form_index(get_document_set(collection))
    return FormulaTranslator(DIALECTS[dialect_name], form_index, get_thesaurus(collection))


@memoize(2, reserved_entries=1)
def _load_form_index(document_set: DocumentSet) -> FormIndex:
    index, content_ids = document_set.index, document_set.content_ids
    if len(index.tokens) > MAX_SAMPLE_TOKENS:
        row_count = max(len(index) * MAX_SAMPLE_TOKENS // len(index.tokens), 1)
        rows = np.sort(np.random.default_rng(0).choice(len(index), row_count, replace=False))
        index, content_ids = index[rows], content_ids[rows]
    return FormIndex(index, _iter_documents(content_ids.tolist()))


def _iter_documents(content_ids: list[int]) -> Iterator[tuple[str, str]]:
    for batch in batched(content_ids, _READ_BATCH_SIZE):
        rows = Content.objects.filter(pk__in=batch).values_list("pk", "title", "text")
        documents = {pk: (title, text) for pk, title, text in rows}
        yield from map(documents.__getitem__, batch)
