"""Hypothesis strategies for formulas over a four-word vocabulary."""

from hypothesis import strategies as st

from formulas.language.tree import Not, Words, build_conjunction, build_disjunction

WORDS = ["oil", "gas", "palm", "olive"]

FORMULAS = st.recursive(
    st.sampled_from(WORDS).map(lambda word: Words((word,))),
    lambda inner: (
        inner.map(Not)
        | st.lists(inner, min_size=2).map(build_conjunction)
        | st.lists(inner, min_size=2).map(build_disjunction)
    ),
    max_leaves=10,
)
