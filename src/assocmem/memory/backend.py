"""The k best patterns of each cue. Lists from different threads, segments or machines merge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits
from assocmem.kernels.scan_layout import ANY_COST, ENTRY, NO_ROW, Records
from assocmem.kernels.scan_results import clear_heaps, judge, sort_heaps


def empty_heaps(n_cues: int, k: int, limit: float = ANY_COST) -> Records:
    """Return heaps for `kernels.scan_results.offer`, which take patterns that cost at most `limit`."""
    heaps = np.empty((n_cues, k + 1), ENTRY)
    clear_heaps(heaps, limit)
    return heaps


@dataclass(slots=True, eq=False)
class TopK:
    """Records (cost, row, matched) of shape (n_cues, k + 1), by cost and then by row.

    A place that no pattern fills has the row NO_ROW. The last record holds only a cost, which equals that of
    the kth pattern exactly if a pattern that was left out ties with it.
    """

    entries: Records

    @classmethod
    def from_heaps(cls, heaps: Records) -> Self:
        if heaps.shape[1] > 2:
            sort_heaps(heaps)
        return cls(heaps)

    @classmethod
    def from_parts(cls, parts: Sequence["TopK"]) -> Self:
        """Merge lists of the same cues and the same k over different patterns."""
        n_places = parts[0].entries.shape[1]
        entries = np.concatenate(
            [part.entries[:, :-1] for part in parts] + [parts[0].entries[:, -1:]], axis=1
        )
        entries["cost"][entries["row"] == NO_ROW] = np.inf
        entries["cost"][:, -1] = np.inf
        order = np.lexsort((entries["row"], entries["cost"]))[:, :n_places]
        merged = np.take_along_axis(entries, order, axis=1)
        for part in parts:
            np.minimum(merged["cost"][:, -1], part.entries["cost"][:, -1], out=merged["cost"][:, -1])
        merged["row"][:, -1] = NO_ROW
        return cls(np.ascontiguousarray(merged))

    @property
    def k(self) -> int:
        return int(self.entries.shape[1]) - 1

    def flatten(self, chance_cost: float) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint8]]:
        """Return the row, the overlap and the status code of each of the n_cues * k places."""
        size = self.entries.size - len(self.entries)
        rows, matched, statuses = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.uint8)
        judge(self.entries, chance_cost, rows, matched, statuses)
        return rows, matched, statuses


class Places(NamedTuple):
    """The n_cues * k places of a `TopK`, judged. The fields are in the order that `Answers` takes them."""

    rows: NDArray[np.int64]
    overlaps: NDArray[np.int64]
    status_codes: NDArray[np.uint8]
    confidences: NDArray[np.float64] | None = None
    none_confidences: NDArray[np.float64] | None = None

    def take(self, chosen: NDArray[np.int32] | NDArray[np.int64]) -> "Places":
        return Places._make(None if values is None else values.take(chosen) for values in self)


# Takes cues and k, and returns their best patterns in a whole memory, wherever it is scanned.
Find = Callable[[Bits, int], TopK]
