"""From cues to answers: align the cues, scan, and give each answer its status."""

import numpy as np
from numpy.typing import NDArray

from assocmem.binary.contents import Contents
from assocmem.binary.scanning import find_all, find_best
from assocmem.core.alignment import Aligned, align
from assocmem.core.bits import Bits, PackedBits, entries_of, starts_of
from assocmem.core.inputs import PatternsLike, as_patterns
from assocmem.core.limits import MAX_HITS
from assocmem.core.results import NONE, Hits, Query, Recalled
from assocmem.core.rules import Cost, Rule
from assocmem.kernels.repeats import number_cues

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


def recall(contents: Contents, query: Query, rule: Rule, n_threads: int | None) -> Recalled:
    cues, numbers = _distinct(query.aligned.bits)
    places = find_best(contents, cues, rule.cost, 1, n_threads).flatten(rule.chance_cost(contents.n_patterns))
    rows, matched, statuses = places if numbers is None else (values.take(numbers) for values in places)
    return Recalled(query, None, rows, matched, statuses, None, rule.advice)


def search(contents: Contents, query: Query, rule: Rule, k: int, n_threads: int | None) -> Hits:
    k = max(1, min(k, contents.n_patterns))
    if k * len(query.cues) > MAX_HITS:
        raise ValueError(
            f"{len(query.cues):,} cues with k={k:,} pass the limit of {MAX_HITS:,} hits in one call"
        )
    cues, numbers = _distinct(query.aligned.bits)
    places = find_best(contents, cues, rule.cost, k, n_threads).flatten(rule.chance_cost(contents.n_patterns))
    is_filled = places[2] != NONE
    starts, chosen = starts_of(is_filled.reshape(-1, k).sum(axis=1)), np.flatnonzero(is_filled)
    if numbers is not None:
        starts, entries = entries_of(starts, numbers)
        chosen = chosen[entries]
    rows, matched, statuses = (values[chosen] for values in places)
    return Hits(query, starts, rows, matched, statuses, None, rule.advice)


def screen(contents: Contents, query: Query, cost: Cost, limit: float, n_threads: int | None) -> Hits:
    """Return every pattern that costs at most `limit`, nearest first."""
    cues = query.aligned.bits
    counts, rows, distances = find_all(contents, cues, cost, limit, n_threads)
    cue_weights = np.repeat(cues.weights(), counts)
    if cost.max_extra == 0:
        matched = cue_weights
    else:
        matched = (contents.weights_at(rows) + cue_weights - distances) // 2
    return Hits(query, starts_of(counts), rows, matched, np.zeros(len(rows), np.uint8))


def _distinct(cues: Bits) -> tuple[Bits, Numbers | None]:
    """Return the cues without most repeats, and the place of each cue among those, if any were dropped."""
    if len(cues) < _MANY_CUES or not isinstance(cues, PackedBits):
        return cues, None
    table = np.zeros(1 << min(len(cues).bit_length() + 1, _MAX_TABLE_BITS), np.int32)
    numbers, firsts = np.empty(len(cues), np.int32), np.empty(len(cues), np.int32)
    n_distinct = number_cues(cues.words, table, numbers, firsts)
    return (cues.take(firsts[:n_distinct]), numbers) if n_distinct < len(cues) else (cues, None)
