"""Find products, ratios, percentages and fixed rates. In logarithms they are sums of two or three terms."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

import numpy as np

from assocmem.relations.consensus import CHANCE_MARGIN
from assocmem.tables.draft import Draft, Edit
from assocmem.tables.grid import Column
from assocmem.tables.rules.expressions import Added, Expression, Floats, Multiplied, columns_in, value_of
from assocmem.tables.rules.formulas import Formula, read_values
from assocmem.tables.rules.spelling import spell_name, spell_size

# A formula has room for rounding, so it is met by chance more easily than a sum, and must hold more often.
LEAST_HOLDING_SHARE = 0.85
# With any one of its columns shuffled, a formula may hold in this share of rows at most. Otherwise that
# column is idle. A fitted constant and room for rounding each let close correlations pass, so with one or
# both of those liberties more is asked, and of more rows.
MOST_BY_CHANCE = (0.5, 0.15, 0.04)
LEAST_DISTINCT_ROWS = (8, 15, 20)
# A formula needs more room for rounding if over this share of the rows miss it by a unit or two.
MOST_NEAR_MISSES = 0.01
_NEAR_SIZE = 2

_SAMPLE_ROWS = 600
_N_PROBES = 8
_PROBE_ROWS = 6
# Triples are sought among this many neighbouring columns, as their number grows with its cube.
_WINDOW = 64
_MAX_TRIES = 150
_RATE_DIGITS = 6
# A triple is tried if it leaves at most this share of each column's variance unexplained.
_MOST_UNEXPLAINED = 0.1
# A round constant is tried if it is within this share of the median ratio, which rounding may bias.
_NEAR_FACTOR = 0.02
# A rate this close to 1 is a copy. Those are a matter for the search for sums, which knows when they differ.
_NEAR_COPY = 0.005


class _Shape(NamedTuple):
    """Column `result` as a function of two others, a and b, and a constant k.

    "product" is k * a * b, "ratio" k * a / b, "share" k * a / (a + b), "growth" k * (a - b) / b,
    and "rate" k * a.
    """

    kind: str
    result: int
    a: int
    b: int

    def expression(self) -> Expression:
        """Return the formula without its constant."""
        a, b = self.a, self.b
        shapes: dict[str, Expression] = {
            "rate": a,
            "product": Multiplied(((1, a), (1, b))),
            "ratio": Multiplied(((1, a), (-1, b))),
            "share": Multiplied(((1, a), (-1, Added(((1, a), (1, b)))))),
            "growth": Multiplied(((1, Added(((1, a), (-1, b)))), (-1, b))),
        }
        return shapes[self.kind]

    def spell(self, columns: Sequence[Column], factor: Fraction, *, is_loose: bool) -> str:
        """Write the rule."""
        result, a, b = (spell_name(columns[j].name) for j in self[1:])
        shapes = {"rate": a, "product": f"{a} * {b}", "ratio": f"{a} / {b}"}
        text = (shapes | {"share": f"{a} / ({a} + {b})", "growth": f"({a} - {b}) / {b}"})[self.kind]
        if (
            factor.numerator == 1
            and factor.denominator > 1
            and (self.kind != "rate" or 10**9 % factor.denominator)
        ):
            text = f"{text} / {factor.denominator}"
        elif 10**18 % factor.denominator:
            text = f"{text} / {spell_size(1 / factor)}"
        elif factor != 1:
            text = f"{spell_size(factor)} * {text}"
        return f"{result} {'~' if is_loose else '='} {text}"


class _Found(NamedTuple):
    """A formula that holds. Of those on the same columns, the one of least `direction` reads best."""

    rule: Formula
    is_loose: bool
    n_digits: int
    direction: tuple[float, int]


def learn_formulas(columns: Sequence[Column], n_rows: int, sums: Sequence[Sequence[int]]) -> list[Formula]:
    """Return the formulas that the table keeps, none implied by the others. `sums` has each sum's columns."""
    rows = np.sort(np.random.default_rng(0).permutation(n_rows)[:_SAMPLE_ROWS])
    sample = Draft([column.take(rows) for column in columns], len(rows))
    varied = [j for j, c in enumerate(sample.columns) if len(np.unique(c.units[c.is_known])) > 2]
    copies = {max(terms) for terms in sums if len(terms) == 2}
    usable = [j for j in varied if j not in copies]
    if len(usable) < 2 or n_rows < LEAST_DISTINCT_ROWS[0]:
        return []
    found = []
    for start in range(0, max(len(usable) - _WINDOW // 2, 1), _WINDOW // 2):
        for shape in _likely_shapes(sample, columns, usable[start : start + _WINDOW]):
            if fit := _fit(shape, sample, columns):
                found.append(fit)
    best: dict[frozenset[int], _Found] = {}
    for fit in sorted(found, key=lambda fit: (fit.is_loose, fit.direction)):
        best.setdefault(frozenset(fit.rule.columns), fit)
    chosen: list[Formula] = []
    for fit in sorted(best.values(), key=lambda fit: (fit.is_loose, fit.n_digits, np.ptp(fit.rule.columns))):
        if not _is_implied(fit.rule, chosen, sums):
            chosen.append(fit.rule)
    return sorted(chosen, key=lambda rule: rule.columns)


def _is_implied(rule: Formula, chosen: Sequence[Formula], sums: Sequence[Sequence[int]]) -> bool:
    """Say whether the other formulas, and the sums with a fixed rate inside, already give a column."""
    if any(rule.columns[0] == other.columns[0] for other in chosen):
        return True
    ties = [set(other.columns) for other in chosen]
    rates = [tie for tie in ties if len(tie) == 2]
    for terms in sums:
        if len(terms) == 3 and any(rate < set(terms) for rate in rates):
            ties += [set(pair) for pair in combinations(terms, 2)]
    known = set(rule.columns[1:])
    while gained := {j for tie in ties if len(tie - known) == 1 for j in tie - known}:
        known |= gained
    return rule.columns[0] in known


def _likely_shapes(sample: Draft, columns: Sequence[Column], indices: Sequence[int]) -> Iterator[_Shape]:
    """Yield the shapes that hold up to rounding in one of a few small sets of rows, the closest first."""
    values = np.array([sample.columns[j].units / 10.0 ** columns[j].places for j in indices])
    errors = np.array([[columns[j].step / 10.0 ** columns[j].places / 2] for j in indices])
    wholes = np.where(np.quantile(abs(values), 0.9, axis=1, keepdims=True) > 1, 100, 1)
    rng, scores = np.random.default_rng(0), dict[_Shape, float]()
    for _ in range(_N_PROBES):
        # Rows full of zeros or blanks tell little.
        richness = np.count_nonzero(values, axis=0) * rng.uniform(0.5, 1, values.shape[1])
        probe = values[:, np.argsort(-richness)[:_PROBE_ROWS]]
        with np.errstate(all="ignore"):
            plain = _logs(probe, errors / probe)
            # A share's odds, and one plus a growth, are plain ratios.
            shares = _logs(probe / (wholes - probe), errors / probe + errors / (wholes - probe))
            growths = [_logs(whole + probe, errors / (whole + probe)) for whole in (1, 100)]
        for kind, results in (("ratio", plain), ("share", shares), *(("growth", logs) for logs in growths)):
            for score, triple in _close_triples(results, plain):
                result, a, b = (indices[at] for at in triple)
                shapes = [_Shape(kind, result, a, b)]
                if kind == "ratio":
                    shapes.append(_Shape("product", a, min(result, b), max(result, b)))
                scores |= {shape: min(score, scores.get(shape, score)) for shape in shapes}
        for score, (result, a) in _close_pairs(plain):
            scores[_Shape("rate", indices[result], indices[a], indices[a])] = score
    yield from sorted(scores, key=scores.__getitem__)[:_MAX_TRIES]


class _Logs(NamedTuple):
    """Centred logarithms in some rows, and the sum of the squared errors that rounding may give them."""

    values: Floats
    noise: Floats


def _logs(values: Floats, relative_errors: Floats) -> _Logs:
    logs = np.log(abs(values))
    logs -= logs.mean(axis=1, keepdims=True)
    noise = (relative_errors**2).sum(axis=1) + 1e-13
    # A column that varies no more than its rounding fits anything.
    is_usable = np.isfinite(logs).all(axis=1) & ((logs**2).sum(axis=1) > noise)
    return _Logs(np.where(is_usable[:, None], logs, np.nan), noise)


def _close_triples(results: _Logs, inputs: _Logs) -> Iterator[tuple[float, tuple[int, ...]]]:
    """Yield (result, a, b) where result = a - b up to rounding, each with its miss against its spread."""
    cross, gram = results.values @ inputs.values.T, inputs.values @ inputs.values.T
    own, squares = (results.values**2).sum(axis=1), gram.diagonal()
    apart, noise = squares[:, None] + squares - 2 * gram, inputs.noise[:, None] + inputs.noise
    misses = own[:, None, None] + apart - 2 * (cross[:, :, None] - cross[:, None, :])
    result, a, b = np.nonzero(misses <= results.noise[:, None, None] + noise)
    scores = np.maximum(misses[result, a, b], 0) / np.minimum(own[result], np.minimum(squares[a], squares[b]))
    is_apart = (result != a) & (result != b) & (apart[a, b] > noise[a, b]) & (scores < _MOST_UNEXPLAINED)
    for at in np.flatnonzero(is_apart)[np.argsort(scores[is_apart])][:_MAX_TRIES]:
        yield float(scores[at]), (int(result[at]), int(a[at]), int(b[at]))


def _close_pairs(logs: _Logs) -> Iterator[tuple[float, tuple[int, int]]]:
    gram = logs.values @ logs.values.T
    misses = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    for result, a in np.argwhere(misses <= logs.noise[:, None] + logs.noise).tolist():
        if result != a:
            yield float(max(misses[result, a], 0) / gram[a, a]), (result, a)


def _fit(shape: _Shape, sample: Draft, columns: Sequence[Column]) -> _Found | None:
    """Return the formula with the simplest constant that makes it hold, if it holds beyond chance."""
    if shape.kind == "rate" and (_mostly_repeats(shape.result, sample) or _mostly_repeats(shape.a, sample)):
        return None
    bare = shape.expression()
    values, is_known = read_values(sample, (shape.result, *columns_in(bare)), sample.all_rows)
    with np.errstate(all="ignore"):
        ratios = values[shape.result] / value_of(bare, values)
    is_usable = is_known & np.isfinite(ratios) & (ratios != 0)
    if is_usable.sum() < LEAST_DISTINCT_ROWS[0]:
        return None
    # The larger results have the smaller rounding errors.
    is_usable &= abs(values[shape.result]) >= np.median(abs(values[shape.result][is_usable]))
    for factor in _simple_factors(float(np.median(ratios[is_usable])), shape.kind):
        expression = Multiplied(((1, factor), (1, bare)))
        tight, loose = (
            Formula(
                shape.spell(columns, factor, is_loose=is_loose),
                shape.result,
                expression,
                columns,
                is_loose=is_loose,
            )
            for is_loose in (False, True)
        )
        if _holding_share(loose, sample) < LEAST_HOLDING_SHARE:
            continue
        is_checked, is_broken, sizes = tight.check(sample, sample.all_rows)
        is_often_near = np.sum(is_broken & (sizes <= _NEAR_SIZE)) > MOST_NEAR_MISSES * is_checked.sum()
        is_loose = bool(is_often_near) or _holding_share(tight, sample) < LEAST_HOLDING_SHARE
        if is_loose and shape.kind == "rate":
            # Any two columns that rise together, such as two kinds of id, are roughly in proportion.
            continue
        rule = loose if is_loose else tight
        is_plain = spell_size(factor).strip("0.") == "1"
        is_rounded = bool(np.mean(abs(ratios[is_usable] / float(factor) - 1) > 1e-13) > 0.25)
        n_liberties = int(is_loose) if is_plain else 1 + is_rounded
        if _is_beyond_chance(rule, sample, len(columns), n_liberties=n_liberties):
            # The rounded column has the finest digits. Where nothing is rounded, the result stands last.
            sizes = abs(sample.columns[shape.result].units[is_usable]) / columns[shape.result].step
            n_digits = len(spell_size(factor).strip("0."))
            n_digits -= is_plain
            return _Found(
                rule, is_loose, n_digits, (-float(np.median(sizes)) if is_rounded else 0, -shape.result)
            )
    return None


def _mostly_repeats(j: int, sample: Draft) -> bool:
    """Say whether a column mostly equals an earlier one, as what is paid does what is billed."""
    own = sample.columns[j]
    earlier = (column for column in sample.columns[:j] if column.places == own.places)
    return any(
        2 * np.sum((c.units == own.units) & (own.units != 0)) > np.count_nonzero(own.units) for c in earlier
    )


def _simple_factors(ratio: float, kind: str) -> Iterator[Fraction]:
    """Yield round numbers near a ratio, the roundest first. Only a fixed rate may need many digits."""
    if not 1e-12 < ratio < 1e12:
        return
    near = [Fraction(10) ** round(math.log10(ratio))]
    for n_digits in range(1, {"rate": _RATE_DIGITS, "product": 3, "ratio": 3}.get(kind, 0) + 1):
        near += [Fraction(f"{ratio:.{n_digits}g}"), 1 / Fraction(f"{1 / ratio:.{n_digits}g}")]
    if kind != "rate" or abs(ratio - 1) > _NEAR_COPY:
        yield from (factor for factor in dict.fromkeys(near) if abs(factor / ratio - 1) < _NEAR_FACTOR)


def _holding_share(rule: Formula, sample: Draft) -> float:
    """Return the share of rows in which a formula holds, leaving out those where it only says 0 = 0."""
    is_checked, is_broken, _ = rule.check(sample, sample.all_rows)
    is_checked = is_checked & (is_broken | (sample.columns[rule.columns[0]].units != 0))
    return float(1 - is_broken.sum() / is_checked.sum()) if is_checked.any() else 0.0


def _is_beyond_chance(rule: Formula, sample: Draft, n_columns: int, *, n_liberties: int) -> bool:
    """Say whether every column matters, and the rows that agree are too many for a search to find by luck."""
    rng, chance = np.random.default_rng(0), 0.0
    is_checked, is_broken, _ = rule.check(sample, sample.all_rows)
    rows = np.flatnonzero(is_checked & ~is_broken & (sample.columns[rule.columns[0]].units != 0))
    n_distinct = len(np.unique([sample.columns[j].units[rows] for j in rule.columns], axis=1).T)
    if n_distinct < LEAST_DISTINCT_ROWS[n_liberties]:
        return False
    at = rng.integers(len(rows), size=_SAMPLE_ROWS)
    draws, others = rows[at], rows[(at + rng.integers(1, len(rows), _SAMPLE_ROWS)) % len(rows)]
    for j in rule.columns:
        shuffled = Edit(draws, {j: sample.columns[j].units[others]})
        chance = max(chance, float(np.mean(~rule.check(sample, draws, shuffled).is_broken)), 1 / _SAMPLE_ROWS)
    n_formulas = 1000 * n_columns ** len(rule.columns)
    return (
        chance <= MOST_BY_CHANCE[n_liberties]
        and -n_distinct * math.log(chance) > math.log(n_formulas) + CHANCE_MARGIN
    )
