"""Bring the names in cues into line with a store's, as people mean them, and keep count of the misfits."""

import difflib
import logging
import re
from collections.abc import Sequence

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.messages import counted, listed, quoted
from assocmem.core.names import Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.files.items import MARKS, Speller, best_separator, split_items

logger = logging.getLogger("assocmem.files")

# "0,1" may name two features, but a third such name would be a repeat.
_BITS = re.compile(r"[01]{2,}|\[?[01](?:[ ,;]+[01]){2,}\]?")


def typed_cues(texts: Sequence[str], store: Vocabulary) -> Patterns:
    """Return cues that were typed as "a,b" or as bit strings. Each has its own text as its id."""
    knows = Speller(store).knows
    sets: list[Sequence[str | int]] = []
    for text in map(str.strip, texts):
        if knows(text):
            sets.append([text])
        elif _BITS.fullmatch(text):
            digits = re.findall("[01]", text)
            _check_positions(len(digits), store, f"--cue {quoted(text)}")
            sets.append([store.names[column] for column, digit in enumerate(digits) if digit == "1"])
        else:
            sets.append(split_items(text, best_separator([text], "," + MARKS + " ", knows) or ","))
    return Patterns.from_sets(sets, ids=texts)


class CueMatcher:
    """Matches the batches of one cue file to a store. `origin` is what messages call the file."""

    def __init__(self, store: Vocabulary, origin: str) -> None:
        self._store, self._origin, self._speller = store, origin, Speller(store)
        self._columns: list[int | None] = []
        self._respelled: dict[str, str] = {}
        self._unknown: list[str] = []
        self._lacking: list[str] = []

    def match(self, cues: Patterns) -> Patterns:
        """Return the cues with the store's spelling. The features of a batch start with those of the last."""
        names = cues.vocabulary
        is_by_position = not names.is_named or (names.has_column_order and not self._store.is_named)
        if is_by_position and not (names.is_named and all(map(self._speller.knows, names.names))):
            _check_positions(len(names), self._store, self._origin)
            return cues
        if len(names) > len(self._columns):
            self._look_up(names)
        return self._renamed(cues) if self._respelled else cues

    def report(self) -> None:
        """Log what did not fit."""
        if self._respelled:
            given, stored = next(iter(self._respelled.items()))
            others = f", and {len(self._respelled) - 1:,} more likewise" * (len(self._respelled) > 1)
            logger.info(
                "%s: took %s for the store's %s%s", self._origin, quoted(given), quoted(stored), others
            )
        if self._unknown:
            amount = counted(len(self._unknown), "feature")
            logger.info(
                "%s: %s not in the store, counted as extra: %s", self._origin, amount, self._unknown_names()
            )
        if self._lacking:
            amount = f"{len(self._lacking):,} of the store's features"
            logger.info("%s: no column for %s, taken as 0: %s", self._origin, amount, listed(self._lacking))

    def _look_up(self, names: Vocabulary) -> None:
        for name in map(str, names.names[len(self._columns) :]):
            self._columns.append(column := self._speller.column_of(name))
            if column is None:
                self._unknown.append(name)
            elif name != (stored := str(self._store.names[column])):
                self._respelled[name] = stored
        if len(self._unknown) == len(names) or (self._unknown and not self._store.is_named):
            problem = "no feature is in the store" if self._store.is_named else "the store has no such bits"
            stored = listed([str(name) for name in self._store.names[:3]])
            raise ValueError(
                f"{self._origin}: {problem}: got {self._unknown_names()}, but it has {stored}, ..."
            )
        if names.has_column_order:
            found = set(self._columns)
            self._lacking = [
                str(name) for column, name in enumerate(self._store.names) if column not in found
            ]

    def _renamed(self, cues: Patterns) -> Patterns:
        """Respell the features. Two spellings of one become a single column."""
        names = [self._respelled.get(name, name) for name in map(str, cues.features)]
        columns = {name: column for column, name in enumerate(dict.fromkeys(names))}
        bits = cues.bits
        if len(columns) < len(names):
            moved, sparse = np.array([columns[name] for name in names]), bits.to_sparse()
            bits, _ = SparseBits.from_pairs(
                sparse.row_of_each_one(), moved[sparse.indices], (len(cues), len(columns))
            )
        vocabulary = Vocabulary(tuple(columns), has_column_order=cues.vocabulary.has_column_order)
        return Patterns(bits, ids=cues.ids if cues.has_ids else None, features=vocabulary)

    def _unknown_names(self) -> str:
        if len(self._unknown) == 1 and self._store.is_named and len(self._store) <= 50_000:
            for close in difflib.get_close_matches(self._unknown[0], map(str, self._store.names), 1, 0.75):
                return f"{quoted(self._unknown[0])} (the nearest is {quoted(close)})"
        return listed(self._unknown)


def _check_positions(n_bits: int, store: Vocabulary, origin: str) -> None:
    if not store.has_column_order:
        raise ValueError(f"{origin}: these bits have no names, and the store's features have no order")
    if n_bits != len(store):
        raise ValueError(
            f"{origin}: got {counted(n_bits, 'bit')}, but the store's patterns have {len(store):,}"
        )
