"""Each threshold that decides an answer, its status or its explanation, with a case on either side of it."""

import math
from unittest import mock

import numpy as np
import pytest

import assocmem as am
from assocmem.inputs.cues import as_cues
from assocmem.memory import asking
from assocmem.memory.answers import streaming
from assocmem.memory.confidence import rivals as confidence
from assocmem.memory.cpu import CPU


def matrix(rows, ids=None):
    return am.Memory(am.Patterns.from_probabilities(rows, ids=ids))


def test_found_starts_at_nine_in_ten():
    memory, rule = am.Memory(["1100", "0011"]), am.SoftLikelihood()
    best = memory.recall(
        am.Cues.from_log_ratios(np.outer(np.linspace(0.1, 3, 60), [1, 1, -1, -1])), rule=rule
    )
    is_found = best.status == "found"
    assert 0.88 < best.confidence[~is_found].max() < 0.9 <= best.confidence[is_found].min() < 0.92


def test_a_clear_lead_is_the_least_that_every_rival_together_cannot_spoil():
    rivals = confidence.N_RIVALS * math.exp(-confidence.CLEAR_LEAD)
    assert 0.9 < 1 / (1 + rivals) < 0.92
    assert 10 < confidence.N_RIVALS < 30


def test_a_tie_is_no_more_than_even_under_a_rule_that_only_ranks():
    # The default rule is sure of the first, from which the cue only lost features.
    patterns = np.random.default_rng(0).random((50, 200)) < 0.5
    cue = patterns[0] & (patterns[0].cumsum() > 20)
    patterns[1] = cue ^ (np.arange(200) >= 180)
    best = am.Memory(patterns).recall(cue, rule=am.Hamming())
    assert (best.status[0], best.confidence[0]) == ("tied", 0.5)


def test_pairs_of_equal_features_make_a_store_clustered_and_chance_does_not():
    patterns = np.random.default_rng(0).random((300, 64)) < 0.5
    stores = (am.Memory(patterns.repeat(n_copies, axis=1)).contents for n_copies in (1, 2))
    assert list(map(confidence.is_clustered, stores)) == [False, True]


def test_overlaps_are_sampled_closely_enough_to_see_a_family_of_one_in_fifty():
    patterns = np.random.default_rng(0).random((2500, 2048)) < 0.5
    patterns[1000:1050] = patterns[1000]
    assert confidence.is_clustered(am.Memory(patterns).contents)


def test_a_stranger_is_one_in_ten_and_a_blank_cell_is_even():
    best = matrix([[np.nan], [np.nan]]).recall([1])
    assert (best.none_of_these[0], best.score[0]) == pytest.approx((0.1, math.log(0.5)), rel=1e-4)


def test_intensities_with_readings_of_zero_or_without_noise():
    rng = np.random.default_rng(0)
    is_lit = rng.random((2000, 8)) < [0.1, *[0.3] * 7]
    # Dark readings of exactly 0, and a column that is seldom lit.
    values = np.maximum(rng.normal(100 * is_lit, 3 + 12 * is_lit), 0)
    assert ((am.Cues.from_intensities(values).log_ratios > 0) == is_lit).mean(axis=0).min() > 0.998
    # The levels are about 1 apart, so a noise of 1% gives ratios of up to 1 / (2 * 0.01**2).
    ratios = am.Cues.from_intensities(np.exp(is_lit[:, 1:]) + 0.0).log_ratios
    assert 3000 < np.abs(ratios).max() < 6000
    assert len(am.Cues.from_intensities(values[:10])) == 10
    with pytest.raises(ValueError, match="at least 10 spots"):
        am.Cues.from_intensities(values[:9])


def test_repeats_are_looked_for_only_among_many_cues():
    words = np.random.default_rng(0).random((100, 64)) < 0.5
    few, many = (asking._distinct(as_cues(np.tile(words, (n, 1))))[0] for n in (100, 400))
    assert (len(few), len(many)) == (10_000, 100)


def test_a_result_that_may_be_too_large_is_estimated_from_a_small_sample():
    memory, scanned = am.Memory(["10", "01"]), []
    for n_cues in 2000, 8192:
        with (
            mock.patch.object(asking, "MAX_HITS", 1),
            mock.patch.object(CPU, "all_hits", wraps=CPU.all_hits) as spy,
        ):
            memory.supersets(np.ones((n_cues, 2), bool))
        scanned.append([len(call.args[1]) for call in spy.call_args_list])
    assert scanned == [[2000], [32, 8192]]


def test_streamed_steps_grow_until_their_rows_or_their_time_are_enough():
    def sizes(rows_per_cue, seconds_per_cue):
        clock = [0.0]

        def query(cues):
            clock[0] += len(cues) * seconds_per_cue
            return mock.MagicMock(__len__=lambda _: len(cues), rank=range(len(cues) * rows_per_cue))

        with mock.patch.object(streaming, "time", perf_counter=lambda: clock[0]):
            return [len(answers) for answers, _ in streaming._in_steps(query, [(range(40_000), None)])]

    assert sizes(1024, 1e-9)[:5] == [2, 16, 128, 256, 256]
    assert max(sizes(1, 2**-14)) == 2**13


def test_clusters_join_from_the_usual_tanimoto_score():
    memory = am.Memory(np.arange(100) < np.array([[100], [70], [48]]))
    assert memory.clusters(method="connected").labels.tolist() == [0, 0, 1]


def test_what_makes_a_long_table_a_matrix():
    def is_matrix(n_listed, n_negative):
        cells = np.arange(n_listed)
        frequencies = np.where(cells < n_negative, 0.1, 0.9)
        patterns = am.Patterns.from_pairs(cells % 10, (cells + cells // 10) % 10, frequencies=frequencies)
        return am.Memory(patterns).recall([{0}]).rule == am.Willcox()

    assert [is_matrix(70, 30), is_matrix(80, 30), is_matrix(80, 7), is_matrix(80, 13)] == [0, 1, 0, 1]


def test_a_relative_is_rare_and_differs_in_a_few_tests():
    memory = matrix([[0.99] * 30, [0.01] * 30])
    n_odd = np.array([[0], [1], [2], [3]])
    best = memory.recall(np.arange(30) >= n_odd)
    assert best.none_of_these.tolist() == pytest.approx([0.008, 0.066, 0.39, 0.85], rel=0.2)


def test_an_explanation_names_odd_results_and_likely_candidates():
    [line] = matrix([[0.2, 0.3]]).recall([1, 1]).explain(0).details
    assert line == "unexpected: 0 + (20%)"

    def candidates(chances):
        rows = np.column_stack([chances, np.resize([0.99, 0.01], len(chances))])
        best = matrix(rows).recall([1, np.nan], rule=am.Willcox(error=1e-4))
        return best.explain(0).details[0].count("%") if best.explain(0).next_test else 0

    assert [candidates([0.9] * 9), candidates([0.9, 0.9, 0.004]), candidates([0.9, 0.9, 0.02])] == [3, 2, 3]
    # No test is worth doing where the best is nearly sure.
    assert [candidates([0.9, 0.003]), candidates([0.9, 0.02])] == [0, 2]


def test_the_next_test_is_chosen_for_the_fifty_best():
    def next_test(n_alike):
        return matrix([[0.9, 0.99]] * n_alike + [[0.8, 0.01]] * 100).recall([1, np.nan]).explain(0).next_test

    assert [next_test(40), next_test(60)] == [1, None]


def test_a_prior_is_learnt_from_five_spots_a_pattern():
    barcodes = np.eye(8, dtype=bool)
    for n_spots, has_prior in (32, False), (48, True):
        spots = np.random.default_rng(0).lognormal(3 * barcodes[np.arange(n_spots) % 8], 0.3)
        assert (
            am.Memory(barcodes).recall(am.Cues.from_intensities(spots)).rule.prior is not None
        ) == has_prior


def test_evidence_through_a_hierarchy():
    hierarchy = am.Hierarchy({str(n): "all" for n in range(400)})
    memory = am.Memory([set(map(str, range(n, n + 40))) for n in range(0, 400, 40)], hierarchy=hierarchy)
    # Each term of one pattern says the same, so they count as the root of their number.
    for n_terms in 1, 36:
        hits = memory.search([set(map(str, range(n_terms)))], None)
        size = math.sqrt(n_terms)
        odds = np.exp(2 * math.sqrt(min(1, 5 / size)) * (hits.score - 0.8 * size)) / 10
        assert hits.none_of_these[0] == pytest.approx(1 / (1 + 9 * odds.sum()), rel=1e-6, abs=0)


def test_a_general_term_names_three_of_its_kinds():
    memory = am.Memory([set("abcde")], hierarchy=am.Hierarchy(dict.fromkeys("abcde", "letter")))
    assert memory.recall([{"letter"}]).explain(0).details[0].endswith("a and b and c and 2 more")
