"""A memory against itself: neighbours, clusters and the streaming of large results."""

from unittest import mock

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit.ML.Cluster import Butina
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import DBSCAN

import assocmem as am
from assocmem.memory import asking, backend, counting
from assocmem.memory.pairs import chunks_of_lists
from assocmem.memory.similarity import clusters, neighbors
from assocmem.sklearn import NeighborsTransformer


@st.composite
def memories(draw):
    """Families of patterns, with copies and empty ones, in segments. Some have been removed."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_patterns, n_features = draw(st.sampled_from([1, 2, 9, 70])), draw(st.sampled_from([5, 64, 700]))
    founders = rng.random((1 + n_patterns // 5, n_features)) < min(0.5, 4 / n_features + 0.002)
    patterns = founders[rng.integers(len(founders), size=n_patterns)]
    patterns ^= rng.random(patterns.shape) < draw(st.sampled_from([0, 0.5, 2])) / n_features
    with (
        mock.patch("assocmem.memory.stored.segments.MAX_MERGED_ROWS", 20),
        mock.patch("assocmem.memory.stored.blocks.SMALL_ROWS", 0),
    ):
        memory = am.Memory(patterns[:20])
        for first in range(20, n_patterns, 20):
            memory.add(patterns[first : first + 20])
        is_removed = rng.random(n_patterns) < draw(st.sampled_from([0, 0.3]))
        memory.remove(np.flatnonzero(is_removed))
    return memory, patterns[~is_removed], np.flatnonzero(~is_removed)


@settings(max_examples=80)
@given(
    memories(),
    st.sampled_from([am.Jaccard(), am.Tversky(0.9, 0.1), am.Hamming(), am.Adaptive()]),
    st.sampled_from([1, 3, None]),
    st.booleans(),
    st.booleans(),
)
def test_neighbors_equal_brute_force(case, rule, k, has_threshold, has_among):
    memory, patterns, ids = case
    min_score = (-2 if rule == am.Hamming() else 0.5) if has_threshold else None
    competes = ids % 3 > 0 if has_among else ids >= 0
    hits = memory.neighbors(k, rule=rule, min_score=min_score, among=ids[competes] if has_among else None)
    graph = hits.to_sparse().toarray()
    assert graph.shape == (len(ids), len(ids))
    for place, (pattern, found) in enumerate(zip(patterns, hits, strict=True)):
        others = np.flatnonzero(competes & (ids != ids[place]))
        expected = [
            (ids[others[row]], status, *counts)
            for row, status, *counts in oracle.search(patterns[others], pattern, rule, k or len(ids))
            if min_score is None or oracle.score(rule, *counts, len(pattern)) >= min_score
        ]
        assert oracle.as_tuples(found) == expected
        assert graph[place, np.searchsorted(ids, found.ids)].tolist() == found.score.tolist()


@settings(max_examples=60)
@given(memories(), st.sampled_from([0.25, 0.5, 0.75, 1]), st.sampled_from([3, 2**20]))
def test_clusters_equal_those_of_rdkit_and_scipy(case, min_score, step):
    memory, patterns, ids = case
    if not len(ids):
        assert len(memory.clusters(min_score)) == 0
        return
    distances = squareform(pdist(patterns, "jaccard"))
    with (
        mock.patch.object(neighbors, "PAIRS_PER_STEP", step),
        mock.patch.object(clusters, "PAIRS_PER_STEP", step),
    ):
        butina, connected = memory.clusters(min_score), memory.clusters(min_score, method="connected")
    theirs = Butina.ClusterData(distances, len(ids), 1 - min_score, isDistData=True)
    assert [set(np.flatnonzero(butina.labels == n)) for n in range(len(butina.sizes))] == list(
        map(set, theirs)
    )
    assert butina.centres.tolist() == [ids[cluster[0]] for cluster in theirs]

    is_near = distances <= 1 - min_score
    _, labels = connected_components(is_near)
    assert np.array_equal(np.equal.outer(labels, labels), np.equal.outer(connected, connected))
    assert connected.sizes.tolist() == sorted(np.bincount(labels), reverse=True)
    for label, centre in enumerate(np.searchsorted(ids, connected.centres)):
        assert connected[centre] == label
        assert is_near[centre].sum() == is_near[connected.labels == label].sum(axis=1).max()


@pytest.mark.parametrize("method", ["butina", "connected"])
@pytest.mark.parametrize(
    ("rule", "min_score"),
    [
        (am.Jaccard(), 0.6),
        (am.Jaccard(), 1),
        (am.Tversky(0.9, 0.1), 0.8),
        (am.Tversky(1, 0), 1),
        (am.Hamming(), -1),
        (am.Adaptive(), 2),
    ],
)
def test_setting_copies_aside_changes_no_cluster(method, rule, min_score):
    rng = np.random.default_rng(0)
    founders = rng.random((60, 12)) < np.linspace(0, 0.6, 60)[:, None]
    memory, counted = am.Memory(founders[rng.zipf(1.3, 600) % 60]), []
    memory.remove(range(0, 600, 7))
    options = {"method": method, "rule": rule, "among": memory.ids[5:]}
    found = memory.clusters(min_score, progress=counted.append, **options).to_columns()
    assert sum(counted) == len(memory) - 5
    with mock.patch.object(clusters, "_MOST_COPIES_SEARCHED", len(memory)):
        np.testing.assert_equal(found, memory.clusters(min_score, **options).to_columns())
    with mock.patch.object(clusters, "row_hashes", lambda bits, _: bits.weights()):
        np.testing.assert_equal(found, memory.clusters(min_score, **options).to_columns())


@pytest.mark.parametrize(
    ("n_ones", "sizes"), [([], [0]), ([0] * 25, [10, 10, 5]), ([1, 50, 4, 4, 4, 50], [1, 1, 2, 1, 1])]
)
def test_a_heavy_pattern_shortens_only_its_own_chunk(n_ones, sizes):
    with mock.patch("assocmem.memory.pairs._ONES_PER_CHUNK", 10):
        assert [len(n_ones[chunk]) for chunk in chunks_of_lists(np.array(n_ones, np.int64))] == sizes


def test_many_copies_are_not_compared_in_pairs():
    memory = am.Memory(np.eye(3, dtype=bool)[np.arange(30_000) % 3])
    with mock.patch.object(backend, "MAX_HITS", 100):
        assert memory.clusters().labels.tolist() == [2, 1, 0] * 10_000


@pytest.mark.parametrize("n_patterns", [60, 900])
def test_short_and_long_lists_of_hits_are_by_score_and_then_by_age(n_patterns):
    patterns = np.random.default_rng(0).random((n_patterns, 20)) < 0.4
    cues = np.vstack([patterns[:5], np.zeros(20, bool), patterns[5:9]])
    scores = (cues[:, None] & patterns).sum(axis=2) / (cues[:, None] | patterns).sum(axis=2)
    hits = am.Memory(patterns).search(cues, None, rule=am.Jaccard(), min_score=0.1)
    for cue, found, line in zip(cues, hits, scores, strict=True):
        rows = np.argsort(-line, kind="stable")[: np.count_nonzero(line >= 0.1)]
        assert found.ids.tolist() == rows.tolist()
        assert found.matched.tolist() == (patterns[rows] & cue).sum(axis=1).tolist()


def test_only_a_likely_duplicate_is_found():
    patterns = np.random.default_rng(0).random((300, 128)) < 0.5
    patterns[1], patterns[3] = patterns[0] & (np.arange(128) % 5 > 0), patterns[2]
    hits = am.Memory(patterns).neighbors(1)
    assert (hits.ids[:4].tolist(), hits.status[:4].tolist()) == ([1, 0, 3, 2], ["found"] * 4)
    assert np.mean(hits.status[4:] == "found") < 0.05


def test_clusters_among_some_ids_are_those_of_a_memory_of_them():
    patterns = am.Patterns.from_array(np.random.default_rng(0).random((90, 8)) < 0.5)
    some, alone = am.Memory(patterns).clusters(among=range(0, 90, 2)), am.Memory(patterns[::2]).clusters()
    np.testing.assert_equal(some.to_columns(), alone.to_columns())


def test_seven_of_ten_passes_seven_tenths():
    memory = am.Memory(["1111111000", "1111111111"])
    for rule in am.Jaccard(), am.Tversky(1, 1):
        assert memory.neighbors(None, rule=rule, min_score=0.7).counts.tolist() == [1, 1]
        assert memory.neighbors(None, rule=rule, min_score=0.7000001).counts.tolist() == [0, 0]
    assert memory.search("1111111111", None, rule=am.Tversky(0.1, 0.9), min_score=70 / 73).counts == [2]
    assert NeighborsTransformer(None, radius=0.3).fit_transform(memory.patterns.to_array()).nnz == 4


def test_dbscan_finds_the_same_clusters_in_the_graph():
    rng = np.random.default_rng(0)
    patterns = np.repeat(rng.random((12, 60)) < 0.3, 10, axis=0) ^ (rng.random((120, 60)) < 0.04)
    graph = NeighborsTransformer(None, radius=0.25).fit_transform(patterns)
    labels = DBSCAN(0.25, metric="precomputed").fit_predict(graph)
    assert labels.tolist() == DBSCAN(0.25, metric="jaccard").fit_predict(patterns).tolist()
    assert len(set(labels)) > 5
    nearest = NeighborsTransformer(3, rule=am.Hamming()).fit_transform(patterns)
    assert np.array_equal(
        nearest.data.reshape(-1, 4), np.sort(squareform(pdist(patterns * 1, "cityblock")))[:, :4]
    )


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda memory: memory.neighbors(min_score=70), "between 0 and 1, as Jaccard's scores are, got 70"),
        (lambda memory: memory.search("11", rule=am.Hamming(), min_score=2), "0 or less"),
        (lambda memory: memory.search("11", None, min_score=0.7), "looks like a similarity, but Adaptive"),
        (lambda memory: memory.recall("11", min_score=float("nan")), "finite"),
        (
            lambda memory: memory.supersets("11", among=["a", "x", "y"]),
            "'x' in `among` is not in this memory, nor are 1",
        ),
        (lambda memory: memory.clusters(method="ward"), 'must be "butina" or "connected"'),
        (lambda memory: memory.clusters(rule=am.Hamming()), "Hamming needs a min_score"),
        (lambda memory: am.Tversky(-0.5, 1), "alpha must be between 0 and 1,000, got -0.5"),
        (lambda memory: am.Tversky(0, 0), "cannot both be 0"),
    ],
)
def test_bad_input_is_named(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(am.Memory({"a": "10", "b": "11"}))


def test_a_result_too_large_to_hold_is_refused_from_a_sample_and_streams(monkeypatch, tmp_path):
    for module in asking, backend:
        monkeypatch.setattr(module, "MAX_HITS", 400_000)
    monkeypatch.setattr("assocmem.memory.answers.streaming._STEP_ROWS", 50_000)
    monkeypatch.setattr(asking, "_CUES_PER_SAMPLED", 32)
    memory, scanned = am.Memory(np.ones((900, 4), bool)), []
    all_hits = memory.backend.all_hits
    monkeypatch.setattr(
        memory.backend, "all_hits", lambda *given: scanned.append(len(given[1])) or all_hits(*given)
    )
    with pytest.raises(ValueError, match=r"more than 400,000 hits.*write_answers"):
        memory.neighbors(None, min_score=0.5)
    assert sum(scanned) < 40
    summary = am.write_answers(
        tmp_path / "pairs.csv", lambda ids: memory.neighbors(None, min_score=0.5, of=ids), memory.ids
    )
    assert summary.n_hits == 900 * 899 == (tmp_path / "pairs.csv").read_bytes().count(b"\n") - 1
    assert max(scanned) * 900 < 60_000


@pytest.mark.parametrize(
    "as_given", [np.asarray, am.Patterns.from_array, pd.DataFrame, lambda ones: iter([ones[:7], ones[7:]])]
)
def test_a_stream_writes_what_one_call_answers(tmp_path, as_given):
    rng = np.random.default_rng(0)
    memory, cues = am.Memory(rng.random((50, 20)) < 0.5), rng.random((300, 20)) < 0.3
    am.write_answers(tmp_path / "hits.csv", lambda some: memory.search(some, 3), as_given(cues))
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "hits.csv"), memory.search(cues, 3).to_frame(), check_dtype=False
    )


def test_a_huge_k_takes_memory_for_its_hits_alone():
    patterns = np.random.default_rng(0).random((100_000, 96)) < 0.5
    memory = am.Memory(patterns)
    for k, module in (10**9, counting.hits), (90_000, counting.scorer):
        with mock.patch.object(module, "empty_heaps", wraps=backend.empty_heaps) as heaps:
            assert memory.search(patterns[:1900], k, rule=am.Matcher()).counts.max() <= 2
        assert max(call.args[0] * call.args[1] for call in heaps.call_args_list) <= 2**20
