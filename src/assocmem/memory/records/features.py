"""The features of records, and the cells that some of them spell out.

For column 2, say, the features are named thus. Saved memories hold these names, so they never change.

    2:ann    an n-gram in that column            *:ann    the same n-gram in any column
    2~1:407  window 407 of level 1 of a number   *#34     the number 34 in any column
    !2:ann   the whole value of a cell, folded
    =2:Ann   a stored cell, as it was given

Cells are features so that they are saved, merged and erased with their record. No cue has them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count, filterfalse
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits, starts_of
from assocmem.core.names import Feature, Vocabulary
from assocmem.inputs.cells import Coded
from assocmem.inputs.typed import as_text
from assocmem.kernels.grams import CHARACTER_BITS, gather_features, split_pairs
from assocmem.memory.records.columns import Column
from assocmem.memory.records.numbers import LEVELS, Floats, read_numbers
from assocmem.memory.records.text import cut_grams
from assocmem.memory.stored.prepared import prepared_once

_CELL, _POOLED, _WHOLE = "=", "*", "!"
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,8})(?:[.,][0-9]{1,15})?")
# So many characters of a name hold a 3-gram of any column, or the place of a column.
_HEAD = 6
# The code of a feature. That of an n-gram of any column is its characters, and so is not negative. That of
# a whole value is _FIRST_WHOLE less its column.
_OTHER_CODE, _CELL_CODE, _FIRST_WHOLE = -1, -2, -3
# Features are sorted about this many at a time, which keeps them in the cache.
_CHUNK_PAIRS = 2**17


class Part(NamedTuple):
    """Some features of each distinct value of a column: `names[numbers[starts[i] : starts[i + 1]]]`."""

    starts: NDArray[np.int64]
    numbers: NDArray[np.int32]
    names: list[str]


class Encoder:
    """Gathers the features of some records, column by column. Those of a `vocabulary` keep their numbers."""

    def __init__(self, n_rows: int, vocabulary: Vocabulary) -> None:
        self._n_rows, self._vocabulary = n_rows, vocabulary
        self.new_names: list[str] = []
        """The features that the vocabulary lacks, which follow its own."""
        self._new_pooled: dict[str, int] = {}
        """The new features that may come again."""
        self._arrays: list[
            tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int32], NDArray[np.int32]]
        ] = []

    def add(self, cells: Coded, parts: Iterable[Part]) -> None:
        codes = cells.codes.astype(np.int32)
        for starts, numbers, names in parts:
            self._arrays.append((codes, starts, numbers, self._number(names)))

    def bits(self) -> SparseBits:
        sizes = np.zeros(self._n_rows, np.int64)
        for codes, starts, *_ in self._arrays:
            sizes += np.diff(starts)[codes]
        ends = starts_of(sizes)
        indices, weights = np.empty(ends[-1], np.int32), np.zeros(self._n_rows, np.int64)
        n_features = len(self._vocabulary) + len(self.new_names)
        # A row and a feature share 32 bits, as such pairs sort twice as fast as those of 64.
        n_bits, first, n_ones = n_features.bit_length(), 0, 0
        while first < self._n_rows:
            end = int(ends.searchsorted(ends[first] + _CHUNK_PAIRS, side="right")) - 1
            end = max(first + 1, min(end, first + 2 ** (32 - n_bits)))
            pairs, n_pairs = np.empty(ends[end] - ends[first], np.uint32), 0
            for codes, starts, numbers, features in self._arrays:
                n_pairs += gather_features(
                    codes[first:end], starts, numbers, features, n_bits, pairs[n_pairs:]
                )
            pairs.sort()
            n_ones += split_pairs(pairs, n_bits, weights[first:end], indices[n_ones:])
            first = end
        indices.resize(n_ones, refcheck=False)
        return SparseBits(starts_of(weights), indices, n_features)

    def _number(self, names: list[str]) -> NDArray[np.int32]:
        """Return the column of each name. Python's loops are kept out, as there are many."""
        vocabulary, pooled = self._vocabulary, self._new_pooled
        columns = vocabulary.columns_of(names) if len(vocabulary) else np.full(len(names), -1, np.int32)
        is_new, first = columns < 0, len(vocabulary) + len(self.new_names)
        others = list(compress(names, is_new.tobytes()))
        if others and others[0].startswith((_POOLED, _WHOLE)):
            unseen = dict.fromkeys(filterfalse(pooled.__contains__, others))
            pooled.update(zip(unseen, count(first)))
            columns[is_new] = np.fromiter(map(pooled.__getitem__, others), np.int32, len(others))
            self.new_names += unseen
        else:  # no other part has these names
            columns[is_new] = np.arange(first, first + len(others))
            self.new_names += others
        return columns


def parts_of(place: int, column: Column, texts: list[str], mark: str | None) -> Iterator[Part]:
    """Yield the features by which the distinct values of a column are compared."""
    if column.scale is not None:
        numbers = read_numbers(texts, mark)
        is_number = ~np.isnan(numbers)
        for level in range(len(LEVELS)):
            windows = column.scale.windows(numbers[is_number], level)
            distinct, ranks = np.unique(windows.ravel(), return_inverse=True)
            names = [f"{place}~{level}:{window}" for window in distinct.tolist()]
            yield Part(starts_of(is_number * windows.shape[1]), ranks.astype(np.int32), names)
        if not column.is_spelled:
            yield _pooled_numbers(numbers)
        exact = list(map(as_text, numbers.tolist()))
        spellings = exact if column.is_spelled else [""] * len(texts)
        texts = [new if flag else old for old, new, flag in zip(texts, spellings, is_number, strict=True)]
    starts, places, grams, wholes = cut_grams(texts)
    if column.scale is not None:
        wholes = [number or whole for number, whole in zip(exact, wholes, strict=True)]
    yield _spelled_out(f"{_WHOLE}{place}:", wholes)
    for prefix in f"{place}:", f"{_POOLED}:":
        yield Part(starts, places, [prefix + gram for gram in grams])


def free_parts(texts: list[str]) -> Iterator[Part]:
    """Yield the features of cues' text that belongs to no one column."""
    starts, places, grams, _ = cut_grams(texts)
    yield Part(starts, places, [f"{_POOLED}:{gram}" for gram in grams])
    words = [text.replace(", ", " ").split() for text in texts]
    part = stray_numbers(list(chain.from_iterable(words)))
    yield part._replace(starts=part.starts[starts_of(np.array(list(map(len, words)), np.int64))])


def stray_numbers(texts: list[str]) -> Part:
    """Return a feature for each text that is a plain number, as it may belong in a column of numbers."""
    numbers = np.full(len(texts), np.nan)
    # Letters sort after digits, so one comparison rules out most texts.
    rows = [row for row, text in enumerate(texts) if text < ":" and _PLAIN_NUMBER.fullmatch(text)]
    numbers[rows] = read_numbers([texts[row] for row in rows])
    return _pooled_numbers(numbers)


def cell_part(place: int, texts: list[str]) -> Part:
    """Return the feature that spells out each stored value."""
    return _spelled_out(f"{_CELL}{place}:", texts)


class FeatureKinds(NamedTuple):
    """What the names of a memory's features say about them."""

    whole_places: NDArray[np.int32]
    """For each feature, the column whose whole value it is, or -1."""
    grams: tuple[NDArray[np.int64], NDArray[np.int32]]
    """The n-grams of any column as numbers, rising, and the feature of each."""
    is_cell: NDArray[np.bool]
    """For each feature, and last for any that the memory lacks, whether it spells out a stored cell."""


@prepared_once
def kinds_of(vocabulary: Vocabulary) -> FeatureKinds:
    codes = vocabulary.numbers_from(_codes_of)
    features = np.flatnonzero(codes >= 0)
    features = features[np.argsort(codes[features])]
    places = np.maximum(_FIRST_WHOLE - codes, -1).astype(np.int32)
    return FeatureKinds(
        places, (codes[features], features.astype(np.int32)), np.append(codes == _CELL_CODE, False)
    )


def _codes_of(names: Sequence[Feature]) -> NDArray[np.int64]:
    heads = np.array(names, f"U{_HEAD}").view(np.uint32).reshape(-1, _HEAD)
    codes = np.where(heads[:, 0] == ord(_CELL), _CELL_CODE, _OTHER_CODE)
    wholes = np.flatnonzero(heads[:, 0] == ord(_WHOLE))
    places, is_digit = np.zeros(len(wholes), np.int32), np.ones(len(wholes), np.bool)
    for characters in heads[wholes, 1:].T.astype(np.int32):
        is_digit &= characters != ord(":")
        places = np.where(is_digit, 10 * places + characters - ord("0"), places)
    codes[wholes] = _FIRST_WHOLE - places
    grams = np.flatnonzero((heads[:, 0] == ord(_POOLED)) & (heads[:, 1] == ord(":")))
    codes[grams] = (heads[grams, 2:5].astype(np.int64) << CHARACTER_BITS * np.arange(3)).sum(axis=1)
    return codes


def cells_of(bits: Bits, vocabulary: Vocabulary, n_places: int) -> list[list[str]]:
    """Return the text of each column in each row."""
    listed, names = bits.to_sparse(), vocabulary.names
    ones = np.flatnonzero(kinds_of(vocabulary).is_cell.take(listed.indices, mode="clip"))
    rows = listed.starts.searchsorted(ones, side="right") - 1
    cells = [[""] * len(listed) for _ in range(n_places)]
    for row, feature in zip(rows.tolist(), listed.indices[ones].tolist(), strict=True):
        place, _, text = str(names[feature]).partition(":")
        cells[int(place[1:])][row] = text
    return cells


def _pooled_numbers(numbers: Floats) -> Part:
    is_number = ~np.isnan(numbers)
    return _one_each(
        is_number, [f"{_POOLED}#{as_text(number)}" for number in compress(numbers.tolist(), is_number)]
    )


def _spelled_out(prefix: str, texts: list[str]) -> Part:
    is_filled = np.fromiter(map(bool, texts), np.bool, len(texts))
    return _one_each(is_filled, [prefix + text for text in texts if text])


def _one_each(is_named: NDArray[np.bool], names: list[str]) -> Part:
    return Part(starts_of(is_named.view(np.uint8)), np.arange(len(names), dtype=np.int32), names)
