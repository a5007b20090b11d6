"""Propose sums that may hold in a sample, and choose a basis that is credible and easy to read."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from assocmem.kernels.modular import PRIME
from assocmem.relations.consensus import MIN_SPARE_ROWS, commonest, shared_relations
from assocmem.relations.modular import Residues, lift
from assocmem.relations.sparse_basis import lightest_basis
from assocmem.tables.grid import Column, Rows
from assocmem.tables.learn.credibility import RowGroup, is_credible
from assocmem.tables.rules.sums import Sum, tidy_sum

Terms = dict[int, int]

_MAX_PAIRS = 20_000
_LONGEST_RUN = 40
_N_PROBES = 48
# Few rows suit blanks and errors, and many suit small numbers.
_PROBE_SIZES = (2, 2, 3, 3, 4, 8)
_N_WITNESSES = 48
_LEAST_WITNESSES = 4
_LARGEST_GROUP = 10
_MAX_PROPOSALS = 3000

Key = tuple[tuple[int, int], ...]


def null_space_sums(
    columns: Sequence[Column], rare_rows: Sequence[Rows], rng: np.random.Generator
) -> Iterator[Terms]:
    """Yield sums of any length. This takes more complete rows than there are independent columns."""
    residues = _residues(columns)
    for chosen, is_complete in _complete_parts(columns):
        place = np.cumsum(is_complete) - 1
        groups = [place[rows[is_complete[rows]]] for rows in rare_rows]
        relations, n_spare = shared_relations(residues[np.ix_(is_complete, chosen)], groups, rng)
        if n_spare >= MIN_SPARE_ROWS:
            for terms in filter(None, map(lift, lightest_basis(relations, rng))):
                yield {int(chosen[j]): factor for j, factor in terms.items()}


def short_sums(columns: Sequence[Column], rng: np.random.Generator) -> Iterator[Terms]:
    """Yield sums of up to four terms, and totals of adjacent columns. A few rows will do, with any blanks.

    Small expressions meet in the middle: two that are equal in a few random rows are tried on some more.
    """
    forms = _small_forms(len(columns))
    residues, is_blank = _residues(columns), ~np.column_stack([column.is_known for column in columns])
    # Rows full of zeros or blanks tell little.
    richness = (residues != 0).sum(axis=1) * rng.uniform(0.5, 1, len(residues))
    witnesses = np.argsort(-richness)[:_N_WITNESSES]
    values = forms @ residues[witnesses].T % PRIME
    is_known = abs(forms) @ is_blank[witnesses].T.astype(np.int64) == 0
    pairs = np.concatenate([_equal_pairs(values, is_known, rng) for _ in range(_N_PROBES)])
    first, second, sign = np.unique(pairs, axis=0).T
    differences = forms[first] - forms[second].multiply(sign[:, None]).tocsr()
    differences.eliminate_zeros()
    # Expressions that share a column repeat a shorter sum.
    lengths, n_terms = np.diff(forms.indptr), np.diff(differences.indptr)
    usable = np.flatnonzero(n_terms == lengths[first] + lengths[second])
    for index in usable[np.argsort(n_terms[usable], kind="stable")][:_MAX_PROPOSALS]:
        entries = slice(*differences.indptr[index : index + 2])
        yield dict(
            zip(differences.indices[entries].tolist(), differences.data[entries].tolist(), strict=True)
        )


def rounded_sums(columns: Sequence[Column]) -> Iterator[Terms]:
    """Yield sums that nearly hold: each column's regression on earlier ones, where little is left over."""
    for chosen, is_complete in _complete_parts(columns):
        values = np.column_stack([columns[j].units[is_complete] / 10.0 ** columns[j].places for j in chosen])
        steps = np.array([columns[j].step / 10.0 ** columns[j].places for j in chosen])
        if len(values) < len(chosen) + MIN_SPARE_ROWS:
            continue
        values = _without_outliers(values, steps)
        values -= values.mean(axis=0)
        triangle: NDArray[np.float64] = np.asarray(np.linalg.qr(values, mode="r"))
        independent: list[int] = []
        for j in range(len(chosen)):
            factors = np.round(np.linalg.lstsq(triangle[:, independent], triangle[:, j])[0])
            noise = math.hypot(steps[j], *(factors * steps[independent]))
            if np.median(abs(values[:, j] - values[:, independent] @ factors)) > noise:
                independent.append(j)
            else:
                parts = {int(chosen[k]): -int(f) for k, f in zip(independent, factors, strict=True) if f}
                yield {int(chosen[j]): 1} | parts


def _residues(columns: Sequence[Column]) -> Residues:
    scaled = [column.units % PRIME * pow(10, -column.places, PRIME) % PRIME for column in columns]
    return np.column_stack(scaled)


def _complete_parts(columns: Sequence[Column]) -> Iterator[tuple[Rows, NDArray[np.bool]]]:
    """Yield columns, and the rows that have them all: first every column, then fewer for more rows."""
    varied = [j for j, column in enumerate(columns) if len(np.unique(column.units[column.is_known])) > 1]
    order = np.array(sorted(varied, key=lambda j: -columns[j].is_known.sum()), np.intp)
    if len(order) < 2:
        return
    is_complete = np.logical_and.accumulate([columns[j].is_known for j in order])
    counts, widths = is_complete.sum(axis=1), np.arange(1, len(order) + 1)
    is_ample = counts >= np.minimum(3 * widths + 20, counts[0])
    for width in sorted({len(order), int(np.sum(counts >= 1.3 * widths + 5)), int(is_ample.sum())})[::-1]:
        if width > 1 and counts[width - 1] > MIN_SPARE_ROWS:
            yield np.sort(order[:width]), is_complete[width - 1]


def _small_forms(n_columns: int) -> csr_array:
    """Return a row for each column, each sum or difference of two, and each run of evenly spaced ones."""
    reach = _MAX_PAIRS // n_columns
    forms: list[Terms] = [{j: 1} for j in range(n_columns)]
    for j in range(n_columns):
        forms += [{j: 1, k: sign} for k in range(j + 1, min(j + 1 + reach, n_columns)) for sign in (1, -1)]
        for stride in (1, 2, 3):
            run = range(j, n_columns, stride)[: min(_LONGEST_RUN, reach)]
            forms += [dict.fromkeys(run[:length], 1) for length in range(3, len(run) + 1)]
    entries = [factor for form in forms for factor in form.values()], [j for form in forms for j in form]
    return csr_array((*entries, np.cumsum([0, *map(len, forms)])), shape=(len(forms), n_columns))


def _equal_pairs(values: Residues, is_known: NDArray[np.bool], rng: np.random.Generator) -> NDArray[np.int64]:
    """Return rows of (form, other form, sign) that agree on a random probe, and on most witnesses."""
    probe = rng.permutation(values.shape[1])[: rng.choice(_PROBE_SIZES)]
    hashes = (values[:, probe] * rng.integers(1, PRIME, len(probe)) % PRIME).sum(axis=1) % PRIME
    keys = np.minimum(hashes, PRIME - hashes)
    order = np.flatnonzero(is_known[:, probe].all(axis=1) & (keys != 0))
    order = order[np.argsort(keys[order], kind="stable")]
    # A crowd of equal keys means that the probe's numbers were too small to tell forms apart.
    sizes = np.unique(keys[order], return_counts=True)[1]
    order = order[np.repeat(sizes <= _LARGEST_GROUP, sizes)]
    pairs = np.concatenate(
        [np.stack([order[:-gap], order[gap:]]) for gap in range(1, _LARGEST_GROUP)], axis=1
    )
    first, second = pairs[:, keys[pairs[0]] == keys[pairs[1]]]
    sign = np.where(hashes[first] == hashes[second], 1, -1)
    both = is_known[first] & is_known[second] & ((values[first] | values[second]) != 0)
    agrees = both & ((values[first] - sign[:, None] * values[second]) % PRIME == 0)
    is_likely = agrees.sum(axis=1) >= np.maximum(0.55 * both.sum(axis=1), _LEAST_WITNESSES)
    return np.column_stack([first[is_likely], second[is_likely], sign[is_likely]])


def _without_outliers(values: NDArray[np.float64], steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drop the rows of highest leverage. A wrong cell sticks out in a direction that no other row takes."""
    least = max(0.6 * len(values), 1.5 * values.shape[1] + MIN_SPARE_ROWS)
    while len(values) > least:
        orthogonal = np.linalg.qr(np.vstack([values - np.median(values, axis=0), np.diag(steps)]))[0][
            : len(values)
        ]
        values = values[np.argsort((orthogonal**2).sum(axis=1))[: int(0.93 * len(values))]]
    return values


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
        keys = sorted((key for key, rate in self._failure_rates.items() if rate < 0.5), key=_awkwardness)
        # Where a true sum and a look-alike exclude each other, the true one fails less.
        nothing = _Span.empty(len(self._sample))
        span, _ = self._extend(nothing, sorted(keys, key=self._failure_rates.__getitem__), is_rounded=False)
        basis, chosen = nothing, []
        for key in keys:
            if span.implies(key) and not basis.implies(key):
                # A short sum that is not credible still takes its place, from its longer disguises.
                basis = basis.with_sum(key)
                if self._is_credible(key, is_rounded=False):
                    chosen.append(self._sums[key])
        _, loose = self._extend(span, rounded, is_rounded=True)
        return chosen + [self._fit_rounded(key) for key in loose]

    def false_copies(self, proposals: Iterable[Terms]) -> list[Rows]:
        """Return, for each proposal of two terms that is not credible, the rows that break it."""
        keys = (_key(terms) for terms in proposals if len(terms) == 2)
        copies = (self._fit(key) for key in keys if not self._is_credible(key, is_rounded=False))
        breaks = (np.flatnonzero(copy.fails(self._sample)) for copy in copies)
        return [rows for rows in breaks if len(rows)]

    def _extend(self, span: "_Span", keys: Sequence[Key], *, is_rounded: bool) -> tuple["_Span", list[Key]]:
        """Add each credible sum, unless it would imply a constant column or a copy that is not credible."""
        added = []
        for key in keys:
            if not span.implies(key) and self._is_credible(key, is_rounded=is_rounded):
                wider = span.with_sum(key)
                if all(short and self._is_credible(short, is_rounded=False) for short in wider.short_sums()):
                    span = wider
                    added.append(key)
        return span, added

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


@dataclass(frozen=True)
class _Span:
    """All that some sums imply, known by random solutions of them modulo a prime, one a column."""

    solutions: Residues

    @classmethod
    def empty(cls, n_columns: int) -> "_Span":
        # Each sum uses one solution up, and two must remain.
        return cls(np.random.default_rng(0).integers(PRIME, size=(n_columns, n_columns + 2)))

    def implies(self, key: Key) -> bool:
        return sum(factor * int(self.solutions[j, -1]) for j, factor in key) % PRIME == 0

    def with_sum(self, key: Key) -> "_Span":
        misses = sum(factor % PRIME * self.solutions[j] % PRIME for j, factor in key) % PRIME
        shares = np.asarray(misses)[:-1] * pow(int(np.asarray(misses)[-1]), -1, PRIME) % PRIME
        return _Span((self.solutions[:, :-1] - self.solutions[:, -1:] * shares) % PRIME)

    def short_sums(self) -> Iterator[Key | None]:
        """Yield the implied sums of two terms, and None for one of a single term or of huge coefficients."""
        families: dict[int, list[int]] = {}
        for j, (first, second) in enumerate(self.solutions[:, :2].tolist()):
            if not first:
                yield None
                return
            families.setdefault(second * pow(first, -1, PRIME) % PRIME, []).append(j)
        for j, k in (pair for family in families.values() for pair in pairwise(family)):
            terms = lift(np.array([self.solutions[k, 0], PRIME - self.solutions[j, 0]]))
            yield _key({j: terms[0], k: terms[1]}) if terms else None


def _key(terms: Terms) -> Key:
    return tuple((j, int(factor)) for j, factor in tidy_sum(terms).terms.items())


def _awkwardness(key: Key) -> tuple[object, ...]:
    """Short sums come first, then those with a single total, then those of columns close together."""
    columns, factors = zip(*key, strict=True)
    return len(key), sum(factor for factor in factors if factor > 0), max(columns) - min(columns), key
