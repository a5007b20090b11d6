"""From cues to answers: align the cues, scan, and give each answer its status."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from assocmem.core.align import Aligned, align
from assocmem.core.bits import Bits, PackedBits, entries_of, starts_of
from assocmem.core.checks import MAX_HITS
from assocmem.core.likelihood import Likelihood
from assocmem.core.results import NONE, Hits, Query, Recalled
from assocmem.core.rules import Cost, Rule
from assocmem.inputs.convert import PatternsLike, as_patterns
from assocmem.kernels.repeated_cues import number_cues
from assocmem.memory.backend import Find, Places, TopK
from assocmem.memory.cpu_counts import find_all, find_best
from assocmem.memory.segments import Contents

# From this many cues on, each distinct one is answered only once.
_MANY_CUES = 20_000
_MAX_TABLE_BITS = 20

Numbers = NDArray[np.int32]


def make_query(contents: Contents, cues: PatternsLike) -> Query:
    """Put cues in any form into the columns of `contents`."""
    patterns, vocabulary = as_patterns(cues), contents.vocabulary
    if not contents.segments and not len(vocabulary):
        return Query(contents, patterns, Aligned(patterns.bits, tuple(patterns.features)))
    return Query(contents, patterns, align(patterns, vocabulary))


def find_top(
    contents: Contents,
    cues: Bits,
    rule: Rule,
    k: int,
    n_threads: int | None,
    segments: Sequence[int] | None = None,
) -> TopK:
    """Return each cue's `k` best patterns under any rule, among all the segments or these, in rising order.

    Rows and costs are those of the whole memory, so lists over different segments merge.
    """
    if rule.is_weighted and isinstance(rule, Likelihood):
        from assocmem.memory.cpu_weighted import find_weighted

        chosen = range(len(contents.segments)) if segments is None else segments
        return find_weighted(contents, cues, rule, k, n_threads, chosen)
    if segments is None:
        return find_best(contents, cues, rule.cost, k, n_threads)
    part, to_whole = contents.part(segments)
    top = find_best(part, cues, rule.cost, k, n_threads)
    top.entries["row"] = to_whole(top.entries["row"])
    return top


def recall(
    contents: Contents, query: Query, rule: Rule, find: Find, min_confidence: float | None
) -> Recalled:
    cues, numbers = _distinct(query.aligned.bits)
    places = _places(contents, cues, rule, 1, find, min_confidence)
    if numbers is not None:
        places = places.take(numbers)
    return Recalled(query, None, *places, advice=rule.advice)


def search(
    contents: Contents, query: Query, rule: Rule, k: int, find: Find, min_confidence: float | None
) -> Hits:
    k = max(1, min(k, contents.n_patterns))
    if k * len(query.cues) > MAX_HITS:
        raise ValueError(
            f"{len(query.cues):,} cues with k={k:,} pass the limit of {MAX_HITS:,} hits in one call"
        )
    cues, numbers = _distinct(query.aligned.bits)
    places = _places(contents, cues, rule, k, find, min_confidence)
    is_filled = places.status_codes != NONE
    starts, chosen = starts_of(is_filled.reshape(-1, k).sum(axis=1)), np.flatnonzero(is_filled)
    if numbers is not None:
        starts, entries = entries_of(starts, numbers)
        chosen = chosen[entries]
    return Hits(query, starts, *places.take(chosen), advice=rule.advice)


def screen(contents: Contents, query: Query, cost: Cost, limit: float, n_threads: int | None) -> Hits:
    """Return every pattern that costs at most `limit`, nearest first."""
    starts, rows, matched = find_all(contents, query.aligned.bits, cost, limit, n_threads)
    return Hits(query, starts, rows, matched, np.zeros(len(rows), np.uint8))


def _places(
    contents: Contents, cues: Bits, rule: Rule, k: int, find: Find, min_confidence: float | None
) -> Places:
    if min_confidence is None and not rule.is_calibrated:
        return Places(*find(cues, k).flatten(rule.chance_cost(contents.n_patterns)))
    from assocmem.memory.confidence import places_with_confidence

    return places_with_confidence(contents, cues, rule, k, find, min_confidence)


def _distinct(cues: Bits) -> tuple[Bits, Numbers | None]:
    """Return the cues without most repeats, and the place of each cue among those, if any were dropped."""
    if not isinstance(cues, PackedBits) or len(cues.words) < _MANY_CUES:
        return cues, None
    table = np.zeros(1 << min(len(cues).bit_length() + 1, _MAX_TABLE_BITS), np.int32)
    numbers, firsts = np.empty(len(cues), np.int32), np.empty(len(cues), np.int32)
    n_distinct = number_cues(cues.words, table, numbers, firsts)
    return (cues.take(firsts[:n_distinct]), numbers) if n_distinct < len(cues) else (cues, None)
