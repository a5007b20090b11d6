"""The records behind answers, and how each compares with its cue, column by column."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from enum import Enum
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
from assocmem.memory.records.numbers import read_numbers
from assocmem.memory.records.text import words_of
from assocmem.memory.stored.segments import Contents

# Two words are alike if this share of their letters match in order, as in Ray and Rey, or Jon and John.
_ALIKE = 0.6
# Matching letters takes quadratic time, and the start of a long text shows whether it is alike.
_MOST_COMPARED = 200
# Their text takes a few megabytes.
_RECORDS_A_BATCH = 2**14
# The columns that answers can have themselves.
_TAKEN_NAMES = frozenset(
    {"cue", "rank", "id", "status", "matched", "missing", "extra", "confidence", "label", "details", "score"}
)


class _Likeness(Enum):
    SAME = "is the same as"
    ALIKE = "is like"
    NEAR = "is near"
    PART = "is a part of"
    DIFFERENT = "differs from"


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
        asked = cells_of(cues.bits.take(numbers), cues.vocabulary.names, len(given))
    texts = zip(zip(*asked, strict=True), zip(*_stored_cells(contents, rows), strict=True), strict=True)
    return [_explained(each, columns, *pair) for each, pair in zip(plain, texts, strict=True)]


def _stored_cells(contents: Contents, rows: Counts) -> list[list[str]]:
    cells: list[list[str]] = [[] for _ in codec_of(contents).columns]
    for chunk in chunks_of_lists(len(rows), weights_at(contents, rows).max(initial=0)):
        found = cells_of(patterns_at(contents, rows[chunk]), contents.vocabulary.names, len(cells))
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
    free_words = asked[-1].replace(", ", " ").split()
    homes = [_home_of(word, columns, stored) for word in free_words]
    for place, (column, given, held) in enumerate(zip(columns, asked, stored, strict=False)):
        given = given or " ".join(word for word, home in zip(free_words, homes, strict=True) if home == place)
        if not _is_filled(given):
            if _is_filled(held):
                missing.append(column.name)
                details.append(f"{column.name}: not in the cue, {quoted(held)} in the record")
            continue
        likeness = _compare(given, held, column)
        home = place if likeness is not _Likeness.DIFFERENT else _home_of(given, columns, stored)
        (extra if home is None else matched).append(column.name)
        if home is not None and home != place:
            words = f"{_compare(given, stored[home], columns[home]).value} the record's {columns[home].name},"
            details.append(f"{column.name}: {quoted(given)} {words} {quoted(stored[home])}")
        elif not _is_filled(held):
            details.append(f"{column.name}: {quoted(given)} in the cue, blank in the record")
        elif given == held:
            details.append(f"{column.name}: {quoted(given)} in both")
        else:
            details.append(f"{column.name}: {quoted(given)} {likeness.value} {quoted(held)}")
    if homeless := [
        word for word, home in zip(free_words, homes, strict=True) if home is None and words_of(word)
    ]:
        details.append(f"in no column: {quoted(' '.join(homeless))}")
    groups = {"matched": tuple(matched), "missing": tuple(missing), "extra": tuple(extra)}
    return replace(plain, unknown=(), details=tuple(details), **groups)  # type: ignore[arg-type]


def _is_filled(text: str) -> bool:
    return bool(words_of(text))


def _home_of(given: str, columns: tuple[Column, ...], stored: tuple[str, ...]) -> int | None:
    """Return the column whose cell is most like some text, if any is. Nearness ties a number to no column."""
    found = [_compare(given, held, column) for column, held in zip(columns, stored, strict=True)]
    wanted = (each for each in (_Likeness.SAME, _Likeness.PART, _Likeness.ALIKE) if each in found)
    return next(map(found.index, wanted), None)


def _compare(given: str, held: str, column: Column) -> _Likeness:
    if column.scale is not None:
        number, other = read_numbers([given, held]).tolist()
        if number == other:
            return _Likeness.SAME
        if not np.isnan([number, other]).any():
            if column.scale.are_near(number, other):
                return _Likeness.NEAR
            if not column.is_spelled:
                return _Likeness.DIFFERENT
    words, others = words_of(given), words_of(held)
    if not words or not others:
        return _Likeness.DIFFERENT
    if words == others:
        return _Likeness.SAME
    if set(words) < set(others):
        return _Likeness.PART
    if _are_alike(" ".join(words), " ".join(others)):
        return _Likeness.ALIKE
    fewer, more = sorted((words[:_MOST_COMPARED], others[:_MOST_COMPARED]), key=len)
    n_shared = sum(word in more or any(_are_alike(word, other) for other in more) for word in fewer)
    return _Likeness.ALIKE if n_shared >= _ALIKE * len(fewer) else _Likeness.DIFFERENT


def _are_alike(text: str, other: str) -> bool:
    matcher = SequenceMatcher(None, text[:_MOST_COMPARED], other[:_MOST_COMPARED], autojunk=False)
    return (
        matcher.real_quick_ratio() >= _ALIKE and matcher.quick_ratio() >= _ALIKE and matcher.ratio() >= _ALIKE
    )
