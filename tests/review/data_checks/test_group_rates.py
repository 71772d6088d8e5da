import numpy as np
import pytest
from scipy.stats import binomtest

from review.data_checks.group_rates import AuditSample
from review.proportions import Proportion
from review.sampling import SampleDesign


@pytest.mark.parametrize(("count", "total"), [(0, 1), (0, 40), (3, 17), (17, 17), (500, 200_000)])
def test_the_interval_of_a_proportion_is_wilsons(count, total):
    assert Proportion(count, total).interval == pytest.approx(binomtest(count, total).proportion_ci(method="wilson"))


def test_a_groups_rate_is_unbiased_and_covered_although_suspects_are_oversampled():
    rng = np.random.default_rng(0)
    probabilities, rows = rng.beta(0.2, 1.2, 6000), np.arange(2000)
    is_wrong = rng.random(6000) < probabilities
    design, rates = SampleDesign.from_probabilities(probabilities, 300), []
    for _ in range(100):
        is_answered = np.isin(np.arange(6000), design.draw_sample(rng))
        rates.append(AuditSample(design.stratum_indices, is_answered, is_wrong).estimate_error_rate(rows))
    true_rate = is_wrong[rows].mean()
    assert np.mean([rate.value for rate in rates]) == pytest.approx(true_rate, abs=0.01)
    assert np.mean([rate.count / rate.total for rate in rates]) > true_rate + 0.03
    assert np.mean([rate.interval[0] <= true_rate <= rate.interval[1] for rate in rates]) >= 0.93


def test_a_group_whose_main_stratum_was_not_sampled_has_an_interval_but_no_estimate():
    is_answered = np.arange(101) >= 98
    rate = AuditSample(np.array([0] * 98 + [1, 1, -1]), is_answered, is_answered).estimate_error_rate(np.arange(101))
    assert (rate.value, rate.total, rate.interval) == (None, 2, (0.02, 1))
