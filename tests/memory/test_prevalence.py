"""`Prevalence` against its formula, worked out for every pair of a cue and a pattern."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assocmem as am
from assocmem.core.prevalence import Prevalence
from assocmem.memory.stored import segments


def formula(frequencies, cues):
    """Return each cue's score for each pattern, and NaN where they share nothing. 0 stands for absent."""
    lengths, prevalences = frequencies.sum(axis=1), (frequencies.sum(axis=0) + 0.5) / (len(frequencies) + 1)
    terms = (
        np.log1p(frequencies / (4 * prevalences)) - np.log1p(lengths / (4 * (lengths.mean() or 1)))[:, None]
    )
    return np.where(cues @ (frequencies > 0).T, cues @ terms.T, np.nan)


def assert_ranked_by(scores, ids, hits, k):
    for row, answers in zip(scores, hits, strict=True):
        order = [place for place in np.argsort(-row.round(7), kind="stable") if not np.isnan(row[place])]
        assert answers.ids.tolist() == ids[order[:k]].tolist()
        assert answers.score == pytest.approx(row[order[:k]], abs=1e-6)
        assert answers.is_tied.tolist() == [np.sum(abs(row - row[place]) < 1e-9) > 1 for place in order[:k]]


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    n_patterns=st.sampled_from([1, 2, 9, 60, 700, 9000]),
    n_features=st.sampled_from([1, 5, 63, 65, 513]),
    density=st.sampled_from([0.002, 0.02, 0.5]),
    with_frequencies=st.booleans(),
    k=st.sampled_from([1, 3, 40, None]),
)
def test_answers_are_those_of_the_formula(seed, n_patterns, n_features, density, with_frequencies, k):
    rng = np.random.default_rng(seed)
    ones = rng.random((n_patterns, n_features)) < density * rng.pareto(2, n_features)
    ones[rng.integers(n_patterns, size=n_patterns // 4)] = ones[0]
    stated = rng.choice([0.1, 1, np.nan], ones.shape) if with_frequencies else np.full(ones.shape, np.nan)
    named = am.Patterns.from_array(ones, ids=range(n_patterns), features=[f"f{n}" for n in range(n_features)])
    frequencies = stated[ones] if with_frequencies else None
    patterns = am.Patterns(named.bits, ids=named.ids, features=named.features, frequencies=frequencies)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "_should_merge", lambda older, newer: False)
        memory = am.Memory(patterns[: n_patterns // 2])
        memory.add(patterns[n_patterns // 2 :])
        is_kept = rng.random(n_patterns) < rng.choice([0.7, 1])
        is_kept[0] = True
        memory.remove(np.flatnonzero(~is_kept))
    ones, stated, ids = ones[is_kept], stated[is_kept], np.flatnonzero(is_kept)
    blank = 1 if np.isnan(stated[ones]).all() else 0.5
    cues = (ones[rng.integers(len(ids), size=5)] & (rng.random((5, n_features)) < 0.7)) | (
        rng.random((5, n_features)) < density / 2
    )
    scores = formula(np.where(ones, np.nan_to_num(stated, nan=blank), 0), cues)
    options = {"rule": Prevalence()}
    if rng.random() < 0.4:
        is_among = rng.random(len(ids)) < 0.5
        options["among"], scores[:, ~is_among] = ids[is_among], np.nan
    if rng.random() < 0.4:
        options["min_score"], scores[scores < 0.3] = 0.3, np.nan
    hits = memory.search([{f"f{n}" for n in np.flatnonzero(cue)} for cue in cues], k, **options)
    assert_ranked_by(scores, ids, hits, k)
    assert hits.matched.tolist() == (cues[hits.cue_numbers] & ones[hits.positions]).sum(axis=1).tolist()


@pytest.mark.parametrize("weight", [3000, 30_000, 40_000])
def test_a_cue_may_be_too_heavy_for_coarse_sums(weight):
    ones = np.random.default_rng(0).random((40, 2 * weight)) < np.linspace(0.01, 0.99, 2 * weight)
    hits = am.Memory(ones).search(ones[:2], 5, rule=Prevalence())
    assert_ranked_by(formula(ones * 1.0, ones[:2]), np.arange(40), hits, 5)


@pytest.mark.parametrize("n_common", [1000, 4000])
def test_a_long_cue_may_have_a_few_features_that_gain_far_more_than_the_rest(n_common):
    ones = np.random.default_rng(0).random((1500, n_common + 100)) < np.r_[[0.95] * n_common, [0.001] * 100]
    cues = ones[:4] | (np.arange(n_common + 100) >= n_common + 90)
    hits = am.Memory(ones).search(cues, 20, rule=Prevalence())
    assert_ranked_by(formula(ones * 1.0, cues), np.arange(1500), hits, 20)


def test_threads_change_no_answer():
    ones = np.random.default_rng(0).random((3000, 200)) < 0.05
    one, three = (am.Memory(ones).search(ones[:600], 3, rule=Prevalence(), n_threads=n) for n in (1, 3))
    assert (one.ids.tolist(), one.score.tolist()) == (three.ids.tolist(), three.score.tolist())


def test_absent_and_unknown_features_count_for_nothing():
    memory = am.Memory({"a": {"x", "y"}, "b": {"x", "z", "w"}, "c": {"w"}})
    plain = memory.search([{"x"}], rule=Prevalence())
    partial = memory.search(am.Cues([{"x"}], [{"y"}]), rule=Prevalence())
    assert (partial.ids.tolist(), partial.score.tolist()) == (["a", "b"], plain.score.tolist())
    assert (plain.missing.tolist(), partial.missing.tolist()) == ([1, 2], [1, 0])


def test_a_cue_that_shares_nothing_has_no_answer():
    best = am.Memory({"a": {"x"}, "b": set()}).recall([set(), {"new"}], rule=Prevalence())
    assert best.status.tolist() == ["none", "none"]


def test_it_is_the_default_while_a_stored_pattern_has_a_frequency():
    memory = am.Memory({"a": {"x"}, "b": {"y"}})
    assert memory.recall([{"x"}]).rule == am.Adaptive()
    memory.add(am.Patterns.from_pairs(["c"], ["x"], frequencies=[0.2]))
    assert memory.recall([{"x"}]).rule == Prevalence()
    memory.remove("c")
    assert memory.recall([{"x"}]).rule == am.Adaptive()


def test_patients_whom_the_annotations_do_not_cite(real_data):
    memory = am.Memory(am.read(real_data / "diseases/diseases.csv.gz"))
    patients = pd.read_csv(real_data / "diseases/cues.csv").query("paper_cited_by_store == 0")
    best = memory.recall([set(signs.split()) for signs in patients.present])
    assert np.mean(best.ids == patients.label) >= 0.17
