"""Patterns that are written as one word each: bits, hex digits, a 64-bit hash, letters, or a bit vector.

Hex digits are read as in FPS files: two digits a byte, and the lowest bit of each byte first. A hash is read
as its 16 hex digits would be, so the two spellings of one hash are the same pattern.
"""

import re
import sys
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.bits import PackedBits
from assocmem.core.messages import counted, quoted

HASH_BITS = 64
_MOST_HASH_DIGITS = len(str(2**HASH_BITS))
# Fewer hex digits than these bits take are too often a word or a decimal number.
_FEWEST_SURE_HEX_BITS = 32
_HEX_BYTES = re.compile(r"(?:[0-9a-fA-F]{2})++")
_HEX_NUMBER = re.compile(r"0[xX][0-9a-fA-F]+")
_BIT_FILLERS = str.maketrans("", "", " ,;[]\n")
# How NumPy and Python print the bits of a vector of floats or truth values.
_BIT_SPELLINGS = {"True": "1", "False": "0", ".0": "", ". ": " ", ".\n": " ", ".,": ",", ".]": "]"}
# What stands in a sequence where no letter was read.
_GAPS = frozenset(".?-_ ")


class WordError(ValueError):
    """One of several words is wrong. `row` says which."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(f"row {row}: {cause}")
        self.row, self.cause = row, cause


def is_hex(words: Sequence[str]) -> bool:
    """Say whether words are hex digits of one length that cannot be decimal, or numbers such as 0x1f."""
    if all(map(_HEX_NUMBER.fullmatch, words)):
        return n_hex_bits_in(words) >= _FEWEST_SURE_HEX_BITS
    is_alike = len(set(map(len, words))) == 1 and all(map(_HEX_BYTES.fullmatch, words))
    # A sparse fingerprint may well have no letter, but it is longer than any number.
    may_be_numbers = len(words[0]) <= _MOST_HASH_DIGITS and all(map(str.isdecimal, words))
    are_bits = all(set(word) <= {"0", "1"} for word in words)
    return is_alike and 4 * len(words[0]) >= _FEWEST_SURE_HEX_BITS and not (may_be_numbers or are_bits)


def is_hex_of(words: Sequence[str], width: int) -> bool:
    """Say whether words are the hex digits of patterns of this width, and neither bits nor one's number."""
    first = words[0]
    if _HEX_NUMBER.fullmatch(first):
        return True
    is_fitting = len(first) == 2 * -(-width // 8) and _HEX_BYTES.fullmatch(first) is not None
    is_a_column = first.isdecimal() and len(first) <= len(str(width))
    return is_fitting and not is_a_column and not all(set(word) <= {"0", "1"} for word in words)


def n_bits_in(word: str) -> int:
    return len(_bare_bits(word))


def _bare_bits(word: str) -> str:
    if word.startswith("[") and "..." not in word:
        for spelling, plain in _BIT_SPELLINGS.items():
            word = word.replace(spelling, plain)
    return word.translate(_BIT_FILLERS)


def n_hex_bits_in(words: Sequence[str]) -> int:
    """Return the width of hex words. Numbers such as 0x1f lack their leading zeros, so the longest tells."""
    if not _HEX_NUMBER.fullmatch(words[0]):
        return 4 * len(words[0])
    return 8 * -(-(max(map(len, words)) - len("0x")) // 2)


def bits_from_strings(words: Sequence[str], width: int, others: str) -> PackedBits:
    """Read strings of 0 and 1. `others` is what an error calls the patterns that fix the `width`."""
    digits = _digits_of(words)
    if digits.max(initial=0) > 1:
        words = list(map(_bare_bits, words))
        digits = _digits_of(words)
    if digits.max(initial=0) > 1:
        raise _wrong_character(words, "[^01]", "only 0 and 1")
    _check_width(words, 1, width, others)
    return PackedBits.from_array(digits.reshape(len(words), width))


def _digits_of(words: Sequence[str]) -> NDArray[np.uint8]:
    return np.frombuffer("".join(words).encode(), np.uint8) - np.uint8(ord("0"))


def bits_from_hex(words: Sequence[str], width: int, others: str) -> PackedBits:
    """Read hex digits. The bits of the last byte that lie past `width` must be 0."""
    joined, n_bytes = "".join(words), -(-width // 8)
    if "x" in joined or "X" in joined:
        words = [word[2:].zfill(2 * n_bytes) if word[:2] in ("0x", "0X") else word for word in words]
        joined = "".join(words)
    if re.search("[^0-9a-fA-F]", joined):
        raise _wrong_character(words, "[^0-9a-fA-F]", "hex digits")
    if words and len(words[0]) % 2:
        raise WordError(0, f"expected two hex digits for each byte, got {quoted(words[0])}")
    _check_width(words, 4, 8 * n_bytes, others)
    rows = np.frombuffer(bytes.fromhex(joined), np.uint8).reshape(len(words), n_bytes)
    if width % 8 and len(wrong := np.flatnonzero(rows[:, -1] >> width % 8)):
        raise WordError(int(wrong[0]), f"a bit past the {width:,} of {others} is set")
    return PackedBits.from_bytes(rows, width)


def bits_from_hashes(hashes: ArrayLike) -> PackedBits:
    """Take 64-bit numbers, one or a row of several for each pattern. A negative one is read by its bits."""
    # NumPy would make floats of Python's numbers, if some lie above 2**63 and some below.
    numbers = np.atleast_1d(hashes if hasattr(hashes, "dtype") else np.array(hashes, object))
    if numbers.dtype == object and all(isinstance(number, Integral) for number in numbers.flat):
        if wide := [number for number in numbers.flat if not _fits_a_hash(int(number))]:
            raise ValueError(f"expected hashes of 64 bits, got {wide[0]}")
        numbers = np.array([int(number) % 2**HASH_BITS for number in numbers.flat], np.uint64).reshape(
            numbers.shape
        )
    if numbers.dtype.kind not in "iu" or numbers.ndim > 2:
        raise TypeError(
            f"hashes must be a list or a table of whole numbers, got {numbers.dtype} of shape {numbers.shape}"
        )
    words = (numbers[:, None] if numbers.ndim == 1 else numbers).astype(np.uint64, order="C")
    return PackedBits(words.byteswap(), HASH_BITS * words.shape[1])


def _fits_a_hash(number: int) -> bool:
    return -(1 << HASH_BITS - 1) <= number < 1 << HASH_BITS


def bits_from_decimal_hashes(words: Sequence[str]) -> PackedBits:
    """Read 64-bit numbers, signed or not, from their decimal digits."""
    numbers = []
    for row, word in enumerate(words):
        is_number = len(word) <= _MOST_HASH_DIGITS and word.removeprefix("-").isdecimal()
        if not is_number or not _fits_a_hash(int(word)):
            raise WordError(row, f"expected a whole number of 64 bits, got {quoted(word)}")
        numbers.append(int(word) % 2**HASH_BITS)
    return bits_from_hashes(np.array(numbers, np.uint64))


def letter_features(word: str) -> list[str]:
    """Return a feature for each position and letter, as for the rounds of a sequencing run.

    >>> letter_features("ac.T")
    ['r0A', 'r1C', 'r3T']
    """
    return [f"r{position}{letter}" for position, letter in enumerate(word.upper()) if letter not in _GAPS]


def is_bit_vector(value: object) -> bool:
    """Tell RDKit's ExplicitBitVect, without importing RDKit."""
    return hasattr(value, "GetNumBits") and hasattr(value, "ToBitString")


def bits_from_vectors(vectors: Sequence[Any]) -> PackedBits:
    """Take RDKit bit vectors of one length through their bytes."""
    for row, vector in enumerate(vectors):
        if type(vector).__name__ != "ExplicitBitVect":
            raise WordError(row, f"expected an ExplicitBitVect, got {vector!r:.60}")
        if len(vector) != len(vectors[0]):
            raise WordError(row, f"got {counted(len(vector), 'bit')}, but row 0 has {len(vectors[0]):,}")
    # Whoever holds such a vector has imported its module.
    to_bytes = sys.modules[type(vectors[0]).__module__].BitVectToBinaryText
    rows = np.frombuffer(b"".join(map(to_bytes, vectors)), np.uint8).reshape(len(vectors), -1)
    return PackedBits.from_bytes(rows, len(vectors[0]))


def _wrong_character(words: Sequence[str], wrong: str, expected: str) -> WordError:
    row, found = next((row, found) for row, word in enumerate(words) if (found := re.search(wrong, word)))
    return WordError(row, f"expected {expected}, got {quoted(found[0])} in {quoted(words[row])}")


def _check_width(words: Sequence[str], bits_each: int, width: int, others: str) -> None:
    if set(map(len, words)) - {width // bits_each}:
        row = next(row for row, word in enumerate(words) if bits_each * len(word) != width)
        raise WordError(
            row, f"got {counted(bits_each * len(words[row]), 'bit')}, but {others} have {width:,}"
        )
