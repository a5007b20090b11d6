"""Each scan takes over where it is meant to, and gives the indexed scan's answers there."""

from contextlib import contextmanager
from functools import partial
from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import assocmem as am
from assocmem.inputs.cues import cues_of
from assocmem.memory import scorer
from assocmem.memory.counting import codebook as codebook_scan
from assocmem.memory.counting import hashes as hash_scan
from assocmem.memory.counting import indexed
from assocmem.memory.counting import rows as row_scan
from assocmem.memory.counting import scorer as cpu_counts
from assocmem.memory.counting import subsets as cpu_subsets

KERNELS = {
    "index": (indexed, "scan_index"),
    "packed": (row_scan, "scan_packed_rows"),
    "walk": (row_scan, "scan_sparse_rows"),
    "postings": (row_scan, "scan_posting_lists"),
    "subsets": (cpu_subsets, "scan_subsets"),
    "codebook": (codebook_scan, "scan_codebook"),
    "hashes": (hash_scan, "scan_hash_tables"),
}
RULES = [am.Adaptive(), am.Hamming(), am.Jaccard(), am.Matcher(1)]


@contextmanager
def noted_scans():
    used = set()

    def noting(name, kernel, *arguments):
        used.add(name)
        return kernel(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        for name, (module, kernel) in KERNELS.items():
            patch.setattr(module, kernel, partial(noting, name, getattr(module, kernel)))
        yield used


def scans_of(query, *arguments, **options):
    """Return the scans that answer a query, once its answers have proved to be those of the index."""
    with noted_scans() as used:
        answers = query(*arguments, **options)
    with pytest.MonkeyPatch.context() as patch:
        for choice in "suits_rows", "suits_codebook", "suits_sampling", "hash_scan":
            patch.setattr(cpu_counts, choice, lambda *_: None)
        expected = query(*arguments, **options)
    for name in "positions", "cue_numbers", "matched", "score", "is_tied":
        np.testing.assert_array_equal(getattr(answers, name), getattr(expected, name))
    return used


def random_bits(n_rows, n_features, seed=0, density=0.5):
    return np.random.default_rng(seed).random((n_rows, n_features), np.float32) < density


def zipf_sets(n_sets, n_draws, seed):
    columns = (20_000 ** np.random.default_rng(seed).random(n_sets * n_draws)).astype(int) - 1
    places = np.arange(len(columns)) // n_draws, columns
    return sparse.csr_array((np.ones(len(columns), bool), places), (n_sets, 20_000))


@pytest.fixture(scope="module")
def sets():
    return am.Memory(zipf_sets(70_000, 12, 0))


@pytest.mark.parametrize(
    ("n_rows", "n_features", "scan"),
    [(1000, 256, "packed"), (3000, 256, "index"), (200, 10_240, "packed"), (600, 10_240, "index")],
)
def test_few_rows_are_counted(n_rows, n_features, scan):
    memory, cues = am.Memory(random_bits(n_rows, n_features)), random_bits(20, n_features, 1, 0.3)
    for rule in RULES:
        assert scans_of(memory.recall, cues, rule=rule) == {scan}
        assert scans_of(memory.search, cues[0], rule=rule) == {scan}
    assert scans_of(memory.within, cues, n_features // 2 - 9) == {scan}


def test_many_strict_cues_repay_even_a_small_index():
    memory, cues = am.Memory(random_bits(1000, 64)), random_bits(2000, 64, 1, 0.1)
    assert scans_of(memory.supersets, cues[:500]) == {"packed"}
    assert scans_of(memory.supersets, cues) == {"index"}


@pytest.mark.parametrize("by_rows", [False, True])
@pytest.mark.parametrize("rule", RULES[:2])
def test_a_sample_that_misleads_loses_no_answer(by_rows, rule, monkeypatch):
    ones, cues = random_bits(20_000, 64), random_bits(6, 64, 1)
    ones[: 32 * 100 : 32] = cues[2]
    memory = am.Memory(ones)
    memory.add(cues)
    memory.remove([19_000])
    monkeypatch.setattr(cpu_counts, "suits_rows", lambda segment, *_: by_rows or segment.block.is_small)
    with mock.patch.object(cpu_counts, "take_cues", wraps=cpu_counts.take_cues) as asked_again:
        scans_of(memory.search, cues, 400, rule=rule)
        scans_of(memory.search, cues, 100, rule=rule)
        scans_of(memory.search, cues, 1500, rule=rule)
    assert [call.args[1].tolist() for call in asked_again.call_args_list] == [[2]]


def test_a_small_tail_is_never_indexed():
    ones = random_bits(5003, 64)
    memory = am.Memory(ones[:5000])
    for row in range(5000, 5003):
        memory.add(ones[row])
        with noted_scans() as used:
            assert memory.recall(ones[row]).status.tolist() == ["found"]
            assert memory.search(ones[row], 3).ids[0] == memory.within(ones[row], 1).ids[0] == row
        assert used == {"index", "packed"}
        assert memory.contents.segments[-1].block.built_index is None


@pytest.mark.parametrize("rule", RULES[:3])
@pytest.mark.parametrize(
    ("n_cues", "k", "scan"), [(40, 20, "index"), (40, 300, "packed"), (1, 100, "index"), (1, 5000, "packed")]
)
def test_long_lists_are_sorted_by_counting(rule, n_cues, k, scan):
    memory = am.Memory(random_bits(100_000, 128))
    assert scans_of(memory.search, random_bits(n_cues, 128, 1), k, rule=rule) == {scan}


def test_a_long_list_that_few_may_reach_starts_in_the_index():
    ones = random_bits(20_000, 128)
    assert scans_of(am.Memory(ones).search, ones[:40], 1000, rule=am.Jaccard(), min_score=0.8) == {"index"}


@pytest.mark.parametrize("rule", RULES[:2])
def test_long_lists_in_several_chunks(rule, monkeypatch):
    memory, cues = am.Memory(random_bits(300, 40)), random_bits(25, 40, 1)
    whole = memory.search(cues, 200, rule=rule)
    monkeypatch.setattr(scorer, "_MOST_PLACES", 1500)
    for name, column in memory.search(cues, 200, rule=rule).to_columns().items():
        np.testing.assert_array_equal(column, whole.to_columns()[name])


@pytest.mark.parametrize(
    ("n_cues", "n_draws", "scan"), [(40, 15, "index"), (40, 1000, "walk"), (1, 1000, "postings")]
)
def test_long_cues_on_sparse_sets(sets, n_cues, n_draws, scan):
    cues = zipf_sets(n_cues, n_draws, 1)
    for rule in RULES[:3]:
        assert scans_of(sets.search, cues[:20], rule=rule) == {scan}
    assert scans_of(sets.subsets, cues) == {"index" if scan == "index" else "subsets"}
    assert scans_of(sets.supersets, cues) == {"index"}


def test_unknown_features_on_sparse_sets(sets):
    common, rare = am.Cues([set(range(9))] * 16, [set(range(9, 60))] * 16), am.Cues({5000}, {9000})
    for cues, scan in (common, "walk"), (rare, "postings"):
        with noted_scans() as used:
            sets.recall(cues)
        assert used == {scan}


@pytest.mark.parametrize(
    ("n_cues", "n_features", "scan"),
    [(1000, 16, "packed"), (5000, 16, "codebook"), (5000, 70, "packed"), (30_000, 70, "codebook")],
)
def test_very_many_short_cues(n_cues, n_features, scan):
    memory, cues = am.Memory(random_bits(140, n_features)), random_bits(n_cues, n_features, 1, 0.4)
    memory.remove([0, 77])
    for rule in RULES:
        assert scans_of(memory.recall, cues, rule=rule) == {scan}
    assert scans_of(memory.recall, cues, rule=am.Jaccard(), min_score=0.5, among=range(1, 77)) == {scan}


def test_hash_tables_are_built_once_they_repay_it():
    ones = random_bits(200_000, 64)
    memory, cues = am.Memory(ones), ones[:500] ^ random_bits(500, 64, 1, 0.04)
    memory.remove([3])
    assert scans_of(memory.within, cues, 3) == {"index"}
    assert [scans_of(memory.within, cues, 3) for _ in range(3)][-1] == {"hashes"}
    assert scans_of(memory.within, cues[0], 1) == {"hashes"}
    assert scans_of(memory.search, cues, None, rule=am.Hamming(), min_score=-2.5) == {"hashes"}
    assert scans_of(memory.within, np.tile(cues, (20, 1)), 9) == {"index"}


def test_crowded_buckets_leave_the_screen_to_the_index():
    ones = random_bits(100_000, 64, density=0.06)
    assert scans_of(am.Memory(ones).within, random_bits(5000, 64, 1, 0.12), 3) == {"index"}


def test_a_vast_space_of_features_gets_no_table_for_each_feature():
    def spread(sets):
        return sparse.csr_array((sets.data, sets.indices * 500, sets.indptr), (sets.shape[0], 10**7))

    memory = am.Memory(spread(zipf_sets(5000, 12, 0)))
    assert scans_of(memory.subsets, spread(zipf_sets(3, 1000, 1))) == {"index"}


@pytest.mark.parametrize("lists_absent", [False, True])
def test_unknown_features_beside_many_that_the_memory_lacks(lists_absent):
    ones, cues, is_known = random_bits(3000, 70), random_bits(9, 200, 1), random_bits(9, 200, 2)
    names = [f"f{number}" for number in range(200)]
    memory = am.Memory(ones[:2900, :60], features=names[:60])
    memory.add(ones[2900:], features=names[:70])
    ones[:2900, 60:] = False
    present = am.Patterns.from_array(cues & is_known, features=names)
    others = am.Patterns.from_array(~cues & is_known if lists_absent else ~is_known).bits
    distances = ((ones != cues[:, np.newaxis, :70]) & is_known[:, np.newaxis, :70]).sum(axis=2)
    distances += (cues & is_known)[:, 70:].sum(axis=1, keepdims=True)
    for bits in others, others.to_sparse():
        asked = cues_of(present, **{"absent" if lists_absent else "unknown": bits})
        hits = memory.search(asked, 3000, rule=am.Hamming())
        np.testing.assert_array_equal(-hits.score, np.sort(distances).ravel())
