"""How far an answer of a binary memory can be trusted, and the features behind it."""

from __future__ import annotations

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
    """The features behind one answer, as `explain` gives them. It prints as a few lines.

    Attributes
    ----------
    cue, id
        The ids of the cue and of the pattern, which is None if there is no answer.
    status : Status
    matched, missing, extra : tuples of feature names
        In both; in the pattern, and absent from the cue; in the cue only. A feature that was not tested is
        in none of them. For records, these are the names of columns.
    unknown : tuple of feature names
        Those of `extra` that the memory has never seen, often misspelt. They print as `not in the memory`.
    advice : str
        What to try, if there is no answer.
    details : tuple of str
        Further lines, from a rule that knows more than which features are shared.
    name : str
        The pattern's name, if it has one beside its id.
    next_test : feature name or None
        For a probability matrix: the untested feature that would best split the remaining candidates.

    Examples
    --------
    >>> memory = am.Memory({"flu": {"fever", "cough", "aches"}, "measles": {"rash", "spots", "itch"}})
    >>> print(memory.recall([{"fever", "aches", "limp"}]).explain(0))
    cue 0: flu (weak)
      matched: aches, fever
      missing: cough
      extra: limp
      not in the memory: limp
    """

    cue: Id
    id: Id | None
    status: Status
    matched: tuple[Feature, ...]
    missing: tuple[Feature, ...]
    extra: tuple[Feature, ...]
    unknown: tuple[Feature, ...]
    advice: str = ""
    details: tuple[str, ...] = ()
    name: str = ""
    next_test: Feature | None = None

    def __str__(self) -> str:
        pattern = f"{self.name}, {self.id}" if self.name else self.id
        answer = "no answer" if self.id is None else f"{pattern} ({self.status})"
        groups = {
            "matched": self.matched,
            "missing": self.missing,
            "extra": self.extra,
            "not in the memory": self.unknown,
        }
        # Names such as "Intellectual disability, mild" would run into each other.
        joint = "; " if any("," in str(name) for names in groups.values() for name in names) else ", "
        lines = [f"{group}: {joint.join(map(str, names))}" for group, names in groups.items() if names]
        lines += filter(None, [*self.details, self.advice])
        return "\n  ".join(map(printable, [f"cue {self.cue}: {answer}", *lines]))
