"""Cues in the form that fitting reads, and the stored patterns that their labels name."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, starts_of
from assocmem.core.likelihood import Floats
from assocmem.core.patterns import Patterns
from assocmem.inputs.cues import Cues, cues_of, without_new_features
from assocmem.memory.memory import Memory
from assocmem.memory.stored.segments import Contents
from assocmem.memory.weighted.priors import feature_shares
from assocmem.memory.weighted.typical import FULL_TABLE_DENSITY, as_searched

Counts = NDArray[np.int64]

UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class StoredPatterns:
    """A memory's contents, with the statistics of the whole. A position counts the stored patterns from 0."""

    contents: Contents

    @classmethod
    def from_memory(cls, memory: Memory) -> Self:
        if not isinstance(memory, Memory):
            raise TypeError(f"expected an assocmem.Memory, got {type(memory).__name__}")
        if not len(memory):
            raise ValueError("the memory is empty, so no cue can come from it")
        return cls(as_searched(memory.contents))

    @cached_property
    def patterns(self) -> Patterns:
        return self.contents.to_patterns()

    @property
    def prevalence(self) -> Floats:
        return feature_shares(self.contents)

    @cached_property
    def has_frequencies(self) -> bool:
        frequencies = self.patterns.frequencies
        return frequencies is not None and not np.isnan(frequencies).all()

    @cached_property
    def lists_every_cell(self) -> bool:
        """Whether the store is a table of frequencies, whose few gaps cannot show the rate of commission."""
        return self.has_frequencies and bool(self.prevalence.mean() > FULL_TABLE_DENSITY)

    @cached_property
    def rows(self) -> Counts:
        """The row at each position."""
        return self.contents.kept_rows()

    def positions_of(self, labels: Iterable[Any], n_cues: int) -> Counts:
        """Return the position that each label names, or UNLABELLED for None, NaN and blank text."""
        listed = as_column("labels", labels, n_cues)
        ids = self.patterns.ids.tolist()
        # An id as it is comes first. Failing that, 7, 7.0 and "7" are one label, as they are in a file.
        position_of = {str(name): at for at, name in enumerate(ids)} | {
            name: at for at, name in enumerate(ids)
        }
        positions = np.full(n_cues, UNLABELLED)
        unknown = []
        for cue, label in enumerate(listed):
            name = int(label) if isinstance(label, float) and label.is_integer() else label
            if (at := position_of.get(name, position_of.get(str(name).strip()))) is not None:
                positions[cue] = at
            elif not _is_blank(label):
                unknown.append(cue)
        if unknown:
            others = f", nor are those of {len(unknown) - 1:,} more cues" if len(unknown) > 1 else ""
            raise ValueError(
                f'the label "{listed[unknown[0]]}" (cue {unknown[0] + 1:,} of {n_cues:,}) is not an id in '
                f"the store{others}; leave a label blank where it is not known"
            )
        return positions


def for_fitting(cues: Cues) -> Cues:
    """Return aligned cues as lists of the memory's own features. Of a soft cue, only the signs are kept."""
    present, absent, unknown = (
        None if bits is None else without_new_features(bits, len(cues.vocabulary))
        for bits in (cues.bits, cues.absent, cues.unknown)
    )
    assert present is not None
    return cues_of(Patterns(present, features=cues.vocabulary), absent=absent, unknown=unknown)


def as_column(name: str, values: Iterable[Any], n_cues: int) -> list[Any]:
    """Return one plain value for each cue."""
    if isinstance(values, str | Mapping | Set) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must list one value for each cue, in the cues' order; got {values!r:.60}")
    if len(shape := getattr(values, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise ValueError(f"{name} must be one column, got the shape {shape}")
        values = np.asarray(values)[:, 0]
    listed = [value.item() if isinstance(value, np.generic) else value for value in values]
    if len(listed) != n_cues:
        raise ValueError(f"got {len(listed):,} {name} for {n_cues:,} cues")
    return listed


def number_groups(groups: Iterable[Any] | None, n_cues: int) -> Counts | None:
    """Return a number for each cue's group. Cues without a group stand alone."""
    if groups is None:
        return None
    firsts: dict[Any, int] = {}
    listed = enumerate(as_column("groups", groups, n_cues))
    numbers = np.array([cue if _is_blank(name) else firsts.setdefault(name, cue) for cue, name in listed])
    if n_cues > 1 and not numbers.any():
        raise ValueError("all cues are in one group, so none can be held out; give two groups or more")
    return numbers


def row_hashes(bits: Bits) -> Counts:
    """Return 64 bits for each row, which are equal for equal rows."""
    if isinstance(bits, PackedBits):
        return np.fromiter((hash(row.tobytes()) for row in bits.words), np.int64, len(bits))
    keys = np.random.default_rng(0).integers(2**63, size=bits.n_features)
    return np.diff(starts_of(keys[bits.indices])[bits.starts])


def deal_folds(groups: Counts, n_folds: int) -> Counts:
    """Return a fold for each cue. A group stays whole, and the largest go first, to the emptiest fold."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    folds, loads = np.empty(len(sizes), np.int64), [0] * n_folds
    for group in np.argsort(-sizes, kind="stable").tolist():
        folds[group] = fold = loads.index(min(loads))
        loads[fold] += sizes[group]
    return folds[numbers]


def _is_blank(label: object) -> bool:
    return label is None or str(label).strip() in ("", "<NA>") or label != label
