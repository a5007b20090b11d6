"""Formats that hold a bare matrix: NumPy's .npy, SciPy's .npz, MatrixMarket and alist."""

import io
import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from assocmem.core.bits import Bits, PackedBits, SparseBits, row_chunks, starts_of
from assocmem.core.checks import MAX_PATTERNS
from assocmem.core.messages import quoted
from assocmem.core.names import Id, Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.errors import FileFormatError
from assocmem.files.source import Source
from assocmem.inputs.content import Content, Piece, Request, unnamed

# Empty rows and columns cost memory but no space in a sparse file, so a tiny one could ask for gigabytes.
MAX_EMPTY_LINES = 20_000_000
# Any index of this many digits fits 32 bits.
_MOST_DIGITS = 9
# A file may declare more than it holds, so its bytes are taken in steps.
_READ_STEP = 1 << 24


def npy_content(source: Source, request: Request) -> Content:
    """Read an array of bools or 0/1 numbers, a batch of rows at a time."""
    vocabulary, blocks = _npy_blocks(source, "0s and 1s")
    pieces = (Piece(_dense_bits(source, values, first_row)) for first_row, values in blocks)
    return Content("NumPy array", pieces, lambda: vocabulary)


def npy_numbers(source: Source) -> NDArray[np.float64]:
    """Read a whole array of any numbers."""
    columns, blocks = _npy_blocks(source, "numbers")
    return np.concatenate([np.empty((0, len(columns))), *(values for _, values in blocks)], dtype=np.float64)


def _npy_blocks(source: Source, what: str) -> tuple[Vocabulary, Iterator[tuple[int, NDArray[Any]]]]:
    """Return the columns, and batches of rows, each after the number of its first."""
    with source.parsing("a NumPy array"):
        is_first_version = npy.read_magic(source.stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(source.stream)
    if len(shape) not in (1, 2) or dtype.kind not in "biuf":
        raise source.error(f"expected a table of {what}, got {dtype} of shape {shape}")
    n_rows, n_features = (1, *shape)[-2:]
    vocabulary = unnamed(source, n_features)
    if not 0 <= n_rows <= MAX_PATTERNS:
        raise source.error(f"the file declares {n_rows:,} patterns; the limit is {MAX_PATTERNS:,}")

    def blocks() -> Iterator[tuple[int, NDArray[Any]]]:
        # Fortran order stores column after column, so no row is complete before the end.
        for rows in [slice(0, n_rows)] if is_fortran else row_chunks(n_rows, n_features):
            size = (min(rows.stop, n_rows) - rows.start, n_features)
            values = np.frombuffer(_read_exactly(source, math.prod(size) * dtype.itemsize), dtype)
            yield rows.start, values.reshape(size, order="F" if is_fortran else "C")

    return vocabulary, blocks()


def _read_exactly(source: Source, n_bytes: int) -> bytearray:
    data = bytearray()
    while len(data) < n_bytes:
        if not (more := source.stream.read(min(n_bytes - len(data), _READ_STEP))):
            raise source.error("the file ends before the shape that it declares is filled")
        data += more
    return data


def _dense_bits(source: Source, values: NDArray[Any], first_row: int = 0) -> PackedBits:
    ones, is_wrong = _ones_among(source, values)
    if is_wrong.any():
        row, column = np.argwhere(is_wrong)[0]
        raise _not_a_bit(source, first_row + row, column, values[row, column])
    return PackedBits.from_array(np.ascontiguousarray(ones))


def _ones_among(source: Source, values: NDArray[Any]) -> tuple[NDArray[np.bool], NDArray[np.bool]]:
    """Return which values say present, and which say neither that nor absent."""
    if source.options.filled_present:
        return values > 0, np.isnan(values)
    return values == 1, (values != 1) & (values != 0)


def _not_a_bit(source: Source, row: int, column: int, value: np.generic) -> FileFormatError:
    advice = f"{source.options.spell('filled_present')} takes any number above 0 as 1"
    if value.dtype == np.uint8:
        advice += "; for packed bytes see Patterns.from_packed"
    return source.error(f"row {row}, column {column}: expected 0 or 1, got {value}; {advice}")


def npz_content(source: Source, request: Request) -> Content:
    """Read a SciPy sparse matrix, with the names that `write_npz` adds, or an archive of one dense array."""
    from scipy.sparse import load_npz

    stream = source.seekable()
    with source.parsing("a SciPy sparse matrix"):
        archive = np.load(stream, allow_pickle=False)
        extras = {
            name: archive[name] for name in ("ids", "features", "frequencies", "ordered") if name in archive
        }
        if len(archive) == 1:
            bits: Bits = _dense_bits(source, np.atleast_2d(archive[archive.files[0]]))
        else:
            _check_shape(source, archive["shape"].tolist(), archive["data"].size)
            stream.seek(0)
            matrix: Any = load_npz(stream)
            if hasattr(matrix, "check_format"):  # SciPy's compiled code trusts the indices
                matrix.check_format(full_check=True)
            bits = _sparse_bits(source, matrix.tocoo(), first=0)
        unnamed(source, bits.n_features)
        names = extras["features"].tolist() if "features" in extras else range(bits.n_features)
        vocabulary = Vocabulary.from_names(names, has_column_order=bool(extras.get("ordered", True)))
        patterns = Patterns(
            bits, ids=extras.get("ids"), features=vocabulary, frequencies=extras.get("frequencies")
        )
    piece = Piece(bits, patterns.ids.tolist() if patterns.has_ids else None, None, patterns.frequencies)
    return Content(
        "SciPy matrix", iter([piece]), lambda: vocabulary, may_repeat_ids=request.store is not None
    )


def write_npz(stream: IO[bytes], vocabulary: Vocabulary, batches: Iterable[Patterns]) -> None:
    """Write what `scipy.sparse.load_npz` reads, with the ids, names and frequencies as further arrays."""
    ids: list[Id] = []
    weights, has_frequencies = [np.zeros(0, np.int64)], False
    # An array's length comes before its values, so the long ones wait on disk until it is known.
    with tempfile.TemporaryFile() as indices, tempfile.TemporaryFile() as frequencies:
        for batch in batches:
            if batch.frequencies is not None:
                frequencies.write(np.full(indices.tell() // 4 - frequencies.tell() // 8, np.nan).tobytes())
                frequencies.write(batch.frequencies.tobytes())
                has_frequencies = True
            indices.write(batch.bits.to_sparse().indices.astype(np.int32).tobytes())
            ids += batch.ids.tolist()
            weights.append(batch.weights)
        starts = starts_of(np.concatenate(weights))
        arrays: dict[str, Any] = {
            "format": "csr",
            "shape": (len(ids), len(vocabulary)),
            "data": np.broadcast_to(True, starts[-1]),
            "indices": _mapped(indices, np.int32),
            "indptr": starts,
            "_is_array": True,
            "ids": _as_array(ids),
        }
        if vocabulary.is_named:
            arrays |= {"features": _as_array(vocabulary.names), "ordered": vocabulary.has_column_order}
        if has_frequencies:
            frequencies.write(np.full(starts[-1] - frequencies.tell() // 8, np.nan).tobytes())
            arrays["frequencies"] = _mapped(frequencies, np.float64)
        np.savez_compressed(stream, **arrays)


def _mapped(file: IO[bytes], dtype: type[np.generic]) -> NDArray[Any]:
    file.flush()
    return np.memmap(file, dtype, "r") if file.tell() else np.zeros(0, dtype)


def _as_array(names: Iterable[Id]) -> NDArray[Any]:
    listed = list(names)
    are_numbers = all(isinstance(name, int) and abs(name) < 2**63 for name in listed)
    return np.array(listed, np.int64) if are_numbers else np.array([str(name) for name in listed])


def mtx_content(source: Source, request: Request) -> Content:
    """Read a MatrixMarket file of 0s and 1s. An entry that comes twice counts once."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    data = "".join("\n".join(lines) + "\n" for _, lines in source.line_chunks()).encode()
    with source.parsing("MatrixMarket"):
        if b"\0" in data:
            raise source.error("expected text, got a NUL byte")
        n_rows, n_columns, n_entries, *_ = mminfo(io.BytesIO(data))
        if n_entries > len(data):
            raise source.error(f"the file declares {n_entries:,} entries, but has only {len(data):,} bytes")
        _check_shape(source, (n_rows, n_columns), n_entries)
        matrix = coo_array(mmread(io.BytesIO(data), spmatrix=False))
    vocabulary = unnamed(source, n_columns)
    return Content("MatrixMarket", iter([Piece(_sparse_bits(source, matrix, first=1))]), lambda: vocabulary)


def _check_shape(source: Source, shape: Iterable[int], n_entries: int) -> None:
    n_rows, n_columns = shape
    unnamed(source, n_columns)
    if max(n_rows, n_columns) > n_entries + MAX_EMPTY_LINES:
        raise source.error(
            f"the file declares the shape {n_rows:,} x {n_columns:,} for {n_entries:,} entries; "
            f"the limit is {MAX_EMPTY_LINES:,} empty rows or columns"
        )


def _sparse_bits(source: Source, matrix: Any, *, first: int) -> SparseBits:
    """Take a COO matrix from a file that numbers its rows and columns from `first`."""
    ones, is_wrong = _ones_among(source, matrix.data)
    if is_wrong.any():
        wrong = is_wrong.argmax()
        raise _not_a_bit(source, matrix.row[wrong] + first, matrix.col[wrong] + first, matrix.data[wrong])
    return SparseBits.from_pairs(matrix.row[ones], matrix.col[ones], matrix.shape)[0]


def alist_content(source: Source, request: Request) -> Content:
    """Read MacKay's alist: the shape, columns first, and the ones of each column and then of each row."""
    tokens: list[int] = []
    for number, line in source.lines():
        words = re.split("[#%]", line, maxsplit=1)[0].split()
        if wrong := [word for word in words if not word.isdecimal() or len(word) > _MOST_DIGITS]:
            raise source.error(f"expected a count or an index, got {quoted(wrong[0])}", number)
        tokens += map(int, words)
    if len(tokens) < 4 or len(tokens) < 4 + sum(tokens[:2]):
        raise source.error("the file ends before the weights of the shape that it declares")
    n_columns, n_rows = tokens[:2]
    vocabulary = unnamed(source, n_columns)
    column_weights, row_weights, entries = np.split(np.array(tokens[4:]), [n_columns, n_columns + n_rows])
    entries = entries[entries > 0] - 1  # zeros are padding
    if not len(entries) == 2 * column_weights.sum() == 2 * row_weights.sum():
        raise source.error("the weights do not add up to the entries that are listed")
    rows, columns = np.split(entries, 2)
    by_column = rows << 32 | np.repeat(np.arange(n_columns), column_weights)
    row_of_each = np.repeat(np.arange(n_rows), row_weights)
    if not np.array_equal(np.sort(by_column), np.sort(row_of_each << 32 | columns)):
        raise source.error("the lists of the columns and those of the rows disagree")
    bits, _ = SparseBits.from_pairs(row_of_each, columns, (n_rows, n_columns))
    advice = "" if source.options.transpose else f"; {source.options.spell('transpose')} swaps them"
    description = f"alist of {n_rows:,} rows and {n_columns:,} columns{advice}"
    return Content(description, iter([Piece(bits)]), lambda: vocabulary)
