"""The weighted rule against exact arithmetic, on packed rows and on posting lists."""

import gc
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import as_tuples
from weighted_cases import in_segments

import assocmem as am
from assocmem.core.bits import PackedBits, SparseBits
from assocmem.inputs.convert import as_patterns
from assocmem.inputs.cues import as_cues, cues_of
from assocmem.memory.backend import Search, TopK
from assocmem.memory.cpu import CPU
from assocmem.memory.stored import prepared

RATES = [Fraction(text) for text in ("0", "0.01", "0.1", "0.2", "1/3", "0.45")]


def exact_search(patterns, cue, known, omission, commission, prior, shown, k):
    """(row, status, matched, missing, extra) of the k most probable. `shown` is 0 where a pattern has a 0."""
    chances = []
    for row in range(len(patterns)):
        ones = shown[row] * (1 - omission) + (1 - shown[row]) * commission
        chances.append(prior[row] * math.prod(np.where(cue, ones, 1 - ones)[known]))
    ranked = sorted((row for row, chance in enumerate(chances) if chance), key=lambda row: -chances[row])
    return [
        (row, "tied" if chances.count(chances[row]) > 1 else "alone", *counts(patterns[row] & known, cue))
        for row in ranked[:k]
    ]


def counts(pattern, cue):
    return (pattern & cue).sum(), (pattern & ~cue).sum(), (cue & ~pattern).sum()


@settings(max_examples=90)
@given(
    width=st.sampled_from([1, 7, 63, 64, 65, 257, 513]),
    n_patterns=st.integers(2, 24),
    density=st.sampled_from([0.004, 0.1, 0.5]),
    has_zeros=st.booleans(),
    has_prior=st.booleans(),
    has_frequencies=st.booleans(),
    listed=st.sampled_from([None, "absent", "unknown"]),
    k=st.sampled_from([1, 3, 30]),
    seed=st.integers(0, 1000),
)
def test_equals_brute_force(
    width, n_patterns, density, has_zeros, has_prior, has_frequencies, listed, k, seed
):
    rng = np.random.default_rng(seed)
    ones = rng.random((n_patterns, width)) < density
    ones[-1] = ones[0]
    odds = np.array([has_zeros * 3 / width, 1, 1, 1, 1, 1])
    omission, commission = rng.choice(RATES, (2, width), p=odds / odds.sum())
    prior = rng.choice([0, 1, 1, 2, 4], n_patterns) if has_prior else np.ones(n_patterns, int)
    shown = ones * Fraction(1)
    if has_frequencies:
        shown *= rng.choice([Fraction(0), Fraction(1, 4), Fraction(1, 2), Fraction(1)], ones.shape)
    frequencies = np.where(shown == Fraction(1, 2), np.nan, shown.astype(float))[ones]
    memory, kept = in_segments(am.Patterns(PackedBits.from_array(ones), frequencies=frequencies), rng)
    if not prior[kept].any():
        return
    rule = am.Likelihood(
        omission.astype(float),
        commission.astype(float),
        prior[kept] if has_prior else None,
        use_frequencies=has_frequencies,
    )
    cues = ones[:3] ^ (rng.random(ones[:3].shape) < density / 4)
    prior = [int(weight) * (row in kept) for row, weight in enumerate(prior)]
    known = rng.random(cues.shape) < (1 if listed is None else 0.6)
    cues &= known
    others = {None: {}, "absent": {"absent": known & ~cues}, "unknown": {"unknown": ~known}}[listed]
    given = cues_of(as_patterns(cues), **{name: PackedBits.from_array(bits) for name, bits in others.items()})
    for cue, its_known, hits in zip(cues, known, memory.search(given, k, rule=rule), strict=True):
        assert as_tuples(hits) == exact_search(ones, cue, its_known, omission, commission, prior, shown, k)


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize("listed", ["absent", "unknown"])
def test_unknown_features_give_the_confidence_of_a_memory_without_them(is_fitted, listed):
    rng = np.random.default_rng(0)
    ones, known = rng.random((60, 24)) < 0.5, np.arange(24) % 3 > 0
    omission, commission, background = rng.uniform(0.05, 0.3, (3, 24))
    cues, prior = ones[:20] ^ (rng.random((20, 24)) < 0.1), rng.uniform(1, 9, 60)

    def rule(kept):
        if is_fitted:
            return am.FittedLikelihood(
                omission[kept], commission[kept], prior, backgrounds=[background[kept]]
            )
        return am.Likelihood(omission[kept], commission[kept], prior)

    others = known & ~cues if listed == "absent" else np.tile(~known, (20, 1))
    partial = cues_of(as_patterns(cues & known), **{listed: PackedBits.from_array(others)})
    best = am.Memory(ones).recall(partial, rule=rule(slice(None)))
    expected = am.Memory(ones[:, known]).recall(cues[:, known], rule=rule(known))
    assert best.ids.tolist() == expected.ids.tolist()
    assert np.ptp(expected.confidence) > 0.3
    np.testing.assert_allclose(best.confidence, expected.confidence, rtol=1e-6)
    np.testing.assert_allclose(best.none_of_these, expected.none_of_these, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "density", "form"),
    [((70_000, 256), 0.5, PackedBits), ((3000, 700), 0.2, PackedBits), ((3000, 2000), 0.004, SparseBits)],
)
def test_pruning_loses_nothing_on_many_patterns(shape, density, form):
    rng = np.random.default_rng(0)
    ones = rng.random(shape, np.float32) < density
    omission, commission = rng.uniform(0.02, 0.6, shape[1]), rng.uniform(0.002, 0.3, shape[1]) * density
    prior = rng.lognormal(size=shape[0])
    cues = am.noise.Flip(omission=omission, commission=commission).apply(ones[:37], rng=1)
    weights = np.where(cues, np.log((1 - omission) / commission), np.log(omission / (1 - commission)))
    expected = np.argsort(-(weights @ ones.T + np.log(prior)), kind="stable")[:, :10]
    memory, rule = am.Memory(ones), am.Likelihood(omission, commission, prior)
    assert isinstance(memory.contents.segments[0].block.bits, form)
    for n_threads in (1, 3):
        assert (
            memory.search(cues, 10, rule=rule, n_threads=n_threads).ids.tolist() == expected.ravel().tolist()
        )


@pytest.mark.parametrize(("width", "density"), [(20, 0.5), (130, 0.1), (600, 0.005)])
@pytest.mark.parametrize(
    ("rates", "plain"),
    [((0.3, 0), am.Matcher()), ((0.2, 0.2), am.Hamming()), ((0.4, 0.05), am.Likelihood(0.4, 0.05))],
)
def test_special_cases_are_the_plain_rules(width, density, rates, plain):
    rng = np.random.default_rng(width)
    ones = rng.random((400, width)) < density
    cues = am.noise.Flip(omission=0.5, commission=0.3 / width).apply(ones[:60], rng=2)
    memory, rule = am.Memory(ones), am.Likelihood(np.full(width, rates[0]), np.full(width, rates[1]))
    assert as_tuples(memory.search(cues, 5, rule=rule)) == as_tuples(memory.search(cues, 5, rule=plain))
    assert as_tuples(memory.recall(cues, rule=rule)) == as_tuples(memory.recall(cues, rule=plain))


@pytest.mark.parametrize("rule", [am.Adaptive(), am.Likelihood(np.linspace(0.1, 0.5, 12), 0.05)])
def test_lists_over_subsets_of_segments_merge(rule):
    rng = np.random.default_rng(0)
    ones = rng.random((320, 12)) < 0.5
    memory, _ = in_segments(ones, rng)
    contents, cues = memory.contents, as_cues(ones[::9])
    parts = [CPU.top_k(contents, cues, Search(rule, segments=segments), 4) for segments in ([0, 2], [1], [])]
    whole = CPU.top_k(contents, cues, Search(rule), 4)
    merged, whole = TopK.from_parts(parts).filled(), whole.filled()
    np.testing.assert_equal((*merged[:4], merged.find_ties()), (*whole[:4], whole.find_ties()))


def test_rates_by_name_by_group_and_by_position_agree():
    memory = am.Memory({"x": {"a", "c"}, "y": {"b", "c"}})
    named = {"c": 0.1, "b": 0.6, "a": 0.1}
    for omission in (named, pd.Series(named), [0.1, 0.6, 0.1]):
        assert memory.recall([{"c"}], rule=am.Likelihood(omission, 0.01)).ids[0] == "y"
    assert am.Likelihood([0.1, 0.6], 0.01, group_sizes=[1, 2]) == am.Likelihood([0.1, 0.6, 0.6], 0.01)
    assert memory.recall([{"c"}], rule=am.Likelihood(named, 0.01, {"x": 9, "y": 1})).ids[0] == "x"


def test_features_that_came_later_or_never():
    memory = am.Memory({f"p{number}": {"a", f"f{number % 50}"} for number in range(600)})
    memory.add({"late": {"a", "new"}})
    omission = np.full(memory.n_features, 0.3)
    cues = [{"new"}, {"f3", "unheard of"}]
    assert memory.recall(cues, rule=am.Likelihood(omission, 0.01)).ids.tolist() == ["late", "p3"]
    assert memory.recall(cues, rule=am.Likelihood(omission, 0)).ids.tolist() == ["late", None]


def test_no_patterns_and_no_cues():
    rule = am.Likelihood([0.1, 0.2], 0.1)
    assert (
        am.Memory(np.zeros((0, 2), bool)).recall([[1, 0]], rule=rule, min_confidence=0.5).status[0] == "none"
    )
    assert len(am.Memory([[1, 0]]).recall(np.zeros((0, 2), bool), rule=rule, min_confidence=0.5)) == 0


def test_terms_go_with_their_rule_and_rules_pickle():
    memory, rule = am.Memory(np.eye(3, dtype=bool)), am.Likelihood([0.1, 0.2, 0.3], 0.1)
    memory.recall([[1, 0, 0]], rule=rule)
    assert pickle.loads(pickle.dumps(rule)) == rule
    assert len(prepared._results_by_owner(memory.contents)) == 1
    del rule
    gc.collect()
    assert len(prepared._results_by_owner(memory.contents)) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1.5, 0.1), "omission must be between 0 and 1, got 1.5"),
        ((0.1, [0.1, -0.2, 0]), "commission must be between 0 and 1, got -0.2 at position 1"),
        (([0.1, np.nan, 0], 0.1), "got nan"),
        (([0.1, 0.95, 0], 0.1), "got 1.05 for feature 1"),
        (([0.1, 0.2], [0.1] * 3), "rates for 2 features and for 3"),
        (([0.1, 0.2], 0.1), "rates for 2 features, but this memory has 3"),
        (({"a": 0.1, "b": 0.1}, 0.1), 'no rate for the feature "c"'),
        ((0.1, 0.1, [1, 2, 3]), "3 weights for 2 patterns"),
        ((0.1, 0.1, [1, -2]), "not negative, got -2"),
        ((0.1, 0.1, {"x": 1}), 'no weight for the id "y"'),
    ],
)
def test_bad_rates_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        am.Memory({"x": {"a", "c"}, "y": {"b"}}).recall([{"a"}], rule=am.Likelihood(*arguments))
