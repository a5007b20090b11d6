"""Find the column, or the columns, of features."""

import re
from itertools import takewhile

from assocmem.core.messages import listed, quoted
from assocmem.inputs.cells import SAMPLE_ROWS, Kind
from assocmem.inputs.column_names import (
    ABSENCE_NAMES,
    BITS_NAMES,
    FEATURE_NAMES,
    FREQUENCY_NAMES,
    PRESENCE_NAMES,
    QUALIFIER_NAME,
)
from assocmem.inputs.options import TableLayout
from assocmem.inputs.roles.columns import Columns
from assocmem.inputs.spelling import MISSING_MARKS, is_blank

# Features may be numbered, and counts may be 10 and 11, so a shorter run of 0s and 1s need not be bits.
SHORTEST_SURE_BITS = 4
# Beside this many columns of flags, a column named "word" or "item" may be just another remark.
_MANY_FLAGS = 3
# What programs call columns that have no names, before the number.
_EMPTY_STEMS = ("", "v", "x", "c", "col", "column", "field", "var")
# A column of such a name holds prose, which only looks like a list.
_PROSE_NAMES = ("name", "title", "description", "annotation", "taxonomy", "address", "text", "comment")
_LISTED_WORD = re.compile(r"""[^\s;|,'"\[\]]+""")


def find_basket_columns(columns: Columns, layout: TableLayout | None) -> list[int]:
    """Return the columns item 1, item 2, ... of a table that has nothing else, and so no ids."""
    spread = find_spread_lists(columns, layout) if columns.table.has_header else []
    if spread != list(columns.free) or not all(columns.names[column] for column in spread):
        return []
    if not spread or columns.names[spread[0]].rstrip("0123456789 ") not in _EMPTY_STEMS:
        return spread
    # Headings such as V1 and V2 say nothing, but an id would not come again as a feature.
    later = {cell for column in spread[1:] for cell in columns.sample.filled_cells(column)}
    return [] if later.isdisjoint(columns.sample.cells(spread[0])) else spread


def find_spread_lists(columns: Columns, layout: TableLayout | None) -> list[int]:
    """Return the columns sign 1, sign 2, ... over which a spreadsheet spreads each row's names."""
    sample = columns.sample
    if (
        layout not in (None, "list")
        or columns.options.defines_presence
        or columns.stored & columns.free.keys()
    ):
        return []
    if not layout and all(map(sample.may_be_flags, columns.free)):
        return []
    alike = _alike_columns(columns)
    if layout or not alike:
        return alike
    if not all(sample.kind(column) is Kind.BLANK or sample.is_text(column) for column in alike):
        return []
    rows = zip(*map(sample.cells, alike), strict=True)
    lists = [list(takewhile(lambda cell: not is_blank(cell), row)) for row in rows]
    # Lists are ragged and have no gaps or repeats, unlike answers such as q1 = low, q2 = low.
    n_cells = sum(len(sample.filled_cells(column)) for column in alike)
    is_ragged = len(set(map(len, lists))) > 1
    return alike if is_ragged and sum(len(set(names)) for names in lists) == n_cells else []


def find_feature_column(columns: Columns, id_column: int | None, layout: TableLayout | None) -> int | None:
    """Return the one column of names or coded words, or None for the wide layout."""
    sample = columns.sample
    companions = {*columns.usual((*FREQUENCY_NAMES, *PRESENCE_NAMES, *ABSENCE_NAMES, QUALIFIER_NAME))}
    others = [column for column in columns.free if column not in companions]
    flags = list(filter(sample.is_flags, others))
    usual = [
        column for column in columns.usual(FEATURE_NAMES) if not sample.is_flags(column) or flags == [column]
    ]
    usual += [
        column for column in columns.usual(BITS_NAMES) if sample.kind(column) not in (Kind.FLAGS, Kind.TEXT)
    ]
    usual = [column for column in usual if column not in columns.stored or not sample.may_be_flags(column)]
    if usual:
        is_doubtful = len(flags) >= _MANY_FLAGS or (id_column is None and _may_head_rows(columns, usual[0]))
        if len(usual) > 1 or (is_doubtful and not layout):
            raise _which_column(columns)
        return usual[0]
    if companions and not others and all(map(sample.is_flags, companions)):
        return None
    if not layout and _is_wide(columns, others, flags):
        return None
    words = [column for column in others if _is_surely_bits(columns, column, id_column)]
    candidates = words or list(filter(sample.is_text, others)) or others
    if not candidates:
        raise _no_features(columns)
    # One column of flags beside one of names may say which of those are present, if the ids repeat.
    is_melted = len(flags) == 1 and id_column is not None and sample.varies_within(candidates[0], id_column)
    is_prose = columns.names[candidates[0]] in _PROSE_NAMES and not columns.request.store
    if len(candidates) > 1 or (not layout and (is_prose or (flags and not is_melted))):
        raise _which_column(columns)
    return candidates[0]


def find_flag_columns(columns: Columns) -> list[int]:
    """Return the columns of a wide table that are features."""
    remarks = _remarks_by_options(columns)
    features = [
        column for column in columns.free if column not in remarks and not _is_remark(columns, column)
    ]
    is_void = all(columns.sample.kind(column) is Kind.BLANK for column in features)
    if not features or (is_void and len(features) < len(columns.free) and not columns.stored):
        raise _no_features(columns)
    return features


def find_missing_marks(columns: Columns, id_column: int | None, column: int) -> tuple[str, ...]:
    """Return the marks such as NA that are all that some patterns have, and stand beside no other name."""
    cells = columns.sample.cells(column)
    marks = sorted(mark for mark in MISSING_MARKS.intersection(cells) if not columns.request.knows(mark))
    if not marks or columns.sample.kind(column) is Kind.LISTS:
        return ()
    ids = map(str, range(len(cells))) if id_column is None else columns.sample.cells(id_column)
    pairs = list(zip(ids, cells, strict=True))
    with_names = {id for id, cell in pairs if cell not in marks}
    words = {word for id, cell in pairs if id in with_names for word in _LISTED_WORD.findall(cell)}
    return tuple(mark for mark in marks if mark not in words)


def _alike_columns(columns: Columns) -> list[int]:
    """Return the free columns that share a name but for a number, or one name with the nameless after it."""
    names, free = columns.names, columns.free
    unnamed = [column for column in free if not names[column]]
    if unnamed and unnamed[0] - 1 in free:
        return [unnamed[0] - 1, *unnamed]
    stems = {column: names[column].rstrip("0123456789 .") for column in free}
    shared = {stems[column] for column in free if names[column][-1:].isdigit()} or set(stems.values())
    alike = [column for column in free if stems[column] in shared]
    return alike if len(shared) == 1 and len(alike) > 1 else []


def _may_head_rows(columns: Columns, column: int) -> bool:
    """Say whether single names stand beside columns of numbers, as in a table that is to be transposed."""
    sample = columns.sample
    if columns.request.store or sample.kind(column) is not Kind.TEXT or sample.holds_lists(column):
        return False
    has_spaces = any(" " in cell for cell in sample.cells(column))
    return not has_spaces and any(sample.kind(other) in (Kind.FLAGS, Kind.NUMBERS) for other in columns.free)


def _is_wide(columns: Columns, others: list[int], flags: list[int]) -> bool:
    sample = columns.sample
    # For cues, the option may have been meant for the store's file.
    is_said = columns.options.defines_presence and (columns.request.store is None or bool(columns.stored))
    if is_said and len(others) == 1 and sample.holds_counts(others[0]):
        return False
    if is_said or 0 < len(flags) == len(others):
        return True
    n_texts = sum(sample.is_text(c) or sample.kind(c) in (Kind.BIT_STRINGS, Kind.BIT_VECTORS) for c in others)
    is_mostly_numbers = len(others) > 1 and 2 * n_texts < len(others)
    return is_mostly_numbers or not all(map(sample.is_text, columns.stored & columns.free.keys()))


def _is_surely_bits(columns: Columns, column: int, id_column: int | None) -> bool:
    """Tell bit strings from counts such as 10 and 11, where other columns could hold the features."""
    sample = columns.sample
    if sample.kind(column) is not Kind.BIT_STRINGS:
        return sample.kind(column) is Kind.BIT_VECTORS
    cells = sample.filled_cells(column)
    has_own_ids = id_column is None or columns.request.store is not None or not sample.n_repeats(id_column)
    return has_own_ids and len(set(map(len, cells))) == 1 and len(cells[0]) >= SHORTEST_SURE_BITS


def _is_remark(columns: Columns, column: int) -> bool:
    """Say whether a column of a wide table is surely no feature. A stray value must stay an error."""
    sample, store = columns.sample, columns.request.store
    if columns.names[column] == "id" and not sample.is_flags(column):  # beside MERlin's names
        return True
    if column in columns.stored or sample.may_be_flags(column):
        return False
    if columns.stored and store is not None and store.is_named:
        return True
    return not columns.options.defines_presence and sample.is_text(column) and len(sample) > 1


def _remarks_by_options(columns: Columns) -> set[int]:
    """Return the columns of text that would pass for features only because an option takes any cell."""
    sample, mark = columns.sample, columns.options.present_as
    if not columns.options.defines_presence:
        return set()
    texts = [column for column in columns.free if column not in columns.stored and sample.is_text(column)]
    if mark is not None:
        marked = {
            column for column in columns.free if mark.casefold() in map(str.casefold, sample.cells(column))
        }
        if not marked and columns.request.store is None and 0 < len(sample) < SAMPLE_ROWS:
            raise columns.error(f"no cell is {quoted(mark)}, which {columns.spell('present_as')} names")
        # A feature that never shows is spelled as the others are where they do not.
        spellings = {cell for column in marked for cell in sample.cells(column)}
        return {at for at in texts if marked and spellings.isdisjoint(sample.filled_cells(at))}
    # Text beside counts describes the rows, as the taxonomy in a table of OTUs does.
    has_counts = sum(sample.kind(column) in (Kind.FLAGS, Kind.NUMBERS) for column in columns.free) > 1
    return {
        column
        for column in texts
        if columns.names[column] in _PROSE_NAMES or (has_counts and all(sample.cells(column)))
    }


def _which_column(columns: Columns) -> ValueError:
    spell, names = columns.spell, listed([columns.table.columns[column] for column in columns.free])
    readings = [f"Name it with {spell('features_column')}"]
    if _alike_columns(columns):
        readings.append(f"if each cell names a feature, choose list with {spell('layout')}")
    if any(map(columns.sample.is_flags, columns.free)):
        readings.append(f"if each column of flags is one, choose wide with {spell('layout')}")
    if len(columns.free) > 1:
        readings.append(
            f"if each column is one, give {spell('filled_present')} where any filled cell means present, "
            f"or {spell('present_as')} with the word that does"
        )
    readings += filter(None, [columns.table.lines_advice, columns.table.origin.records_advice])
    return columns.error(f"which column holds the features, of {names}? {'; '.join(readings)}")


def _no_features(columns: Columns) -> ValueError:
    cause = f"no column holds features; there are only {listed(list(columns.table.columns))}"
    if any(map(columns.sample.is_text, columns.free)):
        cause += f"; {columns.spell('filled_present')} takes each filled cell as 1"
        cause += f", and {columns.spell('present_as')} one word"
        cause += f"; {columns.table.origin.records_advice}"
    return columns.error("; ".join(filter(None, [cause, columns.table.lines_advice])))
