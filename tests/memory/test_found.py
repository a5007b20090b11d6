"""`found` means that the answer can be acted on, under every rule, and `confidence` agrees with it."""

import pickle

import numpy as np
import pandas as pd
import pytest

import assocmem as am
from assocmem.memory.confidence import rivals as confidence

RULES = [am.Adaptive(), am.Hamming(), am.Jaccard(), am.Matcher(tolerance=None), am.Likelihood(0.3, 0.02)]


def independent(rng, n_patterns=2000, n_features=96):
    return rng.random((n_patterns, n_features)) < 0.5


def families(rng, n_patterns=600):
    """Patterns of 25 traits, each of which shows as 8 features. Some traits are common."""
    return rng.random((n_patterns, 25)) < np.linspace(0.05, 0.6, 25)


def family_cues(rng, traits):
    """Whole traits are lost and gained, so errors come 8 at a time."""
    shown = np.where(traits, rng.random(traits.shape) > 0.3, rng.random(traits.shape) < 0.05)
    return np.repeat(shown, 8, axis=1) & (rng.random((len(traits), 200)) > 0.1)


@pytest.fixture(params=["independent", "families"])
def case(request):
    """A memory, cues of its first 300 patterns, and cues of 300 patterns that it does not hold."""
    rng = np.random.default_rng(0)
    if request.param == "independent":
        patterns = independent(rng)
        cues = am.noise.Flip(omission=0.45, commission=0.03).apply(patterns, rng)
    else:
        traits = families(rng)
        patterns, cues = np.repeat(traits, 8, axis=1), family_cues(rng, traits)
    memory = am.Memory(patterns[:-300])
    assert confidence.is_clustered(memory.contents) == (request.param == "families")
    return memory, cues[:300], cues[-300:]


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_found_answers_are_right_and_strangers_are_not_found(case, rule):
    memory, cues, strangers = case
    best = memory.recall(cues, rule=rule)
    is_found, is_right = best.status == "found", best.ids == np.arange(300)
    assert np.mean(is_found & ~is_right) <= 0.06
    assert np.mean(is_found[is_right]) >= 0.1
    assert np.mean(memory.recall(strangers, rule=rule).status == "found") <= 0.1


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_status_and_confidence_agree_however_they_are_asked_for(case, rule):
    memory, cues, strangers = case
    cues = np.vstack([cues, strangers, memory.patterns[:20]])
    best, eager = memory.recall(cues, rule=rule), memory.recall(cues, rule=rule, min_confidence=0)
    assert best.status.tolist() == eager.status.tolist()
    assert np.array_equal(best.status == "found", best.confidence >= 0.9)
    assert best.confidence == pytest.approx(eager.confidence)
    for k in 3, 60:
        hits = memory.search(cues, k, rule=rule)
        assert hits.status[hits.rank == 1].tolist() == best.status[best.is_answered].tolist()
        assert np.array_equal(hits.status == "found", hits.confidence >= 0.9)
        assert np.bincount(hits.cue_numbers, hits.confidence).max() <= 1.001


def test_without_the_temperature_families_would_mislead(monkeypatch):
    rng = np.random.default_rng(0)
    traits = families(rng)
    monkeypatch.setattr(confidence, "_MOST_INDEPENDENT_SPREAD", 1000)
    strangers = family_cues(rng, traits[300:])
    assert np.mean(am.Memory(np.repeat(traits[:300], 8, axis=1)).recall(strangers).status == "found") > 0.4


def test_nearly_all_cues_of_random_patterns_are_found():
    rng = np.random.default_rng(1)
    patterns = independent(rng, 10_500, 256)
    memory, cues = am.Memory(patterns[:10_000]), am.noise.Flip(omission=0.3).apply(patterns, rng)
    best = memory.recall(cues[:500])
    assert (best.ids.tolist(), set(best.status)) == (list(range(500)), {"found"})
    assert np.mean(memory.recall(cues[10_000:]).status == "found") <= 0.02


def test_a_close_rival_makes_an_answer_weak_and_a_copy_is_found_all_the_same():
    patterns = independent(np.random.default_rng(2))
    ones = np.flatnonzero(patterns[0])
    patterns[1] = patterns[0]
    patterns[1, ones[0]] = False
    cue = patterns[0].copy()
    cue[ones[:15]] = False
    best = am.Memory(patterns).recall([cue, patterns[0], patterns[1]])
    assert (best.ids.tolist(), best.status.tolist()) == ([1, 0, 1], ["weak", "found", "found"])
    assert 0.5 < best.confidence[0] < 0.9


def test_tied_patterns_share_their_confidence():
    hits = am.Memory(np.repeat(independent(np.random.default_rng(3), 50), 4, axis=0))
    hits = hits.search(hits.patterns[:1], 4)
    assert len(set(hits.confidence)) == 1
    assert 0.2 < hits.confidence[0] <= 0.25


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_an_empty_cue_is_never_found(rule):
    memory = am.Memory({"light": {"a"}, "heavy": set("bcdefghijklmnop")})
    assert "found" not in memory.recall([set(), {"unheard of"}], rule=rule).status


def test_a_pattern_with_every_feature_is_recalled():
    letters = "abcdefghijklmnopqrst"
    memory = am.Memory({"half": set(letters[:10]), "all": set(letters)})
    assert memory.recall([set(letters[:19]), set(letters[8:12])]).ids.tolist() == ["all", "all"]
    alone = am.Memory({"only": set(letters)}).recall([{"a", "b"}, {"a", "zz"}, set(letters), {"zz"}])
    assert alone.ids.tolist() == ["only", "only", "only", None]
    assert alone.status.tolist() == ["weak", "weak", "found", "none"]


def test_answers_are_judged_by_the_memory_as_it_was_and_after_pickling():
    patterns = independent(np.random.default_rng(4), 100)
    memory = am.Memory(patterns)
    best = memory.recall(patterns[:3], rule=am.Hamming())
    memory.add(patterns[:3])
    assert pickle.loads(pickle.dumps(best)).status.tolist() == best.status.tolist() == ["found"] * 3


GLOVES = [(f"glove/signer{n}_store.csv", f"glove/signer{n}_test.csv", 5, 0, 10) for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("store", "cue_file", "most_wrong", "least_kept", "most_struck"),
    [
        ("diseases/diseases.csv.gz", "diseases/cues.csv", 5, 50, 13),
        ("diseases-small/diseases.csv", "diseases-small/cues.csv", 5, 50, 13),
        *GLOVES,
        ("signs/signs395.csv", "signs/cues395_mixed.csv", 5, 0, 10),
        ("signs/signs395.csv", "signs/cues395_omitted.csv", 5, 0, 10),
        ("barcodes/codebook140.csv", "barcodes/words.csv", 1.5, 60, 3),
    ],
)
@pytest.mark.parametrize("rule", [None, am.Adaptive()], ids=repr)
def test_public_data(real_data, rule, store, cue_file, most_wrong, least_kept, most_struck):
    """With -s, this prints the figures of docs/confidence.md."""
    memory, table = am.Memory(am.read(real_data / store)), pd.read_csv(real_data / cue_file, dtype=str)
    if "present" in table:
        cues = am.Patterns.from_sets(map(str.split, table.present.fillna("")))
    else:
        cues = am.read(real_data / cue_file)
    best, labels, ids = memory.recall(cues, rule=rule), table.label.to_numpy(), memory.ids
    is_found, is_right = best.status == "found", best.ids == labels
    n_struck = sum(
        np.sum(memory.recall(cues[labels == label], rule=rule, among=ids[ids != label]).status == "found")
        for label in set(labels)
    )
    wrong, kept, struck = 100 * np.array(
        [np.mean(is_found & ~is_right), is_found[is_right].mean(), n_struck / len(cues)]
    )
    print(
        f"{cue_file}, {best.rule}: right {is_right.mean():.1%},",
        f"wrongly found {wrong:.1f}, kept {kept:.1f}, struck out {struck:.1f}",
    )
    assert wrong <= most_wrong
    assert kept >= least_kept
    assert struck <= most_struck
    assert np.array_equal(is_found, best.confidence >= 0.9)
