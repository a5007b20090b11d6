"""Probability matrices against brute force, and through every way of keeping and querying a memory."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from weighted_cases import assert_ranked, in_segments, share_found

import assocmem as am
from assocmem.memory.confidence.unstored import RELATIVE_CHANGE, RELATIVE_ODDS
from assocmem.memory.weighted.scans import dense as dense_scan

NAN = np.nan
PANEL = pd.DataFrame(
    [[0.99, 0.01, 0.95, 0.01], [0.99, 0.01, 0.01, 0.01], [0.01, 0.98, 0.02, NAN]],
    index=pd.Index(["coli", "shigella", "klebsiella"], name="id"),
    columns=["indole", "citrate", "motile", "urease"],
)


def panel():
    return am.Memory(am.Patterns.from_probabilities(PANEL))


def likelihoods(matrix, results, error=0.01):
    """Of shape (n_cues, n_patterns)."""
    chances, results = np.clip(np.nan_to_num(matrix, nan=0.5), error, 1 - error), results[:, None]
    return np.where(results == 1, chances, np.where(results == 0, 1 - chances, 1)).prod(axis=2)


def isolates(matrix, n_cues, n_done, rng):
    sources = rng.integers(len(matrix), size=n_cues)
    results = rng.random((n_cues, matrix.shape[1])) < np.nan_to_num(matrix[sources], nan=0.5)
    return np.where(rng.random(results.shape).argsort(axis=1) < n_done, results, NAN), sources


def families(rng):
    """200 species in 25 genera, by 34 tests, of which a fifth vary within a species."""
    typical = np.repeat(rng.random((25, 34)) < 0.45, 8, axis=0) ^ (rng.random((200, 34)) < 0.05)
    return np.where(rng.random((200, 34)) < 0.2, rng.uniform(0.1, 0.9, (200, 34)), 0.01 + 0.98 * typical)


@settings(max_examples=80)
@given(
    width=st.sampled_from([1, 4, 65]),
    n_patterns=st.sampled_from([2, 5, 49, 900]),
    share_done=st.sampled_from([0.1, 0.6, 1]),
    error=st.sampled_from([0.01, 1e-4]),
    has_prior=st.booleans(),
    has_among=st.booleans(),
    min_score=st.sampled_from([None, -2.0, -30.0]),
    k=st.sampled_from([1, 3, None]),
    seed=st.integers(0, 1000),
)
def test_equals_brute_force(width, n_patterns, share_done, error, has_prior, has_among, min_score, k, seed):
    rng = np.random.default_rng(seed)
    # Different cells have equal products, such as 0.2 * 0.3 and 0.1 * 0.6.
    matrix = rng.choice([NAN, 0, 0.1, 0.2, 0.3, 0.6, 1], (n_patterns, width))
    results = np.where(rng.random((4, width)) < share_done, rng.random((4, width)) < 0.5, NAN)
    memory, kept = in_segments(am.Patterns.from_probabilities(matrix), rng)
    prior = rng.choice([0, 1, 1, 2, 4], len(kept)) if has_prior else np.ones(len(kept))
    if not prior.any():
        return
    with np.errstate(divide="ignore"):
        scores = np.log(likelihoods(matrix[kept], results, error) * prior / prior.max())
    competes = rng.random(len(kept)) < (0.5 if has_among else 1)
    scores[:, ~competes] = scores[np.isnan(results).all(axis=1)] = -np.inf
    options = {
        "rule": am.Willcox(prior if has_prior else None, error=error),
        "among": kept[competes] if has_among else None,
        "min_score": min_score,
    }
    hits = memory.search(results, k, **options)
    assert_ranked(hits, memory.recall(results, **options), scores, kept, k, min_score)
    typical, own = matrix[hits.ids.astype(int)] > 0.5, results[hits.cue_numbers]
    assert hits.matched.tolist() == (typical & (own == 1)).sum(axis=1).tolist()
    assert hits.missing.tolist() == (typical & (own == 0)).sum(axis=1).tolist()


def test_differences_too_small_for_float32_still_decide():
    matrix = np.full((100, 60), 0.02)
    matrix[77, 0] += 1e-8
    best = am.Memory(am.Patterns.from_probabilities(matrix)).recall(np.ones(60))
    assert (best.ids[0], best.status[0]) == (77, "weak")


@pytest.mark.parametrize("n_done", [8, 34])
@pytest.mark.parametrize("error", [0.01, 1e-9])
def test_confidence_is_bayes_rule(n_done, error, monkeypatch):
    monkeypatch.setattr(dense_scan, "_TILE_CELLS", 1)
    rng = np.random.default_rng(0)
    matrix = np.vstack([families(rng) for _ in range(5)]).round(1)
    memory, kept = in_segments(am.Patterns.from_probabilities(matrix), rng)
    results, prior = isolates(matrix, 150, n_done, rng)[0], rng.uniform(1, 9, len(kept))
    chances = np.clip(matrix[kept], error, 1 - error)
    relatives = (1 - RELATIVE_CHANGE) * chances + RELATIVE_CHANGE * chances.mean(axis=0)
    stored = likelihoods(chances, results, error) * prior / prior.sum()
    unstored = RELATIVE_ODDS * likelihoods(relatives, results, 0).mean(axis=1)
    usual = (chances.sum(axis=0, keepdims=True) + 0.5) / (len(kept) + 1)
    unstored = np.maximum(unstored, likelihoods(usual, results, 0)[:, 0] / 9)
    best = memory.recall(results, rule=am.Willcox(prior, error=error))
    totals = stored.sum(axis=1) + unstored
    np.testing.assert_allclose(best.confidence, stored.max(axis=1) / totals, rtol=1e-4)
    np.testing.assert_allclose(best.none_of_these, unstored / totals, rtol=1e-4)


@pytest.mark.parametrize(("n_done", "least_found"), [(20, 0.4), (34, 0.7)])
def test_found_is_seldom_wrong_even_if_the_species_is_not_stored(n_done, least_found):
    rng = np.random.default_rng(5)
    patterns = am.Patterns.from_probabilities(matrix := families(rng))
    results, sources = isolates(matrix, 1000, n_done, rng)
    best = am.Memory(patterns).recall(results)
    is_found = best.status == "found"
    assert is_found.mean() > least_found
    assert np.mean(is_found & (best.ids != sources)) < 0.02
    assert share_found(patterns, results, sources) < 0.1


def test_a_few_clear_tests_are_enough():
    best = panel().recall(am.Cues({"indole", "motile"}))
    assert (best.rule, best.ids[0], best.status[0]) == (am.Willcox(), "coli", "found")
    assert "confidence" in best.to_columns()


def test_a_pattern_without_rivals_still_needs_evidence():
    lone = am.Memory(am.Patterns.from_probabilities([[0.2, 0.99, 0.99, 0.01, NAN]]))
    results = [[1, NAN, NAN, NAN, NAN], [NAN, NAN, NAN, NAN, 1], [NAN, 1, 1, 0, NAN], [NAN] * 5]
    assert lone.recall(results).status.tolist() == ["weak", "weak", "found", "none"]
    assert panel().recall(am.Cues({"motile"}), among=["klebsiella"]).confidence[0] < 0.25


def test_every_form_of_an_untested_feature_gives_the_same_score():
    forms = [
        [[1, NAN, 0, NAN]],
        am.Cues([{"indole"}], [{"motile"}]),
        pd.DataFrame({"motile": [0], "indole": [1]}),
        pd.DataFrame({"motile": [0], "indole": [1], "urease": [None], "no such test": [1]}),
    ]
    for cues in forms:
        assert panel().recall(cues).score.tolist() == pytest.approx([2 * math.log(0.99)], abs=1e-6)


def test_the_next_test_has_the_most_information():
    rng = np.random.default_rng(0)
    matrix = rng.uniform(0.01, 0.99, (30, 12))
    results = isolates(matrix, 40, 4, rng)[0]
    explanations = am.Memory(am.Patterns.from_probabilities(matrix)).recall(results).explain_all()
    for explanation, result, odds in zip(explanations, results, likelihoods(matrix, results), strict=True):
        outcomes = odds[:, None] * matrix, odds[:, None] * (1 - matrix)
        doubt_left = sum(joint.sum(axis=0) * entropy(joint) for joint in outcomes)
        assert explanation.next_test == np.where(np.isnan(result), doubt_left, np.inf).argmin()


def test_explanations():
    memory, indole = panel(), am.Cues({"indole"})
    explanation = memory.recall(indole).explain(0)
    assert (explanation.status, explanation.next_test) == ("tied", "motile")
    assert explanation.details == (
        "candidates: coli 50%, shigella 50%, klebsiella 1%",
        "next test: motile (positive in coli 95%, shigella 1%, klebsiella 2%)",
    )
    assert memory.recall(indole, among=["coli", "klebsiella"]).explain(0).next_test == "citrate"
    assert memory.recall(indole, among=["coli"]).explain(0).next_test is None
    explanation = memory.recall([[0, 1, 1, 1]]).explain(0)
    assert explanation.details == ("unexpected: motile + (2%)", "blank in the matrix: urease")
    assert memory.recall([[NAN] * 4]).explain(0).advice.endswith("no result for any test of the matrix")


def test_an_explanation_leaves_out_what_hardly_matters():
    memory = am.Memory(am.Patterns.from_probabilities([[0.4, 0.99, 0.99], [0.1, 0.01, 0.01]]))
    assert memory.recall([1, 1, NAN]).explain(0).details == ()
    assert memory.recall([1, NAN, NAN], among=[1]).explain(0).details == ("unexpected: 0 + (10%)",)


def test_it_is_saved_added_to_and_removed_from(tmp_path):
    memory = am.Memory(am.Patterns.from_probabilities(PANEL.iloc[:2, :3]))
    memory.add(PANEL.iloc[2:])
    memory.add({"typed": {"urease"}})
    memory.remove("shigella")
    memory.save(tmp_path / "panel.amem")
    for each in (memory, am.load(tmp_path / "panel.amem"), am.Memory(memory.patterns)):
        hits = each.search(am.Cues({"motile", "urease"}))
        assert hits.ids.tolist() == ["typed", "coli", "klebsiella"]
        assert np.exp(hits.score).tolist() == pytest.approx([0.5 * 0.99, 0.95 * 0.5, 0.02 * 0.5])


def test_other_rules_see_the_typical_patterns():
    memory, typical = panel(), am.Memory(PANEL > 0.5)
    for rule in (am.Hamming(), am.Adaptive(), am.Likelihood([0.1, 0.2, 0.3, 0.4], 0.1), am.Prevalence()):
        np.testing.assert_equal(*(each.search("1010", rule=rule).to_columns() for each in (memory, typical)))
    assert memory.supersets("1000").ids.tolist() == ["shigella", "coli"]
    assert memory.recall({"citrate"}).patterns.to_lists() == [["citrate"]]
    np.testing.assert_equal(*(each.neighbors(1, rule=am.Jaccard()).score for each in (memory, typical)))


def test_a_long_table_of_nearly_every_cell_is_a_matrix_and_one_of_sets_is_not():
    long = PANEL.reset_index().melt("id", var_name="feature", value_name="frequency").dropna()
    cues = am.Cues([{"indole"}, {"urease"}], [{"motile"}, set()])
    np.testing.assert_equal(am.Memory(long).search(cues).to_columns(), panel().search(cues).to_columns())
    assert am.Memory(long[long.frequency > 0.5]).recall(cues).rule == am.Prevalence()
    assert am.Memory(long.assign(frequency=0.8)).recall(cues).rule == am.Prevalence()


def test_evaluate_scores_the_default_rule_best():
    rng = np.random.default_rng(0)
    matrix = rng.uniform(0, 1, (60, 20))
    memory, (results, sources) = (
        am.Memory(am.Patterns.from_probabilities(matrix)),
        isolates(matrix, 300, 12, rng),
    )
    scores = am.evaluate(memory, results, sources)
    assert scores["default"].top_1 == np.mean(likelihoods(matrix, results).argmax(axis=1) == sources)
    assert scores["default"].top_1 > scores["hamming"].top_1 > 0.15
    scores = am.evaluate(memory)
    assert scores["default"].top_1 > scores["hamming"].top_1 > 0.3


def test_a_cluster_gives_the_same_answers(tmp_path):
    distributed = pytest.importorskip("distributed")
    rng = np.random.default_rng(0)
    matrix = families(rng)
    cases = {
        "matrix": (am.Patterns.from_probabilities(matrix), isolates(matrix, 100, 20, rng)[0]),
        "soft": (matrix[:15] > 0.5, am.Cues.from_intensities(rng.lognormal(2 * (matrix > 0.5), 0.5))),
    }
    with distributed.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        for name, (patterns, cues) in cases.items():
            memory, _ = in_segments(patterns, rng)
            memory.save(tmp_path / name)
            theirs, ours = (
                am.dask.ClusterMemory(client, tmp_path / name).search(cues, 3),
                memory.search(cues, 3),
            )
            pd.testing.assert_frame_equal(theirs.to_frame(), ours.to_frame(), rtol=1e-4)
            assert theirs.explain(0) == ours.explain(0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: am.Willcox(error=0), "above 0 and below 0.5, got 0"),
        (lambda: am.Memory(["10"]).recall("10", rule=am.Willcox()), "needs a memory of probabilities"),
        (lambda: panel().recall(am.Cues.from_log_ratios([[1, 2, 3, 4]])), "not soft cues"),
        (lambda: panel().recall({"indole"}, rule=am.Willcox({"coli": 1})), 'no weight for the id "shigella"'),
        (lambda: am.Patterns.from_probabilities(PANEL.replace(0.95, 1.2)), "motile.*1.2"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("n_done", [34, 20, 10])
def test_real_bacteria(real_data, n_done):
    """With -s, this prints the figures of docs/evidence.md."""
    table = pd.read_csv(real_data / "bacteria" / "matrix.csv", index_col=0)
    table = table.loc[:, table.notna().mean() >= 0.4]
    table = table[table.count(axis=1) >= 16]
    results, sources = isolates(table.to_numpy(), 5000, n_done, np.random.default_rng(1))
    best = am.Memory(patterns := am.Patterns.from_probabilities(table)).recall(results)
    optimum = np.mean(likelihoods(table.to_numpy(), results).argmax(axis=1) == sources)
    assert np.mean(best.positions == sources) == pytest.approx(optimum, abs=0.01)
    is_found, is_right = best.status == "found", best.positions == sources
    from_bits = am.Memory(table > 0.5).recall(results == 1).positions == sources
    struck = share_found(patterns, results, sources)
    print(
        n_done, *(f"{np.mean(x):.1%}" for x in (is_right, from_bits, is_found, is_found & ~is_right, struck))
    )
    assert np.mean(is_found & ~is_right) <= 0.05
    assert struck <= 0.15
