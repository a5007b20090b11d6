"""Choose, from proposed sums, a basis that is credible and easy to read."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from assocmem.relations.consensus import commonest
from assocmem.relations.span import Span
from assocmem.tables.grid import Column, Rows
from assocmem.tables.learn.candidates import Terms
from assocmem.tables.learn.credibility import MAX_COEFFICIENT, RowGroup, is_credible
from assocmem.tables.rules.sums import Sum, tidy_sum

Key = tuple[tuple[int, int], ...]

# Sums with a constant are tried in pairs.
_MAX_CONSTANT_SUMS = 30


class Pool:
    """Proposed sums, each tried on the sample at most once."""

    def __init__(self, sample: Sequence[Column], groups: Sequence[RowGroup]) -> None:
        self._sample, self._groups = sample, groups
        self._failure_rates: dict[Key, float] = {}
        self._sums: dict[Key, Sum] = {}
        self._verdicts: dict[tuple[Key, bool], bool] = {}

    def choose(self, proposals: Iterable[Terms], nearly: Iterable[Terms] = ()) -> list[Sum]:
        """Add proposals, and return the best basis of all so far. Those that only hold `nearly` come last."""
        rounded = sorted(set(map(_key, nearly)), key=_awkwardness)
        for key in [*map(_key, proposals), *rounded]:
            self._fit(key)
        for key in list(self._without_constants()):
            self._fit(key)
        keys = sorted((key for key, rate in self._failure_rates.items() if rate < 0.5), key=_awkwardness)
        # Where a true sum and a look-alike exclude each other, the true one fails less.
        span, basis, chosen = Span(), Span(), []
        self._extend(span, sorted(keys, key=self._failure_rates.__getitem__), is_rounded=False)
        for key in keys:
            if span.implies(key) and not basis.implies(key):
                # A short sum that is not credible still takes its place, from its longer disguises.
                basis.add(basis.changes(key))
                if self._is_credible(key, is_rounded=False):
                    chosen.append(self._sums[key])
        loose = self._extend(span, rounded, is_rounded=True)
        return chosen + [self._fit_rounded(key) for key in loose]

    def false_copies(self, proposals: Iterable[Terms]) -> list[Rows]:
        """Return, for each proposal of two terms that is not credible, the rows that break it."""
        keys = (_key(terms) for terms in proposals if len(terms) == 2)
        copies = (self._fit(key) for key in keys if not self._is_credible(key, is_rounded=False))
        breaks = (np.flatnonzero(copy.fails(self._sample)) for copy in copies)
        return [rows for rows in breaks if len(rows)]

    def _without_constants(self) -> Iterator[Key]:
        """Yield the sums that hide behind a constant one, which makes several forms equally short.

        With 38 games each, `points = 3 * won + drawn` may come as `points + lost = 2 * won + 38`.
        """
        sums = (self._sums[key] for key, rate in self._failure_rates.items() if rate < 0.5)
        constant = [rule for rule in sums if rule.constant and len(rule.terms) > 2][:_MAX_CONSTANT_SUMS]
        for one, other in combinations(constant, 2):
            ratio = Fraction(one.constant) / other.constant
            terms = {
                j: int(ratio.denominator * one.terms.get(j, 0) - ratio.numerator * other.terms.get(j, 0))
                for j in one.terms.keys() | other.terms.keys()
            }
            terms = {j: factor for j, factor in terms.items() if factor}
            if 2 < len(terms) <= max(len(one.terms), len(other.terms)):
                divisor = math.gcd(*terms.values())
                if max(map(abs, terms.values())) <= MAX_COEFFICIENT * divisor:
                    yield _key({j: factor // divisor for j, factor in terms.items()})

    def _extend(self, span: Span, keys: Sequence[Key], *, is_rounded: bool) -> list[Key]:
        """Add each credible sum, unless it would imply a constant column or a copy that is not credible."""
        added = []
        for key in keys:
            if not span.implies(key) and self._is_credible(key, is_rounded=is_rounded):
                shorts = span.short_relations(changes := span.changes(key))
                if all(short and self._is_credible(_key(short), is_rounded=False) for short in shorts):
                    span.add(changes)
                    added.append(key)
        return added

    def _fit(self, key: Key) -> Sum:
        """Return the sum with the constant that most rows give it."""
        if key not in self._sums:
            rule = Sum(dict(key))
            totals, is_checked = rule.misses(self._sample)
            total = commonest(totals[is_checked]) if is_checked.any() else 0
            self._sums[key] = replace(rule, constant=Fraction(total, rule.scale(self._sample)))
            self._failure_rates[key] = 1 - np.sum(totals[is_checked] == total) / max(is_checked.sum(), 1)
        return self._sums[key]

    def _fit_rounded(self, key: Key) -> Sum:
        """Return the rounded sum, without a constant that may be only the commonest rounding error."""
        rule = self._fit(key)
        is_noise = abs(rule.in_units(self._sample)[1]) <= rule.slack(self._sample)
        return Sum(rule.terms, 0 if is_noise else rule.constant, is_rounded=True)

    def _is_credible(self, key: Key, *, is_rounded: bool) -> bool:
        if (key, is_rounded) not in self._verdicts:
            rule = self._fit_rounded(key) if is_rounded else self._fit(key)
            self._verdicts[key, is_rounded] = is_credible(rule, self._sample, self._groups)
        return self._verdicts[key, is_rounded]


def _key(terms: Terms) -> Key:
    return tuple((j, int(factor)) for j, factor in tidy_sum(terms).terms.items())


def _awkwardness(key: Key) -> tuple[object, ...]:
    """Short sums come first, then those with a single total, then those of columns close together."""
    columns, factors = zip(*key, strict=True)
    return len(key), sum(factor for factor in factors if factor > 0), max(columns) - min(columns), key
