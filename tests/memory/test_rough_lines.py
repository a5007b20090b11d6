"""The rough line lets through every pattern that costs little enough, and takes over where it is meant to."""

import numba
import numpy as np
import pytest
from scipy.special import betaln

import assocmem as am
from assocmem.kernels.row_selection import ROW_PLAN, line_room
from assocmem.kernels.scan_costs import rough_line, set_sizes
from assocmem.memory.counting.kernel_arguments import as_terms


@numba.njit
def heights_over_line(terms, plan, n_features, cases, costs):
    """Give each case the line for its own cost, over some weights around its own."""
    heights = np.empty(len(cases))
    for number, (cue_weight, weight, matched) in enumerate(cases):
        set_sizes(plan[0], cue_weight, n_features, 0)
        lightest, heaviest = max(0, weight - number % 3), min(n_features, weight + number % 2)
        slope, height = rough_line(terms, plan[0], lightest, heaviest, costs[number])
        heights[number] = matched - slope * weight - height if height else np.nan
    return heights


@pytest.mark.parametrize("n_features", [24, 70, 1000, 10**6])
def test_no_pattern_is_under_the_line_for_its_own_cost(n_features):
    shares = np.random.default_rng(0).beta(0.4, 0.4, (3, 200_000))
    cue_weight, weight = (shares[:2] * (n_features + 1)).astype(int).clip(0, n_features)
    least, most = np.maximum(0, cue_weight + weight - n_features), np.minimum(cue_weight, weight)
    matched = least + np.rint(shares[2] * (most - least)).astype(int)
    missing, extra = weight - matched, cue_weight - matched
    score = betaln(missing + 0.5, matched + 0.5) + betaln(extra + 0.5, n_features - weight - extra + 0.5)
    score -= betaln(cue_weight + 0.5, n_features - cue_weight + 0.5) + np.log(np.pi)
    cases, plan = np.column_stack([cue_weight, weight, matched]), np.zeros(1, ROW_PLAN)
    for rule, costs in [
        (am.Adaptive(), np.where(matched * n_features > weight * cue_weight, -score, np.inf)),
        (am.Hamming(), missing + extra + 0.0),
    ]:
        heights = heights_over_line(as_terms(rule.cost, 0.0), plan, n_features, cases, costs)
        assert np.count_nonzero(np.isfinite(heights)) > 1000
        assert np.nanmin(heights) >= 0


@pytest.mark.parametrize(
    ("n_cues", "n_rows", "has_lines"),
    [(100, 50, False), (100, 100, True), (2000, 3, False), (2000, 10, True)],
)
@pytest.mark.parametrize("n_features", [200, 10_240])
def test_few_rows_get_lines_only_for_many_cues(n_cues, n_rows, has_lines, n_features):
    assert (line_room(n_cues, n_rows) is not None) == has_lines
    rng = np.random.default_rng(0)
    rows = rng.random((n_rows, n_features)) < 0.5
    rows[-1] = rows[0]
    is_flipped = rng.random((n_cues, n_features), np.float32) < rng.uniform(0, 0.6, (n_cues, 1))
    memory, cues = am.Memory(rows), rows[rng.integers(n_rows, size=n_cues)] ^ is_flipped
    distances = np.column_stack([np.count_nonzero(cues != row, axis=1) for row in rows])
    best = memory.recall(cues, rule=am.Hamming(), n_threads=1)
    assert np.array_equal(best.ids, distances.argmin(axis=1))
    assert np.array_equal(best.is_tied, (distances == distances.min(axis=1, keepdims=True)).sum(axis=1) > 1)
    best, alone = memory.recall(cues, n_threads=1), [memory.recall(cue) for cue in cues[:100]]
    assert best.ids[:100].tolist() == [each.ids[0] for each in alone]
    assert best.status[:100].tolist() == [each.status[0] for each in alone]
