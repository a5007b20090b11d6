"""Analog values as binary patterns, and back."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.align import align
from assocmem.core.bits import PackedBits, concatenate_bits, row_chunks
from assocmem.core.checks import MAX_WEIGHT, check_count
from assocmem.core.names import Id, Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.inputs.convert import PatternsLike, as_patterns
from assocmem.inputs.values import ValuesLike, as_values

Floats = NDArray[np.float64]

# Far finer than any reading needs, and each level is a bit of every pattern.
MAX_LEVELS = 4096


class Thermometer:
    """Codes each value as `levels` bits, of which the first few are set: the higher the value, the more.

    A value goes to the nearest of the levels 0 to `levels`, which span its column evenly. Whole numbers that
    span no more than `levels` are kept exactly, on one scale if all columns are such. The matcher then means
    "no value above the stored one, then nearest", and Hamming distance is the sum of the differences in
    level. A missing value sets no bit, so it is an omission.

    Parameters
    ----------
    levels : int
        The steps above a column's lowest value.
    bounds : (low, high), optional
        The range of every column, or of each. The default is each column's range in `fit`.

    Attributes
    ----------
    columns : list of str
    inputs : Vocabulary
        The columns, as later tables are matched to them: by name, or by position if `fit` had no names.
    low, step : ndarray of shape (n_columns,)
        Level i stands for `low + i * step`.

    Examples
    --------
    >>> thermometer = Thermometer(levels=4).fit([[0, 0.5], [4, 1.5]])
    >>> patterns = thermometer.transform([[3, 0.8]])
    >>> patterns.to_array().astype(int)
    array([[1, 1, 1, 0, 1, 0, 0, 0]])
    >>> thermometer.inverse_transform(patterns)
    array([[3.  , 0.75]])
    """

    columns: list[str]
    inputs: Vocabulary
    low: Floats
    step: Floats

    def __init__(self, levels: int = 8, *, bounds: tuple[ArrayLike, ArrayLike] | None = None) -> None:
        self.levels = check_count("levels", levels, least=1, most=MAX_LEVELS)
        self.bounds = bounds

    def __repr__(self) -> str:
        return f"Thermometer(levels={self.levels})"

    def fit(self, values: ValuesLike, *, columns: Sequence[str] | None = None) -> Self:
        """Learn the range of each column.

        Parameters
        ----------
        values : array or frame of shape (n_rows, n_columns), or the result of `read_values`
            NaN or None where a value is missing.
        columns : text, optional
            Names for the columns of an array.

        Returns
        -------
        Thermometer
            This one.
        """
        array, names, _ = as_values(values, is_one_column=True)
        if not array.size:
            raise ValueError(f"there are no values to fit: got shape {array.shape}")
        if array.shape[1] * self.levels > MAX_WEIGHT:
            raise ValueError(f"{array.shape[1]:,} columns of {self.levels:,} levels pass {MAX_WEIGHT:,} bits")
        names = names if columns is None else list(columns)
        if names is not None and len(names) != array.shape[1]:
            raise ValueError(f"got {len(names):,} names for {array.shape[1]:,} columns")
        low, high = self._range_of(array)
        # Halves, because the span of two finite floats can overflow.
        step = (high / 2 - low / 2) / self.levels * 2
        is_whole = ~(array % 1 > 0).any(axis=0) & (low % 1 == 0) & (step <= 1)
        if is_whole.all():
            step[:] = step.max()
        step[step == 0] = 1
        # A step of 1, 1/2, 1/4, ... puts every whole number on a level.
        self.low, self.step = low, np.where(is_whole, np.exp2(np.ceil(np.log2(step))), step)
        self.columns = names or [f"x{at}" for at in range(len(low))]
        self.inputs = Vocabulary(range(len(low))) if names is None else Vocabulary.from_names(names)
        self._vocabulary = Vocabulary.from_names(
            name for at in range(len(low)) for name in self._names_of(at)
        )
        return self

    def transform(
        self, values: ValuesLike, *, ids: Iterable[Id] | None = None, clip: bool = True
    ) -> Patterns:
        """Code each row. Named columns are matched by name, and one that lacks is missing.

        Parameters
        ----------
        values : array or frame of shape (n_rows, n_columns), or the result of `read_values`
            NaN or None where a value is missing.
        ids : text or whole numbers, optional
        clip : bool
            A value above the range gets the top level, with a warning. If false, its column gets one more
            feature, which no pattern within the range has, so the matcher finds nothing for it.

        Returns
        -------
        Patterns
            Of shape (n_rows, n_columns * levels).
        """
        levels, own_ids = self._levels_of(values)
        exceeded = np.flatnonzero((levels > self.levels).any(axis=0))
        if clip and len(exceeded):
            message = 'values above the range were taken as its top, first in column "%s"; see clip=False'
            logging.getLogger("assocmem").warning(message, self.columns[exceeded[0]])
            exceeded = exceeded[:0]
        vocabulary = self._vocabulary.extended([f"{self.columns[at]} above the range" for at in exceeded])
        parts = []
        for rows in row_chunks(len(levels), len(vocabulary)):
            ones = (levels[rows, :, None] > np.arange(self.levels)).reshape(-1, len(self._vocabulary))
            parts.append(PackedBits.from_array(np.hstack([ones, levels[rows, exceeded] > self.levels])))
        bits = concatenate_bits(parts, len(vocabulary))
        return Patterns(bits, ids=own_ids if ids is None else ids, features=vocabulary)

    def fit_transform(self, values: ValuesLike, *, ids: Iterable[Id] | None = None) -> Patterns:
        """Learn the ranges, and code the same rows.

        Parameters
        ----------
        values : array or frame of shape (n_rows, n_columns), or the result of `read_values`
            NaN or None where a value is missing.
        ids : text or whole numbers, optional

        Returns
        -------
        Patterns

        Examples
        --------
        >>> Thermometer(2).fit_transform([[0], [1], [2]]).weights.tolist()
        [0, 1, 2]
        """
        return self.fit(values).transform(values, ids=ids)

    def inverse_transform(self, patterns: PatternsLike) -> Floats:
        """Decode patterns. A column's level is its number of ones.

        Parameters
        ----------
        patterns : Patterns, or any other form of them

        Returns
        -------
        array of shape (n_patterns, n_columns)
        """
        self._check_fitted()
        aligned = align(as_patterns(patterns), self._vocabulary, "these patterns")
        if aligned.new_names:
            raise ValueError(f'the feature "{aligned.new_names[0]}" is no level of this thermometer')
        levels = aligned.bits.to_array().reshape(-1, len(self.columns), self.levels).sum(axis=2)
        return self.low + levels * self.step  # type: ignore[no-any-return]

    def _levels_of(self, values: ValuesLike) -> tuple[Floats, list[Id] | None]:
        self._check_fitted()
        array, _, ids = as_values(values, is_one_column=len(self.columns) == 1, store=self.inputs)
        if array.shape[1] != len(self.columns):
            raise ValueError(f"got {array.shape[1]:,} columns, but fit had {len(self.columns):,}")
        return np.floor((array / 2 - self.low / 2) / self.step * 2 + 0.5), ids

    def _range_of(self, array: Floats) -> tuple[Floats, Floats]:
        if self.bounds is None:
            return np.nan_to_num(np.fmin.reduce(array)), np.nan_to_num(np.fmax.reduce(array))
        if (
            np.isscalar(self.bounds)
            or len(self.bounds) != 2
            or {*map(np.size, self.bounds)} - {1, array.shape[1]}
        ):
            raise ValueError(
                f"bounds must be (low, high), each one number or one per column, got {self.bounds!r}"
            )
        low, high = (np.broadcast_to(np.asarray(end, np.float64), array.shape[1]) for end in self.bounds)
        if not np.all(np.isfinite(low) & np.isfinite(high) & (low < high)):
            raise ValueError(f"bounds must be finite, with low below high, got {self.bounds!r}")
        return low, high

    def _names_of(self, column: int) -> list[str]:
        """Name each bit by its level's value, or by the level's number where those would read alike."""
        numbers = range(1, self.levels + 1)
        names = [f"{self.columns[column]}>={self.low[column] + at * self.step[column]:.6g}" for at in numbers]
        return names if len(set(names)) == self.levels else [f"{self.columns[column]}#{at}" for at in numbers]

    def _check_fitted(self) -> None:
        if not hasattr(self, "_vocabulary"):
            raise ValueError("this thermometer has no ranges yet: call fit first")
