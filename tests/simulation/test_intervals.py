import pytest
from scipy.stats import binom

from assocmem.core.intervals import binomial_interval


@pytest.mark.parametrize(("n_events", "n_trials"), [(1, 2), (3, 100), (999, 1000), (20, 10**7)])
def test_each_end_leaves_its_tail(n_events, n_trials):
    low, high = binomial_interval(n_events, n_trials, confidence=0.9)
    assert binom.sf(n_events - 1, n_trials, low) == pytest.approx(0.05)
    assert binom.cdf(n_events, n_trials, high) == pytest.approx(0.05)


def test_extreme_counts_reach_the_bounds():
    assert binomial_interval(0, 50) == pytest.approx((0, 1 - 0.025 ** (1 / 50)))
    assert binomial_interval(50, 50) == pytest.approx((0.025 ** (1 / 50), 1))
    assert binomial_interval(0, 0) == (0, 1)


def test_more_events_than_trials_are_refused():
    with pytest.raises(ValueError, match="between 0 and n_trials"):
        binomial_interval(3, 2)
