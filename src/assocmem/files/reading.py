"""Read patterns from a file of any format, whole or in batches."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Unpack

import numpy as np

from assocmem.core.bits import PackedBits, SparseBits, concatenate_bits
from assocmem.core.messages import counted, quoted
from assocmem.core.names import first_repeat
from assocmem.core.patterns import Patterns
from assocmem.errors import FileFormatError
from assocmem.files import fps, matrices, sets
from assocmem.files.content import Content, Piece, Request
from assocmem.files.delimited import Offsets
from assocmem.files.detect_header import LABEL_NAME
from assocmem.files.options import Format, ReadKeywords, ReadOptions
from assocmem.files.pattern_tables import table_content
from assocmem.files.source import FilePath, Source, open_source

logger = logging.getLogger("assocmem.files")

BATCH_ROWS = 1 << 18
_BATCH_BYTES = 1 << 26

_READERS: dict[Format, Callable[[Source, Request], Content]] = {
    "fps": fps.fps_content,
    "gmt": sets.gmt_content,
    "basket": sets.basket_content,
    "starfish": sets.starfish_content,
    "npy": matrices.npy_content,
    "npz": matrices.npz_content,
    "mtx": matrices.mtx_content,
    "alist": matrices.alist_content,
}


def read(path: FilePath, **options: Unpack[ReadKeywords]) -> Patterns:
    """Read the patterns of a file, gzipped or not, or of standard input for "-".

    The format and a table's layout are recognised. Ids are kept as text, and a column named `label` is
    never a feature. The options settle what a file leaves open.

    Parameters
    ----------
    format : str
        One of csv, xlsx, parquet, jsonl, fps, gmt, basket, starfish, npy, npz, mtx and alist.
    layout : {"wide", "long", "list", "bits"}
        A 0/1 column for each feature, a row for each feature of each id, a cell of names, or a bit string.
    id_column, features_column : str
    ignore : sequence of str
        Columns to leave out.
    item_separator : str
        What stands between the names in one cell.
    blanks_absent : bool
        Read a blank among 0s and 1s as 0.
    transpose : bool
        The patterns are the file's columns.
    encoding, sheet, separator, decimal : str
        The text's encoding, the workbook's sheet, what stands between cells, and the decimal mark.
    header_line : int
        The line that names the columns, or 0 if none does.

    Raises
    ------
    FileFormatError
        Names the file, the line and the cause and, where the file is ambiguous, the option that settles it.
    """
    with open_patterns(path, ReadOptions(**options)) as file:
        return file.whole().patterns


def read_batches(
    path: FilePath, options: ReadOptions, request: Request | None = None, *, n_rows: int = BATCH_ROWS
) -> Iterator[Patterns]:
    """Yield at least one batch, and about `n_rows` patterns in each. Later ones may append features."""
    with open_patterns(path, options, request, is_streamed=True) as file:
        yield from (batch.patterns for batch in file.batches(n_rows))


@dataclass(frozen=True)
class Batch:
    """Patterns, and the text of their `label` column and of the others that were to be kept."""

    patterns: Patterns
    columns: Mapping[str, list[str]]

    @property
    def labels(self) -> list[str] | None:
        """The right id of each cue, or "" where it is not known."""
        return self.columns.get(LABEL_NAME)


class PatternFile:
    """An open file whose format and layout have been recognised. It can be read once."""

    def __init__(self, source: Source, content: Content, noun: str) -> None:
        self.source, self.content, self._noun = source, content, noun
        self._id_hashes: list[Offsets] = []

    def whole(self) -> Batch:
        """Return all the patterns."""
        batch = self._as_batch(list(self.content.pieces))
        if self.source.options.transpose:
            batch = Batch(_transposed(batch.patterns), {})
        self._note(*batch.patterns.shape)
        return batch

    def batches(self, n_rows: int) -> Iterator[Batch]:
        """Yield the patterns, at least once, as soon as there are `n_rows` of them."""
        if self.source.options.transpose:
            yield self.whole()
            return
        n_patterns = n_features = 0
        for pieces in _grouped(self.content.pieces, n_rows):
            batch = self._as_batch(pieces)
            if batch.patterns.has_ids and not self.content.may_repeat_ids:
                self._check_earlier_ids(batch.patterns, pieces)
            n_patterns, n_features = n_patterns + len(batch.patterns), batch.patterns.n_features
            yield batch
        self._note(n_patterns, n_features)

    def _note(self, n_patterns: int, n_features: int) -> None:
        size = f"{counted(n_patterns, self._noun)} of {counted(n_features, 'feature')}"
        logger.info("%s: %s (%s)", self.source.name, size, self.content.description)

    def _as_batch(self, pieces: Sequence[Piece]) -> Batch:
        if not pieces:
            raise self.source.error("the file is empty")
        vocabulary = self.content.vocabulary()
        frequencies = [piece.frequencies for piece in pieces if piece.frequencies is not None]
        ids = (
            None if pieces[0].ids is None else list(chain.from_iterable(piece.ids or () for piece in pieces))
        )
        try:
            patterns = Patterns(
                concatenate_bits([piece.bits for piece in pieces], len(vocabulary)),
                ids=ids,
                features=vocabulary,
                frequencies=np.concatenate(frequencies) if frequencies else None,
            )
        except ValueError as error:  # past a limit
            raise self.source.error(str(error)) from None
        if ids and not self.content.may_repeat_ids and (row := first_repeat(patterns.ids)) is not None:
            first = _line_of(ids.index(ids[row]), pieces)
            raise self._repeat_error(
                ids[row], _line_of(row, pieces), f"on line {first}" if first else "before"
            )
        kept = {
            name: [cell for piece in pieces for cell in piece.columns[name]] for name in pieces[0].columns
        }
        return Batch(patterns, kept)

    def _check_earlier_ids(self, patterns: Patterns, pieces: Sequence[Piece]) -> None:
        """Compare with the ids of earlier batches, of which only sorted runs of 64-bit hashes are kept."""
        hashes = np.fromiter(map(hash, map(str, patterns.ids)), np.int64, len(patterns))
        run = np.sort(hashes)
        for earlier in self._id_hashes:
            repeats = run[earlier[np.searchsorted(earlier, run).clip(max=len(earlier) - 1)] == run]
            if len(repeats):
                row = int(np.isin(hashes, repeats).argmax())
                raise self._repeat_error(patterns.ids[row], _line_of(row, pieces), "before")
        while self._id_hashes and len(self._id_hashes[-1]) <= len(run):
            run = np.sort(np.concatenate([self._id_hashes.pop(), run]), kind="stable")
        self._id_hashes += [run] if len(run) else []

    def _repeat_error(self, name: object, line: int | None, earlier: str) -> FileFormatError:
        advice = self.content.repeat_advice
        return self.source.error(
            f"the id {quoted(str(name))} was used {earlier}{advice and '; '}{advice}", line
        )


@contextmanager
def open_patterns(
    path: FilePath, options: ReadOptions, request: Request | None = None, *, is_streamed: bool = False
) -> Iterator[PatternFile]:
    """Open a file of patterns, or of cues if the request has a store."""
    request = request or Request()
    with open_source(path, options) as source:
        if source.format not in _READERS:
            content = table_content(source, request, is_streamed=is_streamed and not options.transpose)
        else:
            if wanted := [
                *request.keep,
                *(name for name in options.named_columns if name not in request.excused),
            ]:
                raise source.error(f"there is no column {quoted(wanted[0])}, as this is no table")
            content = _READERS[source.format](source, request)
        yield PatternFile(source, content, "pattern" if request.store is None else "cue")


def _grouped(pieces: Iterator[Piece], n_rows: int) -> Iterator[list[Piece]]:
    group: list[Piece] = []
    rows = size = 0
    is_first = True
    for piece in pieces:
        group.append(piece)
        rows += len(piece.bits)
        size += (piece.bits.words if isinstance(piece.bits, PackedBits) else piece.bits.indices).nbytes
        if rows >= n_rows or size >= _BATCH_BYTES:
            yield group
            group, rows, size, is_first = [], 0, 0, False
    if rows or is_first:
        yield group


def _line_of(row: int, pieces: Sequence[Piece]) -> int | None:
    lines = [piece.lines for piece in pieces if piece.lines is not None]
    return int(np.concatenate(lines)[row]) if lines else None


def _transposed(patterns: Patterns) -> Patterns:
    bits = patterns.bits.to_sparse()
    swapped, sources = SparseBits.from_pairs(bits.indices, bits.row_of_each_one(), patterns.shape[::-1])
    return Patterns(
        concatenate_bits([swapped], len(patterns)),
        ids=patterns.features if patterns.vocabulary.is_named else None,
        features=patterns.ids.tolist() if patterns.has_ids else None,
        frequencies=None if patterns.frequencies is None else patterns.frequencies[sources],
    )
