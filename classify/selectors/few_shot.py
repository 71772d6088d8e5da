"""The inputs of the few-shot classifier, and the share of a run's predictions that it provides."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from uuid import UUID

import numpy as np
from scipy import sparse

from classify.estimators.few_shot.blending import compute_few_shot_weight
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import TopicDescriptions, embed_descriptions
from classify.estimators.static_embeddings.model import StaticModel
from classify.run_settings import FEW_SHOT_WEIGHT_SETTING, NO_LABELS_SETTING
from classify.selectors.static_embeddings import (
    get_static_blob_id,
    get_static_embeddings,
    get_topic_embeddings,
    load_run_model_with_timeout,
)
from corpus.models import Collection, Run, Topic
from corpus.selectors.runs import get_run_snapshot
from corpus.selectors.snapshots import DocumentSet, Snapshot, get_document_set
from corpus.selectors.thesaurus import get_thesaurus
from formulas.language.evaluator import match_formula
from formulas.language.parser import parse_formula
from formulas.selectors.formulas import list_active_formulas
from rubricator.core.arrays import find_indices, find_sorted_indices
from rubricator.core.cache import memoize
from rubricator.core.exceptions import UserError


def choose_few_shot_settings(snapshot: Snapshot) -> dict[str, float]:
    """Return the entries of `Run.settings` that enable the few-shot classifier; none for an ordinary collection.

    It learns from the unlabelled documents, so it is used only while they outnumber the train split.
    """
    if not snapshot.labels[np.flatnonzero(snapshot.train)].nnz:
        return {FEW_SHOT_WEIGHT_SETTING: 1, NO_LABELS_SETTING: True}
    train_size = int(snapshot.train.sum())
    weight = compute_few_shot_weight(train_size, len(snapshot.topic_ids))
    return {FEW_SHOT_WEIGHT_SETTING: weight} if weight and (~snapshot.labelled).sum() > train_size else {}


def get_document_features(collection: Collection) -> DocumentFeatures:
    """The features of `get_document_set(collection)`. They include embeddings only if the current run has them."""
    return build_features(get_document_set(collection), collection.current_run)


def describe_topics(collection: Collection, topics: Sequence[Topic]) -> TopicDescriptions:
    """The descriptions that correspond to `get_document_features`."""
    formula_texts = {
        active.topic.pk: active.text for active in list_active_formulas(collection, topics) if active.saved
    }
    return build_descriptions(collection, get_document_set(collection), collection.current_run, topics, formula_texts)


def build_features(document_set: DocumentSet, run: Run | None) -> DocumentFeatures:
    """Documents that `run` lacks are embedded with its model, or get zero vectors if this host cannot load it."""
    if not (run and get_static_blob_id(run)):
        return _build_features(document_set, None, None)
    has_new_documents = not np.isin(document_set.content_ids, get_run_snapshot(run).document_set.content_ids).all()
    return _build_features(document_set, run, _find_static_model(run) if has_new_documents else None)


def build_descriptions(
    collection: Collection,
    document_set: DocumentSet,
    run: Run | None,
    topics: Sequence[Topic],
    formula_texts: Mapping[int, str],
) -> TopicDescriptions:
    """`formula_texts` is by topic id. If this host cannot load the model of `run`, its stored name vectors are used."""
    names, guidelines = tuple(topic.name for topic in topics), tuple(topic.guideline for topic in topics)
    embeddings = None
    if run and (stored_vectors := get_topic_embeddings(run)) is not None:
        if model := _find_static_model(run):
            embeddings = _embed_descriptions(model, names, guidelines)
        else:
            rows = find_sorted_indices(get_run_snapshot(run).topic_ids, np.array([topic.pk for topic in topics]))
            embeddings = np.where(rows[:, None] >= 0, stored_vectors[rows], 0).astype(np.float32)
    matches = _match_formulas(collection, document_set, [formula_texts.get(topic.pk, "") for topic in topics])
    return TopicDescriptions(names, guidelines, embeddings, matches)


def select_suggestible_columns(topics: Sequence[Topic], label_counts: np.ndarray) -> np.ndarray:
    """Return indices into `topics`, without the headings: topics that have subtopics and no labels."""
    parent_ids = {topic.parent_id for topic in topics}
    return np.flatnonzero((label_counts > 0) | np.array([topic.pk not in parent_ids for topic in topics], bool))


def _match_formulas(collection: Collection, document_set: DocumentSet, texts: Sequence[str]) -> sparse.csc_array:
    """(documents, texts) bool. An empty text matches nothing."""
    rows_by_text, no_rows = _get_match_cache(_make_documents_key(document_set), collection.thesaurus_id), np.arange(0)
    for text in {*texts} - {"", *rows_by_text}:
        is_match = match_formula(parse_formula(text), document_set.index, get_thesaurus(collection))
        rows_by_text[text] = np.flatnonzero(is_match)
    matched_rows = [rows_by_text.get(text, no_rows) for text in texts]
    rows, starts = np.concatenate([no_rows, *matched_rows]), np.cumsum([0, *map(len, matched_rows)])
    return sparse.csc_array((np.ones(len(rows), bool), rows, starts), shape=(len(document_set), len(texts)))


def _find_static_model(run: Run) -> StaticModel | None:
    with suppress(UserError):
        return load_run_model_with_timeout(run)
    return None


def _make_documents_key(document_set: DocumentSet) -> Hashable:
    """Equal for a snapshot's document set and for a current one with the same texts."""
    return hashlib.blake2b(np.ascontiguousarray(document_set.content_ids).data).digest(), *document_set.segment_ids


def _make_features_key(document_set: DocumentSet, run: Run | None, model: StaticModel | None) -> Hashable:
    return _make_documents_key(document_set), run and get_static_blob_id(run), model


@memoize(2, reserved_entries=1, key=_make_features_key)
def _build_features(document_set: DocumentSet, run: Run | None, model: StaticModel | None) -> DocumentFeatures:
    embeddings = None
    if run and (run_embeddings := get_static_embeddings(run)) is not None:
        rows = find_indices(get_run_snapshot(run).document_set.content_ids, document_set.content_ids)
        embeddings, new_rows = run_embeddings[rows], np.flatnonzero(rows < 0)
        embeddings[new_rows] = model.embed_index(document_set.index[new_rows]) if model else 0
    return DocumentFeatures.from_index(document_set.index, embeddings)


_embed_descriptions = memoize(4)(embed_descriptions)


@memoize(4)
def _get_match_cache(documents_key: Hashable, thesaurus_id: UUID | None) -> dict[str, np.ndarray]:
    """The matching rows, by formula text. The arguments are only the cache key."""
    return {}
