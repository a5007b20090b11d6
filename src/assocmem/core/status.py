"""What became of a row that was checked against constraints."""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import Word, tallied


class RepairStatus(Word):
    """The outcome for one row. An `ambiguous` or `failed` row is left as it came."""

    CLEAN = "clean"
    """The row satisfied every constraint and bound."""
    REPAIRED = "repaired"
    """The row was changed, and now satisfies them all."""
    AMBIGUOUS = "ambiguous"
    """A repair exists, but another may be as small."""
    FAILED = "failed"
    """No repair was found."""


def tally_statuses(statuses: NDArray[np.object_]) -> str:
    """Return "38 clean, 2 repaired"."""
    return tallied((status, int(np.count_nonzero(statuses == status))) for status in RepairStatus)
