"""How large a case is computed exactly."""

from dataclasses import dataclass
from typing import NamedTuple

MAX_FEATURES = 1_000_000

# Work is counted in cells: one pair (extra, missing) of a target or a rival, scored and sorted.
MAX_WORK = 150_000_000

# What NumPy's overhead for one small array operation is worth, in cells.
CALL_WORK = 30


class Focus(NamedTuple):
    """The numbers of patterns at which the error is wanted, and the absolute error that will do."""

    fewest: int
    most: int
    tolerance: float


@dataclass(frozen=True)
class Effort:
    """Cases with a chance below `floor` may be skipped, and more work than `limit` is refused.

    `goal` says which part of the error curve is wanted: a focus, or the place where it crosses an error.
    """

    floor: float
    limit: float
    goal: Focus | float | None = None


class TooLargeError(ValueError):
    """The exact figure would take too long, so only simulation can give it."""

    def __init__(self, reason: str = "this case is too large to compute exactly") -> None:
        super().__init__(reason)

    def __str__(self) -> str:
        return f"{self.args[0]}; estimate it with am.simulate, or `assocmem simulate`"


def check_work(work: float, limit: float = MAX_WORK) -> None:
    """Refuse a job before it starts."""
    if work > limit:
        raise TooLargeError
