"""Build, change, describe and export a saved memory without loading it, so that it may exceed RAM."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from assocmem.core.names import Feature, Id, Vocabulary, as_ids, first_repeat
from assocmem.core.patterns import Patterns, changed
from assocmem.files import exporting
from assocmem.files.options import Layout, ReadKeywords, ReadOptions
from assocmem.files.reading import read_batches
from assocmem.files.records import RecordReader, write_records
from assocmem.files.source import FilePath
from assocmem.inputs.codec import Codec
from assocmem.inputs.content import Request
from assocmem.inputs.probabilities import ProbabilityMatrix
from assocmem.loading import editing, from_snapshot
from assocmem.memory.hierarchy.codec import Hierarchy, HierarchyCodec, codec_of
from assocmem.memory.records import holds_records
from assocmem.memory.stored import segments
from assocmem.memory.stored.format import KIND, commit_contents, read_checked_contents, read_contents, spill
from assocmem.memory.stored.id_lookup import spelled_number
from assocmem.memory.stored.segments import Contents
from assocmem.storage.snapshot import StorePath, open_snapshot
from assocmem.storage.transaction import Transaction, transaction

if TYPE_CHECKING:
    from assocmem.memory.memory import Memory

# A long table takes some hundred bytes for each byte of bits while a batch is written.
_EXPORT_BATCH_BYTES = 2**18
# These take about 100 MB once they are encoded.
_RECORDS_A_BATCH = 2**17


@dataclass(frozen=True, kw_only=True)
class SavedChange:
    """What `build`, `add` or `remove` did to a saved memory.

    Attributes
    ----------
    n_patterns, n_features : int
        What the memory holds now.
    n_added, n_removed : int
        Patterns.
    new_features : sequence
        The features that it did not have before.
    has_replaced : bool
        Whether `build` found a memory at its path.
    schema : str or None
        As in `SavedInfo`, such as "records".

    Examples
    --------
    >>> import tempfile, assocmem as am
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     am.Memory({"flu": {"fever"}, "gout": {"pain"}}).save(folder)
    ...     change = am.remove(folder, "gout")
    >>> change.n_removed, change.n_patterns, change.n_features
    (1, 1, 1)
    """

    n_patterns: int
    n_features: int
    n_added: int = 0
    n_removed: int = 0
    new_features: Sequence[Feature] = ()
    has_replaced: bool = False
    schema: str | None = None


@dataclass(frozen=True, kw_only=True)
class SavedInfo:
    """What `info` found in a saved memory whose every byte is intact.

    Attributes
    ----------
    kind : str
        The name of its class. Only a `Memory` has the fields from `n_patterns` on; for others they are None.
    summary : str or None
        How a memory of another class describes itself.
    format_version, n_files, n_bytes : int
    n_patterns, n_features, n_segments : int or None
    n_removed_rows : int or None
        Rows that an earlier release removed and left on disk. The next change erases them.
    has_feature_names, has_frequencies : bool or None
    schema : str or None
        What it knows about its features beyond their names, such as "hierarchy".

    Examples
    --------
    >>> import tempfile, assocmem as am
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     am.Memory([[1, 0, 1]]).save(folder)
    ...     found = am.info(folder)
    >>> found.kind, found.format_version, found.has_feature_names
    ('Memory', 1, False)
    """

    kind: str
    summary: str | None = None
    format_version: int
    n_files: int
    n_bytes: int
    n_patterns: int | None = None
    n_features: int | None = None
    n_segments: int | None = None
    n_removed_rows: int | None = None
    has_feature_names: bool | None = None
    has_frequencies: bool | None = None
    schema: str | None = None


def build(
    files: FilePath | Iterable[FilePath],
    path: StorePath,
    *,
    overwrite: bool = False,
    hierarchy: Hierarchy | None = None,
    progress: Callable[[int], None] | None = None,
    **options: Unpack[ReadKeywords],
) -> SavedChange:
    """Stream files of patterns into a new saved memory, which appears whole or not at all.

    Parameters
    ----------
    files : a path, or several
        Files that `read` takes, "-" for standard input, or saved memories.
    path : str or path
        The folder to write. It may be one of `files`, which packs that memory and indexes it anew.
    overwrite : bool
        Replace a saved memory at `path`. Nothing else is ever replaced.
    hierarchy : Hierarchy, optional
        As for `Memory`. It takes the place of one that a saved memory among `files` has.
    progress : callable, optional
        Is given the number of patterns in each batch that has been stored.
    **options
        Those of `read`, for every file.

    Returns
    -------
    SavedChange

    Raises
    ------
    FileExistsError
        A memory is saved at `path`, which is none of `files`, and `overwrite` is false.

    Examples
    --------
    >>> import pathlib, tempfile, assocmem as am
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "signs.csv")
    ...     _ = file.write_text("id,feature\\nflu,fever\\nflu,cough\\ngout,pain\\n")
    ...     am.build(file, pathlib.Path(folder, "signs.amem")).n_patterns
    2
    """
    sources, reading = _as_paths(files), ReadOptions(**options)
    if str(path) == "-":
        raise ValueError("a saved memory is a folder, so it cannot go to standard output")
    with transaction(path, overwrite=overwrite) as writer:
        writer.is_edit = writer.is_replacing and any(
            file.is_dir() and file.samefile(path) for file in sources
        )
        if writer.is_replacing and not writer.is_edit and not overwrite:
            raise FileExistsError(
                f"{path}: a memory is saved here already, and is left as it is; `add` adds to it, and "
                f"{reading.spell('overwrite')} replaces it"
            )
        empty = Contents((), Vocabulary(()), schema=None if hierarchy is None else codec_of(hierarchy))
        change = _commit_files(writer, empty, sources, reading, progress)
    return replace(change, has_replaced=writer.is_replacing)


def add(
    path: StorePath,
    files: FilePath | Iterable[FilePath],
    *,
    progress: Callable[[int], None] | None = None,
    **options: Unpack[ReadKeywords],
) -> SavedChange:
    """Stream files of patterns into a saved memory, all of them or none.

    They may bring new features. An id that is stored already is refused.

    Parameters
    ----------
    path : str or path
        The saved memory.
    files, progress, **options
        As for `build`.

    Returns
    -------
    SavedChange

    Examples
    --------
    >>> import pathlib, tempfile, assocmem as am
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file, saved = pathlib.Path(folder, "more.csv"), pathlib.Path(folder, "signs.amem")
    ...     am.Memory({"flu": {"fever", "cough"}}).save(saved)
    ...     _ = file.write_text("id,feature\\nmeasles,fever\\nmeasles,rash\\n")
    ...     am.add(saved, file).new_features
    ('rash',)
    """
    sources, reading = _as_paths(files), ReadOptions(**options)
    with editing(path) as (writer, snapshot):
        return _commit_files(writer, read_contents(snapshot), sources, reading, progress)


def remove(path: StorePath, ids: Id | Iterable[Id]) -> SavedChange:
    """Erase patterns from a saved memory, all of them or none. The others keep their ids.

    Parameters
    ----------
    path : str or path
        The saved memory.
    ids : one id, or several
        The number 7 and the text "7" are the same id.

    Returns
    -------
    SavedChange

    Examples
    --------
    >>> import tempfile, assocmem as am
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     am.Memory({"flu": {"fever"}, "gout": {"pain"}}).save(folder)
    ...     am.remove(folder, ["gout"]).n_patterns
    1
    """
    unwanted = as_ids(ids)
    with editing(path) as (writer, snapshot):
        before = read_contents(snapshot)
        stored = before.ids_at(before.rows_with(unwanted))
        if (row := first_repeat(stored)) is not None:  # format 1 allowed that
            raise ValueError(
                f"{stored[row]} is the id of two patterns, as a number and as text; use assocmem.edit"
            )
        after = before.with_removed(unwanted)
        commit_contents(writer, after)
    n_removed = before.n_patterns - after.n_patterns
    return SavedChange(
        n_patterns=after.n_patterns,
        n_features=len(after.vocabulary),
        n_removed=n_removed,
        schema=_kind_of(after),
    )


def info(path: StorePath) -> SavedInfo:
    """Check every byte of a saved memory, and say what it holds.

    Parameters
    ----------
    path : str or path
        A saved memory of any class.

    Returns
    -------
    SavedInfo

    Raises
    ------
    DamagedStoreError
        Names the file that is missing, cut short or changed.

    Examples
    --------
    >>> import tempfile, assocmem as am
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     am.Memory({"flu": {"fever", "cough"}}).save(folder)
    ...     am.info(folder).n_features
    2
    """
    snapshot = open_snapshot(path)
    manifest = snapshot.manifest
    of_folder = SavedInfo(
        kind=manifest.kind,
        format_version=manifest.version,
        n_files=len(manifest.parts) + 1,
        n_bytes=len(manifest.data) + sum(part.size for part in manifest.parts.values()),
    )
    if manifest.kind != KIND:
        return replace(of_folder, summary=repr(from_snapshot(snapshot)).strip("<>"))
    contents = read_checked_contents(snapshot)
    return replace(
        of_folder,
        n_patterns=contents.n_patterns,
        n_features=len(contents.vocabulary),
        n_segments=len(contents.segments),
        n_removed_rows=contents.first_rows[-1] - contents.n_patterns,
        has_feature_names=contents.vocabulary.is_named,
        has_frequencies=any(segment.block.has_frequencies for segment in contents.segments),
        schema=_kind_of(contents),
    )


def export(
    memory: Memory | StorePath,
    file: FilePath,
    *,
    layout: Layout | None = None,
    progress: Callable[[int], None] | None = None,
) -> tuple[int, int]:
    """Write a memory's patterns, in order of insertion, to a file that `read` and other programs read.

    The file appears whole or not at all. If `read` would not give back the same ids and features, it is
    refused with a ValueError that names a format that would.

    Parameters
    ----------
    memory : Memory, or the path of a saved one
    file : str or path
        A .csv, .tsv, .jsonl, .fps or .npz file, which a further .gz compresses.
        "-" is CSV on standard output.
    layout : {"wide", "long", "list", "bits"}, optional
        The layout of a table. The default is the one that loses least.
    progress : callable, optional
        Is given the number of patterns in each batch that has been written.

    Returns
    -------
    n_patterns, n_features : int
        What was written.

    Examples
    --------
    >>> import assocmem as am
    >>> am.export(am.Memory({"flu": {"fever", "cough"}}), "-")
    id,feature
    flu,cough
    flu,fever
    (1, 2)
    """
    if isinstance(memory, str | PathLike):
        contents, inputs = read_checked_contents(open_snapshot(memory)), [memory]
    else:
        contents, inputs = memory.contents, []

    def batches() -> Iterator[Patterns]:
        for batch in contents.batches(_EXPORT_BATCH_BYTES):
            yield batch
            if progress:
                progress(len(batch))

    if not holds_records(contents):
        exporting.export(file, batches(), layout=layout, inputs=inputs)
    elif layout is None:
        from assocmem.memory.records.answers import record_batches  # this loads Numba

        write_records(file, record_batches(contents, progress), inputs=inputs)
    else:
        raise ValueError("records are written as the table that they came from, which has no other layout")
    return contents.n_patterns, len(contents.vocabulary)


def _kind_of(contents: Contents) -> str | None:
    return None if contents.schema is None else contents.schema.kind


def _as_paths(files: FilePath | Iterable[FilePath]) -> list[Path]:
    paths = [Path(files)] if isinstance(files, str | PathLike) else list(map(Path, files))
    if not paths:
        raise ValueError("files must name at least one file")
    return paths


def _commit_files(
    writer: Transaction,
    before: Contents,
    files: Sequence[Path],
    options: ReadOptions,
    progress: Callable[[int], None] | None,
) -> SavedChange:
    """Commit `before` with the patterns of the files, of which only the last batches are ever in memory."""
    contents = before
    for file in files:
        is_saved, was_empty = file.is_dir(), not contents.segments
        if not is_saved and (options.layout == "records" or holds_records(contents)):
            contents = _with_record_file(writer, contents, file, options, progress)
            continue
        if is_saved:
            # This never touches the index, so it also rescues a memory in which only that is damaged.
            source = read_contents(open_snapshot(file)).without_unused_features()
            contents = _with_settings_of(source, contents)
            batches = source.batches(segments.MAX_MERGED_BYTES)
        else:
            # Among several files, an option may be meant for another.
            request = Request(joins=contents.vocabulary, excused=options.settings if len(files) > 1 else ())
            is_matrix = isinstance(contents.schema, ProbabilityMatrix) and options.layout is None
            batches = read_batches(
                file,
                replace(options, layout="probabilities") if is_matrix else options,
                request,
                n_rows=segments.MAX_MERGED_ROWS,
            )
        for batch in batches:
            try:
                _check_columns_can_match(batch.vocabulary, contents.vocabulary)
                if isinstance(contents.schema, Codec) and isinstance(batch.schema, HierarchyCodec | None):
                    batch = contents.schema.to_patterns(batch, None, None)
                contents = contents.with_added(
                    batch if is_saved else _with_stored_kind_of_id(batch, contents)
                )
            except ValueError as error:
                raise ValueError(f"{file}: {error}") from None
            contents = spill(writer, contents)
            if progress:
                progress(len(batch))
            del batch  # or it would stay in memory while the next is read
        if was_empty and not contents.segments and not is_saved:
            raise ValueError(f"{file}: the file holds no patterns")
    commit_contents(writer, contents)
    return SavedChange(
        n_patterns=contents.n_patterns,
        n_features=len(contents.vocabulary),
        n_added=contents.n_patterns - before.n_patterns,
        new_features=() if holds_records(contents) else contents.vocabulary.names[len(before.vocabulary) :],
        schema=_kind_of(contents),
    )


def _with_record_file(
    writer: Transaction,
    contents: Contents,
    file: Path,
    options: ReadOptions,
    progress: Callable[[int], None] | None,
) -> Contents:
    from assocmem.memory.records.adding import with_records  # the encoder loads Numba

    reader = RecordReader(file, options)
    for records in reader.batches(_RECORDS_A_BATCH):
        try:
            contents = with_records(contents, records)
        except ValueError as error:
            raise ValueError(f"{file}: {error}{reader.advice(error)}") from None
        contents = spill(writer, contents)
        if progress:
            progress(len(records))
    if not contents.segments:
        raise ValueError(f"{file}: the file holds no records")
    return contents


def _with_settings_of(source: Contents, contents: Contents) -> Contents:
    """Return `contents`, ready for the patterns of another memory, and past the ids that it has used."""
    if holds_records(contents) and not holds_records(source):
        raise ValueError("records and other patterns cannot be in one memory")
    # A hierarchy may give the features other ids.
    if (
        not contents.segments
        and not len(contents.vocabulary)
        and not isinstance(contents.schema, HierarchyCodec)
    ):
        contents = replace(contents, vocabulary=source.vocabulary, n_undeclared=source.n_undeclared)
    return replace(contents, next_id=max(contents.next_id, source.next_id))


def _check_columns_can_match(given: Vocabulary, stored: Vocabulary) -> None:
    if not given.is_named and not given.is_headed and len(stored) and not stored.has_column_order:
        raise ValueError("these bits have no names, and the memory's features have no order")


def _with_stored_kind_of_id(batch: Patterns, contents: Contents) -> Patterns:
    """A file's ids are text. If they all spell numbers, and the memory has only numbers, make them so."""
    if batch.has_ids and {segment.block.has_number_ids for segment in contents.segments} == {True}:
        numbers = [number for id in batch.ids.tolist() if (number := spelled_number(id)) is not None]
        if len(numbers) == len(batch):
            return changed(batch, ids=numbers)
    return batch
