"""What became of a row that was checked against constraints."""

from enum import StrEnum


class RepairStatus(StrEnum):
    """The outcome for one row. An `ambiguous` or `failed` row is left as it came."""

    clean = "clean"
    """The row satisfied every constraint and bound."""
    repaired = "repaired"
    """The row was changed, and now satisfies them all."""
    ambiguous = "ambiguous"
    """A repair exists, but another may be as small."""
    failed = "failed"
    """No repair was found."""
