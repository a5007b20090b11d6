"""chemfp's FPS format: a header of `#` lines, then hex digits, a tab and an id on each line."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import numpy as np

from assocmem.core.bits import PackedBits, row_chunks
from assocmem.core.messages import quoted
from assocmem.core.names import Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.files.source import Source
from assocmem.inputs.content import Content, Piece, Request, unnamed

_NUM_BITS = re.compile(r"#num_bits\s*=\s*(.*?)\s*")
_TYPE = re.compile(r"#type\s*=(.*)")


def fps_content(source: Source, request: Request) -> Content:
    """Read the header, and return the fingerprints."""
    chunks = source.line_chunks()
    n_bits, kind, start = _read_header(source, chunks)
    names = range(len(request.store or ())) if n_bits is None else unnamed(source, n_bits).names
    vocabulary = Vocabulary(names, fingerprint_type=kind)
    pieces = (_read_records(source, *chunk, len(vocabulary)) for chunk in chain([start], chunks))
    return Content("FPS", pieces, lambda: vocabulary, may_repeat_ids=request.store is not None)


def _read_header(
    source: Source, chunks: Iterator[tuple[int, list[str]]]
) -> tuple[int | None, str | None, tuple[int, list[str]]]:
    """Return the width, the type of fingerprint, and the first records."""
    n_bits = kind = None
    for first_line, lines in chunks:
        for index, line in enumerate(lines):
            if declared := _NUM_BITS.fullmatch(line[:100]):
                if not declared[1].isdecimal():
                    raise source.error(
                        f"num_bits must be a count, got {quoted(declared[1])}", first_line + index
                    )
                n_bits = len(unnamed(source, int(declared[1]), first_line + index))
            elif named := _TYPE.fullmatch(line):
                kind = " ".join(named[1].split()) or None
            elif line.strip() and not line.startswith("#"):
                n_bytes = max(1, len(line.partition("\t")[0]) // 2)
                return n_bits or 8 * n_bytes, kind, (first_line + index, lines[index:])
    return n_bits, kind, (1, [])


def _read_records(source: Source, first_line: int, lines: list[str], n_bits: int) -> Piece:
    n_bytes = -(-n_bits // 8)
    width = 2 * n_bytes
    numbers = np.arange(first_line, first_line + len(lines))
    if not all(lines) or any(map(str.isspace, lines)):
        numbers = numbers[[bool(line.strip()) for line in lines]]
        lines = [line for line in lines if line.strip()]
    fields = [line[width + 1 :] for line in lines]
    ids = list(
        map(str.strip, [text.partition("\t")[0] for text in fields] if "\t" in "".join(fields) else fields)
    )
    digits = "".join([line[: width + 1] for line in lines])
    try:
        data = bytes.fromhex(digits)  # skips the tabs
    except ValueError:
        data = b""
    if len(data) != n_bytes * len(lines) or digits[width :: width + 1].strip("\t") or not all(ids):
        faults = (
            (_fault(line, n_bits), number) for line, number in zip(lines, numbers.tolist(), strict=True)
        )
        raise source.error(*next(fault for fault in faults if fault[0]))
    rows = np.frombuffer(data, np.uint8).reshape(len(lines), n_bytes)
    if n_bits % 8 and len(wrong := np.flatnonzero(rows[:, -1] >> n_bits % 8)):
        raise source.error(f"a bit past num_bits={n_bits} is set", int(numbers[wrong[0]]))
    return Piece(PackedBits.from_bytes(rows, n_bits), ids, numbers)


def _fault(line: str, n_bits: int) -> str:
    digits, _, fields = line.partition("\t")
    if not fields.partition("\t")[0].strip():
        return "expected hex digits, a tab and an id"
    if wrong := re.search("[^0-9a-fA-F]", digits):
        return f"expected hex digits, got {quoted(wrong[0])}"
    if len(digits) != (width := 2 * -(-n_bits // 8)):
        return f"got {len(digits):,} hex digits, but {n_bits:,} bits take {width:,}"
    return ""


def write_fps(stream: IO[str], n_features: int, batches: Iterable[Patterns]) -> None:
    """Write patterns of one width. The format has no place for feature names or frequencies."""
    stream.write(f"#FPS1\n#num_bits={n_features}\n")
    for number, batch in enumerate(batches):
        if number == 0 and batch.vocabulary.fingerprint_type:
            stream.write(f"#type={batch.vocabulary.fingerprint_type}\n")
        for rows in row_chunks(*batch.shape):
            packed = batch.bits.take(rows).to_packed().words.view(np.uint8)[:, : -(-n_features // 8)]
            ids = [str(name) for name in batch.ids[rows].tolist()]
            if unfit := [
                name for name in ids if not name or name != name.strip() or re.search("[\t\r\n]", name)
            ]:
                raise ValueError(f"FPS cannot hold the id {unfit[0]!r}; export to .npz instead")
            stream.write(
                "".join([f"{row.tobytes().hex()}\t{name}\n" for row, name in zip(packed, ids, strict=True)])
            )
