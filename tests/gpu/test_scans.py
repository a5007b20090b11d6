"""The GPU against the CPU, on the paths that the brute-force tests are too small to take."""

import _thread
import gc
import pickle
import weakref

import forking
import numpy as np
import pytest

import assocmem as am
from assocmem.kernels.gpu_costs import find_least_overlaps
from assocmem.memory.backend import empty_heaps
from assocmem.memory.counting.kernel_arguments import as_terms

pytestmark = pytest.mark.gpu


def random_patterns(n_patterns, n_features, density=0.5, seed=0):
    return np.random.default_rng(seed).random((n_patterns, n_features)) < density


def damaged(patterns, n_cues):
    return patterns[:: len(patterns) // n_cues][:n_cues] & random_patterns(n_cues, patterns.shape[1], 0.6, 1)


def table(answers):
    return {name: values.tolist() for name, values in answers.to_columns().items()}


def on(backend, memory):
    moved = memory.to("cpu")
    moved.backend = backend
    return moved


@pytest.fixture
def launches(gpu_device, monkeypatch):
    """The name and the grid of each kernel launched."""
    seen, launch = [], gpu_device.launch

    def record(kernel, grid, *arguments, **constants):
        seen.append((kernel.fn.__name__, grid))
        launch(kernel, grid, *arguments, **constants)

    monkeypatch.setattr(gpu_device, "launch", record)
    return seen


@pytest.fixture
def backend_module(gpu_device):
    from assocmem.memory.gpu import backend

    return backend


@pytest.mark.parametrize("n_features", [200, 700])
@pytest.mark.parametrize(("n_cues", "kernel"), [(31, "maxima_by_counting"), (32, "maxima_by_product")])
def test_both_first_passes(n_features, n_cues, kernel, gpu_on_trial, launches):
    patterns = random_patterns(1100, n_features)
    memory, cues = am.Memory(patterns), damaged(patterns, n_cues)
    assert table(on(gpu_on_trial, memory).recall(cues)) == table(memory.recall(cues))
    assert {name for name, _ in launches} - {"unpack_words"} == {kernel, "list_candidates"}


@pytest.mark.parametrize("n_features", [64, 300])
def test_a_batch_of_several_blocks_and_programs(n_features, gpu_on_trial, monkeypatch):
    from assocmem.memory.gpu import device

    monkeypatch.setattr(device, "_CUES_PER_NARROW_PROGRAM", 128)
    patterns = random_patterns(800, n_features)
    memory, cues = am.Memory(patterns), damaged(patterns, 200)
    ours, expected = (each.search(cues, 1, rule=am.Hamming()) for each in (on(gpu_on_trial, memory), memory))
    assert np.array_equal([ours.ids, ours.score], [expected.ids, expected.score])


@pytest.mark.parametrize(
    "rule", [am.Adaptive(), am.Hamming(), am.Jaccard(), am.Matcher(tolerance=None)], ids=repr
)
def test_few_patterns_come_back_from_a_large_memory(rule, gpu_device, monkeypatch, backend_module):
    """It has groups of several tiles, and more tiles than one program of the second pass takes."""
    patterns = random_patterns(35_000, 48)
    memory, cues = am.Memory(patterns), damaged(patterns, 2)
    gpu, counts, offer = memory.to("cuda"), [], backend_module.offer_candidates
    monkeypatch.setattr(backend_module, "offer_candidates", lambda *a: (counts.append(len(a[0])), offer(*a)))
    ours, expected = gpu.search(cues, 5, rule=rule), memory.search(cues, 5, rule=rule)
    assert np.array_equal([ours.ids, ours.is_tied], [expected.ids, expected.is_tied])
    assert 2 * 5 <= counts[0] < 2 * 100


@pytest.mark.parametrize("k", [1, 2, 7, 39, 40, 41])
def test_the_limit_is_the_kth_best_group(k):
    """The maxima tie a lot. Pruning that is too loose would change no answer."""
    rng, weights = np.random.default_rng(k), np.arange(20, 40, dtype=np.int32)
    classes = np.sort(rng.integers(0, 20, (40, 2), np.int32))
    maxima, least = rng.integers(10, 20, (40, 50), np.int32), np.empty((50, 20), np.int32)
    sizes, terms = np.tile([30, 64, 0], (50, 1)), as_terms(am.Hamming().cost, 0.0)
    find_least_overlaps(terms, sizes, empty_heaps(50, k), maxima, classes, weights, least)
    limits = np.sort(30 + weights[classes[:, 1:]] - 2 * maxima, axis=0)[k - 1] if k <= 40 else np.full(50, 99)
    assert np.array_equal(least, np.ceil((30 + weights - limits[:, None]) / 2).clip(0))


def test_a_memory_and_a_batch_that_do_not_fit_stream_through(gpu_on_trial, gpu_device, launches, monkeypatch):
    patterns = random_patterns(1300, 100)
    memory, cues = am.Memory(patterns), damaged(patterns, 9)
    monkeypatch.setattr(gpu_device, "share", 512 * 256)
    monkeypatch.setattr(gpu_device, "free_bytes", lambda: 0)
    monkeypatch.setattr("assocmem.memory.gpu.backend._MOST_CUES", 4)
    gpu, n_resident = on(gpu_on_trial, memory), len(gpu_device._residents)
    assert table(gpu.recall(cues, n_threads=2)) == table(memory.recall(cues))
    assert table(gpu.within(cues, 38, n_threads=2)) == table(memory.within(cues, 38))
    assert {grid for name, grid in launches if name == "maxima_by_counting"} >= {(4, 2), (1, 2)}
    assert len(gpu_device._residents) <= n_resident


def test_hits_that_need_more_room_than_there_is(gpu_on_trial, gpu_device, launches, monkeypatch):
    patterns = random_patterns(500, 64)
    memory, cues = am.Memory(patterns), damaged(patterns, 40)
    monkeypatch.setattr(gpu_device, "share", 512 * 256)
    monkeypatch.setattr("assocmem.memory.gpu.backend._FIRST_PLACES", 1)
    assert table(on(gpu_on_trial, memory).within(cues, 40)) == table(memory.within(cues, 40))
    assert [grid[0] for name, grid in launches if name == "list_candidates"] == [40, 40, 20, 20]


def test_a_cue_that_ties_with_everything(gpu_on_trial, monkeypatch):
    monkeypatch.setattr("assocmem.memory.gpu.backend._MOST_HITS", 300)
    patterns = random_patterns(1500, 90)
    memory, cues = am.Memory(patterns), np.array([patterns[5], np.zeros(90, bool), patterns[9]])
    ours = on(gpu_on_trial, memory).search(cues, 2, rule=am.Jaccard())
    assert table(ours) == table(memory.search(cues, 2, rule=am.Jaccard()))
    assert ours[1].ids.tolist() == [0, 1]


def test_segments_on_the_gpu_and_on_the_cpu_merge(gpu_device, launches):
    patterns = random_patterns(2100, 80)
    memory = am.Memory(patterns[:2000])
    gpu, cues = memory.to("cuda"), damaged(patterns, 3)[[0, 2]]
    for each in memory, gpu:
        each.add(np.vstack([patterns[2000:], patterns[:1]]))
        each.remove([1400, 2001])
    launches.clear()
    for ask in (
        lambda m: m.search(cues, 2, rule=am.Jaccard()),
        lambda m: m.supersets(cues),
        lambda m: m.recall(cues),
    ):
        assert table(ask(gpu)) == table(ask(memory))
        assert launches.pop()
        launches.clear()
    assert gpu.recall(cues).status[0] == "tied"


def test_among_changes_between_queries(gpu_on_trial):
    patterns = random_patterns(900, 40)
    memory, cues = am.Memory(patterns), damaged(patterns, 2)
    gpu = on(gpu_on_trial, memory)
    for among in range(600), range(600), range(300, 900), None:
        assert table(gpu.recall(cues, among=among)) == table(memory.recall(cues, among=among))


def test_named_features_that_the_memory_has_not_seen(gpu_on_trial):
    patterns = random_patterns(600, 256, 0.1)
    memory = am.Memory([{f"f{at}" for at in np.flatnonzero(row)} for row in patterns])
    cues = [
        {f"f{at}" for at in np.flatnonzero(patterns[3])[::2]} | {f"new{at}" for at in range(n)}
        for n in (0, 2, 300)
    ]
    for rule in am.Adaptive(), am.Jaccard(), am.Likelihood(omission=0.4, commission=0.01):
        ours = on(gpu_on_trial, memory).search(cues, 2, rule=rule)
        assert table(ours) == table(memory.search(cues, 2, rule=rule))


def test_neighbors_and_clusters(gpu_on_trial, launches):
    families = random_patterns(12, 70, 0.3).repeat(5, axis=0)
    memory = am.Memory(families ^ random_patterns(60, 70, 0.03, 2))
    gpu = on(gpu_on_trial, memory)
    assert table(gpu.neighbors(3)) == table(memory.neighbors(3))
    launches.clear()
    assert table(gpu.clusters(0.7)) == table(memory.clusters(0.7))
    assert launches


@pytest.mark.parametrize(
    ("n_patterns", "n_features", "density", "query", "uses_gpu"),
    [
        (1024, 64, 0.5, lambda gpu, cue: gpu.recall(cue), True),
        (1023, 64, 0.5, lambda gpu, cue: gpu.recall(cue), False),
        (2048, 64, 0.5, lambda gpu, cue: gpu.search(cue, 3), True),
        (2048, 64, 0.5, lambda gpu, cue: gpu.search(cue, 4), False),
        (
            1024,
            64,
            0.5,
            lambda gpu, cue: gpu.recall(cue, rule=am.Likelihood(omission=0.2, commission=0.1)),
            True,
        ),
        (1024, 64, 0.5, lambda gpu, cue: gpu.recall(cue, rule=am.Prevalence()), False),
        (1024, 64, 0.5, lambda gpu, cue: gpu.recall(np.where(np.arange(64) < 9, np.nan, cue)), False),
        (1024, 700, 0.002, lambda gpu, cue: gpu.supersets(cue), True),
        (1024, 20_000, 0.0002, lambda gpu, cue: gpu.supersets(cue), False),
    ],
)
def test_what_runs_where(n_patterns, n_features, density, query, uses_gpu, launches):
    patterns = random_patterns(n_patterns, n_features, density)
    memory = am.Memory(patterns)
    gpu, cue = memory.to("cuda"), patterns[patterns.sum(axis=1).argmax()]
    launches.clear()
    assert query(gpu, cue).ids.tolist() == query(memory, cue).ids.tolist()
    assert bool(launches) == uses_gpu


def test_an_interrupt_stops_the_scan(gpu_on_trial, launches, monkeypatch, backend_module):
    patterns = random_patterns(300, 64)
    gpu, offer = on(gpu_on_trial, am.Memory(patterns)), backend_module.offer_candidates
    with monkeypatch.context() as patch:
        patch.setattr(backend_module, "_MOST_CUES", 1)
        patch.setattr(backend_module, "offer_candidates", lambda *_: _thread.interrupt_main())
        with pytest.raises(KeyboardInterrupt):
            gpu.recall(patterns, n_threads=1)
    assert len(launches) < 10
    assert backend_module.offer_candidates is offer
    assert gpu.recall(patterns[4]).ids[0] == 4


def test_the_card_is_freed_with_the_memory(gpu_device):
    memory, before = am.Memory(random_patterns(1100, 64)), set(gpu_device._residents)
    gpu = memory.to("cuda")
    [piece] = map(weakref.ref, set(gpu_device._residents) - before)
    del gpu
    gc.collect()
    assert piece() is None


def test_pickles_and_forks_use_the_cpu(gpu_device, launches):
    patterns = random_patterns(1100, 64)
    gpu = am.Memory(patterns).to("cuda")
    answers = gpu.search(patterns[8], 1, rule=am.Hamming())
    launches.clear()
    assert pickle.loads(pickle.dumps(gpu)).device == "cpu"
    assert pickle.loads(pickle.dumps(answers)).status.tolist() == ["found"]

    def recall_in_child():
        assert gpu.recall(patterns[8]).ids[0] == 8
        assert not launches

    assert forking.exit_code(forking.start(recall_in_child)) == 0
