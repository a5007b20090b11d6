"""Refuse a first row that was taken for the header, but may as well be a pattern, which would be lost."""

import re
from collections import Counter

from assocmem.core.messages import quoted
from assocmem.core.terms import ONTOLOGY_ID
from assocmem.inputs.cells import Kind
from assocmem.inputs.column_names import HEADING_WORD, ROW_NAMES
from assocmem.inputs.items import MARKS
from assocmem.inputs.roles.columns import Columns
from assocmem.inputs.spelling import parse_float

_BETWEEN_NAMES = re.compile(rf"\s*[{MARKS}]\s*")
_DIGITS = re.compile("[0-9]+")
# Further words for what patterns are or have, which are too loose to mark a column of ids.
_COLLECTIVE = re.compile(
    r"\b(?:(?:actor|allergen|animal|author|colou?r|component|content|course|element|flavou?r|food|genre|habit"
    r"|interest|label|language|mutation|part|spice|topic|topping|variant)s?|categories|hobbies|properties)\b"
)
# Fewer patterns may all have several rows, or several names, by chance.
_FEWEST_TELLING_PATTERNS = 5


def check_header(columns: Columns, id_column: int, column: int) -> None:
    """Check a table of ids and names, whose header and rows are all just words."""
    table, sample = columns.table, columns.sample
    if not table.is_header_guessed or not len(sample):
        return
    numbered = [
        name for at, name in enumerate(table.columns) if sample.kind(at) not in (Kind.TEXT, Kind.BLANK)
    ]
    if any(parse_float(name) is None or not name for name in numbered):  # a word above numbers
        return
    names = {name for cell in sample.filled_cells(column) for name in _BETWEEN_NAMES.split(cell)}
    heading = table.columns[column]
    is_data = numbered or heading in names or column in columns.stored or _is_shaped_like(heading, names)
    if is_data or not (columns.request.store or _looks_like_a_header(columns, id_column, column, names)):
        raise columns.error(
            f"is {quoted(', '.join(table.columns))} a header or a pattern? "
            f"Give {columns.spell('header_line')} 1 if it names the columns, or 0 if no line does"
        )


def check_not_baskets(columns: Columns) -> None:
    """Refuse cues that are just lines of names, whose first would pass for ids or for a header."""
    table, sample, store = columns.table, columns.sample, columns.request.store
    if not store or columns.options.layout or 0 not in columns.free:
        return
    is_suspect = (
        table.is_header_guessed and 0 in columns.stored if table.has_header else len(table.columns) > 1
    )
    # A patient's terms often come as rows of an id and a name.
    is_suspect |= (
        columns.request.has_phrases
        and len(table.columns) > 1
        and any(ONTOLOGY_ID.fullmatch(cell) for cell in sample.cells(0)[:1])
    )
    if is_suspect and sample.kind(0) is Kind.TEXT and all(map(store.knows, sample.filled_cells(0))):
        raise columns.error(
            "the lines begin with features, and not with ids; for one cue a line, choose basket "
            f"with {columns.spell('format')}, and give a single cue with --cue"
        )


def check_value_header(columns: Columns) -> None:
    """Refuse a first row of numbers, such as wavelengths, unless it also names the column of ids."""
    others = columns.table.columns[1:]
    is_like_data = others and all(parse_float(name) is not None for name in others)
    if columns.table.is_header_guessed and is_like_data and columns.names[0] not in ROW_NAMES:
        option = columns.spell("header_line")
        raise columns.error(f"the first row could be values or names; give {option} 0 or its line")


def _is_shaped_like(heading: str, names: set[str]) -> bool:
    """Say whether a heading is a list of such names, or differs from one only in its digits."""
    parts = _BETWEEN_NAMES.split(heading)
    if len(parts) > 1:
        are_plain = "(" not in heading and not HEADING_WORD.search(heading.lower())
        return are_plain and set(map(_style, parts)) <= set(map(_style, names))
    return _DIGITS.sub("0", heading) in {_DIGITS.sub("0", name) for name in names}


def _looks_like_a_header(columns: Columns, id_column: int, column: int, names: set[str]) -> bool:
    if any(HEADING_WORD.search(name) or _COLLECTIVE.search(name) for name in columns.names):
        return True
    heading, ids = columns.table.columns[column], columns.sample.filled_cells(id_column)
    # Where all patterns take several rows, one with a single row at the very top is unlikely.
    n_rows = list(Counter(ids).values())
    are_grouped = len(n_rows) >= _FEWEST_TELLING_PATTERNS and 1 not in n_rows[:-1]
    # So is one with a single name, where all the others have several.
    cells = columns.sample.filled_cells(column)
    are_lists = all(_BETWEEN_NAMES.search(cell) or " " in cell for cell in cells)
    is_plural = heading.endswith("s") and are_lists and len(cells) >= _FEWEST_TELLING_PATTERNS
    has_own_style = _style(heading) not in map(_style, names) or _style(
        columns.table.columns[id_column]
    ) not in map(_style, ids)
    return is_plural or are_grouped or has_own_style


def _style(text: str) -> tuple[bool, bool, bool]:
    return text[:1].isupper(), text.isupper(), any(map(str.isdigit, text))
