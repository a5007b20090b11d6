"""How messages quote, list and count things."""

from collections.abc import Iterable
from enum import StrEnum


class Word(StrEnum):
    """An enumeration whose members print as plain text, in arrays and lists too."""

    def __repr__(self) -> str:
        return repr(self.value)


def quoted(text: str) -> str:
    """Return a user's text for a message: in quotes, and shortened if it is long."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def listed(names: list[str], most: int = 5) -> str:
    """Return the first few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def counted(count: int, noun: str) -> str:
    """Return "1 cue" or "2,500 cues"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tallied(counts: Iterable[tuple[str, int]]) -> str:
    """Return "3 found, 1 tied". A status that never occurs is left out."""
    return ", ".join(f"{count:,} {status}" for status, count in counts if count)
