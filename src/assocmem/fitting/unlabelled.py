"""Fit to cues whose patterns are not known, by expectation and maximisation.

Left alone, EM explains junk by bending one pattern to fit it, and is then sure of that pattern. So:

- no pattern weighs much more in the rates than an average one, however many cues it takes;
- rates are shrunk towards those that all features share, and stay near them;
- dim, bright and recurring junk have "none of these" classes, which stay if they explain enough;
- where errors come together, the evidence is tempered and no prior is learnt;
- where they come in bunches, an absence counts for less too.
"""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from assocmem.core.bits import SparseBits
from assocmem.core.calibration import Calibration
from assocmem.core.likelihood import Floats, Likelihood, rates_for
from assocmem.core.patterns import Patterns
from assocmem.core.prevalence import BLANK_FREQUENCY
from assocmem.core.rules import Adaptive
from assocmem.fitting.data import Counts, row_hashes
from assocmem.fitting.rates import (
    DISCOUNT,
    Model,
    PairCounts,
    Rates,
    as_matrix,
    count_pairs,
    estimate,
    rule_of,
)
from assocmem.fitting.rule import WITHOUT_LABELS, FittedLikelihood
from assocmem.fitting.searcher import Searcher
from assocmem.kernels.scan_layout import NO_ROW
from assocmem.memory.weighted.likelihood import log_backgrounds

# The likeness of errors is measured on a dense table, which this keeps under 20 MB.
_MOST_FEATURES = 5000
# Where every pattern lists every feature, the default rule sees only ties. EM soon forgets these rates.
_FIRST_RULE_FOR_TABLES = Likelihood(0.1, 0.02, use_frequencies=True)

logger = logging.getLogger("assocmem")

# Each cue is shared among this many patterns, less those with a smaller share. Later ones hardly get that.
_DEPTH, _LEAST_SHARE = 30, 1e-3
# EM usually settles within ten steps.
_MAX_STEPS = 30
# EM stops when a step changes the log likelihood by less than this, in nats a cue.
_TOLERANCE = 5e-4
# Distinct cues that EM uses. A large store gets fewer, so that a step's pairs of a cue and a pattern take
# about a second, but never too few to give each feature a rate.
_MOST_CUES, _LEAST_CUES, _PAIRS = 20_000, 1000, 5 * 10**8
# With fewer cues for each pattern in use, a prior would only echo the last step's answers.
_CUES_PER_PRIOR = 5
# The share of cues from no stored pattern stays within these, so that neither outcome becomes impossible.
_LEAST_UNSTORED, _MOST_UNSTORED = 0.005, 0.95
# A feature is lost or gained at odds within this factor of the rate that all features share.
_MAX_ODDS_RATIO = 20
# In events. The classes of junk have less data than the patterns, and are held more firmly.
_SHRINKAGE, _JUNK_SHRINKAGE = 4, 20
# Independent errors measure 1, give or take a tenth.
_MOST_DISPERSION = 1.5
# Pairs on which dispersion is measured, which gives it to about a tenth.
_N_RESIDUALS = 400
# A pattern's cues together count as no more than the mean pattern's do, or than this many if that is more.
_LEAST_CAP = 5
# Keeps the rates of a junk class without cues above 0.
_FEWEST_ONES = 0.01
# Omission stays below this share of 1 - commission, at which a feature would say nothing.
_MOST_LOST = 0.999

# EM starts with this share of junk: enough that its classes take some cues, and too little to take real ones.
_FIRST_JUNK_SHARE = 0.2
# Dim and bright junk start at odds this many times lower and higher than a usual cue's.
_JUNK_ODDS = 4
# A cue that is no copy of a pattern, and recurs this often and in this share of all, may be an artefact.
_LEAST_RECURRENCES, _LEAST_RECURRING_SHARE = 10, 0.02
# Each gets its own class, which slows every step. The class starts this near to the cue, so as to take its
# noisy forms too.
_MOST_RECURRING, _NEAR_RECURRING = 3, 0.9


def likeness(cues: SparseBits, patterns: Patterns, numbers: Counts) -> float:
    """Return how much more alike the errors of two cues are than by chance. Equal `numbers` are one cue."""
    used = np.unique(cues.indices)[:_MOST_FEATURES]
    ones, has = as_matrix(cues)[:, used].toarray(), patterns.to_sparse()[:, used].toarray()
    means = [(ones * where).sum(axis=0) / np.maximum(1, where.sum(axis=0)) for where in (has, ~has)]
    residuals, are_two = ones - np.where(has, *means), numbers[:, None] != numbers
    squares = residuals**2
    together, apart = ((residuals @ residuals.T) ** 2)[are_two].sum(), (squares @ squares.T)[are_two].sum()
    return float((together + 1) / (apart + 1))


def spread(cues: SparseBits, patterns: Patterns, rule: Likelihood) -> float:
    """Return how much more than by chance the cues differ in their counts of both kept and gained features.

    Sparse cues share too few features for `likeness` to see anything, but their errors still come in bunches.
    """
    omission, commission = rates_for(rule, patterns.vocabulary)
    bits, shown = patterns.bits.to_sparse(), np.ones(1)
    if rule.use_frequencies and patterns.frequencies is not None:
        shown = np.nan_to_num(patterns.frequencies, nan=rule.blank_frequency)
    has = as_matrix(bits)
    keeps = as_matrix(bits, commission[bits.indices] + (1 - omission - commission)[bits.indices] * shown)
    kept, expected = has.multiply(as_matrix(cues)).sum(axis=1), keeps.sum(axis=1)
    variances = commission * (1 - commission)
    return min(
        _variance_ratio(kept - expected, expected - keeps.power(2).sum(axis=1)),
        _variance_ratio(
            cues.weights() - kept - (commission.sum() - has @ commission), variances.sum() - has @ variances
        ),
    )


def _variance_ratio(residuals: Floats, variances: Floats) -> float:
    return float((residuals @ residuals + 1) / (variances.sum() + 1))


@dataclass(frozen=True, eq=False)
class _Step:
    """A rule, and how it shares out the cues: to pairs of a cue and a pattern, and to the junk classes."""

    rule: FittedLikelihood
    numbers: Counts
    positions: Counts
    shares: Floats
    junk: Floats
    """Of shape (n_classes, n_cues)."""
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class _Em:
    searcher: Searcher
    cues: SparseBits
    counts: Floats
    model: Model
    has_prior: bool

    def run(self, rule: FittedLikelihood, *, learns_junk: bool) -> _Step:
        step = self.expect(rule)
        for _ in range(_MAX_STEPS):
            last, step = step, self.expect(self.maximise(step, learns_junk))
            if abs(step.log_likelihood - last.log_likelihood) < _TOLERANCE * self.counts.sum():
                break
        return step

    def expect(self, rule: FittedLikelihood) -> _Step:
        lists = self.searcher.shortlists(
            rule, self.searcher.as_cues(self.cues), min(_DEPTH, len(self.searcher.store.rows))
        )
        log_places, log_none = rule.calibration.log_probabilities(lists.evidence, self.cues.weights())
        is_likely = log_places > math.log(_LEAST_SHARE)
        shares = (np.exp(log_places) * self.counts[:, None])[is_likely]
        classes = log_backgrounds(self.cues, np.array(rule.backgrounds), rule.calibration.background_shares)
        unrelated = logsumexp(classes, axis=0)
        # P(none | cue) = P(none) P(cue | none) / P(cue), which gives P(cue).
        log_unstored = -math.log1p(math.exp(-rule.calibration.none_odds))
        log_cues = unrelated + (log_unstored - log_none) / rule.calibration.sharpness
        junk = np.exp(classes - unrelated + log_none) * self.counts
        pairs = np.nonzero(is_likely)[0], lists.positions[is_likely]
        return _Step(rule, *pairs, shares, junk, float(log_cues @ self.counts))

    def maximise(self, step: _Step, learns_junk: bool) -> FittedLikelihood:
        store, calibration, backgrounds = self.searcher.store, step.rule.calibration, step.rule.backgrounds
        uses = np.bincount(step.positions, step.shares, len(store.rows)) + 0.5
        weights = step.shares / np.maximum(1, uses[step.positions] / max(_LEAST_CAP, uses.mean()))
        rates = self._guarded(
            count_pairs(store, self.searcher.as_cues(self.cues), step.numbers, step.positions, weights)
        )
        if learns_junk:
            sizes, seen = step.junk.sum(axis=1), step.junk @ as_matrix(self.cues)
            means = (seen.mean(axis=1) + _FEWEST_ONES) / (sizes + 1)
            backgrounds = (seen + _JUNK_SHRINKAGE * means[:, None]) / (sizes[:, None] + _JUNK_SHRINKAGE)
            calibration = replace(
                calibration,
                none_odds=_log_odds(sizes.sum() / self.counts.sum()),
                background_shares=tuple(((sizes + 1) / (sizes + 1).sum()).tolist()),
            )
        prior = uses / uses.sum() if self.has_prior else None
        return rule_of(self.model, rates, prior, calibration=calibration, backgrounds=backgrounds)

    def dispersions(self, step: _Step) -> tuple[float, float]:
        """Return the likeness and the spread of the errors, on a sample of the pairs."""
        if not len(step.shares):
            return 1.0, 1.0
        rng = np.random.default_rng(0)
        pairs = rng.choice(len(step.shares), _N_RESIDUALS, p=step.shares / step.shares.sum())
        cues, patterns = (
            self.cues.take(step.numbers[pairs]),
            self.searcher.store.patterns[step.positions[pairs]],
        )
        return likeness(cues, patterns, step.numbers[pairs]), spread(cues, patterns, step.rule)

    def _guarded(self, counts: PairCounts) -> Rates:
        prevalence = self.searcher.store.prevalence
        detailed = replace(self.model, omission_shrinkage=_SHRINKAGE, commission_shrinkage=_SHRINKAGE)
        rates, shared = estimate(detailed, counts, prevalence), estimate(self.model, counts, prevalence)
        commission = _near(rates.commission, shared.commission)
        omission = np.minimum(_near(rates.omission, shared.omission), _MOST_LOST * (1 - commission))
        return Rates(omission, commission, rates.background)


def fit_unlabelled(searcher: Searcher, cues: SparseBits) -> FittedLikelihood:
    store, n_patterns, n_cues = searcher.store, len(searcher.store.rows), len(cues)
    cues, counts = _distinct(cues, max(_LEAST_CUES, min(_MOST_CUES, _PAIRS // n_patterns)))
    model = Model(follows_prevalence=True, blank_frequency=BLANK_FREQUENCY if store.has_frequencies else None)
    em = _Em(searcher, cues, counts, model, has_prior=False)
    starts, details = _starting_rules(em), ["rates per feature"]
    first = em.expect(starts[1])
    alike, uneven = em.dispersions(first)
    if uneven > max(alike, _MOST_DISPERSION):
        em = replace(em, model=replace(model, discount=DISCOUNT))
        details.append(f"retention discounted to {DISCOUNT:.0%}")
    if (dispersion := max(alike, uneven)) > _MOST_DISPERSION:
        starts = [
            replace(rule, calibration=replace(rule.calibration, sharpness=1 / dispersion)) for rule in starts
        ]
        details.append(f"evidence divided by {dispersion:.1f}")
        logger.warning("these cues' errors come together, so without labels the confidence may be too high")
    else:
        em = replace(em, has_prior=bool(counts.sum() >= _CUES_PER_PRIOR * min(n_patterns, _n_in_use(first))))
    simple, rich = em.run(starts[0], learns_junk=False), em.run(starts[1], learns_junk=True)
    # By Akaike's criterion, each rate of a junk class must raise the log likelihood by one nat.
    is_worth_it = (
        rich.log_likelihood - simple.log_likelihood
        > len(rich.junk) * len(np.unique(cues.indices)) * dispersion
    )
    if em.has_prior:
        details.append("a prior")
    if is_worth_it:
        details.append(f"{rich.junk.sum() / counts.sum():.0%} of cues from no stored pattern")
    description = f"{', '.join(details)}; from {n_cues:,} {WITHOUT_LABELS}"
    return replace((rich if is_worth_it else simple).rule, description=description)


def _n_in_use(step: _Step) -> float:
    """Return the effective number of patterns in use: 1 / P(two cues come from the same pattern)."""
    uses = np.bincount(step.positions, step.shares)
    n_same = uses @ uses - step.shares @ np.minimum(step.shares, 1)
    return float(uses.sum() ** 2 / n_same) if n_same > 0 else math.inf


def _distinct(cues: SparseBits, most: int) -> tuple[SparseBits, Floats]:
    """Return the distinct cues with their counts or, if they are too many, a sample of all."""
    _, firsts, counts = np.unique(row_hashes(cues), return_index=True, return_counts=True)
    if len(firsts) > most:
        return cues.take(np.random.default_rng(0).choice(len(cues), most, replace=False)), np.ones(most)
    return cues.take(firsts), counts.astype(np.float64)


def _starting_rules(em: _Em) -> list[FittedLikelihood]:
    """Return a rule without junk classes and one with them. The default rule's answers serve as labels."""
    store, weights = em.searcher.store, em.cues.weights()
    first_rule = _FIRST_RULE_FOR_TABLES if store.lists_every_cell else Adaptive()
    best = em.searcher.top_k(first_rule, em.searcher.as_cues(em.cues), 1).entries[:, 0]
    answered = np.flatnonzero(best["row"] != NO_ROW)
    if not len(answered):
        raise ValueError("no cue resembles any stored pattern, so there is no noise to fit")
    positions = np.searchsorted(store.rows, best["row"][answered])
    rates = estimate(
        em.model,
        count_pairs(store, em.searcher.as_cues(em.cues), answered, positions, em.counts[answered]),
        store.prevalence,
    )

    strays = em.counts.copy()
    is_copy = 2 * best["matched"][answered] == weights[answered] + store.contents.weights_at(
        best["row"][answered]
    )
    strays[answered[is_copy]] = 0
    least = max(_LEAST_RECURRENCES, _LEAST_RECURRING_SHARE * em.counts.sum())
    commonest, usual = np.argsort(-strays)[:_MOST_RECURRING], rates.background
    recurring = em.cues.take(commonest[strays[commonest] >= least]).to_array()
    classes = [usual / (usual + (1 - usual) * odds) for odds in (_JUNK_ODDS, 1 / _JUNK_ODDS)]
    classes += list((1 - _NEAR_RECURRING) * usual + _NEAR_RECURRING * recurring)
    with_junk = Calibration(
        none_odds=_log_odds(_FIRST_JUNK_SHARE), background_shares=(1 / len(classes),) * len(classes)
    )
    return [
        rule_of(em.model, rates, calibration=Calibration(none_odds=_log_odds(0))),
        rule_of(em.model, rates, calibration=with_junk, backgrounds=classes),
    ]


def _near(rates: Floats, shared: Floats) -> Floats:
    """Clip each rate to odds within _MAX_ODDS_RATIO of the shared rate's."""
    odds = shared / (1 - shared)
    return np.clip(rates, odds / (odds + _MAX_ODDS_RATIO), odds / (odds + 1 / _MAX_ODDS_RATIO))


def _log_odds(unstored: float) -> float:
    share = min(max(unstored, _LEAST_UNSTORED), _MOST_UNSTORED)
    return math.log(share / (1 - share))
