"""What the tests of the weighted rules share."""

import numpy as np

import assocmem as am
from assocmem.inputs.convert import as_patterns
from assocmem.memory.memory import memory_of
from assocmem.memory.stored.segments import Contents, Segment


def in_segments(patterns, rng):
    """A memory of up to three segments, with some rows removed. Also return the rows that are left."""
    patterns = as_patterns(patterns)
    parts = [patterns[rows] for rows in np.array_split(np.arange(len(patterns)), 3) if len(rows)]
    blocks = [am.Memory(part).contents.segments[0].block for part in parts]
    is_kept = rng.random(len(patterns)) > 0.1
    segments = tuple(map(Segment, blocks, np.array_split(~is_kept, 3)))
    contents = Contents(segments, patterns.vocabulary, schema=patterns.schema)
    return memory_of(contents), np.flatnonzero(is_kept)


def assert_ranked(hits, best, scores, ids, k, min_score):
    """Compare a search and a recall with scores of shape (n_cues, n_patterns), which are -inf if excluded."""
    for cue, exact in enumerate(scores):
        row = exact.round(7)
        order = np.argsort(-row, kind="stable")
        order = order[row[order] >= (-1e300 if min_score is None else min_score)][:k]
        is_tied = (row[order, None] == row).sum(axis=1) > 1
        assert hits[cue].ids.tolist() == ids[order].tolist()
        assert (hits[cue].status == "tied").tolist() == is_tied.tolist()
        np.testing.assert_allclose(hits[cue].score, exact[order], rtol=0, atol=1e-6)
        assert (best.ids[cue], best.is_tied[cue]) == (
            (ids[order[0]], is_tied[0]) if len(order) else (None, False)
        )


def share_found(patterns, cues, sources):
    """Return the share of the cues that are `found` by a memory from which their own pattern was removed."""
    n_found = 0
    for source in np.unique(sources):
        memory = am.Memory(patterns)
        memory.remove(memory.ids[source : source + 1])
        n_found += np.count_nonzero(memory.recall(cues[np.flatnonzero(sources == source)]).status == "found")
    return n_found / len(sources)
