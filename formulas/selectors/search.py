"""Document search by formula, labels and split."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import numpy as np

from corpus.models import Collection, Document, Topic
from corpus.selectors.complete_labels import get_known_mask
from corpus.selectors.labels import get_current_labels
from corpus.selectors.snapshots import get_document_set
from corpus.selectors.topics import get_topic_by_name
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.tree import EMPTY_FORMULA, Formula, build_disjunction
from formulas.selectors.formulas import list_active_formulas
from formulas.selectors.highlights import HighlightedDocument
from formulas.selectors.parsing import match_query, parse_search_query
from rubricator.core.cache import memoize


@dataclass(frozen=True)
class DocumentFilter:
    """The parameters of the search page, named as in its URL."""

    q: str = ""
    has: tuple[str, ...] = ()  # topic names
    lacks: tuple[str, ...] = ()
    unlabelled: bool = False
    part: str = ""
    automatic: bool = False

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> DocumentFilter:
        """`data` is the cleaned data of a `DocumentSearchForm`."""
        return cls(
            data["q"], tuple(data["has"]), tuple(data["lacks"]), data["unlabelled"], data["part"], data["automatic"]
        )

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def list_parameters(self) -> list[tuple[str, str]]:
        """Return the non-empty URL parameters."""
        return [
            (name, "on" if item is True else item)
            for name, value in vars(self).items()
            for item in (value if isinstance(value, tuple) else [value])
            if item
        ]

    def to_query_string(self) -> str:
        return urlencode(self.list_parameters())


def find_filter_ids(collection: Collection, document_filter: DocumentFilter) -> np.ndarray:
    """Return the ascending ids of the matching documents. Raises `UserError` for an invalid query or topic name."""
    query_ids = find_query_ids(collection, document_filter.q)
    if document_filter == DocumentFilter(document_filter.q):
        return query_ids
    mask = _build_label_mask(
        collection,
        with_topics=[get_topic_by_name(collection, name) for name in document_filter.has],
        without_topics=[get_topic_by_name(collection, name) for name in document_filter.lacks],
        unlabelled=document_filter.unlabelled,
        split=document_filter.part,
        automatic=document_filter.automatic,
    )
    return query_ids[np.isin(query_ids, get_document_set(collection).ids[mask])]


def search_documents(collection: Collection, formula: Formula | None, **filters: Any) -> list[int]:
    """Like `find_filter_ids`, for a parsed `formula` or None. `filters` are the arguments of `_build_label_mask`."""
    mask = _build_label_mask(collection, **filters)
    if formula is not None:
        mask &= match_query(collection, formula)
    return get_document_set(collection).ids[mask].tolist()


def _build_label_mask(
    collection: Collection,
    *,
    with_topics: Sequence[Topic] = (),
    without_topics: Sequence[Topic] = (),
    unlabelled: bool = False,
    split: str | None = None,
    automatic: bool = False,
) -> np.ndarray:
    """`without_topics` selects the documents known to lack them or, with `unlabelled`, those where they are unknown."""
    labels = get_current_labels(collection)
    mask = np.ones(len(labels.document_set), bool)
    for topic in with_topics:
        mask &= labels.get_label_mask(topic)
    for topic in without_topics:
        mask &= ~labels.get_label_mask(topic) & (get_known_mask(collection, topic) != unlabelled)
    if unlabelled and not without_topics:
        mask &= ~labels.labelled
    if automatic:
        mask &= labels.automation > 0
    if split:
        mask &= labels.document_set.is_train == (split == Document.Split.TRAIN)
    return mask


@memoize(200, reserved_entries=8, key=lambda collection, q: (collection.documents_version, collection.thesaurus_id, q))
def find_query_ids(collection: Collection, query: str) -> np.ndarray:
    """Return the ascending ids of the documents that `query` finds, or all if it is blank. Do not modify the result."""
    ids = get_document_set(collection).ids
    return ids[match_query(collection, parse_search_query(collection, query))] if query.strip() else ids


def list_snippets(
    document_ids: Iterable[int], formula: Formula, thesaurus: Thesaurus | None
) -> list[HighlightedDocument]:
    documents = Document.objects.with_text_and_labels().filter(pk__in=document_ids).order_by("pk")
    return [HighlightedDocument.from_snippet(document, formula, thesaurus) for document in documents]


def find_snippet_by_key(collection: Collection, key: str) -> HighlightedDocument | None:
    """Return the opening of the document whose external id is `key`, even if it is withdrawn."""
    document = Document.objects.published(collection).with_text_and_labels().filter(key=key).first()
    return HighlightedDocument.from_snippet(document, EMPTY_FORMULA, None) if document else None


def build_highlight_formula(collection: Collection, query: str, topic_ids: Sequence[int]) -> Formula:
    """Return the disjunction of `query` and the active formulas of the given topics."""
    topics = list(Topic.objects.filter(collection=collection, pk__in=topic_ids))
    return build_disjunction(
        [
            parse_search_query(collection, query),
            *(active.formula for active in list_active_formulas(collection, topics)),
        ]
    )
