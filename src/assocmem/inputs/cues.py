"""The one type of cue inside the library. A feature of a cue is present, absent or unknown."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from assocmem.core.align import match_columns, merges, move_columns
from assocmem.core.bits import Bits, PackedBits, Rows, SparseBits, no_ones, starts_of
from assocmem.core.names import Feature, Id, IdArray, PackedIds, Vocabulary, unpacked
from assocmem.core.patterns import Patterns, given_ids
from assocmem.inputs.batches import Batch
from assocmem.inputs.column_names import LABEL_NAME
from assocmem.inputs.content import Request
from assocmem.inputs.convert import PatternsLike, as_batch
from assocmem.inputs.frames import frame_table, is_frame, spelled_as_call
from assocmem.inputs.intensities import SpotSample, check_log_ratios, learn_log_ratios
from assocmem.inputs.options import TableOptions
from assocmem.inputs.shortcuts import in_store_columns
from assocmem.inputs.values import Values, ValuesLike, as_values, table_values

Counts = NDArray[np.int64]
NameSets: TypeAlias = Sequence[Collection[Feature]] | Mapping[Id, Collection[Feature]] | Set[Feature]


class Cues:
    """Cues that tell an absent feature from one that nobody looked at.

    An unknown feature counts for nothing under any rule: it is neither matched, missing nor extra. Plain 0/1
    cues need no `Cues`, and nor do arrays and frames, in which NaN is unknown.

    Parameters
    ----------
    present : list of sets of feature names, {id: names}, or one set
        The features that each cue is known to have.
    absent : the same form, optional
        The features that each cue is known to lack. Every feature in neither is unknown.
    ids : one for each cue, optional

    Examples
    --------
    >>> memory = am.Memory({"E. coli": {"indole", "motile"}, "Proteus": {"indole", "urease"}})
    >>> best = memory.recall(am.Cues(present=[{"indole"}], absent=[{"urease"}]))
    >>> best.ids[0], best.missing.tolist()
    ('E. coli', [0])
    """

    __slots__ = (
        "absent",
        "bits",
        "columns",
        "given_ids",
        "log_ratios",
        "new_names",
        "sample",
        "unknown",
        "vocabulary",
    )

    bits: Bits
    """The present features."""
    absent: Bits | None
    """If given, every feature that is neither present nor here is unknown."""
    unknown: Bits | None
    """If given, every feature that is neither present nor here is absent. Never given with `absent`."""
    log_ratios: NDArray[np.float64] | None
    """For soft cues, of shape (n_cues, n_columns): ln P(reading | 1) / P(reading | 0)."""
    sample: SpotSample | None
    """For intensities: some spots of the whole experiment, which stay with every slice of the cues."""
    given_ids: IdArray | PackedIds | None
    columns: Mapping[str, list[str]]
    """Text that came with the cues of a table: the column `label`, and any that was to be kept."""
    vocabulary: Vocabulary
    new_names: tuple[Feature, ...]
    """In a memory's columns: the features that it lacks, whose columns follow its own."""

    def __init__(
        self, present: NameSets, absent: NameSets | None = None, *, ids: Iterable[Id] | None = None
    ) -> None:
        if isinstance(present, Mapping):
            ids = list(present) if ids is None else ids
            if isinstance(absent, Mapping):
                if strays := absent.keys() - present.keys():
                    raise ValueError(f"absent has the cue {strays.pop()!r}, which present lacks")
                absent = [absent.get(name, ()) for name in present]
        ones = _as_sets("present", present)
        zeros = [()] * len(ones) if absent is None else _as_sets("absent", absent)
        if len(zeros) != len(ones):
            raise ValueError(f"got {len(ones):,} sets of present features and {len(zeros):,} of absent ones")
        for number, (has, lacks) in enumerate(zip(ones, zeros, strict=True)):
            if both := set(map(str, has)).intersection(map(str, lacks)):
                raise ValueError(f'cue {number}: "{min(both)}" is both present and absent')
        named = Patterns.from_sets([*ones, *zeros])
        first, second = (named.bits.take(rows) for rows in (slice(len(ones)), slice(len(ones), None)))
        self._set(Patterns(first, ids=ids, features=named.vocabulary), second, None, None)

    @classmethod
    def from_log_ratios(
        cls, values: ValuesLike, features: Iterable[Feature] | None = None, *, ids: Iterable[Id] | None = None
    ) -> Self:
        """Take soft cues, which say for each feature how much better a 1 explains its reading than a 0.

        Parameters
        ----------
        values : array of shape (n_cues, n_features), or frame
            ln P(reading | 1) / P(reading | 0). 0 and NaN are unknown.
        features : text or whole numbers, optional
            One name for each column of an array, or the columns of a frame that are to be used.
        ids : one for each cue, optional

        Returns
        -------
        Cues
            Their default rule is `SoftLikelihood`. Other rules see only the signs.

        Examples
        --------
        >>> cues = am.Cues.from_log_ratios([[4.0, -0.5, 0.5, -3.0]])
        >>> am.Memory({"a": "1100", "b": "0011"}).recall(cues).ids.tolist()
        ['a']
        """
        table, names = _named_values(values, features)
        return cls._of_ratios(check_log_ratios(table.numbers, names), names, table, ids)

    @classmethod
    def from_intensities(
        cls, values: ValuesLike, features: Iterable[Feature] | None = None, *, ids: Iterable[Id] | None = None
    ) -> Self:
        """Take raw brightness, and learn from it how dark and lit readings differ in each column.

        Parameters
        ----------
        values : array of shape (n_spots, n_features), or frame
            Not negative, on any scale, with NaN where nothing was read. Give all the spots at once.
        features, ids
            As for `from_log_ratios`.

        Returns
        -------
        Cues
            Their default rule is `SoftLikelihood`, with a prior that is learnt from the same spots.

        Examples
        --------
        >>> barcodes = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]])
        >>> spots = np.random.default_rng(0).lognormal(2 * np.tile(barcodes, (10, 1)), 0.3) * [1, 50, 2, 9]
        >>> am.Memory(barcodes).recall(am.Cues.from_intensities(spots)).ids[:6].tolist()
        [0, 1, 2, 3, 0, 1]
        """
        table, names = _named_values(values, features)
        ratios, sample = learn_log_ratios(table.numbers, names)
        cues = cls._of_ratios(ratios, names, table, ids)
        cues.sample = sample
        return cues

    @classmethod
    def _of_ratios(
        cls,
        ratios: NDArray[np.float64],
        names: Sequence[Feature] | None,
        table: Values,
        ids: Iterable[Id] | None,
    ) -> Self:
        present = Patterns(
            PackedBits.from_array(ratios > 0), ids=table.ids if ids is None else ids, features=names
        )
        cues = cls._of(present, None, None if ratios.all() else PackedBits.from_array(ratios == 0), ratios)
        cues.columns = table.kept
        return cues

    @classmethod
    def _of(
        cls,
        present: Patterns,
        absent: Bits | None = None,
        unknown: Bits | None = None,
        log_ratios: NDArray[np.float64] | None = None,
    ) -> Self:
        cues = cls.__new__(cls)
        cues._set(present, absent, unknown, log_ratios)
        return cues

    def _set(
        self,
        present: Patterns,
        absent: Bits | None,
        unknown: Bits | None,
        log_ratios: NDArray[np.float64] | None,
    ) -> None:
        self.bits, self.vocabulary, self.new_names = present.bits, present.vocabulary, ()
        self.given_ids = given_ids(present)
        self.absent, self.unknown, self.log_ratios = absent, unknown, log_ratios
        self.columns, self.sample = {}, None

    def _copy(self) -> Self:
        cues = type(self).__new__(type(self))
        cues.bits, cues.vocabulary, cues.new_names = self.bits, self.vocabulary, self.new_names
        cues.absent, cues.unknown, cues.log_ratios = self.absent, self.unknown, self.log_ratios
        cues.given_ids, cues.columns, cues.sample = self.given_ids, self.columns, self.sample
        return cues

    def __len__(self) -> int:
        return len(self.bits)

    def __repr__(self) -> str:
        return f"<Cues: {len(self):,} of {self.bits.n_features:,} features>"

    def __getitem__(self, rows: Rows) -> Self:
        """Select cues by a slice, positions or a mask, with their ids."""
        if isinstance(rows, int | np.integer):
            raise TypeError(f"cues are selected by a slice or a list, as in cues[[{rows}]]")
        cues = take_cues(self, rows)
        if self.given_ids is None:
            cues.given_ids = (
                np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else self.ids[rows]
            )
        return cues  # type: ignore[return-value]

    @property
    def ids(self) -> IdArray:
        """One id for each cue: 0, 1, ... unless they were given."""
        return np.arange(len(self)) if self.given_ids is None else unpacked(self.given_ids)

    @property
    def labels(self) -> list[str] | None:
        """The right id of each cue, or "" where it is not known, if the cues' table has a column `label`."""
        return self.columns.get(LABEL_NAME)

    @property
    def is_complete(self) -> bool:
        """Whether every feature of every cue is plainly present or absent."""
        return self.absent is None and self.unknown is None


CuesLike: TypeAlias = Cues | PatternsLike

_NO_STORE = Vocabulary(())


def cues_of(
    present: Patterns,
    *,
    absent: Bits | None = None,
    unknown: Bits | None = None,
    log_ratios: NDArray[np.float64] | None = None,
) -> Cues:
    """Return cues from their parts, which are all in the columns of `present`."""
    return Cues._of(present, absent, unknown, log_ratios)


def as_cues(data: CuesLike, store: Vocabulary = _NO_STORE) -> Cues:
    """Return cues in any form as `Cues`. The features of the memory help to recognise the form."""
    if isinstance(data, Cues):
        return data
    if (shortcut := in_store_columns(data, store)) is not None:
        cues = Cues.__new__(Cues)
        (cues.bits, cues.given_ids), cues.vocabulary, cues.new_names = shortcut, store, ()
        cues.absent = cues.unknown = cues.log_ratios = cues.sample = None
        cues.columns = {}
        return cues
    return batch_cues(as_batch(data, None, Request(store=store)))


def batch_cues(batch: Batch) -> Cues:
    cues = Cues._of(batch.patterns, batch.absent, batch.unknown)
    cues.columns = batch.columns
    return cues


def take_cues(cues: Cues, rows: Rows) -> Cues:
    taken = cues._copy()
    taken.bits = cues.bits.take(rows)
    taken.absent, taken.unknown = (
        None if bits is None else bits.take(rows) for bits in (cues.absent, cues.unknown)
    )
    taken.given_ids = None if cues.given_ids is None else cues.given_ids[rows]
    taken.log_ratios = None if cues.log_ratios is None else cues.log_ratios[rows]
    if cues.columns:
        taken.columns = {
            name: cells[rows] if isinstance(rows, slice) else np.array(cells, object)[rows].tolist()
            for name, cells in cues.columns.items()
        }
    return taken


def with_listed_absences(cues: Cues) -> Cues:
    """Return cues in which only the zeros of a table are absent, so that any other feature is unknown."""
    listed, n_columns = cues._copy(), cues.bits.n_features
    listed.absent, listed.unknown = no_ones(len(cues), n_columns), None
    if cues.vocabulary.has_column_order:
        words = cues.bits.to_packed().words
        if cues.unknown is not None:
            words = words | cues.unknown.to_packed().words
        listed.absent = PackedBits(
            PackedBits.from_array(np.ones(n_columns, np.bool)).words & ~words, n_columns
        )
    return listed


def align_cues(cues: Cues, vocabulary: Vocabulary) -> Cues:
    """Return the cues in the columns of a memory."""
    if cues.vocabulary is vocabulary:
        return cues
    aligned, theirs = cues._copy(), cues.vocabulary.extended(cues.new_names)
    aligned.vocabulary = vocabulary
    if not len(vocabulary):
        aligned.new_names = tuple(theirs.names)
        return aligned
    columns, aligned.new_names = match_columns(theirs, vocabulary, "cues", are_cues=True)
    if columns is None:
        return aligned
    n_columns = len(vocabulary) + len(aligned.new_names)
    aligned.bits = move_columns(cues.bits, columns, n_columns)
    aligned.absent, aligned.unknown = (
        None if bits is None else move_columns(bits, columns, n_columns)
        for bits in (cues.absent, cues.unknown)
    )
    if not cues.is_complete and merges(columns):
        aligned.absent, aligned.unknown = (
            None if bits is None else _without(bits, aligned.bits)
            for bits in (aligned.absent, aligned.unknown)
        )
    if cues.log_ratios is not None:
        aligned.log_ratios = np.zeros((len(cues), n_columns))
        if merges(columns):
            np.add.at(aligned.log_ratios.T, columns, cues.log_ratios.T)
        else:
            aligned.log_ratios[:, columns] = cues.log_ratios
    return aligned


def _without(bits: Bits, present: Bits) -> SparseBits:
    listed = bits.to_sparse()
    rows = listed.row_of_each_one()
    is_kept = ~has_ones(present, rows, listed.indices)
    return SparseBits.from_ones(rows[is_kept], listed.indices[is_kept], (len(bits), bits.n_features))


def without_new_features(bits: Bits, n_features: int) -> SparseBits:
    """Return aligned rows without the columns that follow the memory's own `n_features`."""
    listed = bits.to_sparse()
    if listed.n_features <= n_features:
        return listed
    is_stored = listed.indices < n_features
    return SparseBits(
        starts_of(is_stored.view(np.uint8))[listed.starts], listed.indices[is_stored], n_features
    )


def count_known(cues: Cues) -> Counts:
    """Return how many of the memory's own features each aligned cue knows to be present or absent."""
    n_features = len(cues.vocabulary)
    if cues.absent is not None:
        return count_stored(cues.bits, n_features) + count_stored(cues.absent, n_features)
    if cues.unknown is not None:
        return n_features - count_stored(cues.unknown, n_features)
    return np.full(len(cues), n_features)


def is_known_absent(cues: Cues, numbers: Counts, columns: NDArray[np.int32]) -> NDArray[np.bool]:
    """Say, for each i, whether cue `numbers[i]` is known to lack the feature `columns[i]`."""
    if cues.absent is not None:
        return has_ones(cues.absent, numbers, columns)
    is_lacked = ~has_ones(cues.bits, numbers, columns)
    return is_lacked if cues.unknown is None else is_lacked & ~has_ones(cues.unknown, numbers, columns)


def has_ones(bits: Bits, rows: Counts, columns: NDArray[np.int32]) -> NDArray[np.bool]:
    """Return the bit at each (row, column)."""
    if not isinstance(bits, SparseBits):
        return (bits.words.view(np.uint8)[rows, columns >> 3] >> (columns & 7) & 1).astype(np.bool)  # type: ignore[no-any-return]
    keys, wanted = np.append(bits.row_of_each_one() << 32 | bits.indices, 2**62), rows << 32 | columns
    return np.equal(keys[keys.searchsorted(wanted)], wanted)  # type: ignore[no-any-return]


def count_stored(bits: Bits, n_features: int) -> Counts:
    """Return each aligned row's number of ones among the memory's own `n_features`."""
    return (bits if bits.n_features <= n_features else without_new_features(bits, n_features)).weights()


def _named_values(
    values: ValuesLike, features: Iterable[Feature] | None
) -> tuple[Values, Sequence[Feature] | None]:
    """Return the numbers of soft cues, and their columns' names. `features` picks among named columns."""
    if is_frame(values):
        options = TableOptions(spell=spelled_as_call("read_values(frame"))
        values = table_values(frame_table(values, options), Request())
    numbers, names, ids = as_values(values)
    wanted: Sequence[Feature] | None = names
    if features is not None:
        wanted = Vocabulary.from_names(features).names
        if names is not None:
            if lacking := [name for name in map(str, wanted) if name not in names]:
                raise ValueError(f'these values have no column "{lacking[0]}"')
            numbers = numbers[:, [names.index(str(name)) for name in wanted]]
        elif len(wanted) != numbers.shape[1]:
            raise ValueError(f"got {len(wanted):,} feature names for {numbers.shape[1]:,} columns")
    return Values(numbers, None, ids, values.kept if isinstance(values, Values) else {}), wanted


def _as_sets(name: str, sets: NameSets) -> list[Collection[Feature]]:
    if isinstance(sets, Set):
        return [sets]
    listed = list(sets.values() if isinstance(sets, Mapping) else sets)
    for names in listed:
        if isinstance(names, str) or not isinstance(names, Collection):
            raise TypeError(f"{name} must hold a set of feature names for each cue, got {names!r:.60}")
    return listed
