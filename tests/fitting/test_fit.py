import json
import pickle

import numpy as np
import pandas as pd
import pytest

import assocmem as am
from assocmem.fitting.rule import FittedLikelihood

OMISSION, COMMISSION = np.repeat([0.7, 0.1], 12), 0.04
NOISE = am.noise.Flip(omission=OMISSION, commission=COMMISSION)


def random_patterns(seed, n_patterns=300):
    return np.random.default_rng(seed).random((n_patterns, 24)) < 0.5


@pytest.fixture(scope="module")
def world():
    patterns, labels = random_patterns(0), np.arange(1500) % 300
    memory, cues = am.Memory(patterns), NOISE.apply(patterns[labels], rng=1)
    return memory, cues, labels, am.fit(memory, cues, labels)


@pytest.mark.parametrize("has_labels", [True, False])
def test_finds_the_rates_and_is_calibrated(world, has_labels):
    memory, cues, labels, labelled = world
    rule = labelled if has_labels else am.fit(memory, cues)
    # Each feature has about 750 trials, so three standard errors are 0.05.
    assert np.abs(rule.omission - OMISSION).max() < 0.07
    assert np.mean(rule.commission) == pytest.approx(COMMISSION, abs=0.012)
    best = memory.recall(NOISE.apply(memory.patterns[np.tile(labels, 2)], rng=2), rule=rule)
    is_right = best.ids == np.tile(labels, 2)
    for chosen in (
        best.confidence < 0.5,
        (best.confidence >= 0.5) & (best.confidence < 0.9),
        best.confidence >= 0.9,
    ):
        assert best.confidence[chosen].mean() == pytest.approx(
            is_right[chosen].mean(), abs=0.02 + 1.5 / chosen.sum() ** 0.5
        )


def test_even_noise_gets_two_rates():
    patterns = random_patterns(3)
    cues = am.noise.Flip(omission=0.2, commission=0.05).apply(patterns, rng=0)
    rule = am.fit(am.Memory(patterns), cues, range(300))
    assert not rule.is_weighted
    assert (rule.omission, rule.commission) == pytest.approx((0.2, 0.05), abs=0.02)


def test_exact_cues_give_a_sure_rule_that_still_doubts_strangers():
    patterns = np.random.default_rng(0).random((100, 300)) < 0.5
    memory = am.Memory(patterns[:50])
    for labels in range(50), None:
        best = memory.recall(patterns, rule=am.fit(memory, patterns[:50], labels))
        assert best.confidence[:50].min() > 0.99
        assert best.none_of_these[50:].min() > 0.99
        assert best.status.tolist() == ["found"] * 50 + ["weak"] * 50


def test_junk_is_not_called_without_labels():
    rng = np.random.default_rng(0)
    codes = np.eye(4, dtype=bool)[rng.integers(4, size=(60, 6))].reshape(60, 24)
    real = am.noise.Flip(omission=0.1, commission=0.02).apply(codes[rng.integers(60, size=600)], rng)
    recurring = np.tile(codes[0] | codes[1] | codes[2], (100, 1))
    junk = np.vstack(
        [np.zeros((300, 24), bool), rng.random((200, 24)) < 0.04, rng.random((200, 24)) < 0.7, recurring]
    )
    memory = am.Memory(codes)
    rule = am.fit(memory, np.vstack([real, junk]))
    assert np.max(rule.omission) < 0.25
    assert np.mean(memory.recall(real, rule=rule, min_confidence=0.8).status == "found") > 0.75
    statuses = memory.recall(junk, rule=rule, min_confidence=0.8).status
    assert set(statuses[:300]) == {"none"}
    assert np.mean(statuses[300:] == "found") < 0.02


def test_correlated_errors_temper_the_confidence(caplog):
    patterns = random_patterns(0, 100)
    cues = am.noise.Flip(omission=0.2, commission=0.2).apply(np.tile(patterns, (6, 1)), rng=0)
    rule = am.fit(am.Memory(np.repeat(patterns, 4, axis=1)), np.repeat(cues, 4, axis=1))
    assert 1 / rule.calibration.sharpness == pytest.approx(4, rel=0.25)
    assert "errors come together" in caplog.text


def test_sparse_cues_whose_errors_come_in_bunches_are_not_overconfident(caplog):
    rng = np.random.default_rng(0)
    patterns, labels = rng.random((500, 600)) < 0.05, rng.integers(500, size=600)
    kept, gained = rng.uniform(0.05, 0.8, (600, 1)), rng.uniform(0, 0.03, (600, 1))
    memory = am.Memory(patterns)
    cues = rng.random((600, 600)) < np.where(patterns[labels], kept, gained)
    best = memory.recall(cues, rule=(rule := am.fit(memory, cues)))
    assert "discounted" in rule.description
    assert best.confidence.mean() < np.mean(best.ids == labels) + 0.02
    assert "errors come together" in caplog.text


@pytest.mark.parametrize(("has_labels", "n_cues"), [(True, 1500), (False, 400)])
def test_uneven_abundance_gives_a_prior_though_rare_patterns_go_unseen(has_labels, n_cues):
    patterns, abundance = random_patterns(2, 140), np.arange(1, 141) ** -1.4
    labels = np.random.default_rng(0).choice(140, n_cues, p=abundance / abundance.sum())
    assert len(set(labels)) < 0.9 * 140
    rule = am.fit(am.Memory(patterns), NOISE.apply(patterns[labels], rng=0), labels if has_labels else None)
    assert rule.prior["0"] == pytest.approx(np.mean(labels == 0), rel=0.25)


def test_labels_for_a_part_of_the_store_give_no_prior():
    patterns, labels = random_patterns(1, 20), np.arange(400) % 16
    assert am.fit(am.Memory(patterns), NOISE.apply(patterns[labels], rng=0), labels).prior is None


def test_a_prior_needs_labels_that_cover_the_store(world):
    assert world[3].prior is None
    patterns, labels = random_patterns(1, 20), np.concatenate([np.arange(400) % 20, np.zeros(400, int)])
    prior = am.fit(am.Memory(patterns), NOISE.apply(patterns[labels], rng=0), labels).prior
    assert prior["0"] == pytest.approx(420 / 800, abs=0.02)


def test_labels_in_any_spelling_and_blanks(world):
    memory, cues, labels, _ = world
    expected = am.fit(memory, cues[:100], labels[:100])
    assert am.fit(memory, cues[:102], [*map(str, labels[:100]), "", None]) == expected
    assert am.fit(memory, cues[:101], np.append(labels[:100], np.nan)) == expected
    assert am.fit(memory, cues[:100], labels[:100, None]) == expected
    assert am.fit(memory, cues[:100], pd.DataFrame({"label": labels[:100]})) == expected
    # Its keys would pass for the labels.
    with pytest.raises(TypeError, match="in the cues' order"):
        am.fit(memory, cues[:100], dict(enumerate(labels[100:200])))


def test_a_saved_rule_gives_the_same_answers(world, tmp_path):
    memory, cues, _, rule = world
    rule.save(tmp_path / "noise.json")
    expected = memory.recall(cues, rule=rule).confidence.tolist()
    for copy in FittedLikelihood.load(tmp_path / "noise.json"), pickle.loads(pickle.dumps(rule)):
        assert memory.recall(cues, rule=copy).confidence.tolist() == expected


def test_a_rule_follows_its_memory_and_refuses_another():
    sets = {
        f"p{row}": {f"f{at}" for at in np.flatnonzero(ones)} for row, ones in enumerate(random_patterns(0))
    }
    memory = am.Memory(sets)
    rule = am.fit(memory, NOISE.apply(memory.patterns, rng=0), memory.ids)
    memory.remove(memory.ids[:200])
    memory.add({"new": {"f1", "x", "y", "z"}})
    assert memory.recall([{"x", "y", "z"}], rule=rule).ids[0] == "new"
    for other in (
        am.Memory(random_patterns(5)),
        am.Memory(dict(zip(sets, reversed(sets.values()), strict=True))),
    ):
        with pytest.raises(ValueError, match="fitted for another store"):
            other.recall(other.patterns[:1], rule=rule)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda noise: noise.update(version=2), "version 2, and this assocmem reads 1"),
        (lambda noise: noise.update(format="other"), "no noise file"),
        (lambda noise: noise.pop("features"), '"features" is missing'),
        (lambda noise: noise.update(features=[1]), "should hold names"),
        (lambda noise: noise["features"]["3"].update(omission=1.5), "between 0 and 1, got 1.5"),
        (lambda noise: noise["features"]["3"].update(commission="low"), "list of numbers"),
        (lambda noise: noise["calibration"].update(sharpness=-1), "out of range"),
        (lambda noise: noise["calibration"].update(background_shares=[0.5, 0.5]), "one background rate"),
    ],
)
def test_a_damaged_noise_file_is_refused(world, tmp_path, change, message):
    world[3].save(path := tmp_path / "noise.json")
    change(noise := json.loads(path.read_text()))
    path.write_text(json.dumps(noise))
    with pytest.raises(am.FileFormatError, match=rf"noise\.json: .*{message}"):
        FittedLikelihood.load(path)


def test_bad_examples_are_refused(world):
    memory, cues, labels, _ = world
    for arguments, message in [
        ((cues[:30], ["nobody", *labels[:29]]), r'label "nobody" \(cue 1 of 30\) is not an id'),
        ((cues[:30], labels[:29]), "29 labels for 30 cues"),
        ((cues[:5], labels[:5]), "too few cues: .* at least 20 labelled cues"),
        ((cues[:30],), "too few cues: .* at least 50"),
        ((np.zeros((99, 24), bool),), "too few cues"),
    ]:
        with pytest.raises(ValueError, match=message):
            am.fit(memory, *arguments)
    with pytest.raises(ValueError, match="memory is empty"):
        am.fit(am.Memory(), cues)


@pytest.mark.parametrize("n_cues", [25, 400])
def test_shuffled_labels_are_refused(n_cues):
    rng = np.random.default_rng(5)
    patterns, labels = rng.random((60, 40)) < np.linspace(0.1, 0.7, 40), rng.integers(60, size=n_cues)
    memory, cues = (
        am.Memory(patterns),
        am.noise.Flip(omission=0.5, commission=0.2).apply(patterns[labels], rng),
    )
    assert np.mean(am.fit(memory, cues, labels).omission) == pytest.approx(0.5, abs=0.15)
    with pytest.raises(ValueError, match="the labels do not fit the cues"):
        am.fit(memory, cues, rng.permutation(labels))


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_table_with_a_frequency_for_every_cell(has_labels):
    rng = np.random.default_rng(6)
    table = rng.choice([0.02, 0.3, 0.7, 0.98], (80, 24), p=[0.45, 0.1, 0.1, 0.35])
    ids, features = np.indices(table.shape).reshape(2, -1).tolist()
    memory = am.Memory(am.Patterns.from_pairs(ids, features, frequencies=table.ravel()))
    labels = rng.integers(80, size=600)
    ones = rng.random((600, 24)) < table[labels]
    cues = [set(np.flatnonzero(row)) for row in ones]
    rule = am.fit(memory, cues, labels if has_labels else None)
    likeliest = (ones @ np.log(table).T + ~ones @ np.log1p(-table).T).argmax(axis=1)
    assert np.mean(rule.commission) < 0.05
    assert np.mean(memory.recall(cues, rule=rule).ids == labels) > np.mean(likeliest == labels) - 0.015


@pytest.mark.parametrize("lists_absent", [True, False])
def test_unknown_features_are_not_counted_as_lost(lists_absent):
    rng = np.random.default_rng(7)
    patterns, labels = rng.random((60, 40)) < 0.5, rng.integers(60, size=400)
    ones, is_known = (
        am.noise.Flip(omission=0.2, commission=0.05).apply(patterns[labels], rng),
        rng.random((400, 40)) < 0.6,
    )
    if lists_absent:
        cues = am.Cues(*([set(np.flatnonzero(row)) for row in part & is_known] for part in (ones, ~ones)))
    else:
        cues = np.where(is_known, ones, np.nan)
    rule = am.fit(am.Memory(patterns), cues, labels)
    assert (np.mean(rule.omission), np.mean(rule.commission)) == pytest.approx((0.2, 0.05), abs=0.02)
    with pytest.raises(ValueError, match="unknown features, so fitting needs their labels"):
        am.fit(am.Memory(patterns), cues)
