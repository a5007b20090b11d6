"""What the user knows about a table, and how bold a repair may be."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from os import PathLike

from assocmem.core.messages import Word, listed, quoted

Bound = float | Decimal | Fraction | None

DEFAULT_BUDGET = 20.0


class Apply(Word):
    """Which repairs are made. The others are proposed."""

    SAFE = "safe"
    """Those with overwhelming evidence."""
    ALL = "all"
    """Also each one that is likelier than all its alternatives together."""
    NONE = "none"
    """None."""


@dataclass(frozen=True)
class RepairOptions:
    """The options of `assocmem.repair`, which explains them. `origin` names the constraints in messages."""

    constraints: str | Iterable[str] | None = None
    apply: str = Apply.SAFE
    pinned: str | Iterable[str] = ()
    bounds: Mapping[str, tuple[Bound, Bound]] | None = None
    weights: Mapping[str, float] | None = None
    missing: str | float | Iterable[str | float] = ()
    exact: bool = False
    budget: float = DEFAULT_BUDGET
    origin: str = "constraints"
    codes: frozenset[str] = field(init=False)
    """The `missing` codes as text."""

    @property
    def pinned_names(self) -> list[str]:
        """The pinned columns, however they were given."""
        return [self.pinned] if isinstance(self.pinned, str) else list(map(str, self.pinned))

    def __post_init__(self) -> None:
        if isinstance(self.constraints, PathLike):
            raise TypeError("constraints takes the rules themselves; pass the file's .read_text()")
        if self.apply not in list(Apply):
            raise ValueError(f"apply must be one of {listed(list(Apply))}, got {self.apply!r}")
        if not self.budget >= 0:
            raise ValueError(f"the budget must be 0 or more seconds, got {self.budget}")
        for name, weight in (self.weights or {}).items():
            if not isinstance(weight, Real | Decimal) or not 0 < float(weight) < math.inf:
                raise ValueError(
                    f"the weight of {quoted(str(name))} must be a number above 0, got {weight!r}"
                )
        missing = self.missing
        codes = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
        object.__setattr__(self, "codes", frozenset(str(code).strip() for code in codes))
