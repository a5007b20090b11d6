"""Confidence intervals for a rate that was measured by counting."""

from scipy.special import betaincinv


def binomial_interval(n_events: float, n_trials: float, *, confidence: float = 0.95) -> tuple[float, float]:
    """Return the Clopper-Pearson interval, which holds the true rate at least as often as `confidence`.

    The counts may be fractional, as effective sample sizes are. No trials give (0, 1).

    >>> low, high = binomial_interval(0, 100)
    >>> low, round(high, 4)
    (0.0, 0.0362)
    """
    if not 0 <= n_events <= n_trials:
        raise ValueError(f"n_events must be between 0 and n_trials ({n_trials}), got {n_events}")
    tail, n_others = (1 - confidence) / 2, n_trials - n_events
    low = float(betaincinv(n_events, n_others + 1, tail)) if n_events else 0.0
    high = float(betaincinv(n_events + 1, n_others, 1 - tail)) if n_others else 1.0
    return low, high
