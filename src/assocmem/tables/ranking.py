"""Order equally small repairs by how much the repaired row looks like the sound ones."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.plan import Plan

_SAMPLE_ROWS = 5000
_LEAST_SOUND_ROWS = 5


class Plausibility:
    """A Gaussian on signed square roots, which give small and large counts a like spread."""

    def __init__(self, plan: Plan) -> None:
        self._indices = list(plan.uses)
        stride = 1 + len(plan.columns[0].units) // _SAMPLE_ROWS
        sample = [column.take(slice(None, None, stride)) for column in plan.columns]
        checks = [rule.misses(sample) for rule in plan.exact.values()]
        is_sound = np.logical_and.reduce([is_checked & (misses == 0) for misses, is_checked in checks])
        self._is_fitted = np.sum(is_sound) >= _LEAST_SOUND_ROWS
        if self._is_fitted:
            roots = _roots(np.column_stack([sample[j].units[is_sound] for j in self._indices]))
            self._mean, covariance = roots.mean(axis=0), np.atleast_2d(np.cov(roots.T))
            # The sums make the covariance nearly singular, and so do too few rows.
            ridge = 0.05 + covariance.diagonal() * (1e-9 + len(self._indices) / len(roots) ** 2 / 100)
            self._covariance = covariance + np.diag(ridge)
            self._precision = lru_cache(64)(self._invert)

    def costs(self, row: Mapping[int, int], repairs: Sequence[Mapping[int, int]]) -> list[float]:
        """Return a number for each repair of the known cells `row`, which is least for the likeliest."""
        if not self._is_fitted:
            return [
                sum(abs(new - row[j]) / (1 + abs(new) + abs(row[j])) for j, new in repair.items() if j in row)
                for repair in repairs
            ]
        shared = tuple(at for at, j in enumerate(self._indices) if j in row or all(j in r for r in repairs))
        chosen = [self._indices[at] for at in shared]
        rows = np.array([[repair[j] if j in repair else row[j] for j in chosen] for repair in repairs], float)
        offsets = _roots(rows) - self._mean[list(shared)]
        return list(np.sum(offsets @ self._precision(shared) * offsets, axis=1))

    def _invert(self, shared: tuple[int, ...]) -> NDArray[np.floating]:
        return np.linalg.inv(self._covariance[np.ix_(shared, shared)])


def _roots(values: NDArray[np.floating] | NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(np.copysign(np.sqrt(np.abs(values)), values), float)
