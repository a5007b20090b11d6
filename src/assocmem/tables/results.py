"""What a repair did and what it left alone."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from assocmem.core.dataframes import to_frame
from assocmem.core.messages import Word, counted, quoted
from assocmem.core.repair_status import RepairStatus, tally_statuses
from assocmem.tables.grid import MAX_PLACES, Column, Grid

_CHANGES_SHOWN = 10


class Coverage(Word):
    """What the rules make of one wrong cell in a column."""

    LOCATED = "located"
    """The rules alone single it out, so it is repaired."""
    DETECTED = "detected"
    """The row is flagged. The cell is changed only if it is a plain slip."""
    UNSEEN = "unseen"
    """The column is in no rule."""


class Change(NamedTuple):
    """One cell's new value, made or only proposed.

    Attributes
    ----------
    row : int
        A position, from 0.
    column : str
    old : int, Decimal, str or None
        None for a blank.
    new : int, Decimal or None
        None only in an alternative whose value the rules leave open.
    sums : tuple of str
        The rules that the new value mends.
    reason : str
        The evidence, in words.
    alternatives : tuple of tuple of Change
        The other repairs that would mend the same rules, likeliest first.
    """

    row: int
    column: str
    old: int | Decimal | str | None
    new: int | Decimal | None
    sums: tuple[str, ...]
    reason: str = ""
    alternatives: tuple[tuple["Change", ...], ...] = ()

    def __repr__(self) -> str:
        start = f"row={self.row}, column={self.column!r}, old={self.old!r}, new={self.new!r}"
        return f"Change({start}, sums={self.sums!r})"


class Grounds(NamedTuple):
    """The last three fields of a `Change`, which many cells may share."""

    sums: tuple[str, ...] = ()
    reason: str = ""
    alternatives: tuple[tuple[Change, ...], ...] = ()


@dataclass(frozen=True, slots=True)
class Problem:
    """Why a row is `proposed`, `ambiguous` or `failed`, or has blanks. Candidates come likeliest first."""

    row: int
    status: RepairStatus
    reason: str
    candidates: tuple[tuple[Change, ...], ...] = ()


class Changes(Sequence[Change]):
    """Changes by row and then by column. They are kept as arrays, since there may be millions.

    Attributes
    ----------
    columns : sequence of Column
        The table's number columns as they came, on the scales that the new units need.
    cells : array of int, shape (n_changes, 3)
        The table's row, the index into `columns`, and the new units.
    grounds : sequence of Grounds
        One for each change.
    """

    def __init__(
        self, columns: Sequence[Column], cells: NDArray[np.int64], grounds: Sequence[Grounds]
    ) -> None:
        self.columns, self.cells, self.grounds = columns, cells, grounds

    @classmethod
    def from_values(cls, grid: Grid, values: Iterable[tuple[int, str, Decimal]]) -> "Changes":
        """Take (row, column name, new value) for each cell. A value that cannot be stored is refused."""
        columns, wanted = list(grid.columns), sorted((row, grid.find(name), new) for row, name, new in values)
        for _, j, new in wanted:
            places = -int(new.normalize().as_tuple().exponent) if new.is_finite() else 0
            columns[j] = columns[j].with_places(min(places, MAX_PLACES))
        cells = []
        for row, j, new in wanted:
            units, (low, high) = new.scaleb(columns[j].places), columns[j].storable
            if columns[j].floats is not None:
                units = units.to_integral_value()
            if not (units.is_finite() and low <= units <= high and units == int(units)):
                raise ValueError(f"column {quoted(columns[j].name)} cannot hold {new} exactly")
            cells.append((row, j, int(units)))
        return cls(columns, np.array(cells, np.int64).reshape(-1, 3), [Grounds()] * len(cells))

    def __len__(self) -> int:
        return len(self.cells)

    @overload
    def __getitem__(self, index: int) -> Change: ...
    @overload
    def __getitem__(self, index: slice) -> list[Change]: ...
    def __getitem__(self, index: int | slice) -> Change | list[Change]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        row, j, units = self.cells[index].tolist()
        return describe(self.columns[j], row, units, self.grounds[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and [c[:4] for c in self] == [c[:4] for c in other]

    def __repr__(self) -> str:
        more = ", ..." if len(self) > _CHANGES_SHOWN else ""
        return f"[{', '.join(map(repr, self[:_CHANGES_SHOWN]))}{more}]"

    def within(self, rows: range) -> NDArray[np.int64]:
        """Return the rows of `cells` that lie in a range of the table's rows."""
        return self.cells[
            bisect_left(self.cells[:, 0], rows.start) : bisect_left(self.cells[:, 0], rows.stop)
        ]

    def by_column(self) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.int64]]]:
        """Yield the index of each changed column, its changed rows and their new units."""
        for index in np.unique(self.cells[:, 1]).tolist():
            rows, _, units = self.cells[self.cells[:, 1] == index].T
            yield index, rows, units

    def to_frame(self) -> Any:
        """Return a frame with the columns row, column, old, new, sums, reason and alternatives."""
        changes = list(self)
        columns = {name: [getattr(change, name) for change in changes] for name in Change._fields}
        columns["sums"] = ["; ".join(change.sums) for change in changes]
        columns["alternatives"] = [spell_alternatives(change) for change in changes]
        return to_frame(columns)


def describe(column: Column, row: int, units: int | None, grounds: Grounds) -> Change:
    """Return the change that would put `units` into a cell."""
    return Change(
        row, column.name, column.cell(row), None if units is None else column.number(units), *grounds
    )


def spell_alternatives(change: Change) -> str:
    """Return the other repairs as text, such as "a = 5; b = 7 and c = 2; a = 9 (2 rows below)"."""

    def spell(other: Change) -> str:
        text, gap = f"{other.column} = {'?' if other.new is None else other.new}", other.row - change.row
        return f"{text} ({counted(abs(gap), 'row')} {'below' if gap > 0 else 'above'})" if gap else text

    return "; ".join(" and ".join(map(spell, repair)) for repair in change.alternatives)


@dataclass(frozen=True)
class Findings:
    """The outcome of checking a table, wherever it came from.

    Attributes
    ----------
    changes : sequence of Change
        What was changed. Also has `.to_frame()`.
    proposals : sequence of Change
        What was not changed, but probably should be. Also has `.to_frame()`.
    status : array of RepairStatus, shape (n_rows,)
    problems : list of Problem
        One for each row that still needs a look, in order.
    constraints : list of str
        The rules, in the form that `repair` takes.
    coverage : dict
        For each column, whether one wrong cell in it is `located`, only `detected`, or `unseen`.
    notes : list of str
        What holds for the whole table, such as columns left out and rows that follow another rule.
    warnings : list of str
        Those of the notes that suggest a mistake, such as a rule that most rows break.
    """

    changes: Changes
    proposals: Changes
    status: NDArray[np.object_]
    problems: list[Problem]
    constraints: list[str]
    coverage: Mapping[str, Coverage]
    notes: list[str]
    warnings: list[str] = field(default_factory=list, kw_only=True)

    def summary(self) -> str:
        """Count the rows of each status."""
        return tally_statuses(self.status) or "no rows"


@dataclass(frozen=True, repr=False)
class Repaired(Findings):
    """A repaired frame, with all that `Findings` holds.

    Attributes
    ----------
    table : frame
        Of the same kind as the input, which is not modified.
    """

    table: Any

    def __repr__(self) -> str:
        return f"<Repaired: {self.summary()}>"
