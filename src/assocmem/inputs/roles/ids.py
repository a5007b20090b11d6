"""Find the column of ids."""

import re
from itertools import groupby, pairwise

from assocmem.inputs.cells import Kind
from assocmem.inputs.column_names import (
    BITS_NAMES,
    CERTAIN_ID_NAMES,
    FEATURE_NAMES,
    FREQUENCY_NAMES,
    HEADING_WORD,
    ID_NAMES,
    ROW_NAMES,
    are_bare,
)
from assocmem.inputs.roles.columns import Columns
from assocmem.inputs.spelling import parse_float

_ID_WORD = re.compile(r"id$|\b(?:no|nr|num|index|idx|row)\b")
# In a second column these are as likely the features: a drug's targets, or the names of ingredients.
_WEAK_ID_NAMES = ("name", "target")
# Few columns of counts have this many digits in every row.
_SHORTEST_CODE = 4
_WHOLE_NUMBER = re.compile(r"-?[0-9]+(?:\.0+)?")


def take_ids(columns: Columns, given: int | None, label: int | None, *, has_features: bool) -> int | None:
    """Take the ids of patterns. A frame's index, row numbers and labels serve only as a last resort."""
    index = columns.table.index if columns.table.index in columns.free else None
    if index is None:
        fallback = columns.take(
            _find_row_numbers(columns, has_ids=given is not None, has_features=has_features)
        )
    else:
        fallback = columns.take(index)
    if given is not None:
        return given
    found = _find_id(columns, has_features=has_features)
    if found is not None and (index is None or _outranks_index(columns, found, index)):
        return columns.take(found)
    if fallback is None and label is not None and columns.request.store is None:
        return None if columns.sample.n_repeats(label) else label
    return fallback


def take_value_ids(columns: Columns) -> int | None:
    """Take the column with a usual name for ids, or else a first one with no name or only words."""
    given = columns.take_given("id_column")
    index = columns.table.index if columns.table.index in columns.free else None
    row_names = columns.take(index) if index is not None else columns.take_first(columns.usual(ROW_NAMES))
    if given is not None:
        return given
    first = next(iter(columns.free), None)
    for column in [*columns.usual(ID_NAMES), first]:
        if column is not None and column not in columns.stored:
            name = columns.names[column]
            is_certain = name in CERTAIN_ID_NAMES or (name in ID_NAMES and column == first)
            if is_certain or columns.sample.is_words(column):
                return columns.take(column)
    return row_names


def check_not_swapped(columns: Columns, id_column: int, column: int) -> None:
    """Refuse ids that come after the features, where only a word such as target or term says so."""
    sample, names = columns.sample, columns.names
    is_said = columns.options.id_column or columns.options.features_column
    if is_said or id_column < column or sample.kind(column) is not Kind.TEXT or sample.holds_lists(column):
        return
    if any(map(columns.request.knows, sample.filled_cells(column))) or sample.holds_hex(column):
        return
    if names[id_column] in ID_NAMES:
        is_doubtful = names[id_column] in _WEAK_ID_NAMES and names[column] not in FEATURE_NAMES + BITS_NAMES
    else:
        is_doubtful = names[column] == "term" or (names[column] == "item" and sample.holds_lists(id_column))
    if is_doubtful:
        raise columns.error(
            f"which column holds the ids, {columns.quoted(column)} or {columns.quoted(id_column)}? Name it "
            f"with {columns.spell('id_column')}, and the features with {columns.spell('features_column')}"
        )


def check_no_rival(columns: Columns, id_column: int, column: int) -> None:
    """Refuse a long table whose rows another column groups as well, as receipts do those of one day."""
    sample = columns.sample
    if columns.options.id_column or columns.names[id_column] == "cue":
        return
    ids = sample.cells(id_column)
    only_counts_rows = ids == [str(number) for number in range(1, len(ids) + 1)]
    if columns.names[id_column] in ID_NAMES and not only_counts_rows:
        return
    for other in reversed(columns.free):
        cells = sample.cells(other)
        if other > column or sample.may_be_flags(other) or not all(cells):
            continue
        n_groups = len(set(cells))
        are_runs = 1 < n_groups == len(list(groupby(cells))) < len(cells)
        subdivides = len(set(ids)) < n_groups == len(set(zip(cells, ids, strict=True)))
        if are_runs and (only_counts_rows or subdivides):
            raise columns.error(
                f"which column holds the ids, {columns.quoted(id_column)} or {columns.quoted(other)}? "
                f"Name it with {columns.spell('id_column')}"
            )


def _outranks_index(columns: Columns, column: int, index: int) -> bool:
    """Say whether a column holds the ids, and not the frame's own index."""
    if columns.names[column] in ID_NAMES:
        return True
    is_text = columns.sample.kind(column) is Kind.TEXT
    if columns.are_all_flags_but(column):
        return is_text
    # Filtering or sorting a frame leaves an index of row numbers.
    return not columns.names[index] and all(map(str.isdecimal, columns.sample.cells(index)))


def _find_row_numbers(columns: Columns, *, has_ids: bool, has_features: bool) -> int | None:
    """Return the index that pandas and R write unasked, if another column holds the ids."""
    sample, column = columns.sample, next(iter(columns.usual(ROW_NAMES)), None)
    if (
        column is None
        or column != next(iter(columns.free))
        or column in columns.stored
        or len(columns.free) < 2
    ):
        return None
    cells = sample.cells(column)
    if cells in ([str(start + row) for row in range(len(cells))] for start in (0, 1)):
        others = [other for other in columns.free if other != column and not sample.may_be_flags(other)]
        if (
            others
            and all(sample.cells(others[0]))
            and columns.names[others[0]] not in FEATURE_NAMES + BITS_NAMES
        ):
            is_narrow = has_features or len(others) > 1
            is_names = sample.is_text(others[0]) and not sample.n_repeats(others[0])
            has_ids = has_ids or is_narrow or is_names
    elif sample.is_flags(column):
        return None
    return column if has_ids or columns.usual(CERTAIN_ID_NAMES) else None


def _find_id(columns: Columns, *, has_features: bool) -> int | None:
    sample, names = columns.sample, columns.names
    free = [column for column in columns.free if column not in columns.stored]
    if names[:2] == ["name", "id"] and 0 in free:  # MERlin's controls have a name but no id
        return 0
    for column in columns.usual(ID_NAMES):
        is_bits = sample.kind(column) is Kind.BIT_STRINGS and names[column] == "pattern"
        is_feature = sample.is_flags(column) or column in columns.stored
        if names[column] in CERTAIN_ID_NAMES or not (is_bits or is_feature):
            return column
    if len(columns.free) < (1 if has_features else 2) or not free:
        return None
    if names[free[0]] in ROW_NAMES:
        return free[0]
    others = [column for column in free if not sample.may_be_flags(column)]
    if 2 * len(others) <= len(columns.free) and len(columns.free) > 2:
        # Beside columns of flags, any other may hold the ids, but numbers only if they come first.
        others = [column for column in others if column == free[0] or sample.kind(column) is Kind.TEXT]
    else:
        roles = columns.usual((*FEATURE_NAMES, *BITS_NAMES, *FREQUENCY_NAMES))
        others = [column for column in others if column not in roles or columns.are_all_flags_but(column)]
        if len(others) == 2 and not roles and not has_features:
            _check_order(columns, *others)
    others = [column for column in others if sample.kind(column) not in (Kind.LISTS, Kind.BIT_VECTORS)]
    return others[0] if others and _may_be_ids(columns, others[0]) else None


def _check_order(columns: Columns, first: int, second: int) -> None:
    """Refuse two columns of which the first looks more like patterns than the second does."""
    sample = columns.sample
    if sample.kind(first) is not Kind.TEXT or sample.holds_lists(second):
        return
    are_hashes_first = sample.holds_hex(first) and not (
        sample.holds_hex(second) or sample.n_repeats(first) or sample.n_repeats(second)
    )
    if are_hashes_first or sample.holds_lists(first):
        what, option = "hashes" if are_hashes_first else "lists", columns.spell("id_column")
        raise columns.error(f"does {columns.quoted(first)} hold {what} or ids? Name the ids with {option}")


def _may_be_ids(columns: Columns, column: int) -> bool:
    """Rule out measurements, and the first column of a bare matrix of counts."""
    sample = columns.sample
    if sample.kind(column) is not Kind.NUMBERS:
        return True
    if are_bare(columns.table.columns) and Kind.TEXT not in map(sample.kind, columns.free):
        return False
    cells = sample.filled_cells(column)
    if not all(_WHOLE_NUMBER.fullmatch(cell) or parse_float(cell) is None for cell in cells):
        return False
    is_wide = len(columns.free) > 2 and not any(sample.is_text(other) for other in columns.free)
    if not is_wide or not columns.table.has_header or columns.table.index is not None or columns.stored:
        return True
    if _are_like_ids(columns.names[column], cells):
        return True
    if columns.options.defines_presence:
        return False
    spell = columns.spell
    raise columns.error(
        f"does {columns.quoted(column)} hold ids? Name it with {spell('id_column')}, or leave it out with "
        f"{spell('ignore')}; {spell('filled_present')} takes any number above 0 as 1"
    )


def _are_like_ids(name: str, cells: list[str]) -> bool:
    """Tell numbered rows from counts and ages, by the column's name, long codes, or a run of numbers."""
    if _ID_WORD.search(name) or HEADING_WORD.search(name) or min(map(len, cells)) >= _SHORTEST_CODE:
        return True
    numbers = [parse_float(cell) or 0 for cell in cells]
    return all(0 <= later - earlier <= 1 for earlier, later in pairwise(numbers))
