"""Text as character n-grams, which survive typing errors."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.inputs.spelling import MISSING_MARKS
from assocmem.kernels.grams import CHARACTER_BITS, MAX_GRAMS_PER_CHARACTER, TABLE_FULL, number_grams

# What other programs write for an empty cell. Letter case counts, since Na and Null are also surnames.
BLANK_WORDS = MISSING_MARKS - {"-"}
# People put these inside codes, dates and names, or leave them out: PS-LX350, 1.5.1990, O'Neil.
_JOINERS = frozenset("-/.'\u2010\u2011\u2019\u02bc")
# Accents that people often cannot type. The marks of Indic scripts and of kana are letters, and stay.
_ACCENTS = range(0x300, 0x370)
_END = "\0"
# Few columns have more distinct grams than this. For those that do, the table grows.
_FIRST_CAPACITY, _GROWTH = 2**15, 8


class _Folding(dict[int, str]):
    """What each character becomes, worked out when it is first met."""

    def __missing__(self, code: int) -> str:
        plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        self[code] = "".join(map(_fold_plain, plain))
        return self[code]


def _fold_plain(character: str) -> str:
    category = unicodedata.category(character)
    if character in _JOINERS or ord(character) in _ACCENTS or category == "Cf":
        return ""
    if category == "Nd":
        return str(unicodedata.digit(character))
    # A symbol may be all that tells two cells apart, as in A+ and A, or C# and C.
    return character if category[0] in "LMNS" or character in ("#", _END) else " "


_FOLDING = _Folding()
_BYTE_FOLDING = bytes(ord(_FOLDING[code] or " ") if code < 128 else code for code in range(256))
_DROPPED_BYTES = bytes(code for code in range(128) if not _FOLDING[code])


def words_of(text: str) -> list[str]:
    """Return the words of a cell as they are compared: without letter case, accents or punctuation.

    >>> words_of("Müller-Weiß,  J.")
    ['mullerweiss', 'j']
    """
    return [] if text in BLANK_WORDS else text.replace(_END, " ").translate(_FOLDING).split()


class Grams(NamedTuple):
    """Text i has the grams `spellings[numbers[starts[i] : starts[i + 1]]]`, each once."""

    starts: NDArray[np.int64]
    numbers: NDArray[np.int32]
    spellings: list[str]
    wholes: list[str]
    """Each text's words, joined without spaces."""


def cut_grams(texts: Sequence[str]) -> Grams:
    """Return the 2- and 3-grams of the `words_of` each text, with a space at both ends of each word.

    >>> cut_grams(["Al"]).spellings
    [' a', 'al', ' al', 'l ', 'al ']
    """
    folded = _folded(texts)
    characters = _as_codes(folded)
    starts = np.empty(len(texts) + 1, np.int64)
    numbers = np.empty(MAX_GRAMS_PER_CHARACTER * len(characters), np.int32)
    capacity = min(_FIRST_CAPACITY, 1 << len(numbers).bit_length())
    while True:
        (grams, spare), table = np.empty((2, capacity), np.int64), np.full(2 * capacity, -1, np.int32)
        if (n_grams := number_grams(characters, table, grams, spare, starts, numbers)) != TABLE_FULL:
            break
        capacity *= _GROWTH
    codes = grams[:n_grams, None] >> CHARACTER_BITS * np.arange(3) & (1 << CHARACTER_BITS) - 1
    spellings = codes.astype(np.uint32).view("U3").ravel().tolist()
    return Grams(starts, numbers[: starts[-1]], spellings, folded.replace(" ", "").split(_END)[:-1])


def folded_characters(texts: Sequence[str]) -> NDArray[np.uint32]:
    """Return the words of all the texts as code points. Spaces part the words, and each text ends in a 0."""
    return _as_codes(_folded(texts))


def _folded(texts: Sequence[str]) -> str:
    # Bytes are translated many times faster than other text, and folding twice changes nothing.
    plain = [
        text if text.isascii() and _END not in text and text not in BLANK_WORDS else " ".join(words_of(text))
        for text in texts
    ]
    joined = _END.join([*plain, ""])
    return joined.encode().translate(_BYTE_FOLDING, _DROPPED_BYTES).decode()


def _as_codes(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)
