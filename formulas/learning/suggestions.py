"""Single-step edits that improve a formula's F1: new conjuncts and exclusions."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from corpus.text.index import TokenIndex
from corpus.thesaurus.thesaurus import Thesaurus
from formulas.language.evaluator import match_formula
from formulas.language.tree import Formula, Not, Words, build_conjunction, build_disjunction, get_conjuncts, iter_terms
from formulas.learning.bitsets import pack_to_words
from formulas.learning.candidates import CandidateTerms, select_excluded_terms, select_required_terms
from formulas.learning.coverage import MATCH_ALL, Coverage
from formulas.learning.local_search import LocalSearch, compute_scaled_f1
from formulas.learning.term_extraction import get_term_matrix

_BEAM_WIDTH = 40

SuggestionKind = Literal["conjunct", "exclusion"]


@dataclass(frozen=True)
class EditSuggestion:
    kind: SuggestionKind
    change: Formula  # the new conjunct, or the `not` term
    formula: Formula  # the formula after the change
    true_positive_delta: int  # deltas are new minus old
    false_positive_delta: int
    f1_delta: float
    conjunct_index: int | None = None  # 0-based conjunct that an exclusion applies to; None for the whole formula


def suggest_edits(
    formula: Formula,
    index: TokenIndex,
    positive_mask: np.ndarray,
    thesaurus: Thesaurus | None = None,
    banned: Collection[str] = (),
    limit: int = 5,
    sample_mask: np.ndarray | None = None,
    match_conjunct: Callable[[Formula], np.ndarray] | None = None,
    portable: bool = False,
) -> list[EditSuggestion]:
    """Return up to `limit` new conjuncts, then up to `limit` exclusions, each group best first. All increase F1.

    Masks have shape (n_documents,), and only documents in `sample_mask` are counted. `match_conjunct` optionally
    replaces evaluation against `index`, if the caller has a faster method. If `portable` is true, only terms that
    every search engine can express are suggested.
    """
    sample_mask = np.ones(len(index), bool) if sample_mask is None else sample_mask
    positive_mask = np.asarray(positive_mask, bool) & sample_mask
    if not positive_mask.any() or not len(index.tokens):
        return []
    conjuncts = get_conjuncts(formula)
    conjunct_masks = [
        (match_conjunct(conjunct) if match_conjunct else match_formula(conjunct, index, thesaurus)) & sample_mask
        for conjunct in conjuncts
    ]
    match_multiplicity = sum(conjunct_masks, np.zeros(len(index), np.int32))
    matched = match_multiplicity > 0

    matrix = get_term_matrix(index, thesaurus)
    allowed_mask = matrix.compute_allowed_mask(banned, portable)
    candidates = CandidateTerms(
        matrix,
        select_required_terms(matrix, positive_mask & ~matched, sample_mask & ~positive_mask & ~matched, allowed_mask),
        select_excluded_terms(matrix, matched & ~positive_mask, matched & positive_mask, allowed_mask),
        int(positive_mask.sum()),
    )
    if not len(candidates):
        return []
    coverage = Coverage(candidates, positive_mask, sample_mask)
    search = LocalSearch(coverage, length_penalty=1, max_terms=2, prematched=pack_to_words(matched))
    positive_count = coverage.target_sum
    _, _, true_positives, match_count = coverage.compute_union([pack_to_words(matched)])

    def build_suggestion(
        kind: SuggestionKind,
        change: Formula,
        edited: Formula,
        new_true_positives: float,
        new_match_count: float,
        *,
        position: int | None = None,
    ) -> EditSuggestion:
        new_scaled_f1 = compute_scaled_f1(positive_count, new_true_positives, new_match_count)
        f1_delta = (new_scaled_f1 - compute_scaled_f1(positive_count, true_positives, match_count)) / positive_count
        true_positive_delta = round(new_true_positives - true_positives)
        false_positive_delta = round(new_match_count - match_count) - true_positive_delta
        return EditSuggestion(
            kind, change, edited, true_positive_delta, false_positive_delta, float(f1_delta), position
        )

    def iter_additions() -> Iterator[EditSuggestion]:
        for objective, candidate in sorted(search.propose_conjuncts((), _BEAM_WIDTH), reverse=True):
            if np.isfinite(objective):
                change = search.build_formula_tree(candidate)
                union = coverage.compute_union([search.match_formula(candidate)])
                yield build_suggestion(
                    "conjunct", change, build_disjunction([formula, change]), union.true_positives, union.match_count
                )

    def iter_exclusions() -> Iterator[EditSuggestion]:
        # An exclusion affects the exclusive matches of one conjunct or, in the last scope, all matches.
        scopes = [mask & (match_multiplicity == 1) for mask in conjunct_masks] + [matched]
        remaining = np.stack(
            [
                (true_positives, match_count) - coverage.count_per_candidate(MATCH_ALL, pack_to_words(~scope))[:-1]
                for scope in scopes
            ]
        )
        objectives = (
            compute_scaled_f1(positive_count, remaining[..., 0], remaining[..., 1]) - candidates.exclusion_penalties
        )
        for term in np.argsort(-objectives.max(axis=0), kind="stable")[:_BEAM_WIDTH].tolist():
            if not np.isfinite(objectives[0, term]):
                break
            change, position = Not(candidates.get_term(term)), int(objectives[:, term].argmax())
            if position == len(conjuncts):
                yield build_suggestion(
                    "exclusion", change, build_conjunction([formula, change]), *remaining[position, term]
                )
            else:
                edited = build_disjunction(
                    [
                        *conjuncts[:position],
                        build_conjunction([conjuncts[position], change]),
                        *conjuncts[position + 1 :],
                    ]
                )
                yield build_suggestion("exclusion", change, edited, *remaining[position, term], position=position)

    return [
        *islice(_filter_suggestions(iter_additions()), limit),
        *islice(_filter_suggestions(iter_exclusions()), limit),
    ]


def _filter_suggestions(suggestions: Iterable[EditSuggestion]) -> Iterator[EditSuggestion]:
    """Drop suggestions that do not increase F1, or that share a lemma or concept with a better one."""
    seen: set[str] = set()
    for suggestion in suggestions:
        lemmas = {
            lemma
            for term in iter_terms(suggestion.change)
            for lemma in (term.lemmas if isinstance(term, Words) else [term.name])
        }
        if suggestion.f1_delta > 0 and not lemmas & seen:
            seen |= lemmas
            yield suggestion
