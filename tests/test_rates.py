import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from edgeverify_export.fitting.normalising import fit_normaliser
from edgeverify_export.fitting.recalibrate import adjusted_thresholds
from edgeverify_export.fitting.thresholds import RATES, tail
from edgeverify_export.rates import Trials, binomial_bound, equal_error, error_curve, error_rates, threshold_at

scores = st.lists(st.integers(-20, 20), min_size=1, max_size=60).map(lambda values: np.array(values, float))


def test_a_tie_is_an_accept_and_a_failed_capture_a_rejection():
    assert error_rates(np.array([2, 3, -np.inf, np.nan]), np.array([1, 2, 0, -np.inf]), 2) == (0.25, 0.5)


def test_no_trials_give_no_rate():
    assert np.isnan(error_rates(np.array([]), np.array([]), 0)).all()


def test_equal_error_by_hand():
    assert equal_error(np.array([2.0, 5, 6, 7]), np.array([0.0, 1, 3, 4.5])) == (3.75, 0.25)
    assert equal_error(np.array([3.0, 4]), np.array([0.0, 1])) == (2, 0)


@given(scores, st.floats(0, 0.99))
def test_a_threshold_holds_its_rate_and_no_lower_one_does(impostor, rate):
    threshold = threshold_at(impostor, rate)
    assert np.mean(impostor >= threshold) <= rate + 1e-9 < np.mean(impostor >= threshold - 0.5) + 1e-9


@given(scores, scores)
def test_the_curve_agrees_with_the_rates(genuine, impostor):
    for threshold, fmr, fnmr in zip(*error_curve(genuine, impostor), strict=True):
        assert error_rates(genuine, impostor, threshold) == pytest.approx((fmr, fnmr))


def test_the_rule_of_three():
    assert binomial_bound(0, 30_000) == pytest.approx(1e-4, rel=0.01)
    assert binomial_bound(5, 5) == 1


def test_errors_of_one_pair_give_a_wider_interval_than_scattered_ones():
    trials = Trials(np.repeat(np.arange(20), 10), np.arange(20))
    bunched, scattered = np.zeros((2, 200, 20), bool)
    bunched[:10, 1] = scattered[np.arange(0, 100, 10), np.arange(10, 20)] = True
    first, second = trials.rates(bunched)[0], trials.rates(scattered)[0]
    assert (first.errors, first.trials) == (second.errors, second.trials) == (10, 3800)
    assert first.high > second.high and first.low == 0
    assert len(trials.pairs(np.zeros((200, 20)))) == 190


def test_the_tail_of_each_cell_is_found_beyond_its_data():
    random = np.random.default_rng(0)
    fitted = tail([random.normal(0, 1, 200_000), random.normal(1, 2, 5_000)], [400, 70])
    assert fitted[0] == pytest.approx(stats.norm.isf(RATES), abs=0.2)
    assert fitted[1] == pytest.approx(stats.norm.isf(RATES, 1, 2), rel=0.08)


def test_a_few_people_keep_their_mean_but_not_all_of_their_spread():
    cell = np.random.default_rng(0).normal(0, 1, 50_000)
    few, many = (tail([cell] * 9 + [1 + 1.2 * cell], [300] * 9 + [n])[-1, RATES == 1e-4] for n in (10, 300))
    assert 1 + 3.72 < few < many == pytest.approx(1 + 1.2 * 3.72, abs=0.15)


def test_a_heavy_tail_raises_the_threshold():
    heavy = stats.t(12)
    threshold = tail([heavy.rvs(400_000, random_state=0)], [600])[0, RATES == 1e-4]
    assert heavy.sf(threshold) < 2e-4 < heavy.sf(heavy.isf(1e-2) * stats.norm.isf(1e-4) / stats.norm.isf(1e-2))


def test_a_site_tightens_freely_and_loosens_only_with_proof():
    current, pairs = np.full(len(RATES), 9.0), np.linspace(0, 1, 1000)
    assert (adjusted_thresholds(current, current + 1, pairs) == 10).all()
    loosened = adjusted_thresholds(current, current * 0, pairs)
    assert (loosened[RATES < 2.9e-3] == 9).all()
    assert 0.99 < loosened[RATES == 1e-2] < 1


def test_the_normaliser_learns_that_two_blurred_faces_look_alike():
    random = np.random.default_rng(0)
    quality, conditions = -random.random((50_000, 4)), -random.random((50_000, 5))
    impostor = random.normal(3 + quality[:, 1] * conditions[:, 1], np.exp(-0.5 * quality[:, 2]))
    normaliser = fit_normaliser(500, impostor, quality, conditions, np.zeros(50_000))
    assert normaliser.centre[2, 2] == pytest.approx(1, abs=0.4)
    assert normaliser.spread[3, 0] == pytest.approx(-0.5, abs=0.15)


def test_the_normaliser_does_not_take_a_difference_between_sites_for_one_of_quality():
    random, sites = np.random.default_rng(0), np.arange(50_000) % 2
    quality, conditions = random.normal(0, 0.1, (50_000, 4)), random.normal(0, 0.1, (50_000, 5))
    quality[:, 2] -= sites
    normaliser = fit_normaliser(500, random.normal(-sites), quality, conditions, sites)
    assert normaliser.centre[3, 0] == pytest.approx(0, abs=0.15)


def test_how_dark_a_face_is_moves_no_threshold():
    random = np.random.default_rng(0)
    quality, conditions = -random.random((20_000, 4)), -random.random((20_000, 5))
    normaliser = fit_normaliser(
        500, random.normal(quality[:, 0] + conditions[:, 0]), quality, conditions, np.zeros(20_000)
    )
    assert not any(form[1].any() or form[:, 1].any() for form in (normaliser.centre, normaliser.spread))
