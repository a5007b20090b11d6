import numpy as np
import pytest
from constraint_cases import errors

from assocmem.constraint import SparseCode


@pytest.mark.parametrize(
    ("n_nodes", "levels", "degree"),
    [(600, 6, 5), (600, 16, 5), (600, 2**31, 5), (126, 256, 5), (26, 4, 3), (10, 3, 2), (60_000, 16, 5)],
)
def test_every_message_becomes_a_pattern_and_comes_back(n_nodes, levels, degree):
    code = SparseCode(n_nodes, levels=levels, degree=degree)
    messages = np.random.default_rng(0).integers(code.alphabet, size=(10, code.n_symbols))
    messages[0], messages[1] = 0, code.alphabet - 1
    patterns = code.encode(messages)
    H = code.memory.H
    assert (patterns @ H.T == code.memory.b).all()
    assert 0 <= patterns.min() <= patterns.max() < levels
    assert (code.decode(patterns) == messages).all()
    assert (H.nnz, code.G.nnz, (H @ code.G).count_nonzero()) == (n_nodes * degree, n_nodes * degree, 0)
    assert code.memory.overlap == 1


def test_messages_survive_noise():
    code = SparseCode(600, levels=16)
    messages = np.random.default_rng(0).integers(4, size=(200, 300))
    out = code.memory.recall(code.encode(messages) + errors(200, 600, 40))
    assert (code.decode(out.patterns) == messages).all()
    assert code.bits == 600


def test_what_is_not_a_message_or_a_pattern_is_refused():
    code = SparseCode(600, levels=16)
    with pytest.raises(ValueError, match="symbols from 0 to 3, got 4 at row 0, column 4"):
        code.encode(np.arange(300))
    patterns = code.encode(np.zeros((2, 300), int))
    patterns[1, 7] += 1
    with pytest.raises(ValueError, match="row 1 of patterns is not the pattern of any message"):
        code.decode(patterns)
    assert code.decode(code.encode([])).shape == (0, 300)


@pytest.mark.parametrize(
    ("n_nodes", "levels", "message"),
    [(601, 16, "must be even"), (40, 16, "at least 82"), (600, 5, "levels must be at least 6")],
)
def test_impossible_codes_are_refused(n_nodes, levels, message):
    with pytest.raises(ValueError, match=message):
        SparseCode(n_nodes, levels=levels)


def test_recall_gives_a_message_only_for_the_pattern_of_one():
    code, message = SparseCode(200, levels=64), np.arange(100) % 13
    pattern = code.encode(message)
    # G times this satisfies the constraints and the bounds, but 13 is no symbol.
    foreign = code.encode(np.full(100, 6)) + 7 * code.G[:, [0]].toarray().ravel()
    assert code.memory.recall(foreign).status[0] == "clean"
    hopeless = np.random.default_rng(0).integers(64, size=200)
    out = code.recall([pattern, pattern + 3 * (np.arange(200) == 7), foreign, hopeless])
    assert list(out.status) == ["clean", "repaired", "failed", "failed"]
    assert list(out.reason) == [None, None, "no message", code.memory.recall(hopeless).reason[0]]
    assert out.messages.tolist() == [message.tolist()] * 2 + [[-1] * 100] * 2


def test_no_generator_is_near_singular():
    # With an even degree, some offsets give a singular G.
    for seed in range(60):
        assert np.linalg.svd(SparseCode(20, degree=2, rng=seed).G.toarray(), compute_uv=False).min() > 0.01
