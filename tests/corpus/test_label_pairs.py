from collections import Counter

import numpy as np
import pytest

from corpus.label_pairs import LabelPairs


def list_pairs(pairs):
    return set(zip(pairs.document_ids.tolist(), pairs.topic_ids.tolist(), strict=True))


@pytest.mark.parametrize("pair_count", [0, 1, 3000])
@pytest.mark.parametrize("selected_count", [0, 1, 5, 500], ids="{}-documents".format)
def test_selections_and_counts_equal_those_of_a_set(pair_count, selected_count):
    rng = np.random.default_rng(0)
    ids = np.column_stack([rng.integers(1, 1000, pair_count), rng.choice([3, 4, 9, 700], pair_count)])
    pairs, expected = LabelPairs.from_ids(ids), set(map(tuple, ids.tolist()))
    selected_ids = rng.integers(1, 1100, selected_count)
    expected_selection = {pair for pair in expected if pair[0] in selected_ids}

    assert pairs.counts_by_topic == Counter(topic_id for _, topic_id in expected)
    assert list_pairs(pairs.filter_documents(selected_ids)) == expected_selection
    assert list_pairs(pairs.exclude_documents(selected_ids)) == expected - expected_selection
    assert list_pairs(pairs.exclude_documents(selected_ids) | pairs) == expected
