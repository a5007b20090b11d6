"""The Gold, sequence, cascade, multistate and matcher networks do what their sources and docstrings say."""

import pickle
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

import assocmem as am
from assocmem.classic import (
    CascadeMemory,
    GoldMemory,
    Hopfield,
    MatcherNetwork,
    MultistateHopfield,
    SequenceMemory,
)


def random_bits(*shape, seed=0):
    return np.random.default_rng(seed).integers(2, size=shape)


def overlap(states, patterns):
    return 1 - 2 * np.mean(states != patterns)


@pytest.mark.parametrize(("n_stages", "power"), [(3, 1), (5, 2), (7, 2), (7, 3), (9, 2)])
def test_gold_sequences_have_three_correlations_and_are_all_held(n_stages, power):
    net = GoldMemory(n_stages, decimation_power=power)
    signs, peak = 1 - 2 * net.sequences.astype(int), 2 ** ((n_stages + 1) // 2)
    assert signs.shape == (2**n_stages - 1,) * 2
    assert set((signs[1:] @ np.array([np.roll(signs[0], shift) for shift in range(7)]).T).flat) == {
        -1,
        peak - 1,
        -peak - 1,
    }
    assert list(net.recall(net.sequences).ids) == list(range(len(net)))


@pytest.mark.parametrize(("n_flips", "published"), [(5, 0.001), (10, 0.24), (15, 0.92)])
def test_gold_errors_are_the_published_ones(n_flips, published):
    net, rng, n_trials = GoldMemory(7), np.random.default_rng(0), 3000
    patterns = net.sequences[rng.integers(127, size=n_trials)]
    cues = patterns.copy()
    # Positions are drawn with replacement, and one that is drawn twice is flipped once.
    cues[np.arange(n_trials)[:, None], rng.integers(127, size=(n_trials, n_flips))] ^= 1
    rate = np.any(net.recall(cues).patterns != patterns, axis=1).mean()
    assert rate == pytest.approx(published, abs=4 * np.sqrt(published * (1 - published) / n_trials))


def test_a_gold_memory_refuses_other_patterns_and_sizes():
    net = GoldMemory(5)
    with pytest.raises(ValueError, match="can learn no other pattern"):
        net.add(random_bits(1, 31))
    assert len(net) == 31
    for n_stages, power, message in [(6, 1, "must be odd"), (15, 2, "at most 13"), (9, 3, "share no factor")]:
        with pytest.raises(ValueError, match=message):
            GoldMemory(n_stages, decimation_power=power)


@pytest.mark.parametrize("n_patterns", [5, 40])
def test_a_step_is_the_sign_of_the_hebbian_field(n_patterns):
    patterns, states = random_bits(n_patterns, 31), random_bits(50, 31, seed=1)
    cycle, cascade = SequenceMemory(31), CascadeMemory(31, n_layers=3)
    for net in cycle, cascade:
        net.add(patterns)
    for net, following in (cycle, np.roll(patterns, -1, axis=0)), (cascade, cascade.patterns_at(1)):
        weights = sum(
            np.outer(2 * after - 1, 2 * before - 1) for before, after in zip(patterns, following, strict=True)
        )
        fields = (2 * states - 1) @ weights.T
        np.testing.assert_array_equal(
            net.step(states), np.where(fields == 0, states if net is cycle else 0, fields > 0)
        )


def late_overlaps(n_features, load, n_steps):
    """Return the overlap of a cycle and of a cascade, some steps after 40 of their patterns."""
    patterns = random_bits(round(load * n_features), n_features)
    cycle, cascade = SequenceMemory(n_features), CascadeMemory(n_features, n_layers=n_steps + 1)
    wanted = np.roll(patterns, -n_steps, axis=0), patterns
    for net, targets in zip((cycle, cascade), wanted, strict=True):
        net.add(patterns)
        yield overlap(net.step(patterns[:40], n_steps), targets[:40])


def test_the_overlap_at_a_load_of_a_fifth_is_as_predicted():
    assert am.theory.sequence_overlap(0.2) == pytest.approx(0.966, abs=0.0005)
    # The overlap of one state has a deviation of about 0.01, and 40 are averaged.
    assert list(late_overlaps(1000, 0.2, 20)) == pytest.approx([0.966] * 2, abs=4 * 0.01 / 40**0.5)


def test_cycle_and_cascade_collapse_near_the_critical_load():
    assert am.theory.sequence_critical_load() == pytest.approx(0.269, abs=0.0005)
    assert min(late_overlaps(1000, 0.24, 50)) > 0.85
    assert max(late_overlaps(1000, 0.30, 50)) < 0.15


def test_a_cascade_leads_to_targets():
    patterns, targets = random_bits(5, 200), random_bits(5, 70, seed=1)
    net = CascadeMemory(200, 70, n_layers=4)
    net.add(patterns, targets)
    np.testing.assert_array_equal(net.recall(am.noise.Omit(20).apply(patterns, rng=0)).patterns, targets)
    with pytest.raises(ValueError, match="n_steps must be at most 3"):
        net.step(patterns, 4)
    with pytest.raises(ValueError, match="n_layers must be at least 2"):
        CascadeMemory(200, n_layers=1)


@pytest.mark.parametrize(("levels", "n_patterns"), [(5, 5), (5, 10), (5, 20), (2, 15), (3, 15), (16, 10)])
def test_every_multistate_pattern_is_a_strict_local_minimum(levels, n_patterns):
    patterns = np.random.default_rng(0).integers(levels, size=(n_patterns, 20))
    net = MultistateHopfield(20, levels=levels)
    net.add(patterns)
    weights = net.weights
    np.testing.assert_allclose(weights, weights.conj().T, atol=1e-9)

    def energy(states):
        phases = np.exp(2j * np.pi * states / levels)
        return -np.einsum("mi,ij,mj->m", phases.conj(), weights, phases).real / 2

    np.testing.assert_allclose(net.energy(patterns), energy(patterns))
    for unit, change in product(range(20), range(1, levels)):
        assert (energy(patterns + change * (np.arange(20) == unit)) >= energy(patterns) + 1 - 1e-6).all()
    out = net.recall(patterns)
    assert (list(out.ids), out.n_steps.max()) == (list(range(n_patterns)), 0)


def test_multistate_weights_are_found_just_where_a_linear_programme_finds_them():
    n, levels, verdicts = 10, 4, []
    first, second = np.triu_indices(n, 1)

    def energy_terms(states):
        phases = np.exp(2j * np.pi * states / levels)
        products = phases[:, first].conj() * phases[:, second]
        return np.hstack([-products.real, products.imag])

    for n_patterns in range(4, 20):
        patterns = np.random.default_rng(n_patterns).integers(levels, size=(n_patterns, n))
        moves = np.vstack([np.eye(n, dtype=int), -np.eye(n, dtype=int)])
        gaps = np.vstack([energy_terms(patterns + move) - energy_terms(patterns) for move in moves])
        verdicts.append(
            linprog(np.zeros(n * (n - 1)), -gaps, -np.ones(len(gaps)), bounds=(None, None)).success
        )
        net = MultistateHopfield(n, levels=levels)
        if verdicts[-1]:
            net.add(patterns)
        else:
            with pytest.raises(ValueError, match="found no weights"):
                net.add(patterns)
        assert len(net) == (n_patterns if verdicts[-1] else 0)
    assert 4 < sum(verdicts) < 14


def test_multistate_recall_lowers_the_energy_and_tells_spurious_states():
    rng, net = np.random.default_rng(0), MultistateHopfield(30, levels=5)
    patterns, cues = rng.integers(5, size=(6, 30)), rng.integers(5, size=(300, 30))
    assert list(net.recall(cues[0]).status) == ["none"]
    net.add(patterns, ids=list("abcdef"))
    assert list(net.recall(am.noise.Perturb(3, max_error=2).apply(patterns, rng) % 5).ids) == list("abcdef")
    out, early = net.recall(cues, n_threads=2), net.recall(cues, max_steps=1)
    assert (net.energy(out.patterns) <= net.energy(early.patterns) + 1e-9).all()
    assert (net.energy(early.patterns) < net.energy(cues)).all()
    assert set(early.status) == {"unsettled"}
    np.testing.assert_array_equal(
        out.status == "found", (out.patterns[:, None] == patterns).all(axis=2).any(axis=1)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: net.add([[0, 1, 5, 0]]), "levels from 0 to 4, got 5 at row 0, column 2"),
        (lambda net: net.recall([[0, 1.5, 2, 0]]), "whole numbers"),
        (lambda net: net.recall([0, 1, 2]), "3 values in a row, but there are 4 features"),
        (lambda net: net.add([[0, 1, 2, 3], [0, 1, 2, 4]]), "differ in only one unit"),
        (lambda net: net.add([0, 1, 2, 3], ids=["a", "b"]), "2 ids for 1 patterns"),
        (lambda net: MultistateHopfield(4, levels=1), "levels must be at least 2"),
        (lambda net: MultistateHopfield(10**5, levels=5), "the limit is 4 GiB"),
    ],
)
def test_a_multistate_network_refuses_what_it_cannot_do(call, message):
    net = MultistateHopfield(4, levels=5)
    with pytest.raises(ValueError, match=message):
        call(net)
    assert len(net) == 0


def test_gold_and_multistate_networks_are_saved_and_pickled(tmp_path):
    rng, multistate = np.random.default_rng(0), MultistateHopfield(20, levels=5)
    multistate.add(patterns := rng.integers(5, size=(4, 20)), ids=["a", 7, "c", "d"])
    for net, cues in (
        (GoldMemory(5, decimation_power=1), random_bits(50, 31)),
        (multistate, (patterns + np.eye(4, 20)) % 5),
    ):
        net.save(tmp_path / "net.amem", overwrite=True)
        for copy in am.load(tmp_path / "net.amem"), pickle.loads(pickle.dumps(net)):
            assert repr(copy) == repr(net)
            np.testing.assert_array_equal(copy.recall(cues).patterns, net.recall(cues).patterns)
            assert list(copy.recall(cues).ids) == list(net.recall(cues).ids)


@pytest.mark.parametrize("n_patterns", [1, 30, 2000])
def test_the_matcher_network_equals_the_matcher(n_patterns):
    patterns = random_bits(n_patterns, 40)
    targets = np.resize(patterns, (300, 40))
    cues = np.vstack(
        [am.noise.Flip(omission=0.7, commission=0.01).apply(targets, rng=0), np.zeros((1, 40), int)]
    )
    net = MatcherNetwork(40)
    net.add(patterns)
    out, best = net.recall(cues), am.Memory(patterns).recall(cues, rule=am.Matcher())
    np.testing.assert_array_equal(out.status == "none", ~best.is_answered)
    np.testing.assert_array_equal(out.status == "tied", best.is_tied)
    is_found = best.is_answered & ~best.is_tied
    assert list(out.ids[is_found]) == list(best.ids[is_found])
    assert 100 < is_found.sum() < 290


def test_hopfield_holds_mcelieces_numbers_of_patterns_exactly():
    def shares_fixed(n_patterns):
        for seed in range(10):
            net, patterns = Hopfield(1000), random_bits(round(n_patterns), 1000, seed=seed)
            net.add(patterns)
            yield np.mean(net.recall(patterns, max_steps=1).n_steps == 0)

    most, every = (am.theory.hopfield_exact_capacity(1000, every_pattern=flag) for flag in (False, True))
    assert list(shares_fixed(every)) == [1] * 10
    assert 0.85 < np.mean(list(shares_fixed(most))) < 0.98
    assert np.mean(list(shares_fixed(2 * most))) < 0.1
