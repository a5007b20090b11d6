"""The rules behind `supersets`, `subsets` and `within`."""

from dataclasses import dataclass

from assocmem.core.rules import Cost, Rule


@dataclass(frozen=True)
class Screen(Rule):
    """A filter on extra or missing features. What passes is ordered by Hamming distance."""

    filter: Cost
    if_no_hits: str

    @property
    def cost(self) -> Cost:
        return self.filter

    @property
    def advice(self) -> str:
        return self.if_no_hits


SUPERSETS = Screen(
    Cost(max_extra=0),
    "No pattern has all of the cue's features; a search with Tversky(1, 0) gives those with the most",
)
SUBSETS = Screen(
    Cost(max_missing=0),
    "No pattern lies wholly in the cue; a search with Tversky(0, 1) gives those that nearly do",
)
WITHIN = Screen(
    Cost(), "No pattern is that near; try a larger radius, or a search with Hamming for the nearest"
)
