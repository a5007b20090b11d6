"""When the evidence for a repair is overwhelming, and what stands against it when it is not."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

from assocmem.core.messages import Word
from assocmem.tables.grid import Marks, Rows, Units, unusual_blanks
from assocmem.tables.learn.exceptions import UNEVEN_ERRORS
from assocmem.tables.locate.checks import Checks
from assocmem.tables.locate.doubts import ADJUSTED, DELIBERATE, LARGEST_SUPPRESSED, Doubts
from assocmem.tables.locate.links import Links
from assocmem.tables.locate.odds import Odds
from assocmem.tables.locate.plausibility import Floats
from assocmem.tables.locate.rounding import may_be_summaries, rounding_like_rows
from assocmem.tables.locate.slips import Slip
from assocmem.tables.locate.suspects import NO_COLUMN, Suspects
from assocmem.tables.rules.base import Rule
from assocmem.tables.rules.conditions import ALWAYS, Condition
from assocmem.tables.rules.formulas import Formula
from assocmem.tables.rules.linear import RowSum, RunningSum
from assocmem.tables.rules.totals import ColumnTotal

# A change needs these odds against all other explanations together.
SAFE_ODDS = 200
# A valid exception seldom breaks two rules by just what one cell mends, so there it counts for this much.
CONFIRMED_DISCOUNT = 0.02
# One rule alone calls for a change only if at least this share of its other failures look like slips.
LEAST_SLIP_SHARE = 0.25
# It must also fail in at most this share of the rows, or in just two,
MOST_ERRORS = 0.07
# and the slip must explain the miss this many times better than chance does.
LEAST_SLIP_RATIO = 5
# An odd old value makes an exception less likely, but by no more than this factor.
MOST_ODDNESS = 200
# Exceptions are often odd too. So oddness counts for little until this share of other failures are slips.
SLIPS_ABOUND = 0.6
MOST_ODDNESS_WITHOUT_SLIPS = 2
# If chance would gather so many repairs in one column this seldom, and few are slips, they may be exceptions.
GATHERING_LEVEL = 0.01
# The part of a total that a table does not list is seldom more than this share of the parts that it does.
MOST_UNLISTED = 0.25
# Such totals are taken for errors where the table has this many other errors for each of them.
ERRORS_PER_TOTAL = 5
# A running total with this many failures, few of them slips, belongs to a series that gets revised.
LEAST_REVISIONS = 20
# Likewise a fixed rate with this many is just the usual one of several.
LEAST_OTHER_RATES = 5
# So is a sum across a row, if it also fails in more than this share of the rows.
MOST_FAILING_SHARE = 0.2
# A failure of such a rule is still flagged if a slip has these odds, or if the old value is this odd.
NOTABLE_ODDS = 20
NOTABLE_ODDNESS = 1000

# A table with fewer located columns is taken to have this many, or one column would be all there is to blame.
_LEAST_OTHER_COLUMNS = 4


class Standing(Word):
    """Why a repair is safe, or why not, as its reason says."""

    CONFIRMED = "two or more rules call for this value"
    PLAIN_SLIP = "no other explanation comes close"
    ONLY_REPAIR = "the only repair that the given rules allow"
    CODE = "the old value may be a code for a missing one"
    RIVALLED = "the likeliest repair, but another is possible"
    ROUNDING = "so small a miss may be rounding"
    GATHERED = "this column is off far more often than the others, perhaps for a reason"
    ALTERED = DELIBERATE
    ADJUSTED_RESULT = ADJUSTED
    UNLISTED = "the total may include a part that the table does not list, or be capped"
    INEXACT = "the rules give the value only up to rounding"
    EXCEPTION = "the likeliest repair, but the row may be a valid exception"


SAFE = (Standing.CONFIRMED, Standing.PLAIN_SLIP, Standing.ONLY_REPAIR)


class Policy:
    """Judges one set of suspects."""

    def __init__(self, checks: Checks, suspects: Suspects, links: Links, odds: Odds, doubts: Doubts) -> None:
        self._checks, self._plan, self._suspects = checks, checks.plan, suspects
        self._links, self._odds, self._doubts = links, odds, doubts
        self._mends_exact_sum = links.n_rules(lambda rule: rule.is_exact and not rule.is_likeness) > 0

    def standings(self) -> NDArray[np.object_]:
        """Return the `Standing` of each suspect."""
        odds, suspects = self._odds, self._suspects
        is_confirmed, has_gap = self._is_confirmed(), unusual_blanks(self._plan.columns)[suspects.rows]
        is_gathered, may_be_rounding = self._is_gathered(is_confirmed), self._may_be_rounding(is_confirmed)
        may_lack_a_part = self._may_lack_a_part(is_confirmed)
        is_inexact = np.isin(suspects.columns, list(self._plan.inexact)).any(axis=1)
        is_possible = ~odds.evidence.is_barred & ~is_inexact
        may_be_deliberate = self._in_doubt(self._doubts.may_be_deliberate)
        # A total down the column would include an adjustment, and so still hold.
        is_within_row = self._links.n_rules(lambda rule: not rule.is_across) == 0
        may_be_adjusted = is_within_row & self._in_doubt(self._doubts.may_be_adjusted)
        is_allowed = is_possible & ~odds.evidence.is_code & ~may_lack_a_part & ~may_be_deliberate
        is_allowed &= ~may_be_adjusted
        cases = {
            Standing.CONFIRMED: is_allowed & is_confirmed & ~is_gathered & ~may_be_rounding,
            Standing.ONLY_REPAIR: is_possible & self._is_only_repair() & ~has_gap,
            Standing.PLAIN_SLIP: is_allowed & self._is_plain_slip() & ~has_gap & ~may_be_rounding,
            Standing.CODE: odds.evidence.is_code,
            Standing.RIVALLED: odds.weights < SAFE_ODDS * odds.rivals,
            Standing.ROUNDING: may_be_rounding,
            Standing.GATHERED: is_gathered,
            Standing.UNLISTED: may_lack_a_part,
            Standing.ALTERED: may_be_deliberate,
            Standing.ADJUSTED_RESULT: may_be_adjusted,
            Standing.INEXACT: is_inexact | (suspects.spreads > 1),
            Standing.EXCEPTION: np.ones(len(has_gap), np.bool),
        }
        return np.asarray(np.array(list(cases), object)[np.argmax(list(cases.values()), axis=0)])

    def n_slip_prone(self) -> Floats:
        """Return for each rule how many of its failures are confirmed errors, or stand among many slips."""
        is_error = (self._odds.slip_share >= LEAST_SLIP_SHARE) | self._is_confirmed()
        is_prone = self._links.sum_by_check(is_error) > 0
        return np.bincount(self._links.rule_indices, is_prone, len(self._plan.rules)).astype(float)

    def is_unremarkable(self, tendencies: set[Rule]) -> Marks:
        """Mark the suspects that only mend tendencies, and have nothing else to show."""
        odds = self._odds
        is_notable = odds.as_slip >= NOTABLE_ODDS * (odds.exception + odds.rivals)
        # Any other rate makes a value look odd beside the column that it follows.
        is_odd = odds.evidence.fits >= np.log(NOTABLE_ODDNESS)
        is_notable |= is_odd & (self._links.n_rules(lambda rule: not rule.is_likeness) > 0)
        return np.asarray((self._links.n_rules(lambda rule: rule not in tendencies) == 0) & ~is_notable)

    def _is_confirmed(self) -> Marks:
        """Mark the repairs that mend two rules, one of them exact, and have no rival."""
        doubt = self._odds.rivals + CONFIRMED_DISCOUNT * self._odds.exception
        n_witnesses = self._links.n_rules(_is_witness)
        # A share may be of the parts, as that of valid votes is. Then it adds nothing on their total.
        is_total = np.isin(self._suspects.columns[:, 0], list(self._plan.totals)) & (not self._plan.is_given)
        n_witnesses -= is_total * self._links.n_rules(
            lambda rule: isinstance(rule, Formula) and _is_witness(rule)
        )
        has_witnesses = self._mends_exact_sum & (n_witnesses > 1)
        return np.asarray(has_witnesses & (self._odds.weights >= SAFE_ODDS * doubt))

    def _in_doubt(self, doubt: Callable[[int, Rows, Units], Marks]) -> Marks:
        """Mark the repairs of a single cell that a method of `Doubts` marks."""
        suspects = self._suspects
        marks, is_single = np.zeros(len(suspects.rows), np.bool), suspects.columns[:, 1] == NO_COLUMN
        for j in np.unique(suspects.columns[is_single, 0]).tolist():
            at = np.flatnonzero(is_single & (suspects.columns[:, 0] == j))
            marks[at] = doubt(j, suspects.rows[at], suspects.units[at, 0])
        return marks

    def _may_lack_a_part(self, is_confirmed: Marks) -> Marks:
        """Mark the repairs of a cell that is the total in every rule that it mends, as one cause would do.

        A few persons of unknown sex and age break both breakdowns, and so does a cap on the total. Such a
        repair stands if it undoes a slip by an uneven amount, or if the table has many more errors elsewhere.
        """
        suspects, evidence = self._suspects, self._odds.evidence
        marks = np.zeros(len(is_confirmed), np.bool)
        is_slip = evidence.slip_chances >= LEAST_SLIP_RATIO * evidence.other_chances
        # A round fee looks just like a wrong digit.
        is_slip &= evidence.roundness == 1
        is_suspected = is_confirmed & np.isin(suspects.columns[:, 0], list(self._plan.totals))
        largest = {j: int(self._plan.columns[j].units.max()) for j in self._plan.totals}
        for at in np.flatnonzero(is_suspected & (not self._plan.is_given)).tolist():
            row, j, new = int(suspects.rows[at]), int(suspects.columns[at, 0]), int(suspects.units[at, 0])
            old = int(self._plan.columns[j].units[row])
            is_unlisted = 0 < old - new <= max(MOST_UNLISTED * new, LARGEST_SUPPRESSED) and not is_slip[at]
            marks[at] = (is_unlisted or largest[j] == old < new) and all(
                self._links.rule_of(check).is_total(j, row, int(self._links.anchors[check]))
                for check in self._links.checks_of(at)
            )
        return np.asarray(marks & (np.sum(is_confirmed & ~marks) < ERRORS_PER_TOTAL * marks.sum()))

    def _is_plain_slip(self) -> Marks:
        """Mark the repairs that one equation calls for, and that only a typing slip explains."""
        odds = self._odds
        # Where just one rule is broken, only an odd old value tells any other error from an exception.
        is_sign = odds.evidence.slips == Slip.SIGN
        most = np.where(is_sign | (odds.slip_share >= SLIPS_ABOUND), MOST_ODDNESS, MOST_ODDNESS_WITHOUT_SLIPS)
        oddness: Floats = np.exp(odds.evidence.fits).clip(1, most)
        doubt = odds.rivals + odds.exception + odds.as_other / oddness
        is_called_for = self._links.n_rules(self._can_call_for_a_change) > 0
        # Among numbers of one digit every miss looks like a wrong digit, which then says nothing.
        is_telling = odds.evidence.slip_chances >= LEAST_SLIP_RATIO * odds.evidence.other_chances
        is_telling |= is_sign
        # Two ratios cannot tell swapped inputs from swapped results, and a difference that is given without
        # its sign looks like a swap whenever it is negative.
        has_sign_rival = self._links.max_by_suspect(self._links.sum_by_check(is_sign)) > 0
        is_telling &= (odds.evidence.slips != Slip.SWAP) | (self._mends_exact_sum & ~has_sign_rival)
        # A line that is missing from a ledger looks like a blank on the empty side of the next.
        is_telling &= (odds.evidence.slips != Slip.LEFT_BLANK) | (
            self._links.n_rules(lambda r: r.is_across) > 0
        )
        is_likely = (odds.slip_share >= LEAST_SLIP_SHARE) & (odds.as_slip >= SAFE_ODDS * doubt)
        is_plain = np.asarray(is_called_for & is_telling & is_likely)
        return is_plain & ~self._may_be_convention(is_plain)

    def _may_be_convention(self, is_plain: Marks) -> Marks:
        """Mark the slips that may be meant: a refund, a price per thousand, or a figure not yet updated.

        A product allows such a reading at once, and a sum if a sign recurs. Only slips of another kind show
        that the table is prone to slips.
        """
        slips = self._odds.evidence.slips
        is_in_sum = self._links.n_rules(lambda rule: not isinstance(rule, Formula)) > 0
        is_scale = (slips == Slip.THOUSANDS) | (slips == Slip.DECIMAL_POINT)
        is_sign = slips == Slip.SIGN
        is_recurring = is_sign & (np.sum(is_plain & is_sign) > 1)
        is_doubtful = ((is_scale | is_sign) & ~is_in_sum) | is_recurring | (slips == Slip.VALUE_ABOVE)
        has_other_slips = ((is_plain & ~is_doubtful) | self._is_confirmed()).any()
        return np.asarray(is_doubtful & (not self._plan.is_given and not has_other_slips))

    def _can_call_for_a_change(self, rule: Rule) -> bool:
        """Say whether a rule is an equation that is given, or fails no more often than errors explain."""
        if isinstance(rule, Condition) or rule.is_likeness:
            return False
        n_failures = self._checks.n_failures[rule]
        # A total down a column fails for an error in any of its rows.
        rows_per_check = (
            rule.parts.counts.sum() / len(rule.parts.anchors) if isinstance(rule, ColumnTotal) else 1
        )
        return (
            self._plan.is_given or n_failures <= 2 or self._checks.rates[rule] <= MOST_ERRORS * rows_per_check
        )

    def _is_only_repair(self) -> Marks:
        """Mark the repairs of a given equation across a row that have no rival of as little weight."""
        odds, links = self._odds, self._links
        is_lightest = odds.excess_weights == 0
        is_alone = links.max_by_suspect(links.sum_by_check(is_lightest) == 1) > 0
        is_demanded = links.n_rules(lambda rule: rule.is_across and not isinstance(rule, Condition)) > 0
        is_one_value = self._mends_exact_sum | ((self._suspects.spreads == 1) & ~odds.evidence.is_one_unit)
        # A plain slip in a heavier column outweighs the weights.
        is_best = odds.weights > odds.rivals
        return np.asarray(self._plan.is_given & is_lightest & is_alone & is_demanded & is_one_value & is_best)

    def _may_be_rounding(self, is_confirmed: Marks) -> Marks:
        """Mark the repairs of misses that rounding could have made.

        Rounding seldom misses several sums just as one wrong cell would. So such repairs stand if they
        explain every small miss in the table.
        """
        rows, is_small = self._suspects.rows, rounding_like_rows(self._checks)
        is_sign = self._odds.evidence.slips == Slip.SIGN
        is_doubtful = (is_small[rows] & ~is_sign) | self._odds.evidence.is_one_unit
        n_sums = self._links.n_rules(set[Rule](self._plan.sums).__contains__)
        at = np.flatnonzero(is_doubtful & is_confirmed & (n_sums > 1))
        is_small[rows[at]] = False
        if not is_small.any():
            is_doubtful[at] = may_be_summaries(self._checks, rows[at])
        return np.asarray(is_doubtful)

    def _is_gathered(self, is_confirmed: Marks) -> Marks:
        """Mark the repairs in a column that is blamed far more often than others, seldom for slips."""
        columns, width = self._suspects.columns[:, 0], len(self._plan.columns)
        is_slip = self._odds.as_slip > self._odds.as_other
        counts, n_slips = (
            np.bincount(columns[own], minlength=width) for own in (is_confirmed, is_confirmed & is_slip)
        )
        expected = (
            UNEVEN_ERRORS
            * (counts.sum() - counts + 0.5)
            / max(len(self._plan.located) - 1, _LEAST_OTHER_COLUMNS)
        )
        is_excess = (counts > 2) & (pdtrc(np.maximum(counts - 1, 0), expected) < GATHERING_LEVEL)
        return np.asarray(
            (is_excess & (2 * n_slips < counts))[columns] & is_confirmed & (not self._plan.is_given)
        )


def find_tendencies(checks: Checks, policy: Policy | None) -> set[Rule]:
    """Return the learnt rules that fail often, and seldom by slips.

    `policy` is None if no failure has a suspect.
    """
    plan, found = checks.plan, set[Rule]()
    counts = policy.n_slip_prone() if policy else np.zeros(len(plan.rules))
    for rule, n_slip_prone in zip(plan.rules, counts, strict=True):
        if rule.is_likeness or isinstance(rule, RunningSum):
            least = LEAST_OTHER_RATES if rule.is_across else LEAST_REVISIONS
        elif isinstance(rule, RowSum) and checks.rates[rule] > MOST_FAILING_SHARE:
            least = LEAST_REVISIONS
        else:
            continue
        if not plan.is_given and len(checks.broken_at(rule)) >= max(least, 2 * n_slip_prone + 1):
            found.add(rule)
    return found


def _is_witness(rule: Rule) -> bool:
    """Say whether a broken rule points at a cell, as an equation or a bound on one column does.

    A fixed rate does not: a discount that the table leaves out breaks it together with the sum beside it.
    """
    if isinstance(rule, Condition):
        return len(rule.columns) == 1 and rule.premise == ALWAYS
    return not (rule.is_likeness and rule.is_across)
