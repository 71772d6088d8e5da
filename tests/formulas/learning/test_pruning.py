from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpus.metrics import ConfusionCounts
from corpus.text.index import TokenIndex
from formulas.language.evaluator import match_formula
from formulas.language.parser import parse_formula
from formulas.language.printer import to_text
from formulas.language.tree import iter_terms
from formulas.learning.pruning import iter_pruning_steps
from tests.formulas.strategies import FORMULAS, WORDS

INDEX = TokenIndex.from_documents(
    " ".join(word for bit, word in enumerate(WORDS) if number >> bit & 1) for number in range(16)
)


def match_documents(formula):
    return match_formula(formula, INDEX)


def test_least_useful_term_is_removed_first_even_if_nested():
    steps = iter_pruning_steps(
        parse_formula("oil and not (gas or palm)"), match_documents, match_documents(parse_formula("oil and not palm"))
    )
    assert [to_text(step.formula) for step in steps][:2] == ["oil and not (gas or palm)", "oil and not palm"]


@given(FORMULAS, st.lists(st.booleans(), min_size=16, max_size=16).map(np.array))
def test_steps_get_shorter_and_report_correct_counts(formula, positive_mask):
    steps = list(iter_pruning_steps(formula, match_documents, positive_mask))
    assert (steps[0].formula, steps[-1].term_count) == (formula, 1)
    assert all(longer.term_count > shorter.term_count for longer, shorter in pairwise(steps))
    for step in steps:
        assert (step.term_count, step.counts) == (
            len(list(iter_terms(step.formula))),
            ConfusionCounts.from_masks(match_documents(step.formula), positive_mask),
        )
