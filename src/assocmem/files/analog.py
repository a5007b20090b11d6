"""Read a table of analog values: a row for each pattern or cue, and a column for each quantity."""

import logging
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import counted, listed, quoted
from assocmem.files.detect_header import ID_NAMES, LABEL_NAME, plain_name
from assocmem.files.numbers import BLANKS, NumberReader, parse_number
from assocmem.files.options import ReadOptions
from assocmem.files.source import FilePath
from assocmem.files.table import Table, open_table
from assocmem.files.writing import without_guard

logger = logging.getLogger("assocmem.files")


@dataclass(frozen=True)
class Values:
    """Numbers of shape (n_rows, len(names)), NaN where blank, and the text of the columns that were kept."""

    numbers: NDArray[np.float64]
    names: list[str]
    has_header: bool
    ids: list[str] | None
    kept: dict[str, list[str]]
    found_columns: Sequence[str] = ()
    """Those of the columns named in the options that the file has."""


def read_values(
    path: FilePath,
    options: ReadOptions,
    *,
    like: Values | None = None,
    keep: Sequence[str] = (),
    excused: Container[str] = (),
) -> Values:
    """Read a store or, with the store as `like`, cues in its columns. The file may lack `excused` columns."""
    with open_table(path, options) as table:
        _check_header(table)
        kept = {name: _required(table, name) for name in keep}
        if (label := table.find(LABEL_NAME)) is not None:
            kept[LABEL_NAME] = label
        named = [
            name for name in options.named_columns if name not in excused or table.find(name) is not None
        ]
        taken = {*kept.values(), *(_required(table, name) for name in named)}
        free = [column for column in range(len(table.columns)) if column not in taken]
        id_column = (
            table.find(options.id_column or "") if options.id_column in named else _find_id(table, free, like)
        )
        free = [column for column in free if column != id_column]
        if not free:
            raise table.source.error("no column holds values")
        sources = free if like is None else _match(table, free, like)
        numbers, texts = _read_cells(table, sources, {*kept.values(), id_column})
        names = [table.columns[column] for column in free] if like is None else like.names
        kept_texts = {name: texts[column] for name, column in kept.items()}
        return Values(numbers, names, table.has_header, texts.get(id_column), kept_texts, named)


def _read_cells(
    table: Table, sources: Sequence[int | None], text_columns: set[int | None]
) -> tuple[NDArray[np.float64], dict[int | None, list[str]]]:
    """Return the numbers of `sources`, NaN where one is None, and the cells of `text_columns`."""
    reader, columns = NumberReader(table), [column for column in sources if column is not None]
    parts = []
    texts: dict[int | None, list[str]] = {}
    for block in table.blocks():
        parts.append(np.full((len(block), len(sources)), np.nan))
        parts[-1][:, [column is not None for column in sources]] = reader.floats(block, columns)
        for column in text_columns:
            if column is not None:
                texts.setdefault(column, []).extend(map(without_guard, block.texts(column)))
    numbers = np.concatenate(parts)
    logger.info(
        "%s: %s of %s", table.source.name, counted(len(numbers), "row"), counted(len(columns), "value")
    )
    return numbers, texts


def typed_values(texts: Sequence[str], like: Values) -> Values:
    """Return cues that were typed as "3,,0.5" or as "sweet=3,bitter=0.5". Each has its own text as its id."""
    numbers = np.full((len(texts), len(like.names)), np.nan)
    columns = {plain_name(name): at for at, name in enumerate(like.names)}
    for row, text in enumerate(texts):
        items = [item.rpartition("=") for item in text.split(";" if ";" in text else ",")]
        if not all(sign for _, sign, _ in items) and len(items) != len(like.names):
            raise ValueError(
                f'--cue {quoted(text)}: expected "name=value,..." or {counted(len(like.names), "value")}'
            )
        for place, (name, sign, cell) in enumerate(items):
            if sign and plain_name(name) not in columns:
                raise ValueError(f"--cue: the store has no column {quoted(name)}, only {listed(like.names)}")
            if cell.strip().lower() not in BLANKS:
                if not (number := parse_number(cell.strip(), "," if "," in cell else ".")):
                    raise ValueError(f"--cue {quoted(text)}: expected a number, got {quoted(cell)}")
                numbers[row, columns[plain_name(name)] if sign else place] = float(
                    f"{number[0]}e-{number[1]}"
                )
    return Values(numbers, like.names, True, list(texts), {})


def _check_header(table: Table) -> None:
    """Refuse a first row of numbers, such as wavelengths, unless it also names the column of ids."""
    options, (first, *others) = table.source.options, table.columns
    is_like_data = others and all(_is_number(name) or name.lower() in BLANKS for name in others)
    if (
        table.has_header
        and options.header_line is None
        and is_like_data
        and plain_name(first) not in ("", *ID_NAMES)
    ):
        option = options.spell("header_line")
        raise table.source.error(f"the first row could be values or names; give {option} 0 or its line")


def _is_number(cell: str) -> bool:
    return any(parse_number(cell.removesuffix("%").strip(), mark) for mark in ".,")


def _required(table: Table, name: str) -> int:
    if (column := table.find(name)) is None:
        raise table.source.error(f"there is no column {quoted(name)}")
    return column


def _find_id(table: Table, free: list[int], like: Values | None) -> int | None:
    """Return the column with a usual name for ids, or else a first one with no name or only text."""
    stored = {table.find(name) for name in like.names} if like and like.has_header else set()
    for name in ID_NAMES:
        if (column := table.find(name)) in free and column not in stored:
            return column
    if not free:
        return None
    cells = [cell for cell in table.sample.texts(free[0]) if cell.lower() not in BLANKS]
    is_text = cells and not any(map(_is_number, cells))
    return free[0] if is_text or not table.columns[free[0]] else None


def _match(table: Table, free: list[int], like: Values) -> Sequence[int | None]:
    """Return the column of the cue file for each of the store's."""
    if not (table.has_header and like.has_header):
        if len(free) != len(like.names):
            raise table.source.error(
                f"got {counted(len(free), 'value')} a row, but the store has {len(like.names):,}"
            )
        return free
    sources = [table.find(name) for name in like.names]
    if all(column is None for column in sources):
        raise table.source.error(f"no column is among the store's: {listed(like.names)}")
    lacking = [name for name, column in zip(like.names, sources, strict=True) if column is None]
    if lacking:
        logger.info("%s: no column for %s, taken as missing", table.source.name, listed(lacking))
    if unused := [table.columns[column] for column in sorted(set(free) - set(sources))]:
        logger.info("%s: not in the store, and left out: %s", table.source.name, listed(unused))
    return sources
