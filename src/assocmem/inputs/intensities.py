"""From raw brightness to log-likelihood ratios, with no labels.

A reading is modelled as

    ln(intensity + floor) = the column's dark or lit level + the spot's brightness + Gaussian noise

and the levels, the noise and the spread of brightness are fitted by expectation-maximisation.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import frozen
from assocmem.core.names import Feature

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]

logger = logging.getLogger("assocmem")

MAX_LOG_RATIO = 10**6
"""Far above any evidence, and low enough that a sum of ratios keeps six decimals."""
LEAST_SPOTS = 10
"""With fewer, a column hardly ever shows both of its levels."""

# The floor, as a share of the column's mean. Without one, the logarithm magnifies the noise of dark readings,
# and a higher one bends a dim spot's levels together.
_FLOOR = 0.05
# This many readings give each level to about a hundredth of the noise. Wide tables still get the least spots.
_SAMPLE_CELLS, _LEAST_SAMPLE = 2**18, 2**12
# The fit has settled after this many rounds, and a spot's brightness after this many, given the levels.
_N_ROUNDS, _N_SPOT_ROUNDS = 25, 5
# The levels start at this quantile from either end, so that a column which is seldom lit still has two.
_FIRST_QUANTILE = 0.03
# Each column's gap and noise lean on those of all columns, as if by this many more spots.
_POOLED_SPOTS = 4
# No camera is steadier than 1%. This keeps the ratios of noiseless readings finite.
_LEAST_VARIANCE = 0.01**2
# In standard deviations. Pure noise is fitted with levels about 1.1 apart, and real spots have 3 or more.
_LEAST_GAP = 1.6
# Readings that are converted at a time, so that the working arrays stay in the cache.
_CHUNK_CELLS = 2**15


@dataclass(frozen=True, eq=False)
class SpotSample:
    """The ratios of some spots from the whole experiment, which show how common each pattern is."""

    log_ratios: Floats
    features: Sequence[Feature] | None


def check_log_ratios(values: Floats, names: Sequence[Feature] | None) -> Floats:
    """Return a read-only copy of a table of ratios, in which 0 has taken the place of NaN."""
    ratios = np.array(values, np.float64, order="C")
    if not -MAX_LOG_RATIO <= ratios.min(initial=0) <= ratios.max(initial=0) <= MAX_LOG_RATIO:
        expected = (
            f"a log ratio between -{MAX_LOG_RATIO:,} and {MAX_LOG_RATIO:,}, where 30 is as good as certain"
        )
        _refuse(np.abs(ratios) > MAX_LOG_RATIO, ratios, names, expected)
        ratios[np.isnan(ratios)] = 0
    return frozen(ratios)


def learn_log_ratios(values: Floats, names: Sequence[Feature] | None) -> tuple[Floats, SpotSample]:
    """Return the ratios of intensities of shape (n_spots, n_columns), in which NaN was not read."""
    if not 0 <= values.min(initial=0) <= values.max(initial=0) < np.inf:
        _refuse(
            (values < 0) | (values == np.inf), values, names, "an intensity that is finite and not negative"
        )
    n_spots, n_columns = values.shape
    if n_spots < LEAST_SPOTS:
        raise ValueError(
            f"telling dark from lit needs the intensities of at least {LEAST_SPOTS} spots, got {n_spots}; "
            "give all the spots at once, or their log ratios"
        )
    # Drawn at random, since a fixed step could fall in with the order of the rows.
    size = min(n_spots, max(_LEAST_SAMPLE, _SAMPLE_CELLS // max(1, n_columns)))
    sample = np.sort(np.random.default_rng(0).choice(n_spots, size, replace=False))
    model, ratios = _Model.fit(values[sample]), np.empty(values.shape)
    gaps = (model.gaps / np.sqrt(model.variances))[~np.isnan(model.means)]
    if not len(gaps) or np.median(gaps) < _LEAST_GAP:
        logger.warning(
            "most columns show no distinct dark and lit level, so the calls may be poor; if nearly all spots "
            "have one barcode, as in a control, give them together with spots of other barcodes"
        )
    step = max(1, _CHUNK_CELLS // max(1, n_columns))
    for first in range(0, n_spots, step):
        ratios[first : first + step] = model.log_ratios(values[first : first + step]).T
    return frozen(ratios), SpotSample(frozen(ratios[sample]), names)


@dataclass(eq=False)
class _Model:
    """Each array has the shape (n_columns, 1). The tables here have the shape (n_columns, n_spots)."""

    means: Floats
    """Of the intensities. A column that never varies has NaN, and so is never read."""
    centres: Singles
    """Of the logarithms."""
    dark: Singles
    gaps: Singles
    """From the dark level to the lit one."""
    variances: Singles
    lit_shares: Singles
    brightness_variance: float

    @classmethod
    def fit(cls, values: Floats) -> Self:
        is_read = ~np.isnan(values)
        means = (values / np.maximum(1, is_read.sum(axis=0))).sum(axis=0, where=is_read)
        means[~(np.fmax.reduce(values) > np.fmin.reduce(values))] = np.nan
        logs, weights = _logarithms(values, means[:, None])
        centres = _mean(logs, weights, axis=1)
        logs = (logs - centres) * weights
        brightness = _mean(logs, weights, axis=0)
        levelled = (logs - brightness) * weights
        dark, lit = np.quantile(levelled, [_FIRST_QUANTILE, 1 - _FIRST_QUANTILE], axis=1, keepdims=True)
        model = cls(means[:, None], centres, centres, centres, centres, centres, float(brightness.var()))
        is_lit = (levelled > (dark + lit) / 2).astype(np.float32)
        doubts = np.zeros(len(values), np.float32)
        for _ in range(_N_ROUNDS):
            model._fit_levels(logs - brightness, weights, is_lit, doubts)
            is_lit = model._chances(logs - brightness)
            brightness, doubts = model._brightness(logs, weights, is_lit)
            model.brightness_variance = float(np.mean(brightness**2 + doubts))
        return model

    def log_ratios(self, values: Floats) -> Singles:
        logs, weights = _logarithms(values, self.means)
        logs -= self.centres
        brightness = _mean(logs, weights, axis=0)
        for _ in range(_N_SPOT_ROUNDS):
            brightness, _ = self._brightness(logs, weights, self._chances(logs - brightness))
        return self._ratios(logs - brightness) * weights

    def _fit_levels(self, levelled: Singles, weights: Singles, is_lit: Singles, doubts: Singles) -> None:
        lit = is_lit * weights
        n_read, shares = weights.sum(axis=1, keepdims=True), _mean(is_lit, weights, axis=1)
        gaps = _mean(levelled, lit, axis=1) - _mean(levelled, weights - lit, axis=1)
        # A gap is known only as well as the rarer of its two levels.
        self.gaps = _pooled(np.maximum(gaps, 0), n_read * shares * (1 - shares))
        self.dark = _mean(levelled, weights, axis=1) - shares * self.gaps
        above = levelled - self.dark
        # Without the doubt about brightness, that would follow one column, whose noise would seem to vanish.
        variances = _mean(above**2 + doubts + is_lit * self.gaps * (self.gaps - 2 * above), weights, axis=1)
        self.variances = np.maximum(_pooled(variances, n_read), _LEAST_VARIANCE)
        self.lit_shares = (n_read * shares + 0.5) / (n_read + 1)

    def _ratios(self, levelled: Singles) -> Singles:
        return (levelled - (self.dark + self.gaps / 2)) * (self.gaps / self.variances)

    def _chances(self, levelled: Singles) -> Singles:
        """Return the probability that each reading is lit."""
        log_odds = self._ratios(levelled) + np.log(self.lit_shares / (1 - self.lit_shares))
        return 0.5 + 0.5 * np.tanh(0.5 * log_odds)  # type: ignore[no-any-return]

    def _brightness(self, logs: Singles, weights: Singles, is_lit: Singles) -> tuple[Singles, Singles]:
        """Return the posterior mean and variance of each spot's brightness."""
        precisions = weights / self.variances
        doubts = self.brightness_variance / (1 + self.brightness_variance * precisions.sum(axis=0))
        return ((logs - self.dark - is_lit * self.gaps) * precisions).sum(axis=0) * doubts, doubts


def _logarithms(values: Floats, means: Floats) -> tuple[Singles, Singles]:
    """Return a table of logarithms, and one that is 1 where they were read. Both are 0 elsewhere."""
    logs = np.log(np.divide(values.T, means, order="C") + _FLOOR).astype(np.float32)
    is_read = ~np.isnan(logs)
    logs[~is_read] = 0
    return logs, is_read.astype(np.float32)


def _mean(values: Singles, weights: Singles, axis: int) -> Singles:
    """Return weighted means, which are 0 where there is no weight."""
    totals = np.maximum(weights.sum(axis=axis, keepdims=True), np.finfo(np.float32).eps)
    return (values * weights).sum(axis=axis, keepdims=True) / totals  # type: ignore[no-any-return]


def _pooled(estimates: Singles, counts: Singles) -> Singles:
    pooled = _mean(estimates, counts, axis=0)
    return pooled + (estimates - pooled) * counts / (counts + _POOLED_SPOTS)  # type: ignore[return-value]


def _refuse(
    is_wrong: NDArray[np.bool], values: Floats, names: Sequence[Feature] | None, expected: str
) -> None:
    if is_wrong.any():
        row, column = divmod(int(is_wrong.argmax()), is_wrong.shape[1])
        name = column if names is None else f'"{names[column]}"'
        raise ValueError(f"row {row}, column {name}: expected {expected}, got {values[row, column]:g}")
