import os

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assocmem as am
from assocmem.inputs.cues import cues_of
from assocmem.kernels import row_selection
from assocmem.memory.counting import codebook as codebook_scan
from assocmem.memory.counting import hashes as hash_scan
from assocmem.memory.counting import indexed
from assocmem.memory.counting import rows as row_scan
from assocmem.memory.counting import scorer as cpu_counts
from assocmem.memory.counting import subsets as cpu_subsets
from assocmem.memory.stored.blocks import Block

N_EXAMPLES = int(os.environ.get("BRUTE_FORCE_EXAMPLES", "100"))
RULES = [
    am.Adaptive(),
    am.Hamming(),
    am.Jaccard(),
    am.Tversky(0.3, 0.7),
    am.Tversky(1, 0),
    am.Matcher(),
    am.Matcher(tolerance=2),
    am.Matcher(tolerance=None),
    am.Matcher(tolerance=1, rank="missing"),
    am.Likelihood(omission=0.3, commission=0.01),
    am.Likelihood(omission=0.2, commission=0.2),
    am.Likelihood(omission=0.4, commission=0),
    am.Likelihood(omission=0, commission=0.1),
]


@st.composite
def cases(draw):
    """A memory that grew and shrank, the patterns that it should hold with their ids, and damaged cues."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_features = draw(st.sampled_from([1, 2, 7, 20, 63, 64, 65, 128, 166, 513, 1021, 4099]))
    n_patterns = draw(st.sampled_from([1, 3, 64, 65, 300, 513, 1400]))
    density = draw(st.sampled_from([0.002, 0.05, 0.5, 0.95, "zipf"]))
    if density == "zipf":
        density = 0.6 / np.arange(1, n_features + 1)
    patterns = rng.random((n_patterns, n_features)) < density
    if draw(st.booleans()):
        patterns = patterns[rng.integers(0, n_patterns // 3 + 1, n_patterns)]

    n_cues = draw(st.sampled_from([1, 1, 3, 3, 9, 35]))
    cues = patterns[rng.integers(0, n_patterns, n_cues)]
    cues &= rng.random(cues.shape) >= rng.choice([0, 0.3, 0.9, 1], (n_cues, 1), p=[0.2, 0.5, 0.2, 0.1])
    cues |= rng.random(cues.shape) < rng.choice(
        [0, 1 / n_features, 0.1, 1], (n_cues, 1), p=[0.5, 0.3, 0.15, 0.05]
    )

    first, *others = np.split(patterns, [n_patterns * 3 // 4, n_patterns * 15 // 16] * draw(st.booleans()))
    memory = am.Memory(first)
    for more in others:
        memory.add(more)
    is_removed = rng.random(n_patterns) < draw(st.sampled_from([0, 0, 0.2, 0.7]))
    memory.remove(np.flatnonzero(is_removed))
    return memory, patterns[~is_removed], np.flatnonzero(~is_removed), cues


def with_ids(answers, ids):
    return [(ids[row], *rest) for row, *rest in answers]


@pytest.fixture(
    autouse=True,
    params=[
        "as chosen",
        "index",
        "rows",
        "postings, in pieces",
        "tables",
        pytest.param("gpu", marks=pytest.mark.gpu),
    ],
)
def scan(request):
    """Force each scan in turn, on threads whatever the size."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "gpu":
            patch.setattr(am.Memory, "backend", request.getfixturevalue("gpu_on_trial"))
            yield
            return
        patch.setattr(indexed, "_PAIRS_FOR_THREADS", 1)
        patch.setattr(row_scan, "_WORK_FOR_THREADS", 1)
        if request.param not in ("as chosen", "rows"):
            patch.setattr(Block, "is_small", False)
        if request.param == "tables":
            patch.setattr(cpu_counts, "suits_rows", lambda *_: False)
            patch.setattr(codebook_scan, "_LEAST_CUES", 0)
            patch.setattr(codebook_scan, "_CUES_PER_FEATURE_PAIR", 0)
            patch.setattr(hash_scan, "_SCANNED_ROW", 1e9)
            patch.setattr(hash_scan, "_ROWS_PER_CALL", 200)
        elif request.param != "as chosen":
            patch.setattr(cpu_counts, "suits_rows", lambda *_: request.param != "index")
            patch.setattr(row_scan, "suits_postings", lambda *_: request.param != "rows")
        if request.param == "rows":
            patch.setattr(row_selection, "_CUES_THAT_SHARE", 2)
        if request.param == "postings, in pieces":
            for name in "_TILE_ROWS", "_POSTING_TILE_ROWS", "_ROWS_PER_PLACE", "LONGEST_INSERTED":
                patch.setattr(row_scan, name, 3)
            patch.setattr(row_scan, "_WORK_PER_CALL", 2**17)
            patch.setattr(cpu_subsets, "_ROWS_PER_CALL", 2000)
        yield


@settings(max_examples=N_EXAMPLES)
@given(
    cases(), st.sampled_from(RULES + RULES[:1] * 3), st.sampled_from([1, 2, 10, 70, 2000]), st.integers(1, 3)
)
def test_search_and_recall(case, rule, k, n_threads):
    memory, patterns, ids, cues = case
    hits = memory.search(cues, k, rule=rule, n_threads=n_threads)
    best = memory.recall(am.Patterns.from_array(cues).to_sparse(), rule=rule, n_threads=n_threads)
    for cue, found, recalled, completed in zip(
        cues, hits, oracle.as_tuples(best), best.patterns.to_array(), strict=True
    ):
        expected = oracle.search(patterns, cue, rule, k)
        assert oracle.as_tuples(found) == with_ids(expected, ids)
        assert recalled == (with_ids(expected, ids) or [(None, "none", 0, 0, cue.sum())])[0]
        assert np.array_equal(completed, patterns[expected[0][0]] if expected else np.zeros_like(cue))


@settings(max_examples=N_EXAMPLES // 4)
@given(cases(), st.sampled_from([0, 1, 3, 17, 260, 5000]), st.integers(1, 3))
def test_screens(case, radius, n_threads):
    memory, patterns, ids, cues = case
    for hits, qualifies in [
        (memory.supersets(cues, n_threads=n_threads), lambda missing, extra: extra == 0),
        (memory.subsets(cues, n_threads=n_threads), lambda missing, extra: missing == 0),
        (memory.within(cues, radius, n_threads=n_threads), lambda missing, extra: missing + extra <= radius),
    ]:
        for cue, found in zip(cues, hits, strict=True):
            assert oracle.as_tuples(found) == with_ids(oracle.screen(patterns, cue, qualifies), ids)


@settings(max_examples=N_EXAMPLES // 2)
@given(cases(), st.sampled_from(RULES), st.sampled_from([1, 3, 300, None]), st.data())
def test_scores_thresholds_and_among(case, rule, k, data):
    memory, patterns, ids, cues = case
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    share, among = data.draw(st.sampled_from([None, 0.003, 0.1, 0.9])), None
    if share is not None:
        is_chosen = rng.random(len(ids)) < share
        patterns, ids, among = patterns[is_chosen], ids[is_chosen], rng.permutation(ids[is_chosen])
    ranked = [oracle.search(patterns, cue, rule, len(ids)) for cue in cues]
    scores = [[oracle.score(rule, *hit[2:], cues.shape[1]) for hit in hits] for hits in ranked]
    every = memory.search(cues, None, rule=rule, among=among)
    assert every.score == pytest.approx([score for each in scores for score in each], abs=1e-6)

    # A score that some pattern has exactly must pass as a bound.
    min_score = rng.choice(every.score) if len(every.score) else 0
    hits = memory.search(cues, k, rule=rule, min_score=min_score, among=among)
    best = memory.recall(cues, rule=rule, min_score=min_score, among=among)
    for expected, listed, found, first in zip(ranked, every, hits, best.ids, strict=True):
        passing = with_ids(expected, ids)[: np.count_nonzero(listed.score >= min_score)]
        assert oracle.as_tuples(found) == passing[:k]
        assert first == (passing[0][0] if passing else None)
    for cue, found in zip(cues, memory.within(cues, 9, among=among), strict=True):
        assert oracle.as_tuples(found) == with_ids(
            oracle.screen(patterns, cue, lambda *two: sum(two) <= 9), ids
        )


@settings(max_examples=N_EXAMPLES // 2)
@given(cases(), st.sampled_from(RULES + RULES[:1] * 3), st.sampled_from([1, 4]), st.booleans(), st.data())
def test_an_unknown_feature_is_as_if_its_column_were_not_there(case, rule, k, lists_absent, data):
    memory, patterns, ids, cues = case
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    is_known = rng.random(cues.shape) < rng.choice([0.1, 0.6, 1], (len(cues), 1))
    if lists_absent:
        asked = am.Cues(*([set(np.flatnonzero(row)) for row in ones & is_known] for ones in (cues, ~cues)))
    else:
        asked = cues_of(
            am.Patterns.from_array(cues & is_known), unknown=am.Patterns.from_array(~is_known).bits
        )
    hits, near = memory.search(asked, k, rule=rule), memory.within(asked, 3)
    for cue, known, found, close in zip(cues, is_known, hits, near, strict=True):
        assert oracle.as_tuples(found) == with_ids(
            oracle.search(patterns[:, known], cue[known], rule, k), ids
        )
        expected = oracle.screen(patterns[:, known], cue[known], lambda *two: sum(two) <= 3)
        assert oracle.as_tuples(close) == with_ids(expected, ids)
        for explanation, row in zip(found.explain_all(), np.searchsorted(ids, found.ids), strict=True):
            assert explanation.missing == tuple(np.flatnonzero(patterns[row] & known & ~cue))
