"""How far an answer of a binary memory can be trusted, and the features behind it."""

from dataclasses import dataclass

from assocmem.core.messages import Word, printable
from assocmem.core.names import Feature, Id


class Status(Word):
    """How far an answer can be trusted. Each member equals its text.

    Examples
    --------
    >>> am.Memory(["1100", "0011"]).recall("1100").status[0] == am.Status.FOUND == "found"
    True
    """

    FOUND = "found"
    """You can act on the answer: it is clearly better than chance and than every rival."""
    TIED = "tied"
    """Another pattern is just as good. The one that was stored first comes first."""
    WEAK = "weak"
    """The answer is only a guess: it could be chance, or a rival is close."""
    NONE = "none"
    """No pattern qualifies."""


# Arrays hold a status as its place in the enumeration.
FOUND, TIED, WEAK, NONE = range(len(Status))


@dataclass(frozen=True)
class Explanation:
    """The features behind one answer. `unknown` are those of `extra` that the memory has never seen."""

    cue: Id
    id: Id | None
    status: Status
    matched: tuple[Feature, ...]
    missing: tuple[Feature, ...]
    extra: tuple[Feature, ...]
    unknown: tuple[Feature, ...]
    advice: str = ""
    details: tuple[str, ...] = ()
    """Further lines, from a rule that knows more than which features are shared."""
    name: str = ""
    """The pattern's name, if it has one beside its id."""
    next_test: Feature | None = None
    """For a probability matrix: the unknown feature that would best split the remaining candidates."""

    def __str__(self) -> str:
        pattern = f"{self.name}, {self.id}" if self.name else self.id
        answer = "no answer" if self.id is None else f"{pattern} ({self.status})"
        groups = {
            "matched": self.matched,
            "missing": self.missing,
            "extra": self.extra,
            "unknown": self.unknown,
        }
        # Names such as "Intellectual disability, mild" would run into each other.
        joint = "; " if any("," in str(name) for names in groups.values() for name in names) else ", "
        lines = [f"{group}: {joint.join(map(str, names))}" for group, names in groups.items() if names]
        lines += filter(None, [*self.details, self.advice])
        return "\n  ".join(map(printable, [f"cue {self.cue}: {answer}", *lines]))
