"""Recognise what each column of a table is for, from its name and its first rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import groupby, takewhile
from typing import NoReturn

from assocmem.core.messages import listed, quoted
from assocmem.errors import FileFormatError
from assocmem.files.content import Request
from assocmem.files.detect_header import (
    BITS_NAMES,
    FEATURE_NAMES,
    FREQUENCY_NAMES,
    ID_NAMES,
    LABEL_NAME,
    PRESENCE_NAMES,
    plain_name,
)
from assocmem.files.items import MARKS, Speller
from assocmem.files.numbers import BLANK, BLANKS, parse_flag, parse_number, read_flags
from assocmem.files.options import Layout
from assocmem.files.table import Table

_SAMPLE_ROWS = 1000
_BIT_STRING = re.compile(r"[01]{2,}|\[?[01](?:[ ,]+[01])++\]?")

# What pandas, R and readr call a column of row names. A file that went through them again has these.
_ROW_NAMES = ("", "unnamed: 0", "...1")


class Kind(Enum):
    BLANK = auto()
    FLAGS = auto()
    BIT_STRINGS = auto()
    NUMBERS = auto()
    TEXT = auto()


class Sample:
    """The first rows of a table, column by column."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def cells(self, column: int) -> list[str]:
        return self._table.sample.texts(column, slice(_SAMPLE_ROWS))

    def filled_cells(self, column: int) -> list[str]:
        return [cell for cell in self.cells(column) if cell.lower() not in BLANKS]

    def kind(self, column: int) -> Kind:
        if column not in self._kinds:
            cells = self.filled_cells(column)
            self._kinds[column] = Kind.NUMBERS if column == 0 and _counts_up(cells) else _kind_of(cells)
        return self._kinds[column]

    def is_flags(self, column: int) -> bool:
        return self.kind(column) is Kind.FLAGS

    def may_be_flags(self, column: int) -> bool:
        return self.kind(column) in (Kind.FLAGS, Kind.BLANK)

    def is_text(self, column: int) -> bool:
        """Say whether a column is text through and through, and not flags with mistakes among them."""
        return self.kind(column) is Kind.TEXT and not _count_flags(self.filled_cells(column))

    def holds_lists(self, column: int) -> bool:
        cells = self.filled_cells(column)
        return 2 * sum(cell[0] == "[" or bool(set(cell) & set(MARKS)) for cell in cells) > len(cells)

    def n_repeats(self, column: int) -> int:
        cells = self.cells(column)
        return len(cells) - len(set(cells))

    @cached_property
    def _kinds(self) -> dict[int, Kind]:
        """The kinds that are known. Columns of nothing but flags, the common case, are found in bulk."""
        flags = read_flags(self._table.sample, range(len(self._table.columns)))
        are_flags = (flags <= BLANK).all(axis=0) & (flags != BLANK).any(axis=0)
        return {column: Kind.FLAGS for column, is_flags in enumerate(are_flags.tolist()) if is_flags}


def _kind_of(cells: list[str]) -> Kind:
    """Return what most of the cells are, so that one wrong value does not change a column's role."""
    if not cells:
        return Kind.BLANK
    if 2 * _count_flags(cells) >= len(cells):
        return Kind.FLAGS
    if 2 * sum(_BIT_STRING.fullmatch(cell) is not None for cell in cells) >= len(cells):
        return Kind.BIT_STRINGS
    is_number = (bool(parse_number(cell) or parse_number(cell, ",")) for cell in cells)
    return Kind.NUMBERS if 2 * sum(is_number) > len(cells) else Kind.TEXT


def _counts_up(cells: list[str]) -> bool:
    """Say whether cells number their rows or groups. In a short table, most such ids look like flags."""
    runs = [cell for cell, _ in groupby(cells)]
    return runs == ["1", "2"] or runs[:3] in (["0", "1", "2"], ["1", "2", "3"])


def _count_flags(cells: list[str]) -> int:
    """Count the truth values. Single letters are more likely names, unless they are ticks or one pair."""
    letters = {cell.lower() for cell in cells}
    if letters <= {"x"} or letters <= {"y", "n"} or letters <= {"t", "f"}:
        return len(cells)
    return sum(parse_flag(cell) is not None for cell in cells if len(cell) > 1 or cell.isdigit())


@dataclass(frozen=True)
class Plan:
    """The columns of a table, by role. Only the wide and list layouts have several columns of `features`."""

    layout: Layout
    id: int | None
    features: list[int]
    frequency: int | None
    presence: int | None
    kept: dict[str, int]
    unused: list[int]


def recognise(table: Table, request: Request) -> Plan:
    """Give each column its role, or raise an error that names the option that would."""
    return _Recogniser(table, request).plan()


class _Recogniser:
    def __init__(self, table: Table, request: Request) -> None:
        self._table, self._request, self._options = table, request, table.source.options
        self._names = [plain_name(name) for name in table.columns]
        self._sample = Sample(table)
        self._free = dict.fromkeys(range(len(table.columns)))
        self._speller = Speller(request.store) if request.store and table.has_header else None

    def plan(self) -> Plan:
        for name in self._options.ignore:
            self._take(self._named(name, "ignore"))
        kept = {name: column for name in self._request.keep if (column := self._named(name)) is not None}
        if (label := self._table.find(LABEL_NAME)) in self._free and label is not None:
            kept[LABEL_NAME] = label
        for column in kept.values():
            self._take(column)
        features = self._take(self._named(self._options.features_column, "features_column"))
        id_column = self._take(self._named(self._options.id_column, "id_column"))
        if id_column is None and self._request.store and not self._options.layout and 0 in self._free:
            self._check_not_baskets(Speller(self._request.store).knows)
        row_numbers = self._take(
            self._find_row_numbers(has_ids=id_column is not None, has_features=features is not None)
        )
        if id_column is None:
            id_column = self._take(self._find_id(has_features=features is not None))
        if id_column is None:
            id_column = row_numbers
        if (
            id_column is None
            and label is not None
            and not self._request.store
            and not self._sample.n_repeats(label)
        ):
            id_column = label
        if features is None and (spread := self._find_spread_lists()):
            return Plan("list", id_column, spread, None, None, kept, sorted(self._free.keys() - spread))
        if features is None and self._options.layout != "wide":
            features = self._take(self._find_features())
        if features is None:
            return self._wide_plan(id_column, kept)
        return self._narrow_plan(id_column, features, kept)

    def _wide_plan(self, id_column: int | None, kept: dict[str, int]) -> Plan:
        unused = [column for column in self._free if self._is_remark(column)]
        features = sorted(self._free.keys() - unused)
        if not features:
            raise self._no_features()
        return Plan("wide", id_column, features, None, None, kept, unused)

    def _narrow_plan(self, id_column: int | None, features: int, kept: dict[str, int]) -> Plan:
        layout = self._options.layout or self._find_layout(id_column, features)
        frequency = presence = None
        if layout == "long":
            if id_column is None:
                raise self._error(
                    f"the long layout needs ids; name their column with {self._spell('id_column')}"
                )
            frequency = self._take(next(iter(self._usual(FREQUENCY_NAMES)), None))
            presence = self._take(next(iter(self._usual(PRESENCE_NAMES)), None))
            if frequency is None and presence is None and len(self._free) == 1:
                self._check_no_presence(*self._free)
        return Plan(layout, id_column, [features], frequency, presence, kept, list(self._free))

    def _check_no_presence(self, column: int) -> None:
        """Refuse a melted table under other names: every pattern would get every feature."""
        if self._sample.is_flags(column) and False in map(parse_flag, self._sample.cells(column)):
            raise self._error(
                f"does {quoted(self._table.columns[column])} say which features are present? If so, "
                f'name it "present"; if not, leave it out with {self._spell("ignore")}'
            )

    def _check_not_baskets(self, knows: Callable[[str], bool]) -> None:
        """Refuse cues that are just lines of names, whose first would pass for ids or for a header."""
        table = self._table
        is_suspect = knows(table.columns[0]) if table.has_header else len(table.columns) > 1
        if is_suspect and self._sample.kind(0) is Kind.TEXT and all(map(knows, self._sample.filled_cells(0))):
            raise self._error(
                "the lines begin with features, and not with ids; for one cue a line, choose basket "
                f"with {self._spell('format')}, and give a single cue with --cue"
            )

    def _find_row_numbers(self, *, has_ids: bool, has_features: bool) -> int | None:
        """Return the index that pandas and R write unasked, if another column holds the ids."""
        column = next((column for column in self._free if self._names[column] in _ROW_NAMES), None)
        if column is None or self._is_stored_feature(column) or len(self._free) < 2:
            return None
        cells = self._sample.cells(column)
        if cells in ([str(start + row) for row in range(len(cells))] for start in (0, 1)):
            others = [c for c in self._free if c != column and not self._sample.may_be_flags(c)]
            if (
                others
                and all(self._sample.cells(others[0]))
                and self._names[others[0]] not in FEATURE_NAMES + BITS_NAMES
            ):
                is_narrow = has_features or len(others) > 1
                is_names = self._sample.is_text(others[0]) and not self._sample.n_repeats(others[0])
                has_ids = has_ids or is_narrow or is_names
        elif self._sample.is_flags(column):
            return None
        return column if has_ids or self._usual(("id", "cue")) else None

    def _find_spread_lists(self) -> list[int]:
        """Return the columns sign 1, sign 2, ... over which a spreadsheet spreads each row's names."""
        if self._options.layout not in (None, "list") or any(map(self._is_stored_feature, self._free)):
            return []
        numbered = [column for column in self._free if self._names[column][-1:].isdigit()]
        if len(numbered) < 2 or len({self._names[column].rstrip("0123456789") for column in numbered}) > 1:
            return []
        if self._options.layout:
            return numbered
        if not all(
            self._sample.kind(column) is Kind.BLANK or self._sample.is_text(column) for column in numbered
        ):
            return []
        rows = list(zip(*map(self._sample.cells, numbered), strict=True))
        lists = [list(takewhile(lambda cell: cell.lower() not in BLANKS, row)) for row in rows]
        # Lists are ragged and have no gaps or repeats, unlike answers such as q1 = low, q2 = low.
        n_cells = sum(len(self._sample.filled_cells(column)) for column in numbered)
        is_ragged = len(set(map(len, lists))) > 1
        return numbered if is_ragged and sum(len(set(names)) for names in lists) == n_cells else []

    def _find_id(self, *, has_features: bool) -> int | None:
        free = [column for column in self._free if not self._is_stored_feature(column)]
        if self._names[:2] == ["name", "id"] and 0 in free:  # MERlin's controls have a name but no id
            return 0
        for column in self._usual(ID_NAMES):
            is_bits = self._sample.kind(column) is Kind.BIT_STRINGS and self._names[column] == "pattern"
            is_feature = self._sample.is_flags(column) and self._names[column] not in ("id", "cue")
            if not is_bits and not is_feature and (column in free or self._names[column] in ("id", "cue")):
                return column
        if len(self._free) < 2 - has_features:
            return None
        if free and self._names[free[0]] in _ROW_NAMES:
            return free[0]
        others = [column for column in free if not self._sample.may_be_flags(column)]
        if 2 * len(others) <= len(self._free) and len(self._free) > 2:
            # Beside columns of flags, any other may hold the ids, but numbers only if they come first.
            return next((c for c in others if c == free[0] or self._sample.kind(c) is Kind.TEXT), None)
        roles = self._usual((*FEATURE_NAMES, *BITS_NAMES, *FREQUENCY_NAMES))
        others = [column for column in others if column not in roles or self._are_all_flags_but(column)]
        is_open = len(others) == 2 and not roles and not has_features
        if is_open and list(map(self._sample.holds_lists, others)) == [True, False]:
            name = quoted(self._table.columns[others[0]])
            raise self._error(f"does {name} hold lists or ids? Name the ids with {self._spell('id_column')}")
        return others[0] if others else None

    def _find_features(self) -> int | None:
        """Return the one column of names or bit strings, or None for the wide layout."""
        companions = self._usual((*FREQUENCY_NAMES, *PRESENCE_NAMES))
        flags = [c for c in self._free if self._sample.is_flags(c) and c not in companions]
        usual = [c for c in self._usual(FEATURE_NAMES) if not self._sample.is_flags(c) or flags == [c]]
        usual += [c for c in self._usual(BITS_NAMES) if self._sample.kind(c) not in (Kind.FLAGS, Kind.TEXT)]
        usual = [column for column in usual if not self._is_stored_feature(column)]
        if usual:
            is_clear = len(usual) == 1 and (len(flags) < 3 or self._options.layout)
            return usual[0] if is_clear else self._refuse_to_choose()
        others = [column for column in self._free if column not in companions]
        if companions and not others and all(self._sample.is_flags(c) for c in companions):
            return None
        if not self._options.layout and self._is_wide(others, flags):
            return None
        bit_strings = [column for column in others if self._sample.kind(column) is Kind.BIT_STRINGS]
        candidates = bit_strings or [column for column in others if self._sample.is_text(column)] or others
        if not candidates:
            raise self._no_features()
        is_clear = len(candidates) == 1 and (not flags or self._options.layout)
        return candidates[0] if is_clear else self._refuse_to_choose()

    def _is_wide(self, columns: list[int], flags: list[int]) -> bool:
        n_texts = sum(self._sample.is_text(c) or self._sample.kind(c) is Kind.BIT_STRINGS for c in columns)
        is_mostly_numbers = len(columns) > 1 and 2 * n_texts < len(columns)
        return (
            is_mostly_numbers
            or 0 < len(flags) == len(columns)
            or any(map(self._is_stored_feature, self._free))
        )

    def _refuse_to_choose(self) -> NoReturn:
        names = listed([self._table.columns[column] for column in self._free])
        raise self._error(
            f"which of {names} holds the features? Name it with {self._spell('features_column')}, "
            f"or choose wide with {self._spell('layout')} if each is a feature"
        )

    def _find_layout(self, id_column: int | None, features: int) -> Layout:
        cells = [cell for cell in self._sample.cells(features) if cell]
        name = self._names[features]
        n_repeats = 0 if id_column is None else self._sample.n_repeats(id_column)
        if self._holds_bits(features, has_repeated_ids=n_repeats > 0):
            return "bits"
        if id_column is None:
            return "list"
        is_marked = self._sample.holds_lists(features)
        n_spaced = sum(" " in cell and not (self._speller and self._speller.knows(cell)) for cell in cells)
        if self._usual(FREQUENCY_NAMES):
            return "long"
        if name in ("feature", "item", "term"):
            if not n_repeats and not is_marked and 2 * n_spaced > len(cells) > 1:
                raise self._error(
                    f"is {quoted(max(cells, key=len))} one feature or several? "
                    f"Choose long or list with {self._spell('layout')}"
                )
            return "list" if is_marked and not n_repeats else "long"
        if name in FEATURE_NAMES:
            is_single = not any(set(cell) & {*MARKS, " ", "["} for cell in cells)
            return "long" if n_repeats and is_single and not self._request.store else "list"
        return "long" if 4 * n_repeats >= max(1, len(cells)) and not is_marked else "list"

    def _holds_bits(self, column: int, *, has_repeated_ids: bool) -> bool:
        name, is_like_bits = self._names[column], self._sample.kind(column) is Kind.BIT_STRINGS
        if name in BITS_NAMES:
            return is_like_bits or not has_repeated_ids
        store = self._request.store
        if (
            store
            and not store.has_column_order
            and None not in map(store.column_of, self._sample.filled_cells(column))
        ):
            return False
        # Features may be numbered, so a short "10" or "0 1" need not be a bit string.
        lengths = [cell.count("0") + cell.count("1") for cell in self._sample.filled_cells(column)]
        is_long_enough = sum(lengths) >= 4 * len(lengths)
        if name in FEATURE_NAMES:
            return is_like_bits and is_long_enough and not has_repeated_ids
        return is_like_bits and (is_long_enough or not has_repeated_ids)

    def _is_remark(self, column: int) -> bool:
        """Say whether a column of a wide table is surely no feature. A stray value must stay an error."""
        if self._names[column] == "id" and not self._sample.is_flags(column):  # beside MERlin's names
            return True
        if self._is_stored_feature(column) or self._sample.may_be_flags(column):
            return False
        if self._speller and self._request.store and self._request.store.is_named:
            return True
        return self._sample.is_text(column) and len(self._table.sample) > 1

    def _are_all_flags_but(self, column: int) -> bool:
        return all(self._sample.is_flags(other) for other in self._free if other != column)

    def _is_stored_feature(self, column: int) -> bool:
        return self._speller is not None and self._speller.knows(self._table.columns[column])

    def _usual(self, names: tuple[str, ...]) -> list[int]:
        """Return the free columns that have one of these names, the preferred name first."""
        found = (column for column in self._free if self._names[column] in names)
        return sorted(found, key=lambda column: names.index(self._names[column]))

    def _named(self, name: str | None, option: str | None = None) -> int | None:
        if name is None:
            return None
        column = self._table.find(name)
        if column is None and (option is None or name not in self._request.excused):
            wanted = quoted(name) + (f" for {self._spell(option)}" if option else "")
            raise self._error(f"there is no column {wanted}, only {listed(self._table.columns, 8)}")
        return column

    def _take(self, column: int | None) -> int | None:
        if column is not None:
            self._free.pop(column, None)
        return column

    def _spell(self, option: str) -> str:
        return self._options.spell(option)

    def _no_features(self) -> FileFormatError:
        return self._error(f"no column holds features; there are only {listed(self._table.columns)}")

    def _error(self, cause: str) -> FileFormatError:
        return self._table.source.error(cause)
