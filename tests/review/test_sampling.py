import numpy as np
import pytest
from scipy.stats import binomtest

from review.sampling import SampleDesign, StratifiedProportion, StratumCounts, restrict_to_subpopulation
from tests.support.audit_simulation import simulate_audits

SCORES = np.random.default_rng(0).beta(0.2, 1, 2000)


def build_proportion(*strata):
    return StratifiedProportion(tuple(StratumCounts(*stratum) for stratum in strata))


def test_one_large_stratum_has_about_the_wilson_interval():
    wilson = binomtest(10, 100).proportion_ci(method="wilson")
    low, high = build_proportion((10**9, 100, 10)).interval
    assert (low, high) == (pytest.approx(0.0513, abs=1e-3), pytest.approx(wilson.high, abs=1e-5))
    assert low < wilson.low


def test_strata_are_weighted_by_their_sizes():
    rate = build_proportion((900, 50, 5), (100, 50, 40))
    assert (rate.count, rate.total, rate.estimated_count) == (45, 100, 170)
    assert rate.count_interval[0] < 170 < rate.count_interval[1]


@pytest.mark.parametrize(
    ("strata", "expected_interval"),
    [
        ([(40, 40, 3), (10, 10, 7)], (10, 10)),
        ([(40, 40, 3), (10, 0, 0)], (3, 13)),
        ([(40, 39, 3), (0, 0, 0)], (3, 4)),
        ([(40, 0, 0)], (0, 40)),
    ],
)
def test_only_unread_documents_are_uncertain(strata, expected_interval):
    assert build_proportion(*strata).count_interval == expected_interval


def test_a_subpopulation_takes_its_share_of_each_stratum():
    rate = restrict_to_subpopulation(build_proportion((900, 10, 0), (100, 10, 0)).strata, [(5, 1), (10, 5)])
    assert (rate.population_size, rate.estimated_count) == (550, 140)


@pytest.mark.parametrize("scores", [SCORES, np.zeros(70), np.ones(1), np.repeat([0.0, 1.0], [300, 2])])
@pytest.mark.parametrize("size", [1, 25, 200, 5000])
def test_the_sample_has_the_requested_size_and_every_stratum(scores, size):
    design = SampleDesign.from_probabilities(scores, size)
    rows = design.draw_sample(np.random.default_rng(0))
    assert len(rows) == len(set(rows)) == min(size, len(scores))
    assert set(design.stratum_indices[rows]) == set(design.stratum_indices)


def test_the_position_in_the_sample_is_independent_of_the_stratum():
    design, rng = SampleDesign.from_probabilities(SCORES, 50), np.random.default_rng(0)
    mean_strata = np.mean([design.stratum_indices[design.draw_sample(rng)] for _ in range(500)], axis=0)
    assert np.ptp(mean_strata) < 0.4


@pytest.mark.parametrize(
    ("error_probabilities", "answer_count"),
    [(SCORES, None), (SCORES, 12), (SCORES / 30, None), (SCORES > 0.6, None), (0.5 - SCORES / 2, None)],
    ids=["calibrated", "ended early", "few errors", "perfect ranking", "reversed ranking"],
)
def test_the_interval_covers_the_true_count(error_probabilities, answer_count):
    rng = np.random.default_rng(1)
    is_wrong, design = rng.random(len(SCORES)) < error_probabilities, SampleDesign.from_probabilities(SCORES, 100)
    coverage, _ = simulate_audits(design, is_wrong, 400, rng, answer_count)
    assert coverage >= 0.93


def test_stratification_narrows_the_interval_as_forecast():
    rng = np.random.default_rng(1)
    is_wrong = rng.random(len(SCORES)) < SCORES
    design, simple_design = (SampleDesign.from_probabilities(scores, 200) for scores in (SCORES, SCORES * 0))
    width, simple_width = (simulate_audits(each, is_wrong, 100, rng)[1] for each in (design, simple_design))
    assert width < 0.8 * simple_width
    assert 2 * design.forecast_result().margin_of_error == pytest.approx(width, rel=0.15)


@pytest.mark.parametrize(("min_error_rate", "expected_rate"), [(0.05, 0.18), (0.4, 0.4)])
def test_the_forecast_expects_at_least_the_given_error_rate(min_error_rate, expected_rate):
    forecast = SampleDesign.from_probabilities(SCORES, 200).forecast_result(min_error_rate)
    assert forecast.value == pytest.approx(expected_rate, abs=0.01)
