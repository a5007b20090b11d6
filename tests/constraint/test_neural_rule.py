import numpy as np
import pytest

import assocmem as am
from assocmem.constraint import NeuralRule, SparseCode
from assocmem.kernels.neural_rule import train_epoch


def examples_of(code, count):
    return code.encode(np.random.default_rng(0).integers(code.alphabet, size=(count, code.n_symbols)))


def rows_of(memory):
    return {(*row, b) for row, b in zip(memory.H.toarray().tolist(), memory.b.tolist(), strict=True)}


def test_an_epoch_is_the_published_update():
    rng = np.random.default_rng(0)
    patterns, weights = rng.normal(size=(30, 12)), rng.normal(size=12) / 4
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True)
    w = weights.copy()
    for x in patterns[::-1]:
        w /= max(1, np.linalg.norm(w))
        w -= 0.9 * (x @ w) * ((2 * w @ w - 1) * x - (x @ w) * w)
        w[abs(w) < 0.02] = 0
    train_epoch(patterns, np.arange(30)[::-1].copy(), 0.9, 0.02, weights)
    assert w.any()
    np.testing.assert_allclose(weights, w)


def test_a_few_runs_find_some_of_the_constraints_that_the_exact_learner_finds(caplog):
    patterns = examples_of(SparseCode(200), 2000)
    neural = am.ConstraintMemory.learn(patterns, learner=NeuralRule(n_runs=40))
    assert neural.n_constraints >= 3
    assert rows_of(neural) < rows_of(am.ConstraintMemory.learn(patterns))
    assert f"found {neural.n_constraints} of 100 constraints in 40 runs" in caplog.text


def test_enough_runs_find_constraints_that_span_them_all(caplog):
    code = SparseCode(40, degree=3)
    patterns = examples_of(code, 600)
    memory = am.ConstraintMemory.learn(patterns[:500], learner=NeuralRule(threshold=0.1))
    assert np.linalg.matrix_rank(memory.H.toarray()) == memory.n_constraints == 20
    assert (patterns @ memory.H.T == memory.b).all()
    assert not caplog.text


def test_large_coefficients_are_exact():
    parts = np.random.default_rng(0).integers(100, size=(200, 2))
    patterns = np.column_stack([29 * parts, 37 * parts[:, 0] - 11 * parts[:, 1]])
    assert rows_of(am.ConstraintMemory.learn(patterns, learner=NeuralRule())) == {(37, -11, -29, 0)}


def test_nothing_is_invented():
    patterns = examples_of(SparseCode(40, degree=3), 200)
    for given, rule, message in [
        (patterns[:30], NeuralRule(), "too few patterns"),
        (np.random.default_rng(0).integers(9, size=(200, 40)), NeuralRule(), "no constraint holds"),
        (patterns, NeuralRule(n_runs=2, rate=0), "none of 2 runs"),
    ]:
        with pytest.raises(ValueError, match=message):
            am.ConstraintMemory.learn(given, learner=rule)
    with pytest.raises(TypeError, match="learner must be"):
        am.ConstraintMemory.learn(patterns, learner="neural")
