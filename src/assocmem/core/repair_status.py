"""What became of a row that was checked against constraints."""

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import Word, tallied


class RepairStatus(Word):
    """The outcome for one row. Only a `repaired` row differs from how it came."""

    CLEAN = "clean"
    """The row satisfied every constraint and bound."""
    REPAIRED = "repaired"
    """The row was changed, and now satisfies them all."""
    PROPOSED = "proposed"
    """A repair is suggested, but the evidence falls short of making it."""
    AMBIGUOUS = "ambiguous"
    """A repair exists, but another may be as small."""
    FAILED = "failed"
    """No repair was found."""
    UNCHECKED = "unchecked"
    """No rule covers the row, or its blanks leave none to check."""


def tally_statuses(statuses: NDArray[np.object_]) -> str:
    """Return "38 clean, 2 repaired"."""
    return tallied((status, int(np.count_nonzero(statuses == status))) for status in RepairStatus)
