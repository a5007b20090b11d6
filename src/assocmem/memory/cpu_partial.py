"""Drive the scan for cues with unknown features, over segments, groups of cues and threads."""

import numpy as np

from assocmem.core.bits import Bits, PackedBits, frozen
from assocmem.core.threads import run_chunks
from assocmem.inputs.cues import Cues, count_known, count_stored, take_cues
from assocmem.kernels.scan_partial import scan_listed_rows, scan_packed_rows
from assocmem.memory.backend import Counts, Search, TopK, empty_heaps
from assocmem.memory.cpu_indexed import as_terms
from assocmem.memory.postings import posting_lists
from assocmem.memory.segments import Contents

# One call compares about this many pairs of a cue and a pattern, which takes some 50 ms.
_PAIRS_PER_CALL = 2**22


def find_best_partial(contents: Contents, cues: Cues, search: Search, k: int) -> TopK:
    """Return each cue's `k` patterns of least cost, counting only the features that the cue knows."""
    heaps, terms = empty_heaps(len(cues), k, search.limit), as_terms(search.rule.cost, search.margin)
    weights = cues.bits.weights()
    sizes = np.column_stack(
        [weights, count_known(cues), weights - count_stored(cues.bits, len(cues.vocabulary))]
    )

    def scan(number: int) -> None:
        block, place = (
            contents.segments[number].block,
            (search.excluded_rows(contents, number), contents.first_rows[number]),
        )
        bits = block.bits

        def scan_packed(group: slice) -> None:
            assert isinstance(bits, PackedBits)
            chunk, n_words = take_cues(cues, group), bits.words.shape[1]
            present, others = _words(chunk.bits, n_words), _words(_others(chunk), n_words)
            known = ~others if cues.absent is None else present | others
            words = frozen(np.asarray(bits.words).view(np.int64))
            scan_packed_rows(words, *place, present, known, sizes[group], terms, heaps[group])

        def scan_listed(group: slice) -> None:
            chunk = take_cues(cues, group)
            present, others = chunk.bits.to_sparse(), _others(chunk).to_sparse()
            lists, weights = posting_lists(block)[:2], bits.weights()
            listed = (present.starts, present.indices), (others.starts, others.indices)
            scan_listed_rows(
                lists, weights, *place, *listed, cues.absent is not None, sizes[group], terms, heaps[group]
            )

        work = scan_packed if isinstance(bits, PackedBits) else scan_listed
        run_chunks(work, len(cues), max(1, _PAIRS_PER_CALL // block.n_rows), search.n_threads)

    for number in search.segment_numbers(contents):
        scan(number)
    return TopK.from_heaps(heaps)


def _others(cues: Cues) -> Bits:
    """Return the features that the cues list beside the present ones: the absent ones, or the unknown."""
    others = cues.unknown if cues.absent is None else cues.absent
    assert others is not None
    return others


def _words(bits: Bits, n_words: int) -> Counts:
    """Return the first words of each row. A segment may be narrower than the memory."""
    return np.array(bits.to_packed().words[:, :n_words]).view(np.int64)
