"""Write patterns as text: a table in one of its layouts, or FPS."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import IO, NamedTuple

import numpy as np

from assocmem.core.bits import row_chunks
from assocmem.core.names import Id
from assocmem.core.patterns import Patterns
from assocmem.files.csv_lines import TextColumn
from assocmem.files.fps import write_fps
from assocmem.files.writing import (
    CodedColumn,
    Columns,
    CsvWriter,
    RowWriter,
    row_writer,
)
from assocmem.inputs.options import TableLayout


class Form(NamedTuple):
    """One way to write patterns as text. FPS has no layout."""

    ending: str
    layout: TableLayout | None
    says_present: bool = False
    """A long table has a column `present`, which tells the reader that each cell is one name."""

    @property
    def has_feature_names(self) -> bool:
        return self.layout not in (None, "bits")

    @property
    def has_frequencies(self) -> bool:
        return self.layout in ("long", "probabilities")


def write_patterns(stream: IO[str], form: Form, batches: Iterable[Patterns]) -> None:
    """Write one or more batches that have the same features."""
    rest = iter(batches)
    first = next(rest)
    if form.layout is None:
        write_fps(stream, first.n_features, chain([first], rest))
        return
    writer = row_writer(stream, "export" + form.ending)
    # The last name is for the row that an empty pattern gets in a long table.
    names = [*first.features, "" if isinstance(writer, CsvWriter) else None] if form.layout == "long" else []
    for batch in chain([first], rest):
        if form.layout == "long":
            writer.write(_long_columns(batch, names, first.frequencies is not None, form.says_present))
        elif form.layout == "list":
            lists = batch.to_lists()
            cells = list(map(_as_json, lists)) if isinstance(writer, CsvWriter) else lists
            writer.write({"id": batch.ids, "features": cells})
        else:
            for rows in row_chunks(*batch.shape):
                _write_dense(writer, batch[rows], form.layout)


_as_json = json.JSONEncoder(ensure_ascii=False).encode


def _long_columns(
    patterns: Patterns, names: list[Id | None], has_frequencies: bool, says_present: bool
) -> Columns:
    if patterns.frequencies is not None and not has_frequencies:
        raise ValueError("every batch must have frequencies if any has; NaN stands for an unknown one")
    bits = patterns.bits.to_sparse()
    gaps = bits.starts[:-1][bits.weights() == 0]
    owners = np.repeat(np.arange(len(bits)), np.maximum(bits.weights(), 1))
    columns: dict[str, object] = {
        "id": CodedColumn(patterns.ids, owners),
        "feature": CodedColumn(names, np.insert(bits.indices, gaps, len(names) - 1)),
    }
    if patterns.names is not None:
        columns["name"] = CodedColumn(patterns.names, owners)
    if says_present:
        columns["present"] = np.ones(len(owners), np.uint8)
    if has_frequencies:
        known = np.full(len(bits.indices), np.nan) if patterns.frequencies is None else patterns.frequencies
        columns["frequency"] = np.insert(known, gaps, np.nan)
    return columns


def _write_dense(writer: RowWriter, patterns: Patterns, layout: TableLayout) -> None:
    ones = patterns.to_array().view(np.uint8)
    if layout == "bits":
        writer.write({"id": patterns.ids, "bits": [row.tobytes().decode() for row in ones + ord("0")]})
        return
    names = list(map(str, patterns.features))
    if "id" in names:
        raise ValueError('the feature "id" cannot name a column')
    if layout == "probabilities":
        # A cell that is not known stays blank, and a feature without a frequency is certain.
        values = np.full(ones.shape, np.nan)
        values[ones.view(np.bool)] = (
            1 if patterns.frequencies is None else np.nan_to_num(patterns.frequencies, nan=1)
        )
        writer.write({"id": patterns.ids, **dict(zip(names, values.T, strict=True))})
    elif isinstance(writer, CsvWriter) and names:
        # All the bits of a row are laid out as one cell, since a column for each is several times slower.
        writer.write_header(["id", *names])
        codes = np.full((len(ones), 2 * len(names) - 1), ord(writer.separator), np.uint8)
        codes[:, ::2] = ones + ord("0")
        writer.write({"id": patterns.ids, "bits": TextColumn.from_rows(codes)})
    else:
        writer.write({"id": patterns.ids, **dict(zip(names, ones.T, strict=True))})
