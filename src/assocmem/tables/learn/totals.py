"""Find total rows and the totals of groups, from their labels or from the numbers alone."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.tables.draft import Draft
from assocmem.tables.grid import Grid, Labels, Marks, Rows
from assocmem.tables.groups import NO_ROW
from assocmem.tables.rules.totals import ColumnTotal, Parts, TotalsLayout, column_totals, n_holding_by_row

_TOTAL_WORD = re.compile(
    r"\b(?:(?:sub|grand)?tota+l(?:s|e|es|i|t|en)?|totaux|sum|summe|somme|suma|(?:ins)?gesamt|zusammen|razem"
    r"|итого|всего)\b|合计|合計|总计",
    re.IGNORECASE,
)

# Totals without a label must be this many nats less likely than chance: once in 9 million tries.
LEAST_SURPRISE = 16.0
# One total in three must add up. A long group seldom escapes every error, so more cannot be asked.
LEAST_HOLDING_SHARE = 1 / 3
# A labelled total that misses is still taken for one if it is within this share of the sum.
NEAR_SHARE = 0.25

# The surprise of a total that has only its label to show.
_FAINT = 1e-6
_N_PROBES = 8
_N_PROBE_COLUMNS = 4
_MAX_LABELS = 12
_MAX_LAYOUTS = 6
_SAMPLE_ROWS = 20_000


class _Guess(NamedTuple):
    layout: TotalsLayout
    is_labelled: bool


def learn_totals(draft: Draft, grid: Grid, keys: Sequence[Labels], is_left_out: Marks) -> list[ColumnTotal]:
    """Return a rule for each column that adds up to some rows. `keys` may put the rows into groups."""
    guesses = list(_guesses(draft, grid, keys, is_left_out))
    found: list[_Guess] = []
    # A grand total shows only once its subtotals are known, so each find gives the guesses another turn.
    while guesses and len(found) < _MAX_LAYOUTS:
        layouts = [other.layout for other in found]
        fits = [_best_scope(draft, guess, keys, layouts, is_left_out) for guess in guesses]
        at = max(range(len(fits)), key=lambda at: fits[at][0])
        if not fits[at][0]:
            break
        found.append(guesses.pop(at)._replace(layout=fits[at][1]))
    rules, layouts = [], [guess.layout for guess in found]
    for layout, is_labelled in found:
        parts = Parts(layout.total_rows(layouts, is_left_out))
        indices, _ = _additive_columns(draft, layout, parts, is_labelled=is_labelled)
        rules += column_totals(layout.spell([draft.columns[j].name for j in indices]), indices, parts, draft)
    return rules


def _guesses(draft: Draft, grid: Grid, keys: Sequence[Labels], is_left_out: Marks) -> Iterator[_Guess]:
    """Yield sets of rows that may be totals: those labelled so, and those with the largest numbers."""
    for labels in grid.labels:
        texts = list(filter(_TOTAL_WORD.search, labels.texts))
        if len(texts) > 1:
            subtotals = _without_namesakes(draft, labels, texts, is_left_out)
            yield _Guess(TotalsLayout.at_labels(labels, subtotals), True)
        if len(texts) <= _MAX_LABELS:
            yield from (_Guess(TotalsLayout.at_labels(labels, [text]), True) for text in texts)
    rows = draft.all_rows[:_SAMPLE_ROWS]
    for key in keys:
        measures = _measures(draft, [key])
        if measures and len(key.texts) <= _SAMPLE_ROWS:
            # Logarithms keep one wrong cell from making its group the largest.
            sizes = np.sum([np.log1p(abs(draft.columns[j].units[rows])) for j in measures], axis=0)
            means = np.bincount(key.codes[rows], sizes) / np.bincount(key.codes[rows]).clip(min=1)
            if (text := key.texts[means.argmax()]).strip():
                yield _Guess(TotalsLayout.at_labels(key, [text]), False)
    largest = np.bincount([abs(column.units).argmax() for column in draft.columns])
    for row in dict.fromkeys([int(largest.argmax()), grid.n_rows - 1, 0]):
        if largest[row : row + 1].any():
            yield _Guess(TotalsLayout.at_row(row, grid.n_rows), False)


def _without_namesakes(draft: Draft, labels: Labels, texts: list[str], is_left_out: Marks) -> list[str]:
    """Drop the labels such as "Total quality", whose rows add up nothing and are needed by a subtotal."""

    def n_holding(own: list[str], side: Literal["above", "below"]) -> Rows:
        layout = replace(TotalsLayout.at_labels(labels, own), side=side)
        parts = Parts(layout.total_rows([], is_left_out))
        return n_holding_by_row(column_totals("", _measures(draft, []), parts, draft), draft)

    for side in ("above", "below"):
        counts = n_holding(texts, side)
        holding = {labels.texts[code] for code in labels.codes[counts > 0].tolist()}
        for text in [text for text in texts if text not in holding][:_MAX_LABELS]:
            rest = [other for other in texts if other != text]
            if (trial := n_holding(rest, side)).sum() > counts.sum():
                texts, counts = rest, trial
    return texts


def _measures(draft: Draft, keys: Sequence[Labels]) -> list[int]:
    """Return a few columns from all over the table that are not among the keys."""
    names = {key.name for key in keys}
    others = [j for j, column in enumerate(draft.columns) if column.name not in names]
    return others[:: -math.ceil(len(others) / _N_PROBE_COLUMNS)] if others else []


def _best_scope(
    draft: Draft, guess: _Guess, keys: Sequence[Labels], layouts: Sequence[TotalsLayout], is_left_out: Marks
) -> tuple[float, TotalsLayout]:
    """Return how surprisingly well the guessed totals add up at best, or 0, and with which groups."""
    layout, n_totals = guess.layout, int(guess.layout.is_total.sum())
    is_taken = np.zeros(len(is_left_out), np.bool)
    for other in layouts:
        is_taken[Parts(other.total_rows(layouts, is_left_out)).anchors] = True
    if not 0 < n_totals <= len(layout.is_total) / 2 or is_taken[layout.is_total].all():
        return 0, layout
    scopes = [layout] if n_totals == 1 else []
    if guess.is_labelled or n_totals > 1:
        is_part = ~is_left_out & ~layout.is_total
        is_free = is_part.copy()
        for other in layouts:
            is_free &= other.total_rows([], is_left_out) == NO_ROW
        choices = [is_part, is_free] if layouts else [is_part]
        scopes += [replace(layout, keys=own) for own in _likely_keys(draft, layout.is_total, keys, choices)]
    if guess.is_labelled:
        scopes += [replace(layout, side="above"), replace(layout, side="below")]
    most, best = 0.0, layout
    for scope in scopes:
        parts = Parts(scope.total_rows(layouts, is_left_out))
        # Totals by sex and totals by age share their corner, but no more.
        if 2 * is_taken[parts.anchors].sum() <= len(parts.anchors):
            _, surprise = _additive_columns(draft, scope, parts, is_labelled=guess.is_labelled)
            merit = surprise * len(parts.anchors) / n_totals
            if merit > most and (guess.is_labelled or surprise >= LEAST_SURPRISE):
                most, best = merit, scope
    return most, best


def _likely_keys(
    draft: Draft, is_total: Marks, keys: Sequence[Labels], choices_of_parts: Sequence[Marks]
) -> Iterator[tuple[Labels, ...]]:
    """Yield the subset of the keys within which a few of the totals add up most often, for each choice."""
    totals = np.flatnonzero(is_total)
    probes = np.random.default_rng(0).permutation(totals)[:_N_PROBES]
    measures = [draft.columns[j] for j in _measures(draft, keys) or _measures(draft, [])]
    hits = np.zeros((len(choices_of_parts), 1 << len(keys)))
    for row in probes if keys else ():
        # Bit k says that a row agrees with this total in key k.
        masks = np.sum([(key.codes == key.codes[row]).astype(np.uint8) << k for k, key in enumerate(keys)], 0)
        masks = masks.astype(np.intp)
        is_alone = _subset_sums(masks[totals], None, len(keys)) == 1
        for own, is_part in zip(hits, choices_of_parts, strict=True):
            counts = _subset_sums(masks, is_part, len(keys))
            for column in (column for column in measures if column.units[row]):
                misses = abs(_subset_sums(masks, column.units * is_part, len(keys)) - column.units[row])
                own += is_alone & (counts > 1) & (misses <= np.sqrt(counts) * column.step)
    # Of subsets that give the same groups, the largest shows best which totals are subtotals of which.
    for own in hits:
        if subset := max(range(len(own)), key=lambda bits: (own[bits], bits.bit_count())) if own.any() else 0:
            yield tuple(key for k, key in enumerate(keys) if subset >> k & 1)


def _subset_sums(masks: Rows, weights: NDArray[np.generic] | None, n_keys: int) -> NDArray[np.float64]:
    """Return, for each subset of the keys, the sum of the weights of the rows whose mask includes it."""
    sums = np.bincount(masks, weights, 1 << n_keys).astype(float)
    for k in range(n_keys):
        halves = sums.reshape(-1, 2, 1 << k)
        halves[:, 0] += halves[:, 1]
    return sums


def _additive_columns(
    draft: Draft, layout: TotalsLayout, parts: Parts, *, is_labelled: bool
) -> tuple[list[int], float]:
    """Return the columns that add up, and how surprising that would be by chance, in nats."""
    anchors = parts.anchors[parts.counts[parts.anchors] > 1]
    anchors = anchors[:: 1 + int(parts.counts.sum()) // _SAMPLE_ROWS]
    if not len(anchors):
        return [], 0.0
    rows, starts = parts.of(anchors)
    holding, near, surprise, names = [], [], 0.0, {key.name for key in layout.keys}
    for j, column in enumerate(draft.columns):
        if column.name in names:
            continue
        rule, totals, cells = ColumnTotal("", j, column, parts), column.units[anchors], column.units[rows]
        misses, n_blanks = rule.misses(draft, anchors)
        misses, slack = abs(misses).astype(float), rule.rounding_slack(anchors)
        sizes = abs(cells).astype(float)
        largest, whole = np.maximum.reduceat(sizes, starts), np.add.reduceat(sizes, starts)
        # Where all parts but one are next to nothing, a total is only a repeated value.
        rest = whole - largest
        holds = (misses == 0) & (rest > 0) | (misses <= slack) & (rest > 10 * slack)
        holds &= column.is_known[anchors]
        is_telling = column.is_known[anchors] & (holds | (misses > slack) & (n_blanks == 0))
        if holds.any() and holds.sum() >= LEAST_HOLDING_SHARE * is_telling.sum():
            holding.append(j)
            widths = np.where(misses == 0, 0, 2 * slack) + np.gcd.reduce(cells)
            # Equal totals, as in a design or a count of flags, are one piece of evidence.
            _, first = np.unique(totals[holds], return_index=True)
            surprise += float(np.log1p(rest / widths)[holds][first].sum()) * holds.sum() / is_telling.sum()
        # One wrong cell may dwarf the others, so the sum is also tried without the largest.
        is_near = np.minimum(misses, abs(abs(totals) - rest)) <= NEAR_SHARE * abs(totals)
        is_near &= (abs(totals) > 0) & (parts.counts[anchors] > 2)
        if len(anchors) == 1 and is_near[0] and not holds[0]:
            near.append(j)
    if len(holding) < len(near) and not is_labelled:
        return [], 0.0
    if not holding and near and is_labelled and not (layout.keys or layout.side):
        surprise = _FAINT
    return sorted({*holding, *near}), surprise
