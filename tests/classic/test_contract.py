"""What every classic memory promises. A new memory joins by adding a row to BUILDERS."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

import assocmem as am
from assocmem.classic import (
    BAM,
    SDM,
    CascadeMemory,
    CliqueNetwork,
    DenseHopfield,
    HammingNetwork,
    Hopfield,
    MatcherNetwork,
    SequenceMemory,
    Willshaw,
)

WIDTH = 130
BUILDERS = {
    "hopfield": lambda n: Hopfield(n),
    "hopfield-synchronous": lambda n: Hopfield(n, update="synchronous"),
    "hopfield-projection": lambda n: Hopfield(n, learning="projection"),
    "dense-exponential": lambda n: DenseHopfield(n),
    "dense-cubic": lambda n: DenseHopfield(n, degree=3),
    "bam": lambda n: BAM(n),
    "sdm": lambda n: SDM(n, n_addresses=1500),
    "hamming": lambda n: HammingNetwork(n),
    "matcher": lambda n: MatcherNetwork(n),
    "cascade": lambda n: CascadeMemory(n, n_layers=4),
    "sequence": lambda n: SequenceMemory(n),
    "willshaw": lambda n: Willshaw(n),
    "clique": lambda n: CliqueNetwork(*{63: (7, 9), 64: (8, 8), 65: (5, 13), 130: (10, 13), 513: (9, 57)}[n]),
}


@pytest.fixture(params=BUILDERS)
def build(request):
    return BUILDERS[request.param]


def draw(net, n_patterns, seed=0):
    """Return patterns of the kind that the memory was made for."""
    rng, n = np.random.default_rng(seed), net.n_features
    if isinstance(net, CliqueNetwork):
        return net.encode(rng.integers(net.cluster_size, size=(n_patterns, net.n_clusters)))
    if isinstance(net, Willshaw):
        return rng.permuted(np.tile(np.arange(n) < 7, (n_patterns, 1)), axis=1)
    return rng.random((n_patterns, n)) < 0.5


def filled(build, n_patterns=4, width=WIDTH):
    net = build(width)
    patterns = draw(net, n_patterns)
    net.add(patterns)
    return net, patterns, am.noise.Omit(2).apply(patterns, rng=1)


def assert_same(one, other):
    for name in "patterns", "status", "ids", "n_steps":
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.mark.parametrize("width", [63, 64, 65, 513])
def test_a_light_load_is_recalled(build, width):
    net, patterns, cues = filled(build, 3, width)
    out = net.recall(cues)
    np.testing.assert_array_equal(out.patterns, patterns)
    assert list(out.status) == ["found"] * 3
    assert list(out.ids) == [0, 1, 2]
    assert len(net) == len(out) == 3


def test_found_means_stored_and_spurious_means_not(build):
    net, patterns, _ = filled(build, 60)
    out = net.recall(np.vstack([am.noise.Omit(3).apply(patterns, rng=2), draw(net, 100, seed=3)]))
    is_stored = (out.patterns[:, None] == patterns).all(axis=2).any(axis=1)
    is_found = out.status == "found"
    assert not is_found.all()
    assert not is_stored[out.status == "spurious"].any()
    np.testing.assert_array_equal(out.patterns[is_found], patterns[out.ids[is_found].astype(int)])
    assert set(out.ids[~is_found]) == {None}


def test_batches_and_threads_change_nothing(build):
    net, _, _ = filled(build, 12)
    cues = am.noise.Omit(3).apply(draw(net, 300), rng=4)
    together = net.recall(cues, n_threads=1)
    assert_same(together, net.recall(cues, n_threads=3))
    for row in 0, 11, 299:
        alone = net.recall(cues[row])
        assert (alone.status[0], alone.n_steps[0]) == (together.status[row], together.n_steps[row])
        np.testing.assert_array_equal(alone.patterns[0], together.patterns[row])


def test_adding_one_by_one_equals_adding_at_once(build):
    net, patterns, _ = filled(build, 7)
    other, cues = build(WIDTH), draw(net, 20)
    for pattern in patterns:
        other.add(pattern)
        other.recall(pattern)
    assert_same(net.recall(cues), other.recall(cues))
    assert net.n_storage_bits == other.n_storage_bits > 0


FORMS = {
    "integers": lambda ones: ones.astype(int),
    "floats": lambda ones: np.asfortranarray(ones, float),
    "read-only": lambda ones: np.broadcast_to(ones, ones.shape),
    "lists": lambda ones: ones.astype(int).tolist(),
    "sparse": csr_array,
    "patterns": am.Patterns.from_array,
    "pandas": lambda ones: pd.DataFrame(ones, columns=[f"f{j}" for j in range(WIDTH)]),
    "polars": lambda ones: pl.DataFrame(ones, orient="row"),
    "unit numbers": lambda ones: [set(np.flatnonzero(row).tolist()) for row in ones],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same(build, form):
    net, patterns, cues = filled(build)
    other = build(WIDTH)
    other.add(form(patterns))
    assert_same(net.recall(cues), other.recall(form(cues)))


def test_columns_go_by_name_and_ids_are_kept(build):
    _, patterns, cues = filled(build)
    net, frame = build(WIDTH), FORMS["pandas"]
    net.add(frame(patterns), ids=["a", "007", 2**40, "d"])
    out = net.recall(frame(cues).iloc[:, ::-1])
    assert list(out.ids) == list(out.to_frame()["id"]) == ["a", "007", 2**40, "d"]
    assert out.to_lists()[0] == [f"f{j}" for j in np.flatnonzero(patterns[0])]


def test_inputs_are_left_alone(build):
    net, _, cues = filled(build)
    given = cues.astype(np.int8)
    net.recall(given)
    np.testing.assert_array_equal(given, cues)


def test_empty_input(build):
    net = build(WIDTH)
    net.add([])
    assert list(net.recall(draw(net, 2)).status) == ["none", "none"]
    net.add(draw(net, 2))
    assert net.recall(np.zeros((0, WIDTH), bool)).patterns.shape == (0, WIDTH)
    assert net.recall(np.zeros(WIDTH, bool)).patterns.shape == (1, WIDTH)


def test_a_duplicate_never_gives_the_later_id(build):
    net, patterns, cues = filled(build, 2)
    net.add(patterns[1])
    out = net.recall(cues[1])
    np.testing.assert_array_equal(out.patterns[0], patterns[1])
    assert (out.status[0], out.ids[0]) == (
        ("tied", None) if isinstance(net, HammingNetwork | MatcherNetwork) else ("found", 1)
    )


def test_bad_input_is_refused_and_changes_nothing(build):
    net, patterns, cues = filled(build)
    before = net.recall(cues)
    for call in net.add, net.recall:
        with pytest.raises(ValueError, match="have 129 bits, but this memory holds 130-bit patterns"):
            call(patterns[:, 1:])
        with pytest.raises(ValueError, match="expected 0 or 1, got -1"):
            call(2 * patterns.astype(int) - 1)
    with pytest.raises(ValueError, match="the id 3 is given more than once"):
        net.add(patterns[0], ids=[3])
    with pytest.raises(ValueError, match="max_steps must be at least 1"):
        net.recall(cues, max_steps=0)
    assert len(net) == 4
    assert_same(before, net.recall(cues))


@pytest.mark.parametrize("n_patterns", [0, 9])
def test_saving_and_pickling_round_trip(build, n_patterns, tmp_path):
    net = build(WIDTH)
    net.add(FORMS["pandas"](draw(net, n_patterns)), ids=[f"p{row}" for row in range(n_patterns)])
    net.save(tmp_path / "net.amem")
    cues = draw(net, 20)
    for copy in (
        am.load(tmp_path / "net.amem"),
        pickle.loads(pickle.dumps(net)),
    ):
        assert_same(net.recall(cues), copy.recall(cues))
        assert (repr(copy), list(copy.features)) == (repr(net), list(net.features))


def test_parts_that_do_not_fit_are_refused(build):
    net, _, _ = filled(build)
    settings, arrays = net._state()
    with pytest.raises(ValueError, match="not the parts of"):
        type(net)._from_state(settings, {})
    with pytest.raises(ValueError, match="got 3 ids for 4 patterns"):
        type(net)._from_state(settings | {"ids": [0, 1, 2]}, arrays)
