"""How messages quote, list and count things."""

import re
from collections.abc import Iterable
from enum import StrEnum

# Control characters, Unicode's line breaks, and the marks that reverse the direction of text.
_CONTROLS = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
_UNPRINTABLE = re.compile(f"[{_CONTROLS}\t\r\n]")
_UNPRINTABLE_IN_LINES = re.compile(f"[{_CONTROLS}]|\r(?!\n)")
# Enough to recognise a text by, and little enough to leave a message on one line.
_MAX_QUOTED = 60


class Word(StrEnum):
    """An enumeration whose members print as plain text, in arrays and lists too."""

    def __repr__(self) -> str:
        return repr(self.value)


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Spell out control characters, so that a terminal shows users' text and does not obey it.

    With `keep_lines`, tabs and line ends stay as they are.
    """
    unprintable = _UNPRINTABLE_IN_LINES if keep_lines else _UNPRINTABLE
    return unprintable.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(text: str) -> str:
    """Return a user's text for a message: in quotes, and shortened if it is long."""
    return f'"{text}"' if len(text) <= _MAX_QUOTED else f'"{text[: _MAX_QUOTED - 3]}..."'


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
