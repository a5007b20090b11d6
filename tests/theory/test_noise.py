import numpy as np
import pytest
from scipy import sparse

import assocmem as am
from assocmem.noise import Decay, Flip, Omit, Perturb

NOISES = [Omit(3), Omit([1, 4], group_sizes=[5, 7]), Flip(omission=0.3, commission=0.1)]


def random_bits(n_rows, n_features, density=0.5):
    return np.random.default_rng(1).random((n_rows, n_features)) < density


def assert_rates(events, expected):
    """Each column's frequency lies within five standard errors."""
    expected = np.asarray(expected)
    assert (
        np.abs(events.mean(axis=0) - expected) <= 5 * np.sqrt(expected * (1 - expected) / len(events))
    ).all()


@pytest.mark.parametrize("noise", NOISES)
def test_every_form_of_the_same_patterns_is_corrupted_alike(noise):
    bits = random_bits(50, 12)
    expected = noise.apply(bits, rng=3)
    assert expected.dtype == bool
    assert (expected != bits).any()
    assert (bits == random_bits(50, 12)).all()
    as_bytes = noise.apply(bits.astype(np.uint8), rng=3)
    assert as_bytes.dtype == np.uint8
    assert (as_bytes == expected).all()
    assert (noise.apply(sparse.csr_array(bits), rng=3).to_array() == expected).all()
    named = noise.apply(am.Patterns.from_array(bits, ids=range(7, 57), features=list("abcdefghijkl")), rng=3)
    assert (named.to_array() == expected).all()
    assert (named.ids[0], named.features[0]) == (7, "a")
    assert (noise.apply(bits, rng=4) != expected).any()


@pytest.mark.parametrize("noise", [*NOISES, Decay(0.5, n_bits=4), Perturb(2)])
@pytest.mark.parametrize("shape", [(12,), (0, 12), (3, 12)])
def test_shape_is_kept(noise, shape):
    assert noise.apply(np.zeros(shape, int), rng=0).shape == shape


@pytest.mark.parametrize("n_features", [1, 63, 64, 65, 513])
def test_omit_drops_an_exact_count_or_everything(n_features):
    bits, count = random_bits(200, n_features), (n_features + 1) // 2
    cues = Omit(count).apply(bits, rng=0)
    assert (cues <= bits).all()
    assert (cues.sum(axis=1) == np.maximum(bits.sum(axis=1) - count, 0)).all()


def test_omit_draws_evenly_within_each_group_across_chunks():
    cues = Omit([1, 0, 3], group_sizes=[4, 1, 5]).apply(np.ones((120_000, 10), bool), rng=0)
    assert (np.add.reduceat(cues.astype(int), [0, 4, 5], axis=1) == [3, 1, 2]).all()
    assert_rates(~cues, [0.25] * 4 + [0] + [0.6] * 5)


@pytest.mark.parametrize(
    "noise",
    [
        Flip(omission=[0.1, 0.1, 0.7], commission=np.array([0.5, 0.5, 0.02])),
        Flip(omission=[0.1, 0.7], commission=[0.5, 0.02], group_sizes=[2, 1]),
    ],
)
def test_flip_has_each_features_rates(noise):
    assert_rates(~noise.apply(np.ones((20_000, 3), bool), rng=0), [0.1, 0.1, 0.7])
    assert_rates(noise.apply(np.zeros((20_000, 3), bool), rng=0), [0.5, 0.5, 0.02])


def test_patterns_too_wide_to_unpack_are_corrupted():
    shape = (10_000, 50_000_000)
    ones = np.arange(10 * shape[0])
    patterns = sparse.csr_array((np.ones(len(ones), bool), (ones // 10, ones * 400)), shape=shape)
    assert (Omit(4).apply(patterns, rng=0).weights == 6).all()
    assert Flip(omission=0.5, commission=4e-8).apply(patterns, rng=0).weights.mean() == pytest.approx(
        7, abs=0.11
    )


def test_decay_falls_geometrically_and_stops_at_zero():
    cues = Decay(0.3, n_bits=3).apply(np.tile([1, 1, 1, 0, 0, 0, 1, 0, 0], (20_000, 1)), rng=0)
    assert (np.diff(cues.reshape(-1, 3)) <= 0).all()
    assert_rates(cues, [1 - 0.3**3, 1 - 0.3**2, 0.7, 0, 0, 0, 0.7, 0, 0])


def test_perturb_moves_an_exact_count_evenly():
    errors = Perturb(3, max_error=2).apply(np.ones((20_000, 6), np.uint8), rng=0) - 1
    assert (np.count_nonzero(errors, axis=1) == 3).all()
    for amount in -2, -1, 1, 2:
        assert_rates(errors == amount, 1 / 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Omit(-1), "at least 0"),
        (lambda: Omit(0.4), "whole number"),
        (lambda: Omit([1, 2]), "needs group_sizes"),
        (lambda: Omit([1, 2], group_sizes=[4]), "2 values for 1 groups"),
        (lambda: Omit(5).apply(np.ones(4, int)), "cannot omit 5 of 4"),
        (lambda: Omit(1, group_sizes=[2, 3]).apply(np.ones(4, int)), "groups hold 5"),
        (lambda: Omit(1).apply(np.array([0, 2])), "2"),
        (lambda: Flip(omission=30), "between 0 and 1"),
        (lambda: Flip(commission=[0.1, np.nan]), "between 0 and 1"),
        (lambda: Flip(omission=[0.1, 0.2]).apply(np.ones(4, int)), "2 rates of omission for 4"),
        (lambda: Decay(0.5, n_bits=3).apply(np.ones(4, int)), "do not divide"),
        (lambda: Decay(0.5, n_bits=2).apply(np.array([1, 1, 0, 1])), "feature 3"),
        (lambda: Perturb(5).apply(np.ones(4, int)), "cannot change 5 of 4"),
        (lambda: Perturb(1).apply([1.5]), "must be integers"),
        (lambda: Perturb(1).apply([2**63 - 2]), "overflow"),
    ],
)
def test_impossible_noise_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
