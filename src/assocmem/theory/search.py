"""Find where an error, which is costly to compute, crosses its limit."""

import math
from collections.abc import Callable


def last_within(error_at: Callable[[int], float], max_error: float, good: int, bad: int) -> int:
    """Return the last integer, going from `good` to `bad`, whose error is at most `max_error`.

    The error must be within the limit at `good` and above it at `bad`. This is false position on the log of
    the error, with bisection whenever that stalls. SciPy's solvers take no integers, and load slowly.
    """

    def excess(error: float) -> float:
        return math.log(max(error / max_error, 1e-9))

    under, over = excess(error_at(good)), excess(error_at(bad))
    gaps = [math.inf, math.inf]
    was_within = None
    while (gap := abs(bad - good)) > 1:
        is_stalled = gap > gaps[-2] / 2 or under == over
        step = gap // 2 if is_stalled else min(max(round(gap * under / (under - over)), 1), gap - 1)
        gaps.append(gap)
        trial = good + step if bad > good else good - step
        error = error_at(trial)
        is_within = error <= max_error
        # The Illinois step: an end that stays twice loses half its pull.
        pull = 0.5 if is_within == was_within else 1
        if is_within:
            good, under, over = trial, excess(error), over * pull
        else:
            bad, under, over = trial, under * pull, excess(error)
        was_within = is_within
    return good
