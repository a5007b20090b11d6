"""The records behind answers, and how each compares with its cue, column by column."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import quoted
from assocmem.core.results import Explanation
from assocmem.inputs.records import Records, coded_texts
from assocmem.memory.backend import Counts
from assocmem.memory.explanations import Pairs
from assocmem.memory.pairs import chunks_of_lists, patterns_at, weights_at
from assocmem.memory.records import holds_records
from assocmem.memory.records.codec import codec_of
from assocmem.memory.records.columns import Column
from assocmem.memory.records.features import cells_of
from assocmem.memory.records.likeness import Cell, Likeness, compare, home_of
from assocmem.memory.stored.segments import Contents

# Their text takes a few megabytes.
_RECORDS_A_BATCH = 2**14
# The columns that answers can have themselves.
_TAKEN_NAMES = frozenset(
    {"cue", "rank", "id", "status", "matched", "missing", "extra", "confidence", "label", "details", "score"}
)


def records_at(contents: Contents, rows: Counts) -> Records:
    """Return the record of each row, without its id, and a blank one for NO_ROW."""
    names = codec_of(contents).names
    return Records(dict(zip(names, map(coded_texts, _stored_cells(contents, rows)), strict=True)), len(rows))


def record_batches(contents: Contents, progress: Callable[[int], None] | None) -> Iterator[Records]:
    """Yield the stored records with their ids, in order and at least once."""
    kept = contents.kept_rows()
    for start in range(0, max(1, len(kept)), _RECORDS_A_BATCH):
        rows = kept[start : start + _RECORDS_A_BATCH]
        yield replace(records_at(contents, rows), ids=contents.ids_at(rows))
        if progress:
            progress(len(rows))


def record_columns(contents: Contents, rows: Counts) -> dict[str, NDArray[Any]]:
    """Return the columns that show the record beside each answer, or none for a memory of other patterns."""
    if not holds_records(contents):
        return {}
    cells = zip(codec_of(contents).names, _stored_cells(contents, rows), strict=True)
    return {
        f"record_{name}" if name in _TAKEN_NAMES else name: np.array(texts, object) for name, texts in cells
    }


def explain_records(pairs: Pairs) -> list[Explanation]:
    """Explain each answer with the names of columns in place of those of features."""
    contents, cues, numbers, rows = pairs.contents, pairs.cues, pairs.numbers, pairs.rows
    codec, chosen, plain = codec_of(contents), numbers.tolist(), pairs.explained_by([[()] * 4] * len(rows))
    columns, given = codec.columns, codec.cells_of_cues(cues)
    if any(given):
        asked = [[cells[number] if cells else "" for number in chosen] for cells in given]
    else:  # the cues are stored records, as in a search for neighbours
        asked = cells_of(cues.bits.take(numbers), cues.vocabulary, len(given))
    texts = zip(zip(*asked, strict=True), zip(*_stored_cells(contents, rows), strict=True), strict=True)
    return [_explained(each, columns, *pair) for each, pair in zip(plain, texts, strict=True)]


def _stored_cells(contents: Contents, rows: Counts) -> list[list[str]]:
    cells: list[list[str]] = [[] for _ in codec_of(contents).columns]
    for chunk in chunks_of_lists(weights_at(contents, rows)):
        found = cells_of(patterns_at(contents, rows[chunk]), contents.vocabulary, len(cells))
        for column, more in zip(cells, found, strict=True):
            column += more
    return cells


def _explained(
    plain: Explanation, columns: tuple[Column, ...], asked: tuple[str, ...], stored: tuple[str, ...]
) -> Explanation:
    """The last of `asked` is the cue's text of any column."""
    matched: list[str] = []
    missing: list[str] = []
    extra: list[str] = []
    details: list[str] = []
    if plain.id is None:
        extra = [column.name for column, text in zip(columns, asked, strict=False) if text]
        return replace(plain, matched=(), missing=(), extra=tuple(extra), unknown=())
    free_words, cells = list(map(Cell, asked[-1].replace(", ", " ").split())), list(map(Cell, stored))
    homes: dict[int | None, list[Cell]] = {}
    for word in free_words:
        homes.setdefault(home_of(word, columns, cells), []).append(word)
    for place, (column, text, held) in enumerate(zip(columns, asked, cells, strict=False)):
        given = Cell(text or " ".join(word.text for word in homes.get(place, ())))
        if not given.words:
            if held.words:
                missing.append(column.name)
                details.append(f"{column.name}: not in the cue, {quoted(held.text)} in the record")
            continue
        likeness, start = compare(given, held, column), f"{column.name}: {quoted(given.text)}"
        home = place if likeness is not Likeness.DIFFERENT else home_of(given, columns, cells)
        (extra if home is None else matched).append(column.name)
        if home is not None and home != place:
            words = f"{compare(given, cells[home], columns[home]).value} the record's {columns[home].name},"
            details.append(f"{start} {words} {quoted(stored[home])}")
        elif not held.words:
            details.append(f"{start} in the cue, blank in the record")
        elif given.text == held.text:
            details.append(f"{start} in both")
        else:
            details.append(f"{start} {likeness.value} {quoted(held.text)}")
    if homeless := [word.text for word in homes.get(None, ()) if word.words]:
        details.append(f"in no column: {quoted(' '.join(homeless))}")
    groups = {"matched": tuple(matched), "missing": tuple(missing), "extra": tuple(extra)}
    return replace(plain, unknown=(), details=tuple(details), **groups)  # type: ignore[arg-type]
