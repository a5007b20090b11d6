"""Sizes at which the scan pauses, threads, skips tiles and overflows its buffers."""

import numpy as np
import oracle
import pytest
from scipy import sparse

import assocmem as am
from assocmem.memory import backend
from assocmem.memory.counting import indexed


def test_hamming_over_many_slabs_and_groups_of_cues():
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 256, (200_000, 16), np.uint8)
    cues = rows[:600] & (
        rng.integers(0, 256, (600, 16), np.uint8) | rng.integers(0, 256, (600, 16), np.uint8)
    )
    memory = am.Memory(am.Patterns.from_packed(rows))
    hits = memory.search(am.Patterns.from_packed(cues), 5, rule=am.Hamming(), n_threads=2)
    for number in range(0, 600, 29):
        distances = np.bitwise_count((rows ^ cues[number]).view(np.uint64)).sum(axis=1)
        assert hits[number].ids.tolist() == np.argsort(distances, kind="stable")[:5].tolist()


def test_tiles_that_lack_a_feature_hide_no_superset():
    rng = np.random.default_rng(1)
    ones, cues = rng.random((60_000, 24)) < 0.5, rng.random((60, 24)) < 0.3
    memory = am.Memory(ones)
    assert memory.contents.segments[0].block.index.tile_lacks.any()
    for cue, found in zip(cues, memory.supersets(cues), strict=True):
        assert sorted(found.ids) == np.flatnonzero(ones[:, cue].all(axis=1)).tolist()
    for cue, found in zip(cues[:3], oracle.as_tuples(memory.recall(cues)), strict=False):
        assert [found] == oracle.search(ones, cue, am.Adaptive(), 1)


@pytest.mark.parametrize("commission", [0, 0.03, 0.2])
@pytest.mark.parametrize(("n_cues", "n_threads"), [(300, 1), (5, 2)])
def test_tiles_that_the_probe_skips_are_scanned_later(commission, n_cues, n_threads, monkeypatch):
    monkeypatch.setattr(indexed, "_PAIRS_FOR_THREADS", 1)
    rng = np.random.default_rng(5)
    ones = rng.permuted(np.tile(np.arange(64) < 32, (30_000, 1)), axis=1)
    cues = np.where(ones[:n_cues], rng.random((n_cues, 64)) > 0.2, rng.random((n_cues, 64)) < commission)
    overlaps = cues.astype(np.float32) @ ones.T.astype(np.float32)
    is_tied = (overlaps == overlaps.max(axis=1, keepdims=True)).sum(axis=1) > 1
    # At one weight, every rule takes the greatest overlap.
    for rule in am.Adaptive(), am.Hamming(), am.Jaccard(), am.Matcher(tolerance=None):
        best = am.Memory(ones).recall(cues, rule=rule, n_threads=n_threads)
        assert best.ids.tolist() == overlaps.argmax(axis=1).tolist()
        assert np.array_equal(best.status == "tied", is_tied)


@pytest.mark.parametrize("rule", [am.Adaptive(), am.Hamming(), am.Jaccard(), am.Matcher(tolerance=1)])
@pytest.mark.parametrize(("k", "n_threads"), [(1, 1), (1, 3), (7, 2)])
def test_posting_lists_over_several_windows(zipf, rule, k, n_threads, monkeypatch):
    monkeypatch.setattr(indexed, "_PAIRS_FOR_THREADS", 1)
    sets, memory, cues = zipf
    n_features, weights = sets.shape[1], sets.sum(axis=1)
    for cue, found in zip(cues, memory.search(cues, k, rule=rule, n_threads=n_threads), strict=True):
        overlaps, size = sets @ cue.astype(int), int(cue.sum())
        pairs, kinds = np.unique(overlaps * 1000 + weights, return_inverse=True)
        keys = [
            oracle.sort_key(
                rule, matched, weight - matched, size - matched, n_features - weight - size + matched
            )
            for matched, weight in (divmod(pair, 1000) for pair in pairs.tolist())
        ]
        order = sorted(set(keys) - {None})
        places = np.array([np.inf if key is None else order.index(key) for key in keys])[kinds]
        best = np.argsort(places, kind="stable")[:k]
        assert found.ids.tolist() == best[np.isfinite(places[best])].tolist()


@pytest.fixture(scope="module")
def zipf():
    rng = np.random.default_rng(2)
    columns = (4500 ** rng.random(80_000 * 7)).astype(int) - 1
    sets = sparse.csr_array((np.ones(len(columns), bool), (rng.integers(0, 80_000, len(columns)), columns)))
    cues = sets[rng.integers(0, 80_000, 6)].toarray() & (rng.random((6, sets.shape[1])) < 0.7)
    cues[::2] |= rng.random((3, sets.shape[1])) < 0.001
    return sets.astype(int), am.Memory(sets), cues


def test_hits_beyond_the_first_buffer_and_beyond_the_limit(monkeypatch):
    ones = np.random.default_rng(3).random((9000, 8)) < 0.5
    memory, cues = am.Memory(ones), np.zeros((256, 8))
    expected = np.argsort(ones.sum(axis=1), kind="stable")
    assert np.array_equal(memory.supersets(cues, n_threads=1).ids, np.tile(expected, 256))
    monkeypatch.setattr(backend, "MAX_HITS", 10_000)
    with pytest.raises(ValueError, match="more than 10,000 hits"):
        memory.supersets(cues)


def test_repeated_cues_get_the_answers_that_they_get_alone():
    rng = np.random.default_rng(4)
    memory, words = am.Memory(rng.random((140, 70)) < 0.25), rng.random((5000, 70)) < 0.05
    picks = rng.integers(0, len(words), 30_000)
    alone, repeated = (oracle.as_tuples(memory.recall(cues)) for cues in (words, words[picks]))
    assert repeated == [alone[pick] for pick in picks]
    alone, repeated = (memory.search(cues, 3, rule=am.Matcher(1)) for cues in (words, words[picks]))
    for number in range(0, len(picks), 500):
        assert oracle.as_tuples(repeated[number]) == oracle.as_tuples(alone[picks[number]])


@pytest.mark.parametrize(
    "rule", [am.Adaptive(), am.Hamming(), am.Tversky(0.3, 0.7), am.Matcher(2, rank="missing")]
)
@pytest.mark.parametrize(("n_features", "density"), [(200, 0.4), (900, 0.005)])
@pytest.mark.parametrize("k", [1, 10, 300])
def test_unknown_features_over_many_tiles(rule, n_features, density, k):
    rng = np.random.default_rng(6)
    ones = rng.random((9000, n_features), np.float32) < density * np.linspace(0.2, 1.8, 9000)[:, np.newaxis]
    cues = ones[::450] ^ (rng.random((20, n_features)) < density / 4)
    is_known = rng.random(n_features) < 0.6
    # Without those columns the cues are complete, and short lists go through the index.
    expected = am.Memory(ones[:, is_known]).search(cues[:, is_known], k, rule=rule)
    hits = am.Memory(ones).search(np.where(is_known, cues, np.nan), k, rule=rule, n_threads=2)
    for name in "ids", "counts", "score", "is_tied":
        np.testing.assert_array_equal(getattr(hits, name), getattr(expected, name))
