"""How well a value would suit a cell, judged by the rest of the table and not by its rules."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.draft import Draft
from assocmem.tables.grid import Grid, Marks, Rows, Units
from assocmem.tables.groups import NO_ROW, Order, key_columns

Floats = NDArray[np.float64]

# With fewer sound rows than this, every value is as plausible as any other.
LEAST_SOUND_ROWS = 8
# No value counts as more than this many times as plausible as another, so that real outliers stay possible.
MAX_RATIO = 1e5

_SAMPLE_ROWS = 2000
_N_PEERS = 5
_PEER_REACH = 30
_N_FITTING_STEPS = 15
# Student's t with 3 degrees of freedom has its upper quartile of sizes here, and this density at 0.
_T3_QUARTILE, _T3_PEAK = 1.42, 0.3676


class Plausibility:
    """A model of each column, fitted when it is first needed. Total rows get models of their own."""

    def __init__(self, grid: Grid, is_sound: Marks, is_total: Marks, measures: Sequence[int]) -> None:
        self._grid, self._is_sound, self._is_total, self._measures = grid, is_sound, is_total, measures
        self._draft = Draft(grid.columns, grid.n_rows)
        self._models: dict[tuple[int, bool], _ColumnModel | None] = {}

    def log_ratios(self, j: int, rows: Rows, units: Units) -> Floats:
        """Return the logarithm of how many times as plausible these values are as what the cells hold."""
        ratios, column = np.zeros(len(rows)), self._grid.columns[j]
        for is_total in (False, True):
            at = np.flatnonzero((self._is_total[rows] == is_total) & column.is_known[rows])
            if len(at) and (model := self._model(j, is_total)):
                ratios[at] = model.log_ratios(rows[at], units[at], column.units[rows[at]])
        return ratios.clip(-np.log(MAX_RATIO), np.log(MAX_RATIO))

    def _model(self, j: int, is_total: bool) -> "_ColumnModel | None":
        if (j, is_total) not in self._models:
            rows = np.flatnonzero(
                self._is_sound & (self._is_total == is_total) & self._grid.columns[j].is_known
            )
            rows = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
            has_enough = len(rows) >= LEAST_SOUND_ROWS
            self._models[j, is_total] = (
                _ColumnModel(self._grid, j, rows, self._orders) if has_enough else None
            )
        return self._models[j, is_total]

    @cached_property
    def _orders(self) -> list[Order]:
        keys = key_columns(self._grid, self._measures)
        return [Order.within(own, self._grid.n_rows) for own in ([], *([key] for key in keys))]


class _ColumnModel:
    """A mixture of ways to guess a cell, weighted by how well each does in the sound rows.

    The guesses are: a value that the column often holds; the value above or below; and, each with a
    heavy-tailed spread on a logarithmic scale, the column's median, the neighbouring rows, and what the
    columns most like this one suggest. Where a sharp guess fails, a vaguer one takes over.
    """

    def __init__(self, grid: Grid, j: int, rows: Rows, orders: Sequence[Order]) -> None:
        self._grid, self._j = grid, j
        units = grid.columns[j].units[rows]
        own = self._logs(j, rows)
        self._seen, self._median = np.sort(units), float(np.median(own))
        self._order = min(orders, key=lambda order: _typical(own - self._logs(j, order.before[rows])))
        self._peers = self._fit_peers(own, rows)
        centres = self._centres(rows)
        self._spreads = np.array([[_typical(own - centre) / _T3_QUARTILE] for centre in centres])
        self._spreads[0] = 3 * max(self._spreads[1, 0], float(own.std()))
        chances = self._chances(rows, centres, units, n_own=1)
        weights = np.full(len(chances), 1 / len(chances))
        for _ in range(_N_FITTING_STEPS):
            shares = weights[:, None] * chances
            weights = ((shares / shares.sum(axis=0)).sum(axis=1) + 0.5) / (len(rows) + len(weights) / 2)
        self._weights = weights

    def log_ratios(self, rows: Rows, new: Units, old: Units) -> Floats:
        centres = self._centres(rows)
        chances = [self._weights @ self._chances(rows, centres, units, n_own=0) for units in (new, old)]
        return np.asarray(np.log(chances[0] / chances[1]))

    def _logs(self, j: int, rows: Rows) -> Floats:
        """Return cells on a scale that is logarithmic away from 0, with NaN for a blank."""
        column = self._grid.columns[j]
        logs = np.arcsinh(column.units[rows] / column.step)
        return np.where(column.is_known[rows] & (rows != NO_ROW), logs, np.nan)

    def _fit_peers(self, own: Floats, rows: Rows) -> list[tuple[int, float, float]]:
        """Return the columns that predict this one best, each with a slope and an intercept."""
        near = range(max(self._j - _PEER_REACH, 0), min(self._j + _PEER_REACH, len(self._grid.columns)))
        fits = []
        for k in (k for k in near if k != self._j):
            other = self._logs(k, rows)
            if np.isnan(other).mean() < 0.5:
                x, y = other[~np.isnan(other)], own[~np.isnan(other)]
                slope = float((x - x.mean()) @ (y - y.mean()) / (len(x) * x.var() + 1e-9))
                fits.append((float((y - slope * x).var()), k, slope, float(y.mean() - slope * x.mean())))
        return [fit[1:] for fit in sorted(fits)[:_N_PEERS]]

    def _centres(self, rows: Rows) -> Floats:
        median = np.full(len(rows), self._median)
        before, after = (self._logs(self._j, side[rows]) for side in self._order[:2])
        before, after = np.where(np.isnan(before), after, before), np.where(np.isnan(after), before, after)
        guesses = [slope * self._logs(k, rows) + start for k, slope, start in self._peers] or [median]
        peers = np.nan_to_num(guesses, nan=self._median)
        centres = [median, median, before, after, (before + after) / 2, np.median(peers, axis=0)]
        return np.nan_to_num([*centres, peers[0], peers[min(1, len(peers) - 1)]], nan=self._median)

    def _chances(self, rows: Rows, centres: Floats, units: Units, *, n_own: int) -> Floats:
        """Return each guess's chance of these values. Each is itself `n_own` times among the values seen."""
        column = self._grid.columns[self._j]
        steps = units / column.step
        spreads = np.maximum(self._spreads, 1 / np.cosh(centres))
        offsets = (np.arcsinh(steps) - centres) / spreads
        smooth = _T3_PEAK / (1 + offsets**2 / 3) ** 2 / spreads / np.hypot(1, steps)
        if self._seen[0] >= 0:
            smooth[:, units < 0] /= 10 * len(self._seen)
        # The two best columns make one guess together, since either may be the wrong one.
        smooth = np.vstack([smooth[:-2], smooth[-2:].mean(axis=0)])
        counts = np.searchsorted(self._seen, units, "right") - np.searchsorted(self._seen, units) - n_own
        sides = (side[rows] for side in self._order[:2])
        repeats = [(side != NO_ROW) & (column.units[side] == units) for side in sides]
        return np.vstack([smooth, counts / len(self._seen), *repeats])


def _typical(errors: Floats) -> float:
    """Return the upper quartile of the errors' sizes, without exact hits, which other guesses cover."""
    is_missing = np.isnan(errors)
    if is_missing.mean() > 0.5:
        return 10.0
    sizes = abs(errors[~is_missing & (errors != 0)])
    return float(np.quantile(sizes, 0.75)) if len(sizes) else 0.0
