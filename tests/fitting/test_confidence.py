import numpy as np
import pytest
from scipy.special import beta

import assocmem as am


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(0)
    patterns = rng.random((30, 14)) < 0.4
    return patterns, am.noise.Flip(omission=0.3, commission=0.1).apply(patterns, rng)


@pytest.mark.parametrize(
    ("omission", "commission", "prior"),
    [(0.3, 0.1, None), (0.3, 0, None), (np.linspace(0.1, 0.5, 14), 0.1, np.arange(1, 31))],
)
def test_likelihood_gives_the_posterior(small, omission, commission, prior):
    patterns, cues = small
    ones = np.where(patterns, 1 - omission, commission)
    shares = np.full(30, 1 / 30) if prior is None else prior / prior.sum()
    joint = np.where(cues[:, None], ones, 1 - ones).prod(axis=2) * shares
    unrelated = beta(cues.sum(axis=1) + 0.5, (~cues).sum(axis=1) + 0.5) / np.pi / 30
    total = joint.sum(axis=1) + unrelated
    best = am.Memory(patterns).recall(cues, rule=am.Likelihood(omission, commission, prior), min_confidence=0)
    assert best.confidence == pytest.approx(joint.max(axis=1) / total)
    assert best.none_of_these == pytest.approx(unrelated / total)


def test_min_confidence_marks_only_the_doubtful_and_leaves_ties(small):
    patterns, cues = small
    memory, rule = am.Memory(np.vstack([patterns, patterns[:3]])), am.Likelihood(0.2, 0.02)
    plain, strict = memory.recall(cues, rule=rule), memory.recall(cues, rule=rule, min_confidence=0.95)
    expected = np.where(plain.status == "tied", "tied", np.where(strict.confidence < 0.95, "weak", "found"))
    assert strict.status.tolist() == expected.tolist()
    assert (strict.status == "found").sum() < (plain.status == "found").sum()
    assert set(expected) == {"tied", "weak", "found"}
    assert strict.ids.tolist() == plain.ids.tolist()


def test_confidence_depends_neither_on_k_nor_on_the_other_cues():
    rng = np.random.default_rng(1)
    memory, cues = am.Memory(rng.random((300, 9)) < 0.5), rng.random((21_000, 9)) < 0.4
    rule = am.Likelihood(np.linspace(0.1, 0.4, 9), 0.05)
    many = memory.recall(cues, rule=rule, min_confidence=0).confidence[-20:]
    hits = memory.search(cues[-20:], 80, rule=rule, min_confidence=0)
    assert many.tolist() == hits.confidence[hits.rank == 1].tolist()


def test_a_bad_bar_is_refused_and_a_screen_has_no_confidence(small):
    memory = am.Memory(small[0])
    with pytest.raises(ValueError, match="min_confidence must be between 0 and 1, got 90"):
        memory.recall(small[1], min_confidence=90)
    with pytest.raises(ValueError, match="a screen lists every pattern"):
        _ = memory.supersets(small[1]).confidence
