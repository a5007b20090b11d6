"""Propose sums that may hold in a sample."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

from assocmem.kernels.modular import PRIME
from assocmem.relations.consensus import MIN_SPARE_ROWS, shared_relations
from assocmem.relations.modular import Residues, lift
from assocmem.relations.sparse_basis import lightest_basis
from assocmem.tables.grid import Column, Rows
from assocmem.tables.rules.sums import Sum

Terms = dict[int, int]

_MAX_PAIRS = 20_000
_LONGEST_RUN = 40
_N_PROBES = 48
# Few rows suit blanks and errors, and many suit small numbers.
_PROBE_SIZES = (2, 2, 3, 3, 4, 8)
_N_WITNESSES = 48
_LEAST_WITNESSES = 4
# A proposal is only a first sieve, so a bare majority of the witnesses will do.
_LEAST_AGREEMENT = 0.55
# A regression drops its outliers in steps that each keep this share of the rows, down to the second share.
_KEPT_PER_STEP, _LEAST_KEPT = 0.93, 0.6
_LARGEST_GROUP = 10
_MAX_PROPOSALS = 3000
# A column this close to the span of others, such as a fixed rate of one, would only make factors unstable.
_COLLINEAR = 1e-9

# The search for long sums takes time with the third power of the width. So in a table wider than this, a long
# sum must lie within a window of neighbouring columns. Each window overlaps the next by half.
WIDEST_WHOLE = 400
WINDOW = 200
_ROWS_PER_WINDOW = 2 * WINDOW


def null_space_sums(
    columns: Sequence[Column], rare_rows: Sequence[Rows], known: Sequence[Sum], rng: np.random.Generator
) -> Iterator[Terms]:
    """Yield sums of any length. This takes more complete rows than there are independent columns."""
    residues = _residues(columns)
    for chosen, is_complete in _complete_parts(columns):
        place = np.cumsum(is_complete) - 1
        groups = [place[rows[is_complete[rows]]] for rows in rare_rows]
        relations, n_spare = shared_relations(residues[np.ix_(is_complete, chosen)], groups, rng)
        # In a wide table there is no time to look for a lighter basis than the `known` sums.
        inside = set(chosen.tolist())
        is_known = len(columns) > WIDEST_WHOLE and len(relations) <= sum(
            inside >= s.terms.keys() for s in known
        )
        if n_spare >= MIN_SPARE_ROWS and not is_known:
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
        # The independent columns so far are `directions @ weights`, with the first orthonormal.
        directions, weights = np.zeros((2, len(chosen), len(chosen)))
        independent: list[int] = []
        for j in range(len(chosen)):
            n = len(independent)
            along = triangle[:, j] @ directions[:, :n]
            factors = np.round(solve_triangular(weights[:n, :n], along))
            used = np.flatnonzero(factors)
            others, factors = np.array(independent, np.intp)[used], factors[used]
            noise = math.hypot(steps[j], *(factors * steps[others]))
            rest = triangle[:, j] - directions[:, :n] @ along
            if np.median(abs(values[:, j] - values[:, others] @ factors)) <= noise:
                parts = zip(chosen[others].tolist(), factors.tolist(), strict=True)
                yield {int(chosen[j]): 1} | {k: -int(factor) for k, factor in parts}
            elif (length := np.linalg.norm(rest)) > _COLLINEAR * np.linalg.norm(triangle[:, j]):
                directions[:, n], weights[:n, n], weights[n, n] = rest / length, along, length
                independent.append(j)


def _residues(columns: Sequence[Column]) -> Residues:
    scaled = [column.units % PRIME * pow(10, -column.places, PRIME) % PRIME for column in columns]
    return np.column_stack(scaled)


def _complete_parts(columns: Sequence[Column]) -> Iterator[tuple[Rows, NDArray[np.bool]]]:
    """Yield columns, and the rows that have them all: first every column, then fewer for more rows."""
    varied = [j for j, c in enumerate(columns) if (c.units[c.is_known] != c.units[c.is_known][:1]).any()]
    if len(columns[0].units) < len(varied):
        # With fewer rows than columns, flags keep countless relations by chance.
        varied = [j for j in varied if len(np.unique(columns[j].units[columns[j].is_known])) > 2]
    if len(varied) <= WIDEST_WHOLE:
        yield from _complete_rows(columns, varied)
        return
    for start in range(0, len(varied) - WINDOW // 2, WINDOW // 2):
        for chosen, is_complete in _complete_rows(columns, varied[start : start + WINDOW]):
            yield chosen, is_complete & (np.cumsum(is_complete) <= _ROWS_PER_WINDOW)


def _complete_rows(
    columns: Sequence[Column], varied: Sequence[int]
) -> Iterator[tuple[Rows, NDArray[np.bool]]]:
    order = np.array(sorted(varied, key=lambda j: -columns[j].is_known.sum()), np.intp)
    if len(order) < 2:
        return
    is_complete = np.logical_and.accumulate([columns[j].is_known for j in order])
    counts, widths = is_complete.sum(axis=1), np.arange(1, len(order) + 1)
    # Three rows a column withstand many errors, and a few more rows than columns are the least that can do.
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
    is_likely = agrees.sum(axis=1) >= np.maximum(_LEAST_AGREEMENT * both.sum(axis=1), _LEAST_WITNESSES)
    return np.column_stack([first[is_likely], second[is_likely], sign[is_likely]])


def _without_outliers(values: NDArray[np.float64], steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drop the rows of highest leverage. A wrong cell sticks out in a direction that no other row takes."""
    least = max(_LEAST_KEPT * len(values), 1.5 * values.shape[1] + MIN_SPARE_ROWS)
    while len(values) > least:
        orthogonal = np.linalg.qr(np.vstack([values - np.median(values, axis=0), np.diag(steps)]))[0][
            : len(values)
        ]
        values = values[np.argsort((orthogonal**2).sum(axis=1))[: int(_KEPT_PER_STEP * len(values))]]
    return values
