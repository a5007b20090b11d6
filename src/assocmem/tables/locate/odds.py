"""Weigh the explanations of each broken check against each other, and against a valid exception.

An explanation's weight is in proportion to the chance of the table as it came, if the explanation is true:
what the checks say, times the chance of the slip, times how much better the new value fits the table.
"""

from dataclasses import dataclass

import numpy as np

from assocmem.tables.grid import Marks
from assocmem.tables.locate.checks import Checks
from assocmem.tables.locate.evidence import ODDS_PER_WEIGHT, Evidence, gather_evidence
from assocmem.tables.locate.links import Links
from assocmem.tables.locate.plausibility import Floats, Plausibility
from assocmem.tables.locate.slips import SHARES, Slip
from assocmem.tables.locate.suspects import NO_COLUMN, Suspects
from assocmem.tables.plan import Plan

# However many of a rule's failures are slips, the next may not be.
MOST_SLIP_SHARE = 0.9

# The chance of a swap falls by this factor if the cells are not side by side.
_DISTANT_SWAP = 0.1
# The chance of a negative value in a column that has none.
_FIRST_NEGATIVE = 1e-6
_N_FITTING_STEPS = 30
# Products of weights must stay within the range of floats.
_LARGEST_LOG = 300


@dataclass(frozen=True)
class Odds:
    """For each suspect:

    Attributes
    ----------
    as_slip, as_other
        Its weight as a typing slip, and as any other change to its cell.
    rivals
        The weight of all other suspects together, on the check where that is greatest.
    exception
        The weight of the cells being right, and the rules just not holding there.
    slip_share
        The share of slips among the other failures of the rules that it mends.
    excess_weights
        How much more the user trusts its columns than those of its lightest rival.
    is_negative
        It puts a negative value into a column that has none.
    """

    as_slip: Floats
    as_other: Floats
    rivals: Floats
    exception: Floats
    slip_share: Floats
    excess_weights: Floats
    is_negative: Marks
    evidence: Evidence

    @property
    def weights(self) -> Floats:
        """Each suspect's whole weight."""
        return self.as_slip + self.as_other


def weigh(checks: Checks, suspects: Suspects, links: Links, plausibility: Plausibility) -> Odds:
    """Return the odds of each suspect."""
    plan, evidence = checks.plan, _evidence(checks.plan, suspects, plausibility)
    # The last entry serves NO_COLUMN.
    trust = np.array([*(plan.weights.get(j, 1.0) for j in range(len(plan.columns))), 0])
    own_trust = trust[suspects.columns].max(axis=1)
    excess = own_trust - links.max_by_suspect(-links.max_by_check(-own_trust))
    is_negative = np.any(np.isin(suspects.columns, list(plan.unsigned)) & (suspects.units < 0), axis=1)
    logs = suspects.gains + evidence.fits - excess * np.log(ODDS_PER_WEIGHT)
    scales = np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG)) * np.where(is_negative, _FIRST_NEGATIVE, 1)
    as_slip, as_other = scales * evidence.slip_chances, scales * evidence.other_chances * suspects.spreads
    share = -links.max_by_suspect(-_slip_shares(checks, links, as_slip, as_other))
    as_slip, as_other = as_slip * share, as_other * (1 - share)
    rivals = np.maximum(links.max_by_suspect(links.sum_by_check(as_slip + as_other)) - as_slip - as_other, 0)
    return Odds(
        as_slip, as_other, rivals, (1 - share) * evidence.roundness, share, excess, is_negative, evidence
    )


def _evidence(plan: Plan, suspects: Suspects, plausibility: Plausibility) -> Evidence:
    """Return the evidence for each suspect's first cell, with that for its second if it is a swap."""
    rows, columns, units = suspects.rows, suspects.columns, suspects.units
    first = gather_evidence(plan, plausibility, rows, columns[:, 0], units[:, 0])
    swaps = np.flatnonzero(columns[:, 1] != NO_COLUMN)
    second = gather_evidence(plan, plausibility, rows[swaps], columns[swaps, 1], units[swaps, 1])
    is_adjacent = columns[swaps, 1] - columns[swaps, 0] == 1
    first.slip_chances[swaps] = SHARES[Slip.SWAP] * np.where(is_adjacent, 1, _DISTANT_SWAP)
    first.other_chances[swaps] = 0
    first.fits[swaps] += second.fits
    first.is_barred[swaps] |= second.is_barred
    first.slips[swaps] = np.array([Slip.SWAP], object)
    return first


def _slip_shares(checks: Checks, links: Links, as_slip: Floats, as_other: Floats) -> Floats:
    """Return for each check the share of slips among the other failures of its rule, fitted as a mixture.

    A rule with valid exceptions fails in ways that seldom look like slips, and those that do are chance.
    """
    rules = checks.plan.rules
    slips, others = links.sum_by_check(as_slip), links.sum_by_check(as_other) + 1
    texts = {rule.text: index for index, rule in enumerate(rules)}
    n_failures = np.zeros(len(rules))
    for rule, anchors in checks.broken():
        n_failures[texts[rule.text]] += len(anchors)
    groups = np.array([texts[rule.text] for rule in rules])[links.rule_indices]
    shares = np.full(len(groups), 0.5)
    for _ in range(_N_FITTING_STEPS):
        is_slip = shares * slips / (shares * slips + (1 - shares) * others)
        # A check has no say about itself. In its place stands one that is half a slip.
        shares = (np.bincount(groups, is_slip)[groups] - is_slip + 0.5) / n_failures[groups]
    return np.asarray(shares.clip(max=MOST_SLIP_SHARE))
