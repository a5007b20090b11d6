"""Soft cues against brute force, and intensities against simulations with known answers."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from weighted_cases import assert_ranked, in_segments, share_found

import assocmem as am
from assocmem.memory.confidence.rivals import UNSTORED_ODDS, is_clustered
from assocmem.memory.confidence.unstored import RELATIVE_CHANGE, RELATIVE_ODDS
from assocmem.memory.weighted.scans import soft as soft_scan


def hamming_barcodes():
    """The 140 words of weight 4 in the extended Hamming code, which are 4 bits apart."""
    places = [ones for ones in itertools.combinations(range(16), 4) if not np.bitwise_xor.reduce(ones)]
    return np.eye(16, dtype=int)[np.array(places)].sum(axis=1)


def simulate(barcodes, sources, rng, brightness=0.3):
    logs = rng.normal(1.5 * barcodes[sources], 0.5) + rng.normal(0, brightness, (len(sources), 1))
    return np.exp(logs) * rng.lognormal(4, 0.5, barcodes.shape[1])


BARCODES = hamming_barcodes()


@settings(max_examples=80)
@given(
    width=st.sampled_from([1, 7, 16, 65, 513]),
    n_patterns=st.sampled_from([2, 5, 49, 700]),
    n_cues=st.sampled_from([1, 3, 33]),
    density=st.sampled_from([0.004, 0.3]),
    # Halves tie often. At a scale of 2^16, float32 cannot see them.
    scale=st.sampled_from([0, 2**16]),
    has_prior=st.booleans(),
    has_among=st.booleans(),
    min_score=st.sampled_from([None, -1.0, 1.5]),
    k=st.sampled_from([1, 3, None]),
    seed=st.integers(0, 1000),
)
def test_equals_brute_force(
    width, n_patterns, n_cues, density, scale, has_prior, has_among, min_score, k, seed
):
    rng = np.random.default_rng(seed)
    ones = rng.random((n_patterns, width)) < density
    ratios = (
        rng.integers(-6, 7, (n_cues, width)) / 2
        + scale * rng.integers(-1, 2, (n_cues, width)) * (2**7 + 1) / 2**7
    )
    memory, kept = in_segments(ones, rng)
    prior = rng.choice([0, 1, 1, 2, 4], len(kept)) if has_prior else np.ones(len(kept))
    if not prior.any():
        return
    with np.errstate(divide="ignore"):
        scores = ratios @ ones[kept].T + np.log(prior / prior.max())
    competes = rng.random(len(kept)) < (0.5 if has_among else 1)
    scores[:, ~competes] = scores[~ratios.any(axis=1)] = -np.inf
    options = {
        "rule": am.SoftLikelihood(prior) if has_prior else None,
        "among": kept[competes] if has_among else None,
        "min_score": min_score,
    }
    cues = am.Cues.from_log_ratios(ratios)
    hits = memory.search(cues, k, **options)
    assert_ranked(hits, memory.recall(cues, **options), scores, kept, k, min_score)
    patterns, own = ones[hits.ids.astype(int)], ratios[hits.cue_numbers]
    assert hits.matched.tolist() == (patterns & (own > 0)).sum(axis=1).tolist()
    assert hits.missing.tolist() == (patterns & (own < 0)).sum(axis=1).tolist()


@pytest.mark.parametrize("scale", [1, 10**5])
@pytest.mark.parametrize("has_families", [False, True])
def test_confidence_is_bayes_rule(scale, has_families, monkeypatch):
    monkeypatch.setattr(soft_scan, "_PART_BYTES", 1600)
    rng = np.random.default_rng(0)
    ones = rng.random((900, 40)) < 0.4
    if has_families:
        ones = ones[np.arange(900) % 6] ^ (rng.random(ones.shape) < 0.08)
    memory, kept = in_segments(ones, rng)
    assert is_clustered(memory.contents) == has_families
    ratios = rng.normal(2 * ones[:70] - 1, 1.5)
    ratios[:, 0] *= scale
    prior, shares = rng.uniform(1, 9, len(kept)), (ones[kept].sum(axis=0) + 0.5) / (len(kept) + 1)
    rates = np.vstack([shares, (1 - RELATIVE_CHANGE) * ones[kept] + RELATIVE_CHANGE * shares])
    each_source = np.logaddexp(np.log(rates) + ratios[:, None], np.log1p(-rates)).sum(axis=2)
    unstored = each_source[:, 0] + np.log(UNSTORED_ODDS)
    if has_families:
        unstored = np.maximum(unstored, logsumexp(each_source[:, 1:], axis=1, b=RELATIVE_ODDS / len(kept)))
    stored = ratios @ ones[kept].T + np.log(prior / prior.sum())
    total = np.logaddexp(logsumexp(stored, axis=1), unstored)
    hits = memory.search(am.Cues.from_log_ratios(ratios), 3, rule=am.SoftLikelihood(prior))
    expected = np.exp(-np.sort(-stored)[:, :3] - total[:, None])
    np.testing.assert_allclose(hits.confidence, expected.ravel(), rtol=1e-4)
    np.testing.assert_allclose(hits.none_of_these[::3], np.exp(unstored - total), rtol=1e-4)
    assert (hits.status == "found").tolist() == (expected.ravel() >= 0.9).tolist()


def test_a_pattern_without_rivals_still_needs_evidence():
    cues = am.Cues.from_log_ratios([[0.1, 0.1, -0.1, -0.1], [5, 5, -5, -5]])
    assert am.Memory(["1100"]).recall(cues).status.tolist() == ["weak", "found"]


@pytest.mark.parametrize(("n_barcodes", "is_noted"), [(1, True), (len(BARCODES), False)])
def test_spots_that_show_only_one_level_in_each_column_are_noted(n_barcodes, is_noted, caplog):
    rng = np.random.default_rng(0)
    am.Cues.from_intensities(rng.lognormal(1.2 * BARCODES[rng.integers(n_barcodes, size=2000)], 0.5))
    assert ("no distinct dark and lit level" in caplog.text) == is_noted


def test_many_cues_with_the_same_signs_are_different_cues_at_any_thread_count():
    rng = np.random.default_rng(0)
    ratios = rng.uniform(0.1, 5, (60_000, 16))
    for n_threads in (1, 3):
        best = am.Memory(BARCODES).recall(am.Cues.from_log_ratios(ratios), n_threads=n_threads)
        np.testing.assert_array_equal(best.ids, (ratios @ BARCODES.T).argmax(axis=1))


def test_columns_match_by_name_and_others_count_for_nothing():
    memory = am.Memory({"p": {"a", "b"}, "q": {"c", "d"}})
    table = {"cue": ["s1", "s2"], "d": [3.0, None], "new": [50.0, 9.0], "a": [1.0, 0.0]}
    for frame in (pd.DataFrame(table), pl.DataFrame(table)):
        columns = memory.recall(am.Cues.from_log_ratios(frame)).to_columns()
        assert [columns[name].tolist() for name in ("cue", "id")] == [["s1", "s2"], ["q", None]]
        assert columns["score"][0] == 3
        assert memory.recall(am.Cues.from_log_ratios(frame, ["a"])).ids[0] == "p"


def test_features_that_came_later():
    memory, cues = am.Memory({"p": {"a"}}), am.Cues.from_log_ratios([[1.0, 2.0]], ["a", "b"])
    assert memory.recall(cues).score.tolist() == [1]
    memory.add({"q": {"a", "b"}})
    assert memory.recall(cues).score.tolist() == [3]


def test_no_patterns_and_no_cues():
    cues = am.Cues.from_log_ratios([[1.0, -1.0]])
    for memory in (am.Memory(), am.Memory(np.zeros((0, 2), bool))):
        assert memory.recall(cues).to_columns()["status"].tolist() == ["none"]
    assert len(am.Memory([[1, 0]]).recall(cues[:0]).confidence) == 0


def test_other_rules_see_the_signs():
    cues = am.Cues.from_log_ratios([[2.0, 0.0, -0.1, np.nan]])
    assert am.Memory(["1101", "1010"]).search(cues, rule=am.Hamming()).score.tolist() == [0, -1]


def test_explanation_gives_the_ratios_and_the_best_other():
    memory = am.Memory({"p": {"a", "b"}, "q": {"b", "c"}, "r": {"c"}})
    cues = am.Cues.from_log_ratios([[4.0, -0.5, 1.0]], ["a", "b", "c"])
    first, second = memory.search(cues, 2).explain_all()
    assert first.details == ("log ratios: a +4.0, b -0.5", "best other: r, 2.5 behind")
    assert second.details == ("log ratios: c +1.0", "best other: p, 2.5 ahead")
    assert memory.recall(cues, among=["p", "q"]).explain(0).details[1] == "best other: q, 3.0 behind"


@pytest.fixture(scope="module")
def spots():
    rng = np.random.default_rng(1)
    abundances = rng.lognormal(0, 2, 140)
    sources = rng.choice(140, 6000, p=abundances / abundances.sum())
    return simulate(BARCODES, sources, rng), sources


def test_intensities_need_no_labels_and_their_confidence_is_honest(spots):
    intensities, sources = spots
    cues, memory = am.Cues.from_intensities(intensities), am.Memory(BARCODES)
    best, plain = memory.recall(cues), memory.recall(cues, rule=am.SoftLikelihood())
    assert np.mean(best.ids == sources) > 0.97 > np.mean(plain.ids == sources) > 0.95
    is_found = best.status == "found"
    assert is_found.mean() > 0.8
    assert np.mean(best.ids[is_found] != sources[is_found]) < 0.01
    assert share_found(BARCODES, cues, sources) < 0.1


def test_a_spot_gets_the_same_answer_in_any_batch(spots):
    cues, memory = am.Cues.from_intensities(spots[0]), am.Memory(BARCODES)
    whole, part = memory.recall(cues), memory.recall(pickle.loads(pickle.dumps(cues[40:45])))
    assert part.rule == whole.rule != am.SoftLikelihood()
    assert part.confidence.tolist() == whole.confidence[40:45].tolist()


def test_few_spots_give_no_prior(spots):
    assert am.Memory(BARCODES).recall(am.Cues.from_intensities(spots[0][:300])).rule == am.SoftLikelihood()


def test_the_scale_of_a_column_does_not_matter(spots):
    scaled = spots[0] * 10.0 ** np.linspace(-200, 200, 16)
    ratios = [am.Cues.from_intensities(values).log_ratios for values in (spots[0], scaled)]
    np.testing.assert_allclose(*ratios, atol=1e-3)


@pytest.mark.parametrize(
    ("case", "least"),
    [
        ("uneven brightness", 0.95),
        ("uneven weights", 0.9),
        ("rare bits", 0.9),
        ("camera noise", 0.93),
        ("no noise", 1),
        ("gaps", 0.9),
        ("a dead column", 0.9),
        ("few spots", 0.85),
    ],
)
def test_other_kinds_of_experiment(case, least):
    rng, barcodes = np.random.default_rng(2), BARCODES
    if case == "uneven weights":
        barcodes = np.unique(rng.random((60, 16)) < rng.uniform(0.1, 0.7, (60, 1)), axis=0)
    elif case == "rare bits":
        barcodes = rng.random((300, 96)).argsort(axis=1) < 4
    sources = rng.integers(len(barcodes), size=40 if case == "few spots" else 2000)
    values = simulate(barcodes, sources, rng, 1 if case == "uneven brightness" else 0.3)
    if case == "camera noise":
        values = np.maximum(0, rng.normal(barcodes[sources] * rng.lognormal(4, 0.5, values.shape), 8).round())
    elif case == "no noise":
        values = 100.0 * barcodes[sources]
    elif case == "gaps":
        values[rng.random(values.shape) < 0.03] = values[0] = np.nan
    elif case == "a dead column":
        values[:, 3] = 0
    best = am.Memory(barcodes).recall(am.Cues.from_intensities(values))
    assert np.mean(best.ids == sources) >= least
    assert np.mean((best.ids != sources) & (best.status == "found")) < 0.02


def test_readings_that_are_only_noise_are_not_found():
    cues = am.Cues.from_intensities(np.random.default_rng(0).lognormal(4, 0.5, (3000, 16)))
    assert np.mean(am.Memory(BARCODES).recall(cues).status == "found") < 0.02


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: am.Cues.from_intensities([[1, 2], [3, -4]]), "row 1, column 1: .* not negative, got -4"),
        (lambda: am.Cues.from_intensities(pd.DataFrame({"r1": [np.nan, -0.5]})), 'column "r1": .* got -0.5'),
        (lambda: am.Cues.from_intensities(np.ones((3, 4))), "at least 10 spots, got 3"),
        (lambda: am.Cues.from_log_ratios([[1, 1e9]]), "column 1: expected a log ratio between"),
        (lambda: am.Cues.from_log_ratios([[1, np.inf]]), "column 1: expected a finite"),
        (lambda: am.Cues.from_log_ratios([[1, 2]], ["a"]), "1 feature names for 2 columns"),
        (lambda: am.Cues.from_log_ratios(pd.DataFrame({"a": [0.5]}), ["b"]), 'no column "b"'),
        (lambda: am.Memory(["10"]).recall("10", rule=am.SoftLikelihood()), "needs cues from Cues.from_log"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_real_spots(real_data):
    """The error is estimated from calls to the unused words, which a learnt prior would hide."""
    table = pd.read_csv(real_data / "spots" / "intensities.csv")
    genes = pd.read_csv(real_data / "spots" / "intensities_codebook.csv", index_col=0)
    words = np.eye(4)[np.array(list(itertools.product(range(4), repeat=4)))].reshape(256, 16)
    memory = am.Memory(words, features=genes.columns)
    best = memory.recall(am.Cues.from_intensities(table), rule=am.SoftLikelihood())
    is_gene = (words @ genes.to_numpy().T == 4).any(axis=1)[best.ids[np.argsort(-best.confidence)]]
    n_calls = np.cumsum(is_gene)
    assert n_calls[np.cumsum(~is_gene) * 50 / 206 <= 0.02 * n_calls].max() >= 1050


def test_real_barcodes(real_data):
    barcodes = pd.read_csv(real_data / "barcodes" / "codebook140.csv", index_col=0).to_numpy()
    counts = pd.read_csv(real_data / "barcodes" / "abundance140.csv")["count"]
    rng = np.random.default_rng(7)
    sources = rng.choice(140, 10_000, p=counts / counts.sum())
    best = am.Memory(barcodes).recall(am.Cues.from_intensities(simulate(barcodes, sources, rng)))
    assert np.mean(best.ids == sources) >= 0.96
