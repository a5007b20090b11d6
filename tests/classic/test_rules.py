"""Each network against its rule, written out plainly."""

import numpy as np
import pytest

import assocmem as am
from assocmem.classic import (
    BAM,
    SDM,
    CliqueNetwork,
    DenseHopfield,
    HammingNetwork,
    Hopfield,
    Willshaw,
    maxnet,
)


def bits(n_rows, width, seed, density=0.5):
    return (np.random.default_rng(seed).random((n_rows, width)) < density).astype(int)


def sign_or_stay(fields, state):
    return np.where(abs(fields) < 1e-9, state, np.sign(fields))


def run(step, state):
    """Return the last state, whether it came round in a cycle, and the steps that changed it."""
    seen = [state.tolist()]
    while (state := step(state)).tolist() not in seen:
        seen.append(state.tolist())
    is_cycle = state.tolist() != seen[-1]
    return state, is_cycle, len(seen) - 1 + is_cycle


def assert_follows(net, step, cues):
    states, is_cycle, n_steps = zip(*(run(step, 2 * cue - 1) for cue in cues), strict=True)
    out = net.recall(cues)
    np.testing.assert_array_equal(out.patterns, np.array(states) > 0)
    np.testing.assert_array_equal(out.status == "cycle", is_cycle)
    np.testing.assert_array_equal(out.n_steps, n_steps)
    return out


@pytest.mark.parametrize("learning", ["hebbian", "projection"])
@pytest.mark.parametrize("update", ["asynchronous", "synchronous"])
@pytest.mark.parametrize("n_patterns", [4, 20])
def test_hopfield(learning, update, n_patterns):
    patterns, net = bits(n_patterns, 33, 0), Hopfield(33, learning=learning, update=update)
    net.add(patterns)
    x = 2 * patterns - 1
    weights = x.T @ x / 33 if learning == "hebbian" else np.linalg.pinv(x) @ x
    np.fill_diagonal(weights, 0)

    def step(state):
        if update == "synchronous":
            return sign_or_stay(weights @ state, state)
        state = state.copy()
        for unit in range(33):
            state[unit] = sign_or_stay(weights[unit] @ state, state[unit])
        return state

    cues = bits(60, 33, 1)
    out = assert_follows(net, step, cues)
    if n_patterns == 20:
        assert ("cycle" in out.status) == (update == "synchronous")
    np.testing.assert_allclose(net.weights, weights, atol=1e-12)
    np.testing.assert_allclose(net.energy(cues), [-s @ weights @ s / 2 for s in 2 * cues - 1], atol=1e-9)


def test_a_trajectory_falls_in_energy_to_the_answer():
    net, cue = Hopfield(200), bits(1, 200, 1)
    net.add(bits(25, 200, 0))
    states, out = net.trajectory(cue), net.recall(cue)
    assert len(states) == out.n_steps[0] + 1 > 3
    np.testing.assert_array_equal(states[[0, -1]], [cue[0], out.patterns[0]])
    assert (np.diff(net.energy(states)) < 0).all()
    assert net.recall(cue, max_steps=2).status[0] == "unsettled"


def test_the_inverse_and_a_mixture_of_patterns_are_spurious():
    patterns, net = bits(3, 500, 0), Hopfield(500)
    net.add(patterns)
    states = [1 - patterns[0], (patterns.sum(axis=0) > 1).astype(int)]
    out = net.recall(states)
    np.testing.assert_array_equal(out.patterns, states)
    assert list(out.status) == ["spurious", "spurious"]


def test_projection_holds_correlated_patterns_that_hebb_loses():
    patterns = bits(1, 100, 0) ^ bits(40, 100, 1, density=0.15)
    for learning, n_found in ("projection", 41), ("hebbian", 0):
        net = Hopfield(100, learning=learning)
        net.add(np.vstack([patterns, patterns[:1]]))
        assert (net.recall(np.vstack([patterns, patterns[:1]])).status == "found").sum() == n_found


@pytest.mark.parametrize("degree", [None, 2, 3, 6])
def test_dense_hopfield(degree):
    patterns, net = bits(12, 21, 0), DenseHopfield(21, degree=degree)
    net.add(patterns)

    def energy(states):
        overlaps = states @ (2 * patterns - 1).T
        return -np.log(np.exp(overlaps).sum(axis=-1)) if degree is None else -(overlaps**degree).sum(axis=-1)

    def step(state):
        return np.where(
            energy(state * (1 - 2 * np.eye(21, dtype=int))) < energy(state) - 1e-13, -state, state
        )

    cues = bits(60, 21, 1)
    assert_follows(net, step, cues)
    np.testing.assert_allclose(net.energy(cues), energy(2 * cues - 1))


def test_exponential_energy_does_not_overflow():
    patterns, net = bits(50, 3000, 0), DenseHopfield(3000)
    net.add(patterns)
    assert list(net.recall(patterns ^ bits(50, 3000, 1, density=0.4)).ids) == list(range(50))
    np.testing.assert_allclose(net.energy(patterns), -3000)


def test_bam_in_both_directions():
    left, right, net = bits(6, 30, 0), bits(6, 17, 1), BAM(30, 17)
    net.add(left, right)
    both = (2 * left - 1).T @ (2 * right - 1)
    for recall, weights in (net.recall, both), (net.recall_backward, both.T):
        cues = bits(50, len(weights), 2)
        near, far = 2 * cues - 1, np.zeros((50, weights.shape[1]))
        for _ in range(50):
            far = sign_or_stay(near @ weights, far)
            near = sign_or_stay(far @ weights.T, near)
        out = recall(cues)
        np.testing.assert_array_equal(out.patterns, far > 0)
        np.testing.assert_array_equal(out.status == "tied", (far == 0).any(axis=1))


def test_bam_reports_an_output_that_nothing_decides():
    net = BAM(4, 2)
    net.add(["1100", "1010"], ["10", "01"])
    assert list(net.recall(["1000", "1100"]).status) == ["tied", "found"]


def test_sdm():
    patterns, targets, cues = bits(30, 41, 0), bits(30, 9, 1), bits(80, 41, 2)
    net, pairs = SDM(41, n_addresses=300, radius=15), SDM(41, 9, n_addresses=300, radius=15)
    net.add(patterns)
    pairs.add(patterns, targets)

    def reached(ones):
        return ((ones[..., None, :] != net.addresses.to_array()).sum(axis=-1) <= 15).astype(int)

    counters = reached(patterns).T @ (2 * patterns - 1)
    assert_follows(net, lambda state: sign_or_stay(reached(state > 0) @ counters, state), cues)
    sums, out = reached(cues) @ reached(patterns).T @ (2 * targets - 1), pairs.recall(cues)
    np.testing.assert_array_equal(out.patterns, sums > 0)
    np.testing.assert_array_equal(out.status == "tied", (sums == 0).any(axis=1))


def test_sdm_addresses_depend_on_the_seed_alone():
    first, again, other = (SDM(64, n_addresses=50, rng=seed).addresses.to_array() for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).mean() == pytest.approx(0.5, abs=4 * 0.5 / 3200**0.5)


def test_willshaw():
    left, right, cues, net = (
        bits(20, 40, 0, 0.1),
        bits(20, 25, 1, 0.2),
        bits(60, 40, 2, 0.05),
        Willshaw(40, 25),
    )
    net.add(left, right)
    weights = left.T @ right > 0
    np.testing.assert_array_equal(
        net.recall(cues).patterns, cues @ weights == cues.sum(axis=1, keepdims=True)
    )
    assert net.density == pytest.approx(weights.mean())


def test_clique_network():
    net = CliqueNetwork(5, 8)
    patterns = net.encode(np.random.default_rng(0).integers(8, size=(25, 5))).astype(int)
    net.add(patterns)
    linked = (patterns.T @ patterns > 0) & ~np.eye(40, dtype=bool)

    def step(state):
        votes = (linked & (state > 0)).reshape(40, 5, 8).any(axis=2).sum(axis=1)
        scores = (votes + (state > 0)).reshape(5, 8)
        return 2 * (scores == scores.max(axis=1, keepdims=True)).ravel() - 1

    cues = np.vstack([am.noise.Omit(3).apply(patterns, rng=0), bits(30, 40, 1, 0.1)])
    out = assert_follows(net, step, cues)
    is_open = (out.patterns.sum(axis=1) > 5) & (out.status != "cycle")
    np.testing.assert_array_equal(out.status == "tied", is_open)
    assert is_open.any()
    assert all(None in symbols for symbols in net.decode(out.patterns[is_open]))


def test_the_hamming_network_finds_the_nearest_and_reports_ties():
    patterns, cues, net = bits(300, 24, 0), bits(200, 24, 1), HammingNetwork(24)
    net.add(patterns)
    distances, out = (cues[:, None] != patterns).sum(axis=2), net.recall(cues)
    n_nearest = (distances == distances.min(axis=1, keepdims=True)).sum(axis=1)
    np.testing.assert_array_equal(out.patterns, patterns[distances.argmin(axis=1)])
    np.testing.assert_array_equal(out.status, np.where(n_nearest > 1, "tied", "found"))
    assert set(net.recall(cues, max_steps=1).status) == {"unsettled"}


def test_maxnet_separates_close_scores_in_few_steps():
    scores = 10**6 + np.random.default_rng(0).permutation(5000)
    activity, n_steps = maxnet(scores)
    assert list(np.flatnonzero(activity)) == [scores.argmax()]
    assert n_steps[0] < 30


@pytest.mark.parametrize("kind", [Hopfield, DenseHopfield, BAM, SDM, HammingNetwork, Willshaw])
def test_one_unit(kind):
    net = kind(1)
    net.add([1])
    assert list(net.recall([1]).ids) == [0]


def test_names_take_free_units_as_they_come():
    net = Willshaw(6)
    net.add({"flu": {"fever", "cough"}})
    net.add({"measles": {"rash", "fever"}})
    net = Willshaw._from_state(*net._state())
    net.add({"cold": {"sneezing", "sore throat"}})
    assert list(net.recall([{"rash"}, {"cough"}, {"sneezing"}]).ids) == ["measles", "flu", "cold"]
    with pytest.raises(ValueError, match='"itch", which no unit stands for'):
        net.recall({"itch"})
    with pytest.raises(ValueError, match="has units for 6"):
        net.add([{"itch", "ache"}])


def test_storage_bits():
    nets = [Hopfield(10), DenseHopfield(10), BAM(10), Willshaw(10), HammingNetwork(10), CliqueNetwork(2, 5)]
    for net in nets:
        net.add(np.tile(np.eye(5, dtype=int), 2))
    assert [net.n_storage_bits for net in nets] == [45 * 3, 50, 100 * 3, 55, 50, 25]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hopfield(0), "n_features must be at least 1"),
        (lambda: Hopfield(100_000), "the limit is 4 GiB"),
        (lambda: Hopfield(8, learning="storkey"), 'must be "hebbian" or "projection"'),
        (lambda: Hopfield(8, update="random"), 'must be "asynchronous" or "synchronous"'),
        (lambda: Hopfield(2).trajectory(["10", "01"]), "one cue, got 2"),
        (lambda: DenseHopfield(8, degree=1), "degree must be at least 2"),
        (lambda: SDM(8, radius=9), "radius must be at most 8"),
        (lambda: SDM(1000, n_addresses=10**7), "the limit is 4 GiB"),
        (lambda: BAM(2, 2).add("10"), "needs a target"),
        (lambda: BAM(2).add("10", "01"), "give it n_outputs"),
        (lambda: BAM(2, 2).add(["10", "11"], "01"), "1 targets for 2 patterns"),
        (lambda: CliqueNetwork(2, 2).add("1011"), "row 0 has 2 ones in cluster 1"),
        (lambda: CliqueNetwork(2, 4).encode([0, -1]), "cluster 1: expected 0 to 3 or None, got -1"),
        (lambda: maxnet([1, -1]), "none negative"),
    ],
)
def test_impossible_parameters(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_projection_ignores_patterns_that_depend_on_the_others():
    patterns = np.random.default_rng(0).integers(2, size=(5, 40))
    net, signs = Hopfield(40, learning="projection"), 2.0 * patterns - 1
    net.add(np.vstack([patterns, 1 - patterns]))
    np.testing.assert_allclose(net.weights, np.linalg.pinv(signs) @ signs * (1 - np.eye(40)), atol=1e-12)


def test_rounding_flips_no_unit_of_a_dense_network_that_is_undecided():
    # Each pattern is stored with both values of the first bit, so that bit never changes the energy.
    patterns, net = np.random.default_rng(0).integers(2, size=(30, 16)), DenseHopfield(16)
    net.add(np.vstack([patterns, patterns ^ (np.arange(16) == 0)]))
    np.testing.assert_array_equal(net.recall(patterns, max_steps=1).patterns[:, 0], patterns[:, 0])
