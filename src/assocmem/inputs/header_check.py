"""Tell the header of a table of ids and names from its first row of data. Both are just words."""

import re

from assocmem.core.messages import quoted
from assocmem.inputs.cells import CellTable, Kind
from assocmem.inputs.column_names import plain_name
from assocmem.inputs.content import Request
from assocmem.inputs.items import MARKS
from assocmem.inputs.sample import Sample

# Words that head columns far more often than they are an id or a feature.
_HEADINGS = frozenset(
    """attribute basket case category class code compound condition customer diagnosis disease dish doc
    document drug entity feature finding gene group id ingredient item key keyword marker member molecule
    movie name number object order pathway patient person phenotype product property protein query recipe
    record sample set sign skill source species subject symptom tag target term title token trait
    transaction type user value word""".split()  # noqa: SIM905
)
_BETWEEN_NAMES = re.compile(rf"\s*[{MARKS}]\s*")


def check_header(table: CellTable, sample: Sample, request: Request, ids: int, features: int) -> None:
    """Refuse a guessed header that may as well be a pattern, which would then be lost."""
    if not table.is_header_guessed or not len(sample):
        return
    if any(sample.kind(column) not in (Kind.TEXT, Kind.BLANK) for column in range(len(table.columns))):
        return
    heading = table.columns[features]
    names = {name for cell in sample.filled_cells(features) for name in _BETWEEN_NAMES.split(cell)}
    is_a_feature = heading in names or request.knows(heading)
    if is_a_feature or not (request.store or _looks_like_a_header(table, sample, ids, heading, names)):
        option = table.origin.options.spell("header_line")
        raise table.origin.error(
            f"is {quoted(', '.join(table.columns))} a header or a pattern? "
            f"Give {option} 1 if it names the columns, or 0 if no line does"
        )


def _looks_like_a_header(table: CellTable, sample: Sample, ids: int, heading: str, names: set[str]) -> bool:
    words = {word for name in table.columns for word in plain_name(name).split()}
    if not _HEADINGS.isdisjoint(words | {word.removesuffix("s") for word in words}):
        return True
    cells = sample.filled_cells(ids)
    is_plural = heading.endswith("s") and not sample.n_repeats(ids)
    # Where patterns take several rows each, one with a single row at the very top is unlikely.
    are_grouped = len(cells) >= 2 * len(set(cells))
    return (
        is_plural
        or are_grouped
        or _style(heading) not in map(_style, names)
        or _style(table.columns[ids]) not in map(_style, cells)
    )


def _style(text: str) -> tuple[bool, bool, bool]:
    return text[:1].isupper(), text.isupper(), any(map(str.isdigit, text))
