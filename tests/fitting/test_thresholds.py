"""Each threshold of fitting, with a case on either side of it."""

import math
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import assocmem as am
from assocmem.fitting import labelled, rates, unlabelled
from assocmem.fitting.data import StoredPatterns
from assocmem.fitting.rates import Model, PairCounts, estimate
from assocmem.fitting.searcher import Searcher
from assocmem.inputs.cues import as_cues
from assocmem.sklearn import NeighborsTransformer, RecallClassifier

PATTERNS = np.random.default_rng(0).random((40, 24)) < 0.5
MEMORY = am.Memory(PATTERNS)
STORE = StoredPatterns.from_memory(MEMORY)


def damaged(n_cues, omission=0.1, commission=0.02):
    labels = np.arange(n_cues) % len(PATTERNS)
    return am.noise.Flip(omission=omission, commission=commission).apply(PATTERNS[labels], rng=0), labels


def counts(trials, hits, chances, gains):
    columns = np.array(np.broadcast_arrays(trials, hits, chances, gains), float)
    return PairCounts(*columns, np.zeros(columns.shape[1]), columns[0])


def em_for(cues, repeats=1):
    bits = as_cues(cues).bits.to_sparse()
    return unlabelled._Em(Searcher(STORE), bits, np.ones(len(bits)) * repeats, Model(), has_prior=False)


def test_the_fewest_cues():
    cues, labels = damaged(50)
    assert "20 labelled" in am.fit(MEMORY, cues[:20], labels[:20]).description
    assert "50 cues" in am.fit(MEMORY, cues).description
    for too_few in (cues[:19], labels[:19]), (cues[:49],):
        with pytest.raises(ValueError, match="too few cues"):
            am.fit(MEMORY, *too_few)


def test_no_rate_is_certain():
    prevalence = np.full(2, 0.5)
    never_lost = estimate(Model(), counts([1e9] * 2, 1e9, 1e9, 0), prevalence)
    assert 5e-5 < never_lost.omission[0] < 2e-4
    always_gained = estimate(Model(), counts([1e3] * 2, 1e3, 1e3, 1e3), prevalence)
    assert 0.96 < always_gained.commission[0] < 0.99


def test_commission_by_prevalence_finds_its_line():
    prevalence, chances = np.linspace(0, 0.5, 20), np.full(20, 1e6)
    true = 0.002 + 0.2 * prevalence
    assert rates._commission_by_prevalence(true * chances, chances, prevalence) == pytest.approx(
        true, abs=0.0015
    )


def test_the_discount_keeps_most_of_the_retention():
    fitted = estimate(Model(discount=rates.DISCOUNT), counts([1e6], 1e6, 1e6, 0), np.array([0.5]))
    assert 0.3 < fitted.omission[0] < 0.5


def test_a_prior_needs_ten_labels_a_pattern_for_nine_in_ten():
    def covers(n_labels, n_labelled):
        return labelled._covers_store(np.arange(n_labels) % n_labelled, 100)

    assert [covers(900, 100), covers(1100, 100), covers(1100, 92), covers(1100, 85)] == [
        False,
        True,
        True,
        False,
    ]


def test_labels_must_fit_by_four_standard_errors():
    cues, labels = damaged(400)
    shuffled, given = np.random.default_rng(1).permutation(labels), as_cues(cues)
    labelled._check_labels_fit(STORE, given, np.where(np.arange(400) < 40, labels, shuffled))
    with pytest.raises(ValueError, match="labels do not fit"):
        labelled._check_labels_fit(STORE, given, np.where(np.arange(400) < 12, labels, shuffled))


def test_rates_by_feature_need_a_clear_gain():
    def has_own_rates(hits):
        fold = SimpleNamespace(training=(seen := counts([100] * 2, hits, 100, 5)), held_out=seen)
        searcher = SimpleNamespace(store=SimpleNamespace(prevalence=np.full(2, 0.5), has_frequencies=False))
        return labelled._best_at_counts(searcher, [fold]).omission_shrinkage < math.inf

    assert [has_own_rates([55, 45]), has_own_rates([60, 40])] == [False, True]


def test_fewer_cues_are_tried_on_a_larger_store():
    cues, labels = damaged(8000)
    given, n_tried = as_cues(cues), []
    for n_patterns in 40, 250_000, 10**7:
        searcher = SimpleNamespace(store=SimpleNamespace(rows=range(n_patterns)))
        with mock.patch.object(labelled, "count_pairs"):
            folds = list(labelled._folds(searcher, given, labels, labels, has_prior=False))
        n_tried.append(sum(len(fold.cues) for fold in folds))
    assert (len(folds), n_tried) == (5, [6000, 2000, 500])


def test_how_deep_each_fit_searches():
    cues, labels = damaged(80)
    with mock.patch.object(Searcher, "shortlists", autospec=True, side_effect=Searcher.shortlists) as spy:
        am.fit(MEMORY, cues, labels)
        am.fit(MEMORY, cues)
    assert {call.args[3] for call in spy.call_args_list} == {10, 41, 30}


def test_calibration_expects_a_few_strangers_and_is_never_certain():
    def confidence(n_cues, evidence, right):
        is_right = np.arange(3) == np.resize(right, n_cues)[:, None]
        lists, weights = np.tile(evidence, (n_cues, 1)), np.full(n_cues, 8)
        fitted = labelled.calibrate(is_right, lists, weights, np.ones(n_cues))
        return np.exp(fitted.log_probabilities(lists[:1, :2], weights[:1])[0][0])

    # With its own pattern struck out, a cue's list looks just the same.
    assert 0.96 < confidence(5000, [9.0, 9, 9], [0, 1]).sum() < 0.98
    # Twenty right answers do not make the next one certain.
    assert 0.997 < confidence(20, [5.0, 0, 0], [0])[0] < 0.999
    # The first of two equals is right half the time, and the second never, which counts for less.
    assert 0.33 < confidence(5000, [1.0, 1, -50], [0, 2])[0] < 0.4


def test_rates_without_labels_stay_near_the_shared_ones():
    lowest, highest = unlabelled._near(np.array([0.0, 1]), np.full(2, 0.5))
    assert 0.03 < lowest == pytest.approx(1 - highest)
    assert lowest < 0.08
    assert [1 / (1 + math.exp(-unlabelled._log_odds(share))) for share in (0, 1)] == pytest.approx(
        [0.005, 0.95], rel=0.03
    )
    # Among features that are lost half the time, one that was never lost in 8 trials moves half way.
    guarded = em_for(PATTERNS)._guarded(counts([8] + [1000] * 23, [8] + [500] * 23, 1e6, 0))
    assert guarded.omission[0] == pytest.approx(0.25, abs=0.05)


def test_a_junk_class_is_held_more_firmly():
    em = em_for(np.tile(np.arange(24) < 12, (20, 1)))
    step = em.expect(unlabelled._starting_rules(em)[0])
    # Twenty cues move each rate half way from the class's mean.
    background = em.maximise(replace(step, junk=np.ones((1, 20))), learns_junk=True).backgrounds[0]
    assert background[0] == pytest.approx(0.75, abs=0.05)


def test_one_pattern_cannot_set_the_rates():
    # The first pattern's 200 cues lose everything but one feature, and the others' lose nothing.
    cues = np.vstack([PATTERNS[0] & (PATTERNS[0].cumsum() == 1), PATTERNS[1:]])
    em, places = em_for(cues), np.arange(40)
    step = replace(em.expect(unlabelled._starting_rules(em)[0]), numbers=places, positions=places)
    rule = em.maximise(replace(step, shares=np.where(places, 1.0, 40)), learns_junk=False)
    assert 0.05 < np.mean(rule.omission) < 0.14


def test_a_pattern_with_under_a_thousandth_of_a_cue_gets_none_of_it():
    em = em_for(damaged(200, 0.4, 0.1)[0])
    assert 5e-4 < em.expect(unlabelled._starting_rules(em)[0]).shares.min() < 2e-3


def test_dispersion_is_measured_on_some_hundreds_of_pairs():
    em = em_for(damaged(50)[0])
    with mock.patch.object(unlabelled, "likeness") as spy:
        em.dispersions(em.expect(unlabelled._starting_rules(em)[0]))
    assert 200 < len(spy.call_args.args[0]) < 800


def test_recurring_cues_start_as_classes_of_junk():
    strays = np.random.default_rng(1).random((5, 24)) < 0.5

    def start(repeats, copies):
        em = em_for(np.vstack([strays, PATTERNS]), np.append(repeats, np.full(40, copies)))
        return unlabelled._starting_rules(em)[1]

    cases = ([8, 12, 1, 1, 1], 1), ([60, 100, 1, 1, 1], 100), ([50] * 5, 1)
    assert [len(start(*case).backgrounds) - 2 for case in cases] == [1, 1, 3]
    dim, bright, recurring = (rule := start(*cases[0])).backgrounds
    assert (dim.mean(), bright.mean()) == pytest.approx((0.2, 0.8), abs=0.07)
    assert 0.03 < np.abs(recurring - strays[1]).mean() < 0.1
    assert -2 < rule.calibration.none_odds < -1


def test_em_stops_when_it_has_settled():
    def n_steps(gain):
        steps = (SimpleNamespace(log_likelihood=40 * gain * number) for number in range(1000))
        with mock.patch.multiple(unlabelled._Em, expect=mock.Mock(side_effect=steps), maximise=mock.Mock()):
            return round(em_for(PATTERNS).run(None, learns_junk=False).log_likelihood / (40 * gain))

    assert [n_steps(2e-4), n_steps(1e-3)] == [1, 30]


def test_em_uses_fewer_cues_on_a_larger_store():
    n_used = []
    for n_patterns in 40, 100_000, 10**7:
        searcher = SimpleNamespace(store=SimpleNamespace(rows=range(n_patterns)))
        with (
            mock.patch.object(unlabelled, "_distinct", side_effect=StopIteration) as spy,
            pytest.raises(StopIteration),
        ):
            unlabelled.fit_unlabelled(searcher, [])
        n_used.append(spy.call_args.args[1])
    assert n_used == [20_000, 5000, 1000]


def test_a_prior_without_labels_needs_five_cues_a_pattern():
    assert [am.fit(MEMORY, damaged(n_cues)[0]).prior is None for n_cues in (120, 280)] == [True, False]


def test_errors_that_come_in_pairs_are_tempered_and_single_ones_are_not():
    cues, _ = damaged(160, 0.15, 0.15)
    for n_copies, is_tempered in (1, False), (2, True):
        rule = am.fit(am.Memory(PATTERNS.repeat(n_copies, axis=1)), cues.repeat(n_copies, axis=1))
        assert (rule.calibration.sharpness < 1) == is_tempered


def test_a_rule_knows_its_memory_by_a_few_dozen_patterns():
    patterns = np.random.default_rng(0).random((640, 24)) < 0.5
    assert 20 < len(am.fit(am.Memory(patterns), patterns[:30], range(30)).landmarks) < 50


def test_simulated_cues_and_the_longest_list():
    scores = am.evaluate(am.Memory(np.eye(4, dtype=bool).repeat(2, axis=1)), k=1000)
    assert scores.source == "scored on 2,000 simulated cues, with omission 0.3 and commission 0.021"
    with pytest.raises(ValueError, match="k must be"):
        am.evaluate(MEMORY, k=1001)


def test_the_first_32_tied_examples_vote():
    labels = ["a"] * 24 + ["b"] * 40
    assert RecallClassifier().fit([[1, 0]] * 64, labels).predict_proba([[1, 0]]).tolist() == [[0.75, 0.25]]


def test_distances_are_rounded_no_more_than_floats_need():
    rows = [[1] * 10, [1] * 7 + [0] * 3, [1] * 3 + [0] * 7]
    graph = NeighborsTransformer(None, radius=0.7).fit_transform(rows).toarray()
    assert (graph[0, 1], graph[1, 2]) == (0.3, pytest.approx(4 / 7, abs=1e-9))
