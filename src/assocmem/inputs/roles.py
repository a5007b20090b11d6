"""Decide what each column of a table is for, for files and frames alike.

Options come first, then usual names, then what the first rows hold. Where more than one reading is left,
the error names each with the option that chooses it.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile

from assocmem.core.coded_words import is_hex, letter_features
from assocmem.core.messages import listed, quoted
from assocmem.inputs.cells import CellTable, Kind
from assocmem.inputs.column_names import (
    ABSENCE_NAMES,
    BITS_NAMES,
    CERTAIN_ID_NAMES,
    FEATURE_NAMES,
    FREQUENCY_NAMES,
    ID_NAMES,
    LABEL_NAME,
    PRESENCE_NAMES,
    QUALIFIER_NAME,
    ROW_NAMES,
    SINGLE_FEATURE_NAMES,
    find_columns,
    plain_name,
)
from assocmem.inputs.content import Request
from assocmem.inputs.header_check import check_header
from assocmem.inputs.items import MARKS, is_list
from assocmem.inputs.options import Setting, TableLayout
from assocmem.inputs.sample import Sample
from assocmem.inputs.spelling import BLANKS, PRESENCE_WORDS, parse_flag, parse_float

# Features may be numbered, so a shorter "10" or "0 1" need not be a bit string.
_SHORTEST_SURE_BITS = 4
# All but one in 1,800 random 64-bit numbers have this many digits, and no usual id has.
_HASH_DIGITS = 17
# Shorter words of one length, such as A1 and B2, are more likely names than codes.
_SHORTEST_LETTER_CODE = 4
# Beside this many columns of flags, a column named "word" or "item" may be just another remark.
_MANY_FLAGS = 3
# In a long table, at least one row in this many repeats an id. Fewer repeats look like mistakes.
_ROWS_A_REPEAT = 4
# One name seldom has more words than this.
_MOST_WORDS_IN_A_NAME = 3
# What NumPy's columns are called in a frame or a file made from a bare array.
_FIRST_BARE_NAMES = ("0", "column 0")
# The Human Phenotype Ontology's annotation file, in its present and its older spelling.
_HPO_ID_NAMES, _HPO_FEATURE_NAMES = ("database id", "databaseid"), ("hpo id",)
_WHOLE_NUMBER = re.compile(r"-?[0-9]+(?:\.0+)?")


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
    kept: dict[str, int] = field(default_factory=dict)
    unused: list[int] = field(default_factory=list)
    used: set[Setting] = field(default_factory=set)


def find_roles(table: CellTable, request: Request) -> Roles:
    """Give each column of a table of patterns its role, or name the option that would in an error."""
    if table.origin.options.layout == "records":
        raise table.origin.error(
            "records are not patterns: use Memory.from_records(assocmem.read_records(path))"
        )
    finder = _RoleFinder(table, request)
    return finder.value_roles() if table.origin.options.layout == "probabilities" else finder.roles()


def find_value_roles(table: CellTable, request: Request) -> Roles:
    """Do as `find_roles` for a table that has a column of numbers for each feature."""
    return _RoleFinder(table, request).value_roles()


class _RoleFinder:
    """Takes columns from `_free`, one role after another."""

    def __init__(self, table: CellTable, request: Request) -> None:
        self._table, self._request, self._options = table, request, table.origin.options
        self._spell, self._error = self._options.spell, table.origin.error
        self._names = [plain_name(name) for name in table.columns]
        self._sample = Sample(table)
        self._free = dict.fromkeys(range(len(table.columns)))
        self._used = {Setting("layout")}
        self._stored = {
            at for at, name in enumerate(table.columns) if table.has_header and request.knows(name)
        }
        for name in self._options.ignore:
            for column in self._named(name, "ignore"):
                self._take(column)
        self._kept = self._find_kept()

    def roles(self) -> Roles:
        features = self._given("features_column")
        id_column = self._given("id_column")
        frequency, presence = self._given("frequency_column"), self._given("presence_column")
        is_hpo = bool(self._usual(_HPO_FEATURE_NAMES) or features is not None) and self._is_hpo_table()
        if is_hpo and id_column is None:
            id_column = self._take_usual(_HPO_ID_NAMES)
        if is_hpo and features is None:
            features = self._take_usual(_HPO_FEATURE_NAMES)
        if id_column is None:
            self._check_not_baskets()
        id_column = self._take_ids(id_column, has_features=features is not None)

        layout = self._options.layout
        if is_hpo or frequency is not None or presence is not None:
            layout = layout or "long"
        if features is None and (spread := self._find_spread_lists(layout)):
            return self._finished(Roles(layout="list", id=id_column, features=spread))
        if features is None and layout != "wide":
            features = self._take(self._find_features(id_column, layout))
        if features is None or layout == "wide":
            return self._wide_roles(id_column, features)
        layout = layout or self._find_layout(id_column, features)
        roles = Roles(layout=layout, id=id_column, features=[features])
        if layout == "long":
            roles = self._long_roles(replace(roles, frequency=frequency, presence=presence), is_hpo)
        if layout in ("long", "list") and id_column is not None and len(self._used) == 1:
            check_header(self._table, self._sample, self._request, id_column, features)
        return self._finished(roles)

    def value_roles(self) -> Roles:
        id_column = self._given("id_column")
        index = self._take(self._table.index if self._table.index in self._free else None)
        self._check_value_header()
        if id_column is None:
            id_column = self._take(self._find_value_id())
        if self._options.layout == "probabilities":
            remarks = {column for column in self._free if self._sample.is_words(column)}
            if not remarks.isdisjoint(self._usual(FEATURE_NAMES)):
                raise self._error(
                    "probabilities need a column for each feature; a long table gives frequencies as it is"
                )
        else:
            remarks = set()
        if not (features := sorted(self._free.keys() - remarks)):
            raise self._error("no column holds values")
        if self._options.layout != "probabilities":
            self._used.remove(Setting("layout"))
        roles = Roles(layout="probabilities", id=index if id_column is None else id_column, features=features)
        return self._finished(roles)

    def _finished(self, roles: Roles) -> Roles:
        """Add what is kept, what is left over, and the options that this layout has a use for."""
        has_flags = roles.layout == "wide" or roles.presence is not None
        is_used = {
            "blanks_absent": has_flags or self._options.layout == "probabilities",
            "filled_present": has_flags,
            "item_separator": roles.splits or (roles.layout == "list" and len(roles.features) == 1),
            "fill_down": roles.id is not None,
            "repeats": roles.layout != "long",
        }
        used = self._used | {Setting(option) for option in is_used if is_used[option]}
        if roles.layout != "long":
            used -= {each for each in used if each.option in ("frequency_column", "presence_column")}
        return replace(
            roles,
            fills_down=roles.fills_down or self._options.fill_down,
            kept=self._kept,
            unused=sorted(self._free.keys() - set(roles.features)),
            used=used,
        )

    # Labels and ids

    def _find_kept(self) -> dict[str, int]:
        kept = {name: self._named(name)[0] for name in self._request.keep}
        if self._options.label_column == "":
            self._used.add(Setting("label_column", ""))
        elif (label := self._given("label_column")) is not None:
            kept[LABEL_NAME] = label
        else:
            label = next(iter(self._usual((LABEL_NAME,))), None)
            if label is not None and not self._is_feature_label(label):
                kept[LABEL_NAME] = label
        for column in kept.values():
            self._take(column)
        return kept

    def _is_feature_label(self, column: int) -> bool:
        """Say whether a column named "label" is a feature: the memory has it, or it stands amid flags."""
        if not self._sample.may_be_flags(column):
            return False
        if self._request.store is not None or column in self._stored:
            return column in self._stored
        sides = column - 1, column + 1
        return all(
            side in self._free
            and self._sample.is_flags(side)
            and self._names[side] not in ID_NAMES + ROW_NAMES
            for side in sides
        )

    def _take_ids(self, given: int | None, *, has_features: bool) -> int | None:
        """Return the column of ids. Row numbers and labels serve only where there is no other."""
        if self._table.index in self._free:
            fallback = self._take(self._table.index)
        else:
            fallback = self._take(
                self._find_row_numbers(has_ids=given is not None, has_features=has_features)
            )
        if given is not None:
            return given
        found = self._find_id(has_features=has_features)
        if found is not None and (fallback != self._table.index or self._outranks_index(found)):
            return self._take(found)
        label = self._kept.get(LABEL_NAME)
        if fallback is None and label is not None and self._request.store is None:
            return None if self._sample.n_repeats(label) else label
        return fallback

    def _outranks_index(self, column: int) -> bool:
        """Say whether a column holds the ids, and not the frame's own index."""
        index = self._table.index
        if index is None or self._names[column] in ID_NAMES:
            return True
        if self._sample.kind(column) is not Kind.TEXT:
            is_numbered = not self._names[index] and all(map(str.isdecimal, self._sample.cells(index)))
            return is_numbered and not self._are_all_flags_but(column)
        return self._are_all_flags_but(column) or (
            not self._names[index] and all(map(str.isdecimal, self._sample.cells(index)))
        )

    def _find_row_numbers(self, *, has_ids: bool, has_features: bool) -> int | None:
        """Return the index that pandas and R write unasked, if another column holds the ids."""
        column = next(iter(self._usual(ROW_NAMES)), None)
        if column is None or column in self._stored or len(self._free) < 2:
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
        return column if has_ids or self._usual(CERTAIN_ID_NAMES) else None

    def _find_id(self, *, has_features: bool) -> int | None:
        sample, free = self._sample, [column for column in self._free if column not in self._stored]
        if self._names[:2] == ["name", "id"] and 0 in free:  # MERlin's controls have a name but no id
            return 0
        for column in self._usual(ID_NAMES):
            is_bits = sample.kind(column) is Kind.BIT_STRINGS and self._names[column] == "pattern"
            is_feature = sample.is_flags(column) or column in self._stored
            if self._names[column] in CERTAIN_ID_NAMES or not (is_bits or is_feature):
                return column
        if len(self._free) < (1 if has_features else 2) or not free:
            return None
        if self._names[free[0]] in ROW_NAMES:
            return free[0]
        others = [column for column in free if not sample.may_be_flags(column)]
        if 2 * len(others) <= len(self._free) and len(self._free) > 2:
            # Beside columns of flags, any other may hold the ids, but numbers only if they come first.
            others = [column for column in others if column == free[0] or sample.kind(column) is Kind.TEXT]
        else:
            roles = self._usual((*FEATURE_NAMES, *BITS_NAMES, *FREQUENCY_NAMES))
            others = [column for column in others if column not in roles or self._are_all_flags_but(column)]
            is_open = len(others) == 2 and not roles and not has_features
            if (
                is_open
                and sample.kind(others[0]) is Kind.TEXT
                and list(map(sample.holds_lists, others)) == [True, False]
            ):
                name = quoted(self._table.columns[others[0]])
                raise self._error(
                    f"does {name} hold lists or ids? Name the ids with {self._spell('id_column')}"
                )
        others = [column for column in others if sample.kind(column) not in (Kind.LISTS, Kind.BIT_VECTORS)]
        return others[0] if others and self._may_be_ids(others[0]) else None

    def _may_be_ids(self, column: int) -> bool:
        """Rule out measurements, and the first column of a bare matrix of counts."""
        if self._sample.kind(column) is not Kind.NUMBERS:
            return True
        is_bare = self._names[column] in _FIRST_BARE_NAMES and self._names[-1][-1:].isdigit()
        is_bare = is_bare and all(self._sample.kind(other) is not Kind.TEXT for other in self._free)
        are_whole = all(
            _WHOLE_NUMBER.fullmatch(cell) or parse_float(cell) is None
            for cell in self._sample.filled_cells(column)
        )
        return are_whole and not is_bare

    def _find_value_id(self) -> int | None:
        """Return the column with a usual name for ids, or else a first one with no name or only text."""
        free = [column for column in self._free if column not in self._stored]
        for column in self._usual(ID_NAMES):
            is_certain = self._names[column] in CERTAIN_ID_NAMES or column == 0
            if column in free and (is_certain or self._sample.is_words(column)):
                self._take(next(iter(self._usual(ROW_NAMES)), None))
                return column
        if not free or free[0] != next(iter(self._free)):
            return None
        if self._names[free[0]] not in ROW_NAMES:
            return free[0] if self._sample.is_words(free[0]) else None
        if len(free) > 1 and self._sample.is_words(free[1]) and not self._sample.is_words(free[0]):
            self._take(free[0])
            return free[1]
        return free[0]

    # Features

    def _find_spread_lists(self, layout: TableLayout | None) -> list[int]:
        """Return the columns sign 1, sign 2, ... over which a spreadsheet spreads each row's names."""
        if layout not in (None, "list") or self._options.filled_present or self._stored & self._free.keys():
            return []
        columns = self._alike_columns()
        if layout or not columns:
            return columns
        if not all(self._sample.kind(c) is Kind.BLANK or self._sample.is_text(c) for c in columns):
            return []
        rows = zip(*map(self._sample.cells, columns), strict=True)
        lists = [list(takewhile(lambda cell: cell.lower() not in BLANKS, row)) for row in rows]
        # Lists are ragged and have no gaps or repeats, unlike answers such as q1 = low, q2 = low.
        n_cells = sum(len(self._sample.filled_cells(column)) for column in columns)
        is_ragged = len(set(map(len, lists))) > 1
        return columns if is_ragged and sum(len(set(names)) for names in lists) == n_cells else []

    def _alike_columns(self) -> list[int]:
        """Return the free columns that share a name but for a number, or that follow one without a name."""
        stems = {column: self._names[column].rstrip("0123456789 .") for column in self._free}
        unnamed = [column for column in self._free if not self._names[column]]
        if unnamed and unnamed[0] - 1 in self._free:
            return [unnamed[0] - 1, *unnamed]
        numbered = {stems[column] for column in self._free if self._names[column][-1:].isdigit()}
        if len(shared := numbered or set(stems.values())) != 1:
            return []
        columns = [column for column in self._free if stems[column] in shared]
        return columns if len(columns) > 1 else []

    def _find_features(self, id_column: int | None, layout: TableLayout | None) -> int | None:
        """Return the one column of names or coded words, or None for the wide layout."""
        sample = self._sample
        companions = {*self._usual((*FREQUENCY_NAMES, *PRESENCE_NAMES, *ABSENCE_NAMES, QUALIFIER_NAME))}
        flags = [column for column in self._free if sample.is_flags(column) and column not in companions]
        usual = [c for c in self._usual(FEATURE_NAMES) if not sample.is_flags(c) or flags == [c]]
        usual += [c for c in self._usual(BITS_NAMES) if sample.kind(c) not in (Kind.FLAGS, Kind.TEXT)]
        usual = [column for column in usual if column not in self._stored or not sample.may_be_flags(column)]
        if len(usual) > 1 or (usual and len(flags) >= _MANY_FLAGS and not layout):
            raise self._which_column()
        if usual:
            return usual[0]
        others = [column for column in self._free if column not in companions]
        if companions and not others and all(map(sample.is_flags, companions)):
            return None
        if not layout and self._is_wide(others, flags):
            return None
        words = [column for column in others if self._is_surely_bits(column, id_column)]
        candidates = words or [column for column in others if sample.is_text(column)] or others
        if not candidates:
            raise self._no_features()
        # One column of flags beside one of names may say which of those are present, if the ids repeat.
        is_melted = (
            len(flags) == 1 and id_column is not None and sample.varies_within(candidates[0], id_column)
        )
        if len(candidates) > 1 or (flags and not layout and not is_melted):
            raise self._which_column()
        return candidates[0]

    def _is_wide(self, columns: list[int], flags: list[int]) -> bool:
        is_meant = self._options.filled_present and (self._request.store is None or self._stored)
        if is_meant or 0 < len(flags) == len(columns):
            return True
        kinds = (Kind.BIT_STRINGS, Kind.BIT_VECTORS)
        n_texts = sum(self._sample.is_text(c) or self._sample.kind(c) in kinds for c in columns)
        is_mostly_numbers = len(columns) > 1 and 2 * n_texts < len(columns)
        return is_mostly_numbers or any(not self._sample.is_text(c) for c in self._stored & self._free.keys())

    def _is_surely_bits(self, column: int, id_column: int | None) -> bool:
        """Tell bit strings from counts such as 10 and 11, where other columns could hold the features."""
        if self._sample.kind(column) is not Kind.BIT_STRINGS:
            return self._sample.kind(column) is Kind.BIT_VECTORS
        cells = self._sample.filled_cells(column)
        has_own_ids = (
            id_column is None or self._request.store is not None or not self._sample.n_repeats(id_column)
        )
        return has_own_ids and len(set(map(len, cells))) == 1 and len(cells[0]) >= _SHORTEST_SURE_BITS

    def _wide_roles(self, id_column: int | None, given: int | None) -> Roles:
        if given is not None:
            self._used.remove(Setting("features_column", self._options.features_column))
        features = [column for column in self._free if not self._is_remark(column)]
        is_void = all(self._sample.kind(column) is Kind.BLANK for column in features)
        if not features or (is_void and len(features) < len(self._free) and not self._stored):
            raise self._no_features()
        return self._finished(Roles(layout="wide", id=id_column, features=features))

    def _is_remark(self, column: int) -> bool:
        """Say whether a column of a wide table is surely no feature. A stray value must stay an error."""
        if self._names[column] == "id" and not self._sample.is_flags(column):  # beside MERlin's names
            return True
        if column in self._stored or self._sample.may_be_flags(column):
            return False
        if self._stored and self._request.store is not None and self._request.store.is_named:
            return True
        return not self._options.filled_present and self._sample.is_text(column) and len(self._sample) > 1

    # The layout of one column of features

    def _find_layout(self, id_column: int | None, features: int) -> TableLayout:
        sample = self._sample
        n_repeats = 0 if id_column is None else sample.n_repeats(id_column)
        if sample.kind(features) is Kind.LISTS:
            return "list"
        if layout := self._find_word_layout(features, has_repeated_ids=n_repeats > 0):
            return layout
        if id_column is None:
            return "list"
        is_marked = sample.holds_lists(features)
        if self._usual(FREQUENCY_NAMES) or (
            self._names[features] in SINGLE_FEATURE_NAMES and self._find_presence()
        ):
            return "long"
        cells = [cell for cell in sample.filled_cells(features) if not self._request.knows(cell)]
        spaced = [cell for cell in cells if " " in cell]
        is_mostly_spaced = 2 * len(spaced) > len(sample.filled_cells(features))
        if self._names[features] in SINGLE_FEATURE_NAMES:
            if is_marked and not n_repeats:
                return "list"
            if not n_repeats and is_mostly_spaced and len(spaced) > 1:
                raise self._one_or_several(max(spaced, key=len))
            return "long"
        if not spaced and not any(map(is_list, cells)):
            # Cues may repeat an id anywhere. A store that does so further down is refused there.
            return "long" if n_repeats or self._request.store is not None or self._find_presence() else "list"
        if is_marked or self._names[features] in FEATURE_NAMES:
            return "list"
        if _ROWS_A_REPEAT * n_repeats >= len(sample) or (
            n_repeats and self._request.store and not is_mostly_spaced
        ):
            return "long"
        if spaced and self._may_be_phrases(features, cells):
            raise self._one_or_several(max(spaced, key=len))
        return "list"

    def _may_be_phrases(self, column: int, cells: list[str]) -> bool:
        """Say whether nothing shows that cells such as "sore throat" are lists split at spaces."""
        is_settled = self._request.store or self._options.features_column or self._options.item_separator
        if is_settled or any(map(is_list, cells)):
            return False
        phrases = [cell.split() for cell in set(cells)]
        words = [word for phrase in phrases for word in phrase]
        is_shared = 2 * len(set(words)) <= len(words)
        return (
            not is_shared and all(map(str.isalpha, words)) and max(map(len, phrases)) <= _MOST_WORDS_IN_A_NAME
        )

    def _find_word_layout(self, column: int, *, has_repeated_ids: bool) -> TableLayout | None:
        """Return the layout of a column in which each cell is one coded pattern, if it is such."""
        name, kind, store = self._names[column], self._sample.kind(column), self._request.store
        cells = self._sample.filled_cells(column)
        if kind is Kind.BIT_VECTORS:
            return "bits"
        if cells and store and not store.has_column_order and all(map(store.knows, cells)):
            return None
        if has_repeated_ids and (store is None or not store.has_column_order):
            lengths = [cell.count("0") + cell.count("1") for cell in cells]
            is_long = sum(lengths) >= _SHORTEST_SURE_BITS * len(lengths) and name not in FEATURE_NAMES
            return "bits" if kind is Kind.BIT_STRINGS and (is_long or name in BITS_NAMES) else None
        if kind is Kind.BIT_STRINGS:
            lengths = [cell.count("0") + cell.count("1") for cell in cells]
            is_long = sum(lengths) >= _SHORTEST_SURE_BITS * len(lengths)
            return "bits" if is_long or name not in FEATURE_NAMES else None
        if cells and name not in FEATURE_NAMES and not any(map(self._request.knows, cells)):
            if is_hex(cells):
                return "hex"
            if kind is Kind.NUMBERS and 2 * sum(
                cell.lstrip("-").isdecimal() and len(cell) >= _HASH_DIGITS for cell in cells
            ) > len(cells):
                return "hash"
            if self._are_letter_codes(column, cells):
                return "letters"
        return "bits" if name in BITS_NAMES else None

    def _are_letter_codes(self, column: int, cells: list[str]) -> bool:
        """Recognise words such as ACGTA by the memory's features, or else ask."""
        if len(set(map(len, cells))) > 1 or not all(map(str.isalnum, cells)):
            return False
        if self._request.store is not None or self._request.joins:
            return 2 * sum(map(self._request.knows, letter_features(cells[0]))) > len(cells[0])
        if len(cells[0]) >= _SHORTEST_LETTER_CODE and 1 < len(cells) == len(set(cells)):
            raise self._error(
                f"{quoted(self._table.columns[column])} holds words such as {quoted(cells[0])}, which are "
                f"not bits. With {self._spell('layout')}, choose letters for a feature at each position, "
                "hex if they are hex digits, or list if they are one feature each"
            )
        return False

    # Long tables

    def _long_roles(self, roles: Roles, is_hpo: bool) -> Roles:
        if roles.id is None:
            raise self._error(f"the long layout needs ids; name their column with {self._spell('id_column')}")
        sample, [features] = self._sample, roles.features
        frequency = self._take_usual(FREQUENCY_NAMES) if roles.frequency is None else roles.frequency
        presence = (
            self._take(next(iter(self._find_presence()), None)) if roles.presence is None else roles.presence
        )
        absence = self._take(next(filter(sample.is_flags, self._usual(ABSENCE_NAMES)), None))
        roles = replace(
            roles,
            frequency=frequency,
            presence=presence,
            absence=absence,
            qualifier=self._take_usual((QUALIFIER_NAME,)),
            splits=self._options.item_separator is not None or self._may_hide_lists(roles.id, features),
            name=self._take(self._find_name(roles.id)),
            fills_down=self._are_ids_written_once(roles.id),
        )
        if is_hpo:
            ignored = [
                at for at, name in enumerate(self._names) if name in FREQUENCY_NAMES and at != frequency
            ]
            return replace(roles, aspect=self._take_usual(("aspect",)), zero_denies=next(iter(ignored), None))
        if frequency is None and presence is None and absence is None:
            self._check_no_presence(roles.id or 0)
            if not roles.splits and not self._options.layout:
                self._check_no_lists(features)
        return roles

    def _find_presence(self) -> list[int]:
        """Return the free columns that say which rows are present, by their name or their words."""
        worded = [
            column
            for column in self._free
            if self._sample.is_flags(column)
            and self._names[column] not in (QUALIFIER_NAME, *ABSENCE_NAMES)
            and any(cell.lower() in PRESENCE_WORDS for cell in self._sample.cells(column))
        ]
        return self._usual(PRESENCE_NAMES) or worded

    def _find_name(self, id_column: int) -> int | None:
        """Return a column such as disease_name, which speaks of the pattern and not of the feature."""
        stem = self._names[id_column].removesuffix("id").strip()
        wanted = (
            "name",
            f"{stem} name",
            f"{stem} symbol",
            *(("disease name", "diseasename") if self._is_hpo_table() else ()),
        )
        columns = () if self._request.store is not None else self._usual(wanted)
        return next(
            (c for c in columns if self._is_hpo_table() or not self._sample.varies_within(c, id_column)), None
        )

    def _may_hide_lists(self, id_column: int, features: int) -> bool:
        """Say whether cues were taken as long only because their first rows have one name each."""
        is_guess = not self._options.layout and self._names[features] not in SINGLE_FEATURE_NAMES
        return is_guess and self._request.store is not None and not self._sample.n_repeats(id_column)

    def _are_ids_written_once(self, column: int) -> bool:
        """Say whether each id stands on the first of its rows alone, as in merged cells."""
        cells = self._sample.cells(column)
        filled = [cell for cell in cells if cell]
        n_blanks = len(cells) - len(filled)
        return n_blanks > 1 and _ROWS_A_REPEAT * n_blanks >= len(cells) and len(set(filled)) == len(filled)

    def _check_no_presence(self, id_column: int) -> None:
        """Refuse a melted table under other names: every pattern would get every feature."""
        for column in self._free:
            kind, cells = self._sample.kind(column), self._sample.filled_cells(column)
            if kind not in (Kind.FLAGS, Kind.NUMBERS) or self._names[column] in ROW_NAMES:
                continue
            has_zeros = any(parse_flag(cell) is False or cell == "-" for cell in cells)
            is_alone = kind is Kind.FLAGS and len(self._free) == 1
            if has_zeros and (is_alone or self._sample.varies_within(column, id_column)):
                counts = f" (with {self._spell('filled_present')} for counts)" if kind is Kind.NUMBERS else ""
                raise self._error(
                    f"does {quoted(self._table.columns[column])} say which features are present? Name it "
                    f"with {self._spell('presence_column')}{counts} or {self._spell('frequency_column')}, "
                    f"or leave it out with {self._spell('ignore')}"
                )

    def _check_no_lists(self, column: int) -> None:
        cells = [cell for cell in self._sample.filled_cells(column) if not self._request.knows(cell)]
        # Commas are left out, as single names often have them.
        marked = [cell for cell in cells if set(cell) & set(MARKS) - {","}]
        if 2 * len(marked) > len(self._sample):
            raise self._error(
                f"is {quoted(marked[0])} one feature or several? Choose long with {self._spell('layout')} "
                f"for one, or split it with {self._spell('item_separator')}"
            )

    def _is_hpo_table(self) -> bool:
        names = set(self._names)
        return QUALIFIER_NAME in names and bool(names & {*_HPO_ID_NAMES} and names & {*_HPO_FEATURE_NAMES})

    # Refusals

    def _check_not_baskets(self) -> None:
        """Refuse cues that are just lines of names, whose first would pass for ids or for a header."""
        table, store = self._table, self._request.store
        if not store or self._options.layout or 0 not in self._free:
            return
        is_suspect = (
            (0 in self._stored and table.is_header_guessed) if table.has_header else len(table.columns) > 1
        )
        if (
            is_suspect
            and self._sample.kind(0) is Kind.TEXT
            and all(map(store.knows, self._sample.filled_cells(0)))
        ):
            raise self._error(
                "the lines begin with features, and not with ids; for one cue a line, choose basket "
                f"with {self._spell('format')}, and give a single cue with --cue"
            )

    def _check_value_header(self) -> None:
        """Refuse a first row of numbers, such as wavelengths, unless it also names the column of ids."""
        others = self._table.columns[1:]
        is_like_data = others and all(parse_float(name) is not None for name in others)
        if self._table.is_header_guessed and is_like_data and self._names[0] not in ROW_NAMES:
            option = self._spell("header_line")
            raise self._error(f"the first row could be values or names; give {option} 0 or its line")

    def _which_column(self) -> ValueError:
        names = listed([self._table.columns[column] for column in self._free])
        readings = [f"Name it with {self._spell('features_column')}"]
        if self._alike_columns():
            readings.append(f"choose list with {self._spell('layout')} if each cell names one")
        if any(map(self._sample.is_flags, self._free)):
            readings.append(f"choose wide with {self._spell('layout')} if each column of flags is one")
        readings.append(
            f"or give {self._spell('filled_present')} if each column is one, present where filled"
        )
        return self._error(
            f"which column holds the features, of {names}? {', '.join(readings)}; "
            f"{self._table.origin.records_advice}"
        )

    def _one_or_several(self, cell: str) -> ValueError:
        return self._error(
            f"is {quoted(cell)} one feature or several? With {self._spell('layout')}, choose long for one, "
            "or list to split it into lists at the spaces"
        )

    def _no_features(self) -> ValueError:
        cause = f"no column holds features; there are only {listed(list(self._table.columns))}"
        if any(map(self._sample.is_text, self._free)):
            cause += f"; {self._spell('filled_present')} takes each filled cell as 1"
            cause += f"; {self._table.origin.records_advice}"
        return self._error(cause)

    # Columns

    def _are_all_flags_but(self, column: int) -> bool:
        return all(self._sample.may_be_flags(other) for other in self._free if other != column)

    def _usual(self, names: tuple[str, ...]) -> list[int]:
        """Return the free columns that have one of these names, the preferred name first."""
        if set(names).isdisjoint(self._names):
            return []
        found = (column for column in self._free if self._names[column] in names)
        return sorted(found, key=lambda column: names.index(self._names[column]))

    def _take_usual(self, names: tuple[str, ...]) -> int | None:
        return self._take(next(iter(self._usual(names)), None))

    def _given(self, option: str) -> int | None:
        """Take the column that an option names."""
        name = getattr(self._options, option)
        return None if name is None else self._take(next(iter(self._named(name, option)), None))

    def _named(self, name: str, option: str | None = None) -> list[int]:
        columns = find_columns(self._table.columns, name)
        if columns and option:
            self._used.add(Setting(option, name))
        elif not columns and (option is None or Setting(option, name) not in self._request.excused):
            wanted = quoted(name) + (f" for {self._spell(option)}" if option else "")
            raise self._error(f"there is no column {wanted}, only {listed(list(self._table.columns), 8)}")
        return columns

    def _take(self, column: int | None) -> int | None:
        if column is not None:
            self._free.pop(column, None)
        return column
