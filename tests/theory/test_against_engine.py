"""Recall by the real memory fails as often as the exact figures say."""

import numpy as np
import pytest
from scipy import stats

import assocmem as am
from assocmem import theory
from assocmem.noise import Decay, Flip, Omit

N_FEATURES, N_PATTERNS, N_STORES, N_CUES = 20, 200, 40, 50
RULES = [
    am.Adaptive(),
    am.Matcher(),
    am.Matcher(2),
    am.Matcher(2, rank="missing"),
    am.Hamming(),
    am.Jaccard(),
    am.Likelihood(0.3, 0.03),
    am.Tversky(1, 0.1),
]


def draw(rng, noise, density=0.5, weight=None):
    if isinstance(noise, Decay):
        levels = rng.integers(noise.n_bits + 1, size=(N_PATTERNS, N_FEATURES // noise.n_bits, 1))
        return (np.arange(noise.n_bits) < levels).reshape(N_PATTERNS, -1)
    keys = rng.random((N_PATTERNS, N_FEATURES))
    return keys.argsort(axis=1) < weight if weight else keys < density


@pytest.mark.parametrize(
    ("noise", "ensemble", "rules"),
    [
        (Omit(3), {"density": 0.4}, RULES),
        (Flip(omission=0.3, commission=0.03), {}, RULES),
        (Flip(omission=0.2, commission=0.05), {"weight": 6}, RULES),
        (Omit([0, 3], group_sizes=[8, 12]), {}, RULES[:2]),
        (Decay(0.2, n_bits=2), {}, RULES[:2]),
        (
            Flip(omission=[0.05, 0.6], group_sizes=[10, 10]),
            {},
            [am.Matcher(), am.Likelihood([0.05, 0.6], 0, group_sizes=[10, 10])],
        ),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_simulation_agrees_with_the_exact_error(noise, ensemble, rules):
    rng = np.random.default_rng(0)
    errors = np.empty((N_STORES, len(rules)))
    for store in range(N_STORES):
        patterns = draw(rng, noise, **ensemble)
        # The targets lie anywhere in the store, so the engine's "first stored" is a fair tie-break.
        rows = rng.choice(N_PATTERNS, N_CUES, replace=False)
        memory, cues = am.Memory(patterns), noise.apply(patterns[rows], rng)
        errors[store] = [(memory.recall(cues, rule=rule).ids != rows).mean() for rule in rules]
    exact = [
        theory.error_probability(rule, noise, n_features=N_FEATURES, n_patterns=N_PATTERNS, **ensemble)
        for rule in rules
    ]
    assert (np.abs(errors.mean(axis=0) - exact) < 4 * stats.sem(errors)).all()
