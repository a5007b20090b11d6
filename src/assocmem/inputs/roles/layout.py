"""Decide what each cell of the one column of features holds: a name, a list of names, or a coded word."""

import re

from assocmem.core.coded_words import is_hex_of, letter_features, n_bits_in
from assocmem.core.messages import quoted
from assocmem.inputs.cells import Kind
from assocmem.inputs.column_names import (
    BITS_NAMES,
    FEATURE_NAMES,
    FREQUENCY_NAMES,
    HEADING_WORD,
    SINGLE_FEATURE_NAMES,
    are_bare,
)
from assocmem.inputs.items import is_list
from assocmem.inputs.molecules import MOLECULES_CAUSE, are_smiles
from assocmem.inputs.options import TableLayout
from assocmem.inputs.roles.columns import Columns
from assocmem.inputs.roles.features import SHORTEST_SURE_BITS
from assocmem.inputs.roles.long import ROWS_A_REPEAT, find_presence

# All but one in 1,800 random 64-bit numbers have this many digits, and no usual id has.
_HASH_DIGITS = 17
# Shorter words of one length, such as A1 and B2, are more likely names than codes.
_SHORTEST_LETTER_CODE = 4
# Two patterns may well share no feature. More that are all apart are seldom meant so.
_FEWEST_OPAQUE_WORDS = 3
# One name seldom has more words than this.
_MOST_WORDS_IN_A_NAME = 3
_NUMBERED_THING = re.compile(r"ids?$|\b(?:no|nr|index|idx|bit|col|column|node|to|dst|sku)s?[0-9]?\b")
_NUMBERS = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)? *+)++")


def find_layout(columns: Columns, id_column: int | None, column: int) -> TableLayout:
    """Return the layout of a table whose features are in one column."""
    n_repeats = 0 if id_column is None else columns.sample.n_repeats(id_column)
    if columns.sample.kind(column) is Kind.LISTS:
        return "list"
    if layout := _find_word_layout(columns, column, has_repeated_ids=n_repeats > 0):
        return layout
    _check_not_measurements(columns, column)
    if not n_repeats:
        _check_not_molecules(columns, column)
    if id_column is None:
        return "list"
    _check_not_two_quantities(columns, id_column, column)
    is_singular = columns.names[column] in SINGLE_FEATURE_NAMES
    if columns.usual(FREQUENCY_NAMES) or (is_singular and find_presence(columns)):
        return "long"
    layout = _long_or_list(columns, column, n_repeats)
    if not n_repeats:
        _check_not_opaque(columns, id_column, column)
    return layout


def _check_not_molecules(columns: Columns, column: int) -> None:
    """Refuse patterns that would each be one SMILES string, so that no two were alike."""
    cells = columns.sample.filled_cells(column)
    if are_smiles(cells) and not any(map(columns.request.knows, cells)):
        raise columns.error(
            f"{quoted(cells[0])} is SMILES, and {MOLECULES_CAUSE}; if each cell is just a name, "
            f"choose list with {columns.spell('layout')}"
        )


def _check_not_opaque(columns: Columns, id_column: int, column: int) -> None:
    """Refuse patterns that would each be one word of their own, and so could never be recalled in part."""
    options, request = columns.options, columns.request
    is_said = columns.names[column] in FEATURE_NAMES or options.features_column or options.item_separator
    if is_said or not columns.table.has_header or request.store is not None or request.joins is not None:
        return
    cells = columns.sample.filled_cells(column)
    are_words = not any(" " in cell or is_list(cell) for cell in cells)
    if are_words and len(set(cells)) == len(cells) >= _FEWEST_OPAQUE_WORDS:
        _check_not_molecules(columns, id_column)
        raise columns.error(
            f"each cell of {columns.quoted(column)} is a word of its own, such as {quoted(cells[0])}. "
            f"Split it with {columns.spell('item_separator')}; or with {columns.spell('layout')}, choose "
            "letters for a feature at each position, hex for hex digits, or list if they are one feature each"
        )


def _check_not_measurements(columns: Columns, column: int) -> None:
    """Refuse numbers such as 5.48 as the names of features, unless something says that they are."""
    if columns.names[column] in FEATURE_NAMES or columns.options.features_column:
        return
    cells = [cell for cell in columns.sample.filled_cells(column) if not columns.request.knows(cell)]
    measured = [cell for cell in cells if "." in cell and _NUMBERS.fullmatch(cell)]
    if 2 * len(measured) > len(columns.sample):
        raise columns.error(
            f"{quoted(measured[0])} looks like a measurement, which needs --levels or a Thermometer; if such "
            f"numbers are the names of features, choose list or long with {columns.spell('layout')}"
        )


def _check_not_two_quantities(columns: Columns, id_column: int, column: int) -> None:
    """Refuse whole numbers such as ages and weights, unless the heading says that they number things."""
    sample, name = columns.sample, columns.names[column]
    if not columns.table.has_header or columns.options.features_column or columns.request.store is not None:
        return
    is_said = name in FEATURE_NAMES or HEADING_WORD.search(name) or _NUMBERED_THING.search(name)
    if is_said or are_bare(columns.table.columns) or columns.usual(FREQUENCY_NAMES):
        return
    if sample.kind(id_column) is sample.kind(column) is Kind.NUMBERS:
        raise columns.error(
            f"does {columns.quoted(column)} hold measurements, which need --levels or a Thermometer? If its "
            f"numbers are the names of features, choose long with {columns.spell('layout')}"
        )


def _long_or_list(columns: Columns, column: int, n_repeats: int) -> TableLayout:
    sample, are_cues = columns.sample, columns.request.store is not None
    is_marked, filled = sample.holds_lists(column), sample.filled_cells(column)
    unknown = [cell for cell in filled if not columns.request.knows(cell)]
    spaced = [cell for cell in unknown if " " in cell]
    is_mostly_spaced = 2 * len(spaced) > len(filled)
    if columns.names[column] in SINGLE_FEATURE_NAMES:
        if not n_repeats and not is_marked and is_mostly_spaced and len(spaced) > 1:
            raise _one_or_several(columns, spaced)
        return "list" if is_marked and not n_repeats else "long"
    if not spaced and not any(map(is_list, unknown)):
        # Cues may repeat an id anywhere. A store that does so only further down is refused there.
        return "long" if n_repeats or are_cues or find_presence(columns) else "list"
    if is_marked or columns.names[column] in FEATURE_NAMES:
        return "list"
    if ROWS_A_REPEAT * n_repeats >= len(sample) or (n_repeats and are_cues and not is_mostly_spaced):
        return "long"
    if spaced and _may_be_phrases(columns, unknown):
        raise _one_or_several(columns, spaced)
    return "list"


def _may_be_phrases(columns: Columns, cells: list[str]) -> bool:
    """Say whether nothing shows that cells such as "sore throat" are lists split at spaces."""
    is_settled = columns.request.store or columns.options.features_column or columns.options.item_separator
    if is_settled or any(map(is_list, cells)):
        return False
    phrases = [cell.split() for cell in set(cells)]
    words = [word for phrase in phrases for word in phrase]
    are_words_shared = 2 * len(set(words)) <= len(words)
    is_short = max(map(len, phrases)) <= _MOST_WORDS_IN_A_NAME
    return is_short and not are_words_shared and all(map(str.isalpha, words))


def _one_or_several(columns: Columns, cells: list[str]) -> ValueError:
    return columns.error(
        f"is {quoted(max(cells, key=len))} one feature or several? With {columns.spell('layout')}, "
        "choose long for one, or list to split it into lists at the spaces"
    )


def _find_word_layout(columns: Columns, column: int, *, has_repeated_ids: bool) -> TableLayout | None:
    """Return the layout of a column in which each cell is one coded pattern, if it is such."""
    name, kind, store = columns.names[column], columns.sample.kind(column), columns.request.store
    if kind is Kind.BIT_VECTORS:
        return "bits"
    cells = columns.sample.filled_cells(column)
    if cells and store and not store.has_column_order and all(map(store.knows, cells)):
        return None
    # Only cues repeat an id above whole patterns, and bits need a store with columns.
    may_be_long = has_repeated_ids and not (store and store.has_column_order)
    if cells and store and not store.is_named and is_hex_of(cells, len(store)):
        return "hex"
    if kind is Kind.BIT_STRINGS:
        is_long = sum(map(n_bits_in, cells)) >= SHORTEST_SURE_BITS * len(cells)
        if name in FEATURE_NAMES:
            return "bits" if is_long and not may_be_long else None
        return "bits" if is_long or name in BITS_NAMES or not may_be_long else None
    if may_be_long:
        return None
    if cells and name not in FEATURE_NAMES and not any(map(columns.request.knows, cells)):
        if columns.sample.holds_hex(column):
            return "hex"
        if 2 * sum(len(cell) >= _HASH_DIGITS and cell.lstrip("-").isdecimal() for cell in cells) > len(cells):
            return "hash"
        if _are_letter_codes(columns, column, cells):
            return "letters"
    return "bits" if name in BITS_NAMES else None


def _are_letter_codes(columns: Columns, column: int, cells: list[str]) -> bool:
    """Recognise words such as ACGTA by the memory's features, or else ask."""
    request = columns.request
    if request.store is not None or request.joins:
        return all(2 * sum(map(request.knows, letter_features(cell))) > len(cell) for cell in cells[:2])
    joined = "".join(cells)
    is_coded = joined.isalnum() and (joined == joined.upper() or set(joined) <= set("acgtun"))
    are_alike = is_coded and len(set(map(len, cells))) == 1
    if are_alike and len(cells[0]) >= _SHORTEST_LETTER_CODE and 2 * len(set(cells)) > len(cells) > 1:
        raise columns.error(
            f"{columns.quoted(column)} holds words such as {quoted(cells[0])}, which are not bits. With "
            f"{columns.spell('layout')}, choose letters for a feature at each position, hex if they are hex "
            "digits, or list if they are one feature each"
        )
    return False
