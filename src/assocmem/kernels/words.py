"""Find the words of a cue that its record contradicts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.grams import CHARACTER_BITS
from assocmem.kernels.jit import inlined, kernel
from assocmem.kernels.scan_layout import Records

# What is known of each cue: the characters of its words, and of those that the record has no trace of.
DISAGREEMENT = np.dtype([("n_characters", np.int64), ("n_lacked", np.int64), ("has_other_number", np.bool)])
# A word with a digit and at most so many characters is a model, a size or a house number.
LONGEST_MODEL_NUMBER = 4

# One error in the middle of a word this short changes all of its 3-grams, so its two ends are its trace.
_LONGEST_FRAGILE_WORD = 4
# A word has as many 3-grams as letters. Of those beyond the number that one error changes, a third must be
# in the record, since unrelated words often share an ending, as Palestinian and Indian do.
_GRAMS_AN_ERROR, _GRAMS_A_TRACE = 4, 3

Grams = tuple[NDArray[np.int64], NDArray[np.int32]]

_SPACE, _ZERO, _NINE = map(ord, " 09")


@inlined
def _find(values: NDArray[np.integer], value: int) -> int:
    """Return the place of a value among rising ones, or -1."""
    place, count = 0, len(values)
    while count > 1:
        half = count >> 1
        place += half * int(values[place + half] <= value)
        count -= half
    return place if count and values[place] == value else -1


@inlined
def _has_gram(grams: Grams, record: NDArray[np.int32], first: Any, second: Any, third: Any) -> bool:
    place = _find(grams[0], first | (second | third << CHARACTER_BITS) << CHARACTER_BITS)
    return place >= 0 and _find(record, grams[1][place]) >= 0


@kernel
def compare_words(
    characters: NDArray[np.uint32],
    grams: Grams,
    records: tuple[NDArray[np.int64], NDArray[np.int32]],
    is_filled: NDArray[np.bool],
    found: Records,
) -> None:
    """Compare one cell of each cue, which ends in a 0, with the features of that cue's record.

    `grams` are rising n-grams and their features. `is_filled` says which records have that cell, since a
    blank one contradicts nothing.
    """
    (starts, indices), cue, first = records, 0, 0
    has_plain_word = has_other_number = False
    for end in range(len(characters)):
        if characters[end] > _SPACE:
            continue
        record, has_digit = indices[starts[cue] : starts[cue + 1]], False
        for character in characters[first:end]:
            has_digit |= _ZERO <= character <= _NINE
        is_number = has_digit and end - first <= LONGEST_MODEL_NUMBER
        has_plain_word |= not has_digit and end > first
        n_shared, n_by_chance = 0, max(0, end - first - _GRAMS_AN_ERROR) // _GRAMS_A_TRACE
        for middle in range(first, end):
            before = np.int64(characters[middle - 1]) if middle > first else _SPACE
            after = np.int64(characters[middle + 1]) if middle + 1 < end else _SPACE
            n_shared += _has_gram(grams, record, before, np.int64(characters[middle]), after)
            if n_shared > n_by_chance and not is_number:
                break
        found[cue].n_characters += end - first
        # One letter alone may be an initial.
        is_lacked = n_shared < end - first if is_number else n_shared <= n_by_chance and end - first > 1
        if is_lacked and not is_number and end - first <= _LONGEST_FRAGILE_WORD:
            starts_alike = _has_gram(grams, record, _SPACE, np.int64(characters[first]), 0)
            is_lacked = not (
                starts_alike and _has_gram(grams, record, np.int64(characters[end - 1]), _SPACE, 0)
            )
        if is_lacked and is_filled[cue]:
            found[cue].n_lacked += end - first
            has_other_number |= is_number
        if characters[end] == 0:
            # A cell of numbers alone is a code or a date, and one that differs may well be mistyped.
            found[cue].has_other_number |= has_other_number and has_plain_word
            has_plain_word = has_other_number = False
            cue += 1
        first = end + 1
