"""Error patterns: one correction that users made repeatedly, in documents that have certain words."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from django.urls import reverse

from corpus.label_pairs import LabelPairs
from corpus.models import Collection, Topic
from corpus.selectors.complete_labels import get_complete_labels
from corpus.selectors.label_modes import is_single_label
from corpus.selectors.labels import CurrentLabels
from corpus.selectors.topic_tree import drop_ancestor_labels, get_implied_tree
from corpus.selectors.topics import get_canonical_topics
from corpus.topic_tree import TopicTree
from formulas.language.evaluator import match_formula
from formulas.language.printer import to_text
from formulas.language.tree import Formula, build_disjunction, get_conjuncts
from review.patterns import MIN_SUPPORT, CorrectionMasks, find_pattern_words
from review.reports.source_labels import LabelDiff, SourceLabels
from rubricator.core.cache import memoize

MAX_PATTERN_COUNT = 5
_MAX_CORRECTION_COUNT = 12  # only the most frequent corrections are searched for words


class Correction(NamedTuple):
    """A removal, an addition, or with both ids a swap."""

    removed_id: int | None
    added_id: int | None


@dataclass(frozen=True, eq=False)
class PatternMatches:
    """The documents that match a formula, and to whose source labels a correction applies."""

    corrected_ids: np.ndarray
    unreviewed_ids: np.ndarray
    reviewed_count: int


@dataclass(frozen=True)
class ErrorPattern:
    collection: Collection
    removed_topic: Topic | None
    added_topic: Topic | None
    formula: Formula
    matches: PatternMatches

    @property
    def words_text(self) -> str:
        return ", ".join(map(to_text, get_conjuncts(self.formula)))

    @property
    def query(self) -> dict[str, int | str]:
        """The URL parameters, which identify the pattern even after further decisions have changed the list."""
        topics = {"removed": self.removed_topic, "added": self.added_topic}
        return {name: topic.pk for name, topic in topics.items() if topic} | {"q": to_text(self.formula)}

    def get_absolute_url(self) -> str:
        return reverse("pattern", args=[self.collection.pk], query=self.query)


class _CorrectionDiff(LabelDiff):
    @cached_property
    def has_source(self) -> np.ndarray:
        return self.current.document_set.make_mask(self.source.document_ids)

    def count_corrections(self, tree: TopicTree) -> Counter[Correction]:
        """A document with both removals and additions counts as a swap of each pair of the most specific ones."""
        removed, added = (_group_by_document(drop_ancestor_labels(pairs, tree)) for pairs in (self.removed, self.added))
        return Counter(
            Correction(*topic_ids)
            for document_id in sorted(removed.keys() | added.keys())
            for topic_ids in product(removed.get(document_id, [None]), added.get(document_id, [None]))
        )

    def build_masks(self, correction: Correction) -> CorrectionMasks:
        """A document with an automatic value for either topic is no evidence, and needs no correction."""
        eligible, corrected = self.has_source.copy(), self.has_source.copy()
        current, reviewed = self.current, np.zeros_like(eligible)
        for topic_id, is_addition in zip(correction, (False, True), strict=True):
            if topic_id is not None:
                in_source, is_present, is_verified, is_automatic = (
                    current.document_set.make_mask(pairs.get_document_ids(topic_id))
                    for pairs in (self.source.labels, current.labels, current.verified, current.automatic_cells)
                )
                eligible &= (in_source != is_addition) & ~is_automatic
                corrected &= is_present == is_addition
                reviewed |= is_verified | (is_present != in_source)
        return CorrectionMasks(eligible, reviewed & eligible, corrected & eligible)

    def find_matches(self, masks: CorrectionMasks, formula: Formula) -> PatternMatches:
        document_set = self.current.document_set
        eligible, reviewed, corrected = masks.restrict(match_formula(formula, document_set.index))
        return PatternMatches(document_set.ids[corrected], document_set.ids[eligible & ~reviewed], int(reviewed.sum()))


def list_error_patterns(collection: Collection) -> list[ErrorPattern]:
    """The patterns in the current labels' difference from the source labels, the most often corrected first."""
    topics = get_canonical_topics(collection)
    source, current = SourceLabels.from_collection(collection), get_complete_labels(collection)
    found = _find_patterns(source, current, is_single_label(collection), get_implied_tree(collection))
    return [
        ErrorPattern(collection, topics.get(removed_id or 0), topics.get(added_id or 0), formula, matches)
        for (removed_id, added_id), formula, matches in found
        if {removed_id, added_id} - {None} <= topics.keys()
    ]


def get_error_pattern(
    collection: Collection, removed_topic: Topic | None, added_topic: Topic | None, formula: Formula
) -> ErrorPattern:
    """The current matches of a pattern, whether or not it is still significant."""
    diff = _CorrectionDiff(SourceLabels.from_collection(collection), get_complete_labels(collection))
    masks = diff.build_masks(Correction(*(topic.pk if topic else None for topic in (removed_topic, added_topic))))
    return ErrorPattern(collection, removed_topic, added_topic, formula, diff.find_matches(masks, formula))


@memoize(4)
def _find_patterns(
    source: SourceLabels, current: CurrentLabels, swaps_only: bool, tree: TopicTree
) -> list[tuple[Correction, Formula, PatternMatches]]:
    """With `swaps_only`, omit the corrections that would leave a document with no topic or with several."""
    diff, document_set = _CorrectionDiff(source, current), current.document_set
    found = []
    for correction, count in diff.count_corrections(tree).most_common(_MAX_CORRECTION_COUNT):
        if count < MIN_SUPPORT:
            break
        if swaps_only and None in correction:
            continue
        masks = diff.build_masks(correction)
        distinct_masks = masks.restrict(~_find_repeated_texts(document_set.groups, masks.corrected))
        if terms := find_pattern_words(document_set.index, distinct_masks):
            formula = build_disjunction(terms)
            found.append((correction, formula, diff.find_matches(masks, formula)))
    # A swap is also a removal and an addition, so a pattern that mostly repeats a larger one is omitted.
    selected, covered_ids = [], np.empty(0, np.int64)
    for correction, formula, matches in sorted(found, key=lambda row: -len(row[2].corrected_ids)):
        if np.isin(matches.corrected_ids, covered_ids).mean() <= 0.5:
            selected.append((correction, formula, matches))
            covered_ids = np.union1d(covered_ids, matches.corrected_ids)
    return selected[:MAX_PATTERN_COUNT]


def _find_repeated_texts(groups: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`mask` without the first document of each text. Duplicates are no independent evidence for a word."""
    rows, is_repeated = np.flatnonzero(mask), mask.copy()
    is_repeated[rows[np.unique(groups[rows], return_index=True)[1]]] = False
    return is_repeated


def _group_by_document(pairs: LabelPairs) -> dict[int, list[int | None]]:
    topic_ids = defaultdict(list)
    for document_id, topic_id in zip(pairs.document_ids.tolist(), pairs.topic_ids.tolist(), strict=True):
        topic_ids[document_id].append(topic_id)
    return topic_ids
