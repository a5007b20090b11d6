"""What a repair must respect: sums in whole numbers, pinned columns and bounds."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from assocmem.core.messages import Word, counted, listed, quoted
from assocmem.tables.elimination import Equation, System
from assocmem.tables.grid import Column, Grid
from assocmem.tables.learn.credibility import lone_copies, mark_rounded
from assocmem.tables.learn.search import first_sums, learn_sums, with_meant_zeros
from assocmem.tables.options import Bound
from assocmem.tables.sums import Sum, parse_sums

logger = logging.getLogger("assocmem")


class Coverage(Word):
    """What the sums make of one wrong cell in a column."""

    LOCATED = "located"
    """No other column explains the same misses, so the cell is repaired."""
    DETECTED = "detected"
    """The row is flagged, but the cell is not changed."""
    UNSEEN = "unseen"
    """The column is in no sum."""


@dataclass(frozen=True)
class Plan:
    """Sums by their text, on `columns`, which share a scale wherever sums join them. Bounds are units.

    `copies` are columns that only seem to repeat another. They help to find errors, but never change.
    """

    columns: Sequence[Column]
    sums: Mapping[str, Sum]
    pinned: frozenset[int]
    bounds: Mapping[int, tuple[float, float]]
    keeps_signs: bool = True
    copies: frozenset[int] = frozenset()

    @cached_property
    def exact(self) -> dict[str, Sum]:
        """The sums that repairs rest on."""
        return {text: rule for text, rule in self.sums.items() if not rule.is_rounded}

    @cached_property
    def equations(self) -> list[Equation]:
        """The exact sums, on units."""
        return [Equation(*rule.in_units(self.columns)) for rule in self.exact.values()]

    @cached_property
    def uses(self) -> dict[int, dict[int, int]]:
        """For each column in an exact sum, its coefficient in each equation."""
        uses: dict[int, dict[int, int]] = {}
        for index, equation in enumerate(self.equations):
            for j, factor in equation.terms.items():
                uses.setdefault(j, {})[index] = factor
        return dict(sorted(uses.items()))

    @cached_property
    def located(self) -> list[int]:
        """The columns that may change, and whose coefficients are no multiple of another such column's."""
        directions = {
            j: tuple((index, Fraction(factor, use[min(use)])) for index, factor in use.items())
            for j, use in self.uses.items()
            if j not in self.pinned
        }
        counts = Counter(directions.values())
        return [j for j, direction in directions.items() if counts[direction] == 1 and j not in self.copies]

    @cached_property
    def unsigned(self) -> frozenset[int]:
        """The columns without bounds that are negative in no row that keeps their sums."""
        rules = list(self.exact.values())

        def is_ever_negative(j: int) -> bool:
            if not len(rows := np.flatnonzero(self.columns[j].units < 0)[:10_000]):
                return False
            part = [column.take(rows) for column in self.columns]
            return not np.logical_or.reduce([rules[index].fails(part) for index in self.uses[j]]).all()

        unbounded = self.uses.keys() - self.bounds.keys() if self.keeps_signs else ()
        return frozenset(j for j in unbounded if not is_ever_negative(j))

    def texts(self) -> list[str]:
        """Return the equations, with `~` in each that turned out to be rounded."""
        return [rule.spell(self.columns) if rule.is_rounded else text for text, rule in self.sums.items()]

    def coverage(self, names: Iterable[str]) -> dict[str, Coverage]:
        """Say for each column what would become of one wrong cell in it."""
        seen = {self.columns[j].name: Coverage.DETECTED for rule in self.sums.values() for j in rule.terms}
        seen |= {self.columns[j].name: Coverage.LOCATED for j in self.located}
        return {name: seen.get(name, Coverage.UNSEEN) for name in names}


def make_plan(
    grid: Grid,
    equations: Iterable[str] | None = None,
    *,
    pinned: Iterable[str] = (),
    bounds: Mapping[str, tuple[Bound, Bound]] | None = None,
    is_exact: bool = False,
    finds_zeros: bool = True,
    origin: str = "constraints",
) -> Plan:
    """Check the user's wishes against the table, and learn the sums if `equations` is None."""
    # A text column never changes anyway.
    fixed = frozenset(grid.find(name) for name in map(str, pinned) if name not in grid.refusals)
    limits = {grid.find(str(name)): _as_limits(name, pair) for name, pair in (bounds or {}).items()}
    copies: frozenset[int] = frozenset()
    if equations is None:
        grid = with_meant_zeros(grid, first_sums) if finds_zeros else grid
        sums = learn_sums(grid)
        copies = lone_copies(list(sums.values()))
    else:
        sums = parse_sums(equations, grid, origin)
        grid = with_meant_zeros(grid, lambda _: sums.values()) if finds_zeros else grid
        _check_consistent(sums, grid, origin)
        _warn_of_misfits(sums, grid)
        if not is_exact:
            marked = mark_rounded(list(sums.values()), grid.columns, is_given=True)
            sums = dict(zip(sums, marked, strict=True))
    for text in (text for text, rule in sums.items() if rule.is_rounded):
        logger.info("%s holds only up to rounding, so it changes no cell", text)
    columns = _on_shared_scales(grid.columns, sums.values())
    in_units = {
        j: (_scaled(low, columns[j], -1), _scaled(high, columns[j], 1)) for j, (low, high) in limits.items()
    }
    return Plan(columns, sums, fixed, in_units, copies=copies)


def why_no_sums(grid: Grid) -> str:
    """Say that nothing was learnt, and what may be the cause."""
    size = f"{counted(grid.n_rows, 'row')} and {counted(len(grid.columns), 'number column')}"
    is_short = len(grid.columns) > 1 and grid.n_rows < 2 * len(grid.columns) + 10
    cause = "; there are too few rows to tell a sum from chance, so give the constraints" if is_short else ""
    return f"found no sums in {size}{cause}"


def _as_limits(name: str, pair: tuple[Bound, Bound]) -> tuple[Fraction | None, Fraction | None]:
    try:
        low, high = (None if end in (None, math.inf, -math.inf) else Fraction(str(end)) for end in pair)
    except (TypeError, ValueError):
        raise ValueError(
            f"the bounds of {quoted(str(name))} must be (lowest, highest), got {pair!r}"
        ) from None
    if low is not None and high is not None and low > high:
        raise ValueError(
            f"the lowest bound of {quoted(str(name))} is above its highest: {pair[0]} > {pair[1]}"
        )
    return low, high


def _scaled(limit: Fraction | None, column: Column, side: int) -> float:
    """Return the last whole number of units within a lower (side -1) or upper (side 1) limit."""
    return side * (math.inf if limit is None else math.floor(side * limit * 10**column.places))


def _on_shared_scales(columns: Sequence[Column], sums: Iterable[Sum]) -> list[Column]:
    """A price column that happens to hold whole numbers may still need cents for its repair."""
    places, joined = [column.places for column in columns], [list(rule.terms) for rule in sums]
    while uneven := [terms for terms in joined if len({places[j] for j in terms}) > 1]:
        for terms in uneven:
            finest = max(places[j] for j in terms)
            for j in terms:
                places[j] = finest
    return [column.with_places(finest) for column, finest in zip(columns, places, strict=True)]


def _check_consistent(sums: Mapping[str, Sum], grid: Grid, origin: str) -> None:
    """Refuse sums that no row can satisfy, or that together leave a varied column only one value."""
    exact = {text: rule for text, rule in sums.items() if not rule.is_rounded}
    texts = list(exact)
    # Each equation carries a marker, at a negative index, which shows the ones that a result came from.
    equations = [Equation(*rule.in_units(grid.columns)) for rule in exact.values()]
    marked = [Equation({**terms, ~index: 1}, target) for index, (terms, target) in enumerate(equations)]
    system = System(marked).free(range(len(grid.columns)))
    for terms, target in [*system.rest, *system.solved.values()]:
        sources, cells = (
            [texts[~j] for j in sorted(terms, reverse=True) if j < 0],
            [j for j in terms if j >= 0],
        )
        start = f"{origin}: {listed(sources)} contradict each other"
        if not cells and target:
            raise ValueError(f"{start}, so no row can satisfy them")
        if len(cells) == 1 and len(sources) > 1:
            column = grid.columns[cells[0]]
            n_other = np.sum(column.units[column.is_known] != target // terms[cells[0]])
            if 2 * n_other > column.is_known.sum():
                rows = counted(int(n_other), "row")
                raise ValueError(f"{start} unless {quoted(column.name)} has one value, which {rows} lack")


def _warn_of_misfits(sums: Mapping[str, Sum], grid: Grid) -> None:
    start = [column.take(slice(10_000)) for column in grid.columns]
    for text, rule in sums.items():
        misses, is_checked = rule.misses(start)
        if is_checked.sum() >= 10 and np.mean(abs(misses[is_checked]) > rule.slack(start)) > 0.5:
            logger.warning("%s fails in most rows; is it written as you meant?", quoted(text))
