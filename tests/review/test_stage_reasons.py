"""The reasons that name the evidence of clusters and of earlier decisions."""

from itertools import product

import pytest

from review.schemas import SuggestedChange, Support
from review.selectors.exports import iter_suspect_rows
from review.selectors.ranking import get_current_ranking
from review.selectors.suspects import iter_suspects

CLUSTERS = "Clusters of similar texts make this topic more likely"
DECISIONS = "Earlier decisions make this topic more likely"


def list_stage_reasons(support, is_addition, probability):
    support = Support.from_json(support.to_json())
    return SuggestedChange(None, is_addition, probability, support).reasons[2:]


@pytest.mark.parametrize(
    ("stages", "probability", "expected"),
    [
        ((0.2, 0.2), 0.9, [DECISIONS]),
        ((0.2, 0.9), 0.9, [CLUSTERS]),
        ((0.2, 0.5), 0.9, [CLUSTERS, DECISIONS]),
        ((0.45, 0.47), 0.55, [DECISIONS]),
        ((0.9, 0.9), 0.9, ["The models’ scores, weighed together, speak for it"]),
        ((0.9, 0.6), 0.3, []),
        ((), 0.9, []),
    ],
)
def test_the_reasons_name_what_raised_the_probability(stages, probability, expected):
    assert list_stage_reasons(Support(0, 5, False, False, stages), True, probability) == expected


def test_a_likely_change_with_only_opposing_signals_has_a_favouring_reason():
    for stages in product([0.1, 0.45, 0.5, 0.9], repeat=2):
        assert list_stage_reasons(Support(0, 5, False, False, stages), True, 0.51)
        reasons = list_stage_reasons(Support(5, 5, True, True, stages), False, 0.51)
        assert reasons and all(reason.endswith(("less likely", "against it")) for reason in reasons)
    assert not list_stage_reasons(Support(5, 5, True, True, (0.9, 0.9)), True, 0.9)


def test_the_queue_and_the_listing_give_the_reason(trained, open_queue, assessor):
    assert "Earlier decisions" not in open_queue(assessor).response.text
    get_current_ranking(trained).ranking.stage_probabilities[:] = 0.1
    assert "Earlier decisions make this topic" in open_queue(assessor).response.text
    row = next(iter_suspect_rows(iter_suspects(trained), trained))
    assert row["changes"][0]["reasons"][-1].startswith("Earlier decisions make this topic")
