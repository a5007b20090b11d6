"""The roles that columns can have, and the columns that have none yet."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from assocmem.core.messages import listed, quoted
from assocmem.inputs.cells import CellTable
from assocmem.inputs.column_names import find_columns, plain_name
from assocmem.inputs.content import Request
from assocmem.inputs.options import Setting, TableLayout
from assocmem.inputs.roles.sample import Sample

# A message lists this many of a table's columns.
_N_LISTED_COLUMNS = 8


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The columns of a table, by role.

    Attributes
    ----------
    features : list of int
        Several only in the layouts wide, list and probabilities.
    presence, absence, qualifier : int or None
        In a long table, a row is denied by a false cell, by a true cell, or by NOT.
    zero_denies : int or None
        Frequencies that are not wanted, but whose zeros still deny a row.
    aspect : int or None
        Only the rows with a P here count: the signs among HPO's annotations.
    name : int or None
        What each pattern of a long table is called, beside its id.
    splits : bool
        A cell of a long table may hold several names.
    missing : tuple of str
        What stands for no feature, as NA does in R.
    watched : int or None
        An unused column of a long table whose first rows have no 0. A later 0 may deny its row.
    kept : dict
        The columns to hand back as text, by name.
    used : set of Setting
        The options that have an effect.
    """

    layout: TableLayout
    id: int | None
    features: list[int]
    frequency: int | None = None
    presence: int | None = None
    absence: int | None = None
    qualifier: int | None = None
    zero_denies: int | None = None
    aspect: int | None = None
    name: int | None = None
    splits: bool = False
    fills_down: bool = False
    missing: tuple[str, ...] = ()
    watched: int | None = None
    kept: dict[str, int] = field(default_factory=dict)
    unused: list[int] = field(default_factory=list)
    used: set[Setting] = field(default_factory=set)


class Columns:
    """A table while its columns are taken, one role after another.

    Attributes
    ----------
    free : dict
        Its keys are the columns without a role, in order.
    names : list of str
        The `plain_name` of each column.
    stored : set of int
        The columns that are named after one of the memory's features.
    named : set of Setting
        The options that have named a column of this table.
    """

    def __init__(self, table: CellTable, request: Request) -> None:
        self.table, self.request, self.options = table, request, table.origin.options
        self.spell, self.error = self.options.spell, table.origin.error
        self.sample = Sample(table)
        self.free = dict.fromkeys(range(len(table.columns)))
        self.names = list(map(plain_name, table.columns))
        self.stored = {
            at for at, name in enumerate(table.columns) if table.has_header and request.knows(name)
        }
        self.named: set[Setting] = set()
        self._distinct_names = set(self.names)

    def has(self, names: Iterable[str]) -> bool:
        """Say whether any column, free or not, has one of these plain names."""
        return not self._distinct_names.isdisjoint(names)

    def usual(self, names: tuple[str, ...]) -> list[int]:
        """Return the free columns that have one of these plain names, the preferred name first."""
        if not self.has(names):
            return []
        found = (column for column in self.free if self.names[column] in names)
        return sorted(found, key=lambda column: names.index(self.names[column]))

    def take(self, column: int | None) -> int | None:
        if column is not None:
            self.free.pop(column, None)
        return column

    def take_first(self, columns: Iterable[int]) -> int | None:
        return self.take(next(iter(columns), None))

    def take_given(self, option: str) -> int | None:
        """Take the column that an option names."""
        name = getattr(self.options, option)
        return None if name is None else self.take_first(self.find(name, option))

    def find(self, name: str, option: str | None = None) -> list[int]:
        """Return the columns of a name. One must exist, unless the option may be for another file."""
        found = find_columns(self.table.columns, name)
        if found and option:
            self.named.add(Setting(option, name))
        elif not found and (option is None or Setting(option, name) not in self.request.excused):
            wanted = quoted(name) + (f" for {self.spell(option)}" if option else "")
            raise self.error(
                f"there is no column {wanted}, only {listed(list(self.table.columns), _N_LISTED_COLUMNS)}"
            )
        return found

    def are_all_flags_but(self, column: int) -> bool:
        return all(self.sample.may_be_flags(other) for other in self.free if other != column)

    def quoted(self, column: int) -> str:
        return quoted(self.table.columns[column])
