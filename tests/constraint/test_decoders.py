from itertools import combinations, product

import numpy as np
import pytest
from constraint_cases import errors, standard_graph

import assocmem as am
from assocmem.constraint import BeliefPropagation, BitFlip, Greedy, WinnerTakeAll, expander

DECODERS = [None, WinnerTakeAll(), BitFlip(), Greedy(), BeliefPropagation(), BeliefPropagation(max_error=5)]
every_decoder = pytest.mark.parametrize("decoder", DECODERS, ids=repr)


def with_coefficients(H, choices):
    H = H.copy()
    H.data = np.random.default_rng(0).choice(choices, H.nnz)
    return H


def holding(H, pattern, **options):
    return am.ConstraintMemory(H, H @ pattern, **options)


@pytest.mark.parametrize("decoder", [WinnerTakeAll(), BitFlip(), Greedy(), None], ids=repr)
@pytest.mark.parametrize(
    ("H", "bounds"),
    [
        (expander(30, 25, degree=5), None),
        (expander(30, 25, degree=5), (0, 3)),
        (with_coefficients(expander(26, 26, degree=4), [-3, -1, 1, 2]), None),
    ],
    ids=["plain", "bounded", "signed"],
)
def test_every_pair_of_errors_is_corrected(decoder, H, bounds):
    pattern = np.arange(H.shape[1]) % 4
    memory = holding(H, pattern, bounds=bounds)
    pairs = np.array(list(combinations(range(len(pattern)), 2)))
    sizes = np.array(list(product(range(-5, 6), repeat=2)))
    cues = np.tile(pattern, (len(pairs) * len(sizes), 1))
    cues[np.arange(len(cues))[:, None], np.repeat(pairs, len(sizes), axis=0)] += np.tile(
        sizes, (len(pairs), 1)
    )
    out = memory.recall(cues, decoder=decoder)
    assert memory.proven_errors == 2
    assert (out.patterns == pattern).all()
    assert (out.n_changed == (cues != pattern).sum(axis=1)).all()
    assert (out.status == np.where(out.n_changed, "repaired", "clean")).all()


@pytest.mark.parametrize(
    ("decoder", "count", "n_cues"),
    [
        (BitFlip(), 9, 3000),
        (WinnerTakeAll(), 35, 3000),
        (Greedy(), 50, 2000),
        (None, 130, 200),
        (BeliefPropagation(max_error=5), 135, 100),
    ],
    ids=repr,
)
def test_at_most_one_pattern_in_a_hundred_is_wrong(decoder, count, n_cues):
    out = am.ConstraintMemory(standard_graph()).recall(errors(n_cues, 600, count), decoder=decoder)
    is_wrong = out.patterns.any(axis=1)
    assert is_wrong.mean() <= 0.01
    assert (out.status == np.where(is_wrong, "failed", "repaired")).all()


@pytest.mark.parametrize("max_error", [1, 15, 40, 1000, 10**9, 10**17])
def test_the_default_needs_no_noise_range(max_error):
    cues = errors(10, 600, 90, max_error=max_error)
    assert not am.ConstraintMemory(standard_graph()).recall(cues).patterns.any()


@pytest.mark.parametrize("scale", [31, 31**2, 10**6 + 1, 10**16 + 1])
def test_belief_propagation_finds_every_digit(scale):
    cues = errors(4, 600, 40) * scale + errors(4, 600, 40, rng=1)
    out = am.ConstraintMemory(standard_graph()).recall(cues, decoder=BeliefPropagation())
    assert not out.patterns.any()


def test_belief_propagation_keeps_to_max_error():
    memory, cue = am.ConstraintMemory(standard_graph()), np.eye(1, 600, dtype=int)
    for limit in (5, 40):
        out = memory.recall(
            np.vstack([cue * limit, cue * (limit + 1)]), decoder=BeliefPropagation(max_error=limit)
        )
        assert list(out.status) == ["repaired", "failed"]


def test_bounds_help_belief_propagation():
    pattern = np.arange(600) % 16
    cues = pattern + errors(5, 600, 180)
    assert (holding(standard_graph(), pattern, bounds=(0, 15)).recall(cues).patterns == pattern).all()
    assert set(holding(standard_graph(), pattern).recall(cues).status) == {"failed"}


def test_belief_propagation_copes_with_a_high_degree():
    pattern = np.arange(600) % 3
    memory = holding(expander(600, 600, degree=12), pattern, bounds=(0, 2))
    cues = pattern + errors(3, 600, 100)
    assert (memory.recall(cues, decoder=BeliefPropagation()).patterns == pattern).all()


def test_the_default_takes_general_coefficients_and_irregular_graphs():
    H = with_coefficients(standard_graph(), [-7, -2, -1, 1, 3, 64, 1000])
    H.data[np.random.default_rng(1).choice(H.nnz, 100, replace=False)] = 0
    pattern = np.arange(600) % 50
    out = holding(H, pattern).recall(pattern + errors(20, 600, 110))
    assert (out.patterns == pattern).all()


@every_decoder
def test_values_past_2_to_the_53_are_exact(decoder):
    pattern = 2**56 + np.arange(600)
    out = holding(standard_graph(), pattern).recall(pattern + errors(20, 600, 2), decoder=decoder)
    assert (out.patterns == pattern).all()


@every_decoder
def test_a_hopeless_cue_fails_and_is_left_alone(decoder):
    cues = np.vstack([errors(3, 600, 400), errors(3, 600, 600, max_error=10**17)])
    out = am.ConstraintMemory(standard_graph()).recall(cues, decoder=decoder)
    assert set(out.status) == {"failed"}
    assert (out.patterns == cues).all()
    assert not out.n_changed.any()


@every_decoder
def test_threads_and_neighbours_change_nothing(decoder):
    memory = am.ConstraintMemory(standard_graph())
    cues = np.vstack([errors(3, 600, count) for count in (0, 4, 15, 50, 155)])
    together = memory.recall(cues, decoder=decoder, n_threads=1)
    apart = memory.recall(cues[::-1], decoder=decoder, n_threads=15)
    assert (together.patterns == apart.patterns[::-1]).all()
    assert (together.status == apart.status[::-1]).all()


@every_decoder
@pytest.mark.parametrize("count", [0, 3, 100, 300])
def test_a_trace_leads_from_the_cue_to_what_recall_gives(decoder, count):
    H, pattern = standard_graph(), np.arange(600) % 8
    memory, cue = holding(H, pattern, bounds=(0, 7)), pattern + errors(1, 600, count)[0]
    trace, out = memory.trace(cue, decoder=decoder), memory.recall(cue, decoder=decoder)
    assert (trace.states[0] == cue).all()
    assert (trace.states[-1] == out.patterns[0]).all()
    assert trace.status == out.status[0]
    n_violated = np.count_nonzero(trace.states @ H.T - memory.b, axis=1)
    assert [trace.n_violated, *(step.n_violated for step in trace.steps)] == list(n_violated)


def replay(decoder, count):
    """Yield each step of a traced recall, with the shares of votes before it, worked out from scratch."""
    H = with_coefficients(standard_graph(), [-2, -1, 1, 3])
    H.data[::23] = 0
    pattern = np.arange(600) % 4
    memory = holding(H, pattern, bounds=(0, 3))
    trace = memory.trace(pattern + errors(1, 600, count)[0], decoder=decoder)
    signs = np.sign(H.toarray())
    steps = [pair for pair in zip(trace.steps, trace.states, strict=False) if pair[0].decoder[0].isupper()]
    assert len(steps) > 1
    for step, state in steps:
        shares = np.sign(memory.b - H @ state) @ signs / abs(signs).sum(axis=0)
        moved = state + np.sign(shares)
        yield step, np.where((moved >= 0) & (moved <= 3), shares, 0)


def test_winner_take_all_follows_the_published_rule():
    for step, shares in replay(WinnerTakeAll(), 60):
        assert shares[step.nodes[0]] * step.changes[0] == abs(shares).max()


def test_bit_flip_follows_the_published_rule():
    for step, shares in replay(BitFlip(threshold=0.8), 25):
        assert sorted(step.nodes) == list(np.flatnonzero(abs(shares) >= 0.8))
        assert (step.changes == np.sign(shares[step.nodes])).all()


def test_greedy_makes_the_best_change():
    H = standard_graph()
    trace = am.ConstraintMemory(H).trace(errors(1, 600, 40, max_error=2), decoder=Greedy())
    checks = H.T.tocsr().indices.reshape(600, 5)
    assert trace.status == "repaired"
    for step, state in zip(trace.steps, trace.states, strict=False):
        residual = H @ state
        counts = [np.count_nonzero(residual[checks] + change, axis=1) for change in range(-9, 10)]
        best = (counts - np.count_nonzero(residual[checks], axis=1)).min()
        assert step.n_violated == np.count_nonzero(residual) + best


@pytest.mark.parametrize("kind", [WinnerTakeAll, BitFlip])
def test_max_steps_is_a_limit(kind):
    cues = np.eye(1, 600, dtype=int) * [[7], [8]]
    out = am.ConstraintMemory(standard_graph()).recall(cues, decoder=kind(max_steps=7))
    assert list(out.status) == ["repaired", "failed"]


def test_a_graph_large_enough_to_take_several_calls_a_round():
    memory = am.ConstraintMemory(expander(24_000, 12_000))
    assert not memory.recall(errors(1, 24_000, 5200)).patterns.any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: BitFlip(threshold=4), "threshold must be between 0 and 1, got 4"),
        (lambda: WinnerTakeAll(max_steps=0), "max_steps must be at least 1"),
        (lambda: BeliefPropagation(max_error=0), "max_error must be at least 1"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_belief_propagation_finds_the_higher_digits_of_many_errors():
    cues = errors(6, 600, 90) + 31 * errors(6, 600, 60, max_error=15, rng=1) * (errors(6, 600, 90) == 0)
    assert not am.ConstraintMemory(standard_graph()).recall(cues, decoder=BeliefPropagation()).patterns.any()


def test_belief_propagation_learns_that_errors_are_small():
    out = am.ConstraintMemory(standard_graph()).recall(errors(30, 600, 145), decoder=BeliefPropagation())
    assert np.count_nonzero(out.status == "repaired") >= 26
