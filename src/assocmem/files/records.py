"""Read ordinary records from a file or a frame: to be stored, or as cues."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Unpack

from assocmem.core.messages import counted, listed, quoted
from assocmem.core.names import Vocabulary, as_ids
from assocmem.core.patterns import Frame
from assocmem.files.options import ReadKeywords, ReadOptions
from assocmem.files.reading import open_input
from assocmem.files.source import FilePath, Source, checked_options
from assocmem.files.writing import row_writer, text_output
from assocmem.inputs.column_names import LABEL_NAME, find_columns
from assocmem.inputs.cues import Cues
from assocmem.inputs.options import Setting
from assocmem.inputs.records import (
    Records,
    RecordSchema,
    UnknownColumnError,
    find_record_roles,
    table_batches,
)

logger = logging.getLogger("assocmem.files")


def read_records(path: FilePath | Frame, **options: Unpack[ReadKeywords]) -> Records:
    """Read a table of text, categories and numbers, for `Memory.from_records` or for `add`.

    Parameters
    ----------
    path : path, "-" for standard input, or a frame
        CSV and its kin, a workbook, Parquet or JSON Lines.
    **options
        Those of `read` that say how to open a table, and `id_column` and `ignore`.

    Returns
    -------
    Records
        With ids from the column `id`, if there is one.

    Examples
    --------
    >>> am.read_records("examples/peaks.csv", ignore=["country", "first_ascent"])[0]
    {'name': 'Everest', 'range': 'Himalaya', 'metres': '8849'}
    """
    [records] = RecordReader(path, ReadOptions(**options)).batches(None)
    return records


def write_records(path: FilePath, batches: Iterable[Records], *, inputs: Iterable[FilePath] = ()) -> None:
    """Write records that have ids to .csv, .tsv or .jsonl, or to "-" as CSV."""
    with text_output(path, inputs=inputs) as stream:
        writer = row_writer(stream, path)
        for records in batches:
            writer.write(records.to_columns())


class RecordReader:
    """Reads one table. `excused` are the options that may have been meant for another file."""

    def __init__(
        self, path: FilePath | Frame, options: ReadOptions, excused: Collection[Setting] = ()
    ) -> None:
        self._path, self._options, self._excused = path, options, excused
        self.used: set[Setting] = set()
        """The options that have had an effect."""
        self._name = ""
        self._unsearched: set[str] = set()

    def batches(self, n_rows: int | None, noun: str = "record") -> Iterator[Records]:
        """Yield at least one batch, of about `n_rows` rows or else of all."""
        with open_input(self._path, self._options, has_remarks=self._options.remarks is not None) as table:
            if isinstance(table, Source):
                raise table.error(f"expected a table of records, got {table.format} data")
            origin, roles, n_read = table.origin, find_record_roles(table, self._excused), 0
            self._name = origin.name
            layout = [Setting("layout")] if self._options.layout == "records" else []
            self.used = checked_options(
                origin, {*self.used, *roles.used, *layout}, "a table of records", self._excused
            )
            for records in table_batches(table, roles, n_rows):
                n_read += len(records)
                yield records
        heading = None if roles.id is None else table.columns[roles.id]
        ids = "no ids" if heading is None else f"ids from {quoted(heading) if heading else 'the row names'}"
        columns = listed([name for name in roles.columns if name not in self._unsearched])
        logger.info("%s: %s of %s (%s)", origin.name, counted(n_read, noun), columns, ids)

    def advice(self, error: ValueError) -> str:
        """Return the way out of an error about these records, to follow its message."""
        ignore, id_column = map(self._options.spell, ("ignore", "id_column"))
        is_column = isinstance(error, UnknownColumnError)
        return f" ({ignore} leaves a column out, and {id_column} takes ids from it)" if is_column else ""

    def cues(
        self, schema: RecordSchema, vocabulary: Vocabulary, keep: Sequence[str], n_rows: int | None
    ) -> Iterator[Cues]:
        """Yield the rows as cues, with the text of their labels and of the columns to `keep`."""
        wanted, n_before = {name: name for name in keep}, 0
        if label := self._options.label_column:
            wanted[LABEL_NAME] = label
            self.used.add(Setting("label_column", label))
        for records in self.batches(n_rows, "cue"):
            try:
                searched, kept = _set_apart(records, wanted, schema.names)
                cues = schema.to_cues(searched, vocabulary)
            except ValueError as error:
                raise ValueError(f"{self._name}: {error}{self.advice(error)}") from None
            self._unsearched = {name for name in records.columns if not find_columns(schema.names, name)}
            cues.columns = {**cues.columns, **kept}
            if cues.given_ids is None:
                cues.given_ids = as_ids(range(n_before, n_before + len(cues)))
            n_before += len(cues)
            yield cues


def _set_apart(
    records: Records, wanted: dict[str, str], stored: list[str]
) -> tuple[Records, dict[str, list[str]]]:
    """Return the text of some columns under new names, and the records without those that are not stored."""
    names, cells, kept = records.columns, dict(records.cells), {}
    for new_name, name in wanted.items():
        if not (found := find_columns(names, name)):
            raise ValueError(f"there is no column {quoted(name)}, only {listed(names, 8)}")
        kept[new_name] = records[names[found[0]]]
        if not find_columns(stored, name):
            cells.pop(names[found[0]], None)
    return replace(records, cells=cells), kept
