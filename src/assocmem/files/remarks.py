"""Find the rows that people put among their patterns: footnotes, sources, headings, totals and rules."""

import logging
import re
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from assocmem.core.messages import quoted
from assocmem.files.delimited import Offsets, Rows, cell_texts
from assocmem.files.source import Source
from assocmem.inputs.column_names import ID_NAMES, find_columns, plain_name
from assocmem.inputs.spelling import parse_float

logger = logging.getLogger("assocmem.files")

# This many rows show what the table's own ids and cells are like.
_N_USUAL_ROWS = 50
# The first cells of a wide row tell as much as all of them.
_N_COMPARED_CELLS = 100
# Shorter capitals, such as HIV, are usual among ids in any letter case.
_SHORTEST_CAPITAL_HEADING = 5
# A text of fewer words is as likely a name as a sentence.
_FEWEST_WORDS_IN_PROSE = 4
# Further notes would bury the others.
_MOST_NOTES = 5

_LABEL = re.compile(r"(?:source|note)s? ?:(?: |$)", re.IGNORECASE)
# A star before a digit names an allele.
_FOOTNOTE = re.compile(
    r"(?:(?:data )?source|(?:foot)?note|legend|key|abbreviation|n\.?b\.?)s? ?: "
    r"|[*†‡§¹²³]+ ?[^\W\d]{3}|[*†‡§#]+ |©|```|.*[^\W\d]:$",
    re.IGNORECASE,
)
_NUMBERED_NOTE = re.compile(r"[(\[]?\w[)\]] \S+ ")
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?(?: \(.*\))?:?|sum:?", re.IGNORECASE)
_RULE = re.compile(r":?-{2,}:?|:-:?|-:|={3,}")
_BITS = re.compile(r"[01][01 ]*|[01][.,]0+")
# How a label, a total or a rule begins. Only such rows, and those with one cell, are looked at in Python.
_OPENINGS = (b"sou", b"not", b"tot", b"gra", b"sub", b"sum", b"---", b"===")
_OPENING_CODES = [int.from_bytes(opening, "little") for opening in _OPENINGS]
_THREE_BYTES, _LOWER_CASE = 0xFFFFFF, 0x202020
_MAY_OPEN = np.array(
    [code | _LOWER_CASE & 0xFF in bytes(each[0] for each in _OPENINGS) + b'"' for code in range(256)]
)


class _Verdict(Enum):
    PATTERN = auto()
    REMARK = auto()
    DOUBTFUL = auto()


def is_rule(cells: list[str]) -> bool:
    """Say whether a row only draws a line, as below the header of a Markdown table."""
    return any(cells) and all(_RULE.fullmatch(cell) for cell in cells if cell)


def remark_finders(
    source: Source, columns: list[str], positions: list[int], sample: list[list[str]]
) -> list["RemarkFinder"]:
    """Return a finder for a table's first column, and one for its ids if they stand further right."""
    finders, first = [RemarkFinder(source, positions[0])], positions[0]
    numbers = [row[first] for row in sample if len(row) > first and row[first]]
    is_numbered = len(set(numbers)) == len(numbers) > 1 and all(map(str.isdecimal, numbers[:-1]))
    names = list(map(plain_name, columns))
    named = find_columns(columns, source.options.id_column) if source.options.id_column else []
    usual = [names.index(name) for name in ID_NAMES if name in names]
    # After row numbers come the ids, unless those are all that a list of names has.
    after_numbers = [1] if is_numbered and len(columns) > 2 else []
    if column := [*named, *usual, *after_numbers, 0][0]:
        finders.append(
            RemarkFinder(source, positions[column], is_numbered=is_numbered and [column] == after_numbers)
        )
    return finders


class RemarkFinder:
    """Looks through one table, block after block. `column` is where its first column, or its ids, stand."""

    def __init__(self, source: Source, column: int, *, is_numbered: bool = False) -> None:
        self._is_numbered = is_numbered
        self._source, self._column, self._skips = source, column, source.options.remarks == "skip"
        self._n_usual = self._n_skipped = self._most_words = 0
        self._has_capitals = self._has_gaps = self._follows_blank = False
        self._are_all_flags = not source.options.blanks_absent
        self._counted: set[int] = set()

    def find(self, rows: Rows, are_blank: NDArray[np.bool]) -> list[int]:
        """Return the rows that are no patterns, with a note. Refuse one that may or may not be."""
        if not len(rows):
            return []
        starts, ends = (offsets[rows.at_column(self._column)] for offsets in (rows.starts, rows.ends))
        are_lone = self._are_lone(rows, starts, ends) & ~are_blank
        are_suspect = are_lone.copy()
        openings = _with_openings(rows.data, starts)
        are_suspect[openings] = ~are_blank[openings]
        follow_blanks = np.append(self._follows_blank, are_blank[:-1])
        self._follows_blank = bool(are_blank[-1])
        if self._n_usual < _N_USUAL_ROWS:
            for row in np.flatnonzero(~are_lone & ~are_blank)[: _N_USUAL_ROWS - self._n_usual].tolist():
                self._learn(self._cells(rows, row), follows_blank=bool(follow_blanks[row]))
        suspects, found = np.flatnonzero(are_suspect), []
        texts = cell_texts(rows.data, starts[suspects], ends[suspects])
        for row, text, is_lone in zip(suspects.tolist(), texts, are_lone[suspects].tolist(), strict=True):
            if _TOTAL.fullmatch(text):
                verdict = self._judge_total(self._cells(rows, row))
            elif is_lone:
                verdict = self._judge_lone(text, follows_blank=bool(follow_blanks[row]))
            elif _LABEL.match(text) or _RULE.fullmatch(text):
                verdict = self._judge_labelled(rows, row, text)
            else:
                continue
            if verdict is not _Verdict.PATTERN or (is_lone and self._skips):
                self._skip(text, int(rows.lines[row]), verdict)
                found.append(row)
        return found

    def _are_lone(self, rows: Rows, starts: Offsets, ends: Offsets) -> NDArray[np.bool]:
        """Return which rows have nothing outside these cells, but for their own numbers."""
        last_starts, last_ends = rows.starts[rows.lasts], rows.ends[rows.lasts]
        are_lone: NDArray[np.bool] = (last_ends == last_starts) | (starts == last_starts)
        has_quoted_blanks = b'"' in rows.data and b'""' in rows.data
        if not has_quoted_blanks and not are_lone.any():
            return are_lone
        first = self._column if self._is_numbered else 0
        n_separators = np.maximum(np.diff(rows.bounds) - 1 - first, 0)
        n_other_bytes = last_ends - rows.starts[rows.at_column(first)] - n_separators - (ends - starts)
        are_lone[:] = (n_other_bytes == 0) & (ends > starts)
        if has_quoted_blanks:
            is_quoted = np.frombuffer(rows.data, np.uint8).take(last_starts, mode="clip") == ord('"')
            for row in np.flatnonzero(is_quoted & (n_other_bytes == 2 * n_separators)).tolist():
                are_lone[row] = sum(map(bool, rows.cells(row))) == 1 and bool(self._cells(rows, row)[0])
        return are_lone

    def _cells(self, rows: Rows, row: int) -> list[str]:
        start = rows.bounds[row] + self._column
        cells = slice(start, min(start + _N_COMPARED_CELLS, rows.bounds[row + 1]))
        return cell_texts(rows.data, rows.starts[cells], rows.ends[cells]) or [""]

    def _learn(self, cells: list[str], *, follows_blank: bool) -> None:
        if _TOTAL.fullmatch(cells[0]) or _LABEL.match(cells[0]):
            return
        self._has_gaps |= follows_blank and self._n_usual > 0
        self._n_usual += 1
        self._has_capitals |= cells[0].isupper()
        self._most_words = max(self._most_words, len(cells[0].split()))
        self._are_all_flags &= len(cells) > 2 and set(cells[1:]) <= {"0", "1"}
        self._counted |= _counts_in(cells)

    def _judge_total(self, cells: list[str]) -> _Verdict:
        """Judge a row that begins with a word such as Total, which may also be an id like any other."""
        counts = _counts_in(cells)
        if counts and self._n_usual and counts.isdisjoint(self._counted):
            return _Verdict.REMARK
        is_like_total = counts or set(cells[1:]) <= {"", "0", "1"} or re.match(r"\d+ [a-z]", cells[1])
        return _Verdict.DOUBTFUL if is_like_total and cells[0][0].isupper() else _Verdict.PATTERN

    def _judge_lone(self, text: str, *, follows_blank: bool) -> _Verdict:
        """Judge a row with only a first cell, which may also be a pattern without features."""
        if _FOOTNOTE.match(text) or _RULE.fullmatch(text):
            return _Verdict.REMARK
        n_words = len(text.split())
        is_prose = n_words >= _FEWEST_WORDS_IN_PROSE and n_words > 2 * self._most_words
        is_shouted = text.isupper() and sum(map(str.isalpha, text)) >= _SHORTEST_CAPITAL_HEADING
        is_set_apart = follows_blank and not self._has_gaps
        is_odd = self._are_all_flags or is_prose or is_set_apart or (is_shouted and not self._has_capitals)
        return (
            _Verdict.DOUBTFUL
            if (is_odd and self._n_usual) or _NUMBERED_NOTE.match(text)
            else _Verdict.PATTERN
        )

    def _judge_labelled(self, rows: Rows, row: int, text: str) -> _Verdict:
        """Judge a row of several cells that begins as a source line or a rule does."""
        if _RULE.fullmatch(text):
            return _Verdict.REMARK if is_rule(rows.cells(row)) else _Verdict.PATTERN
        cell = min(rows.bounds[row] + self._column, rows.bounds[row + 1] - 1)
        is_cut_at_comma = rows.data.startswith(b", ", int(rows.ends[cell]))
        return _Verdict.REMARK if text.endswith(":") or is_cut_at_comma else _Verdict.DOUBTFUL

    def _skip(self, text: str, line: int, verdict: _Verdict) -> None:
        option = self._source.options.spell("remarks")
        if verdict is _Verdict.DOUBTFUL and not self._skips:
            raise self._source.error(
                f"is {quoted(text)} a pattern, or a heading, a note or a total? "
                f"With {option}, choose keep to read such rows, or skip to leave them out",
                line,
            )
        self._n_skipped += 1
        name = self._source.name
        if self._n_skipped <= _MOST_NOTES:
            logger.info("%s: skipped line %d, %s, as no pattern (see %s)", name, line, quoted(text), option)
        elif self._n_skipped == _MOST_NOTES + 1:
            logger.info("%s: skipped line %d likewise, and any more such rows below it", name, line)


def _counts_in(cells: list[str]) -> set[int]:
    """Return the places, after the first, of the numbers that are neither flags nor bit strings."""
    others = {cell for cell in set(cells[1:]) if not _BITS.fullmatch(cell) and (parse_float(cell) or 0) > 0}
    return {at for at, cell in enumerate(cells) if at and cell in others} if others else set()


def _with_openings(data: bytes, starts: Offsets) -> NDArray[np.intp]:
    """Return the cells that begin with one of the openings, in any letter case and perhaps in quotes."""
    found = np.flatnonzero(_MAY_OPEN.take(np.frombuffer(data, np.uint8).take(starts, mode="clip")))
    if not len(found):
        return found
    words = np.ndarray(len(data) + 1, "<i4", data + bytes(4), strides=(1,))[starts[found]]
    if b'"' in data:
        words = np.where(words.astype(np.uint8) == ord('"'), words >> 8, words)
    return found[np.isin((words | _LOWER_CASE) & _THREE_BYTES, _OPENING_CODES)]
