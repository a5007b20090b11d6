"""Write patterns to a file that `read` and other programs understand."""

import json
import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import numpy as np

from assocmem.core.bits import row_chunks
from assocmem.core.patterns import Patterns
from assocmem.files.detect_header import plain_name
from assocmem.files.fps import write_fps
from assocmem.files.matrices import write_npz
from assocmem.files.options import Layout
from assocmem.files.source import FilePath, ending
from assocmem.files.writing import (
    Columns,
    CsvWriter,
    atomic_binary_output,
    atomic_output,
    row_writer,
    standard_output,
)

logger = logging.getLogger("assocmem.files")

# The most columns that a spreadsheet opens.
_MAX_WIDE_FEATURES = 16_383


def export(
    path: FilePath,
    batches: Iterable[Patterns],
    *,
    layout: Layout | None = None,
    inputs: Iterable[FilePath] = (),
) -> None:
    """Write one or more batches with the same features to .csv, .tsv, .jsonl, .fps or .npz.

    By default a table takes the layout that loses nothing: long for frequencies and for sets, and wide
    for features that have an order. The file appears whole or not at all, and never replaces an input.
    """
    if str(path) == "-":
        print_table(batches, layout=layout)
        return
    kind = ending(path)
    if kind not in (".csv", ".tsv", ".jsonl", ".ndjson", ".fps", ".npz"):
        raise ValueError(f"{path}: the name must end in .csv, .tsv, .jsonl, .fps or .npz")
    if layout and kind in (".fps", ".npz"):
        raise ValueError(f"{path}: only a table has a layout")
    rest = iter(batches)
    first = next(rest)
    everything = chain([first], rest)
    if kind == ".npz":
        with atomic_binary_output(path, inputs=inputs) as binary:
            write_npz(binary, first.vocabulary, everything)
        return
    is_json = kind in (".jsonl", ".ndjson")
    form = "FPS" if kind == ".fps" else layout or _lossless_layout(first, is_json)
    with atomic_output(path, inputs=inputs) as stream:
        if form == "FPS":
            write_fps(stream, first.n_features, everything)
        else:
            _write_table(stream, path, form, everything)
    if first.vocabulary.is_named and form in ("FPS", "bits"):
        logger.info("%s has no place for the feature names", path)
    if first.frequencies is not None and form != "long":
        logger.info("%s has no place for the frequencies", path)


def print_table(batches: Iterable[Patterns], *, layout: Layout | None = None) -> None:
    """Write to standard output the CSV that `export` would write."""
    rest = iter(batches)
    first = next(rest)
    _write_table(standard_output(), ".csv", layout or _lossless_layout(first, False), chain([first], rest))


def _lossless_layout(patterns: Patterns, is_json: bool) -> Layout:
    if patterns.frequencies is not None:
        return "long"
    if is_json:
        return "list"
    is_wide = patterns.vocabulary.has_column_order and 0 < patterns.n_features <= _MAX_WIDE_FEATURES
    return "wide" if is_wide and not _reserved_names(patterns) else "long"


def _reserved_names(patterns: Patterns) -> list[str]:
    return [name for name in map(str, patterns.features) if plain_name(name) in ("id", "cue", "label")]


def _write_table(stream: IO[str], path: FilePath, layout: str, batches: Iterator[Patterns]) -> None:
    writer = row_writer(stream, path)
    is_csv = isinstance(writer, CsvWriter)
    has_frequencies = None
    for batch in batches:
        if has_frequencies is None:
            has_frequencies = batch.frequencies is not None
        if layout == "long":
            writer.write(_long_columns(batch, has_frequencies))
        elif layout == "list":
            lists = batch.to_lists()
            writer.write({"id": batch.ids, "features": list(map(_as_json, lists)) if is_csv else lists})
        else:
            for rows in row_chunks(len(batch), batch.n_features):
                if layout == "wide" and isinstance(writer, CsvWriter):
                    writer.write(_dense_columns(batch[:0], layout))
                    stream.write(_wide_lines(batch[rows], writer))
                else:
                    writer.write(_dense_columns(batch[rows], layout))


def _wide_lines(patterns: Patterns, writer: CsvWriter) -> str:
    """Return the rows of a wide table, laid out by NumPy: a string for each bit is ten times slower."""
    codes = np.full((len(patterns), 2 * patterns.n_features), ord(writer.separator), np.uint8)
    codes[:, 1::2] = patterns.to_array().view(np.uint8) + ord("0")
    rows = zip(writer.cells(patterns.ids), codes, strict=True)
    return "".join([f"{name}{row.tobytes().decode()}\n" for name, row in rows])


def _as_json(names: list[str | int]) -> str:
    return json.dumps(names, ensure_ascii=False)


def _long_columns(patterns: Patterns, has_frequencies: bool) -> Columns:
    if patterns.frequencies is not None and not has_frequencies:
        raise ValueError("every batch must have frequencies if any has; NaN stands for an unknown one")
    bits = patterns.bits.to_sparse()
    # An empty pattern gets a row without a feature.
    gaps = bits.starts[:-1][bits.weights() == 0]
    names = np.array([patterns.features[column] for column in bits.indices.tolist()], object)
    columns = {
        "id": np.repeat(patterns.ids, np.maximum(bits.weights(), 1)),
        "feature": np.insert(names, gaps, np.array(None)),
    }
    if has_frequencies:
        known = np.full(len(names), np.nan) if patterns.frequencies is None else patterns.frequencies
        columns["frequency"] = np.insert(known, gaps, np.nan)
    return columns


def _dense_columns(patterns: Patterns, layout: str) -> Columns:
    digits = patterns.to_array().view(np.uint8)
    if layout == "bits":
        return {"id": patterns.ids, "bits": [row.tobytes().decode() for row in digits + ord("0")]}
    if reserved := _reserved_names(patterns):
        raise ValueError(f'the feature "{reserved[0]}" cannot name a column; choose the long layout')
    return {"id": patterns.ids, **dict(zip(map(str, patterns.features), digits.T, strict=True))}
