"""The commands that keep a saved memory: `build`, `add`, `remove`, `info` and `export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from assocmem.cli.inputs import notes_held, read_hierarchy
from assocmem.cli.options import FileFlags, HierarchyFile, Output, TableFlags, with_option_groups
from assocmem.cli.output import note, open_report, output_file, progress_bar
from assocmem.core.messages import counted, listed
from assocmem.files.options import Layout

SavedMemory = Annotated[Path, typer.Argument(metavar="MEMORY", help="A saved memory, such as signs.amem.")]
PatternFiles = Annotated[
    list[Path],
    typer.Argument(metavar="FILE", help="Files of patterns, saved memories, or - for standard input."),
]


@with_option_groups
def build(
    files: PatternFiles,
    *,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="MEMORY", help="The folder to write, such as signs.amem."),
    ],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a saved memory of that name.")
    ] = False,
    hierarchy: HierarchyFile = None,
    reader: FileFlags,
) -> None:
    """Save patterns as a memory, which opens at once and can be added to.

    The files are streamed, so they may be larger than RAM. A saved memory of that name is replaced only with
    `--overwrite`, or if it is one of the inputs. Nothing else is ever replaced.
    """
    from assocmem import saved_memory

    with notes_held(), progress_bar("Patterns") as advance:
        change = saved_memory.build(
            files,
            output,
            overwrite=overwrite,
            hierarchy=read_hierarchy(hierarchy, reader),
            progress=advance,
            **vars(reader.options()),
        )
    ending = ", in place of the memory that was there" if change.has_replaced else ""
    note(f"{output}: saved {_size(change.n_patterns, change.n_features, change.schema)}{ending}")


@with_option_groups
def add(memory: SavedMemory, files: PatternFiles, *, reader: FileFlags) -> None:
    """Add patterns to a saved memory, all of them or none.

    They may bring new features. An id that is stored already is refused.
    """
    from assocmem import saved_memory

    with notes_held(), progress_bar("Patterns") as advance:
        change = saved_memory.add(memory, files, progress=advance, **vars(reader.options()))
    added = counted(change.n_added, _noun(change.schema))
    if names := change.new_features:
        added += f" and {counted(len(names), 'new feature')} ({listed(list(map(str, names)))})"
    note(
        f"{memory}: added {added}; it now holds {_size(change.n_patterns, change.n_features, change.schema)}"
    )


def remove(
    memory: SavedMemory,
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ID", help="Put `--` before an id that starts with a dash.", show_default=False
        ),
    ] = None,
    *,
    from_file: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="A file with one id a line or a column `id`, or - for standard input.",
        ),
    ] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The encoding of that file.")] = "utf-8",
) -> None:
    """Remove patterns from a saved memory by their ids.

    Nothing of them stays in its files. The others keep their ids. If an id is not stored, nothing is removed.
    """
    from assocmem import saved_memory

    typed = [*(ids or []), *(_listed_ids(from_file, encoding) if from_file else [])]
    if not typed:
        raise ValueError("give the ids to remove, or a file of them with --from")
    change = saved_memory.remove(memory, typed)
    removed = counted(change.n_removed, _noun(change.schema))
    size = _size(change.n_patterns, change.n_features, change.schema)
    note(f"{memory}: removed {removed}; it now holds {size}")


def _listed_ids(path: Path, encoding: str) -> list[str]:
    from assocmem.files.id_lists import load_ids

    return load_ids(path, TableFlags(encoding).options())


def info(memory: SavedMemory, *, output: Output = None) -> None:
    """Check every byte of a saved memory, and say what it holds.

    Damage is an error that names the file.
    """
    from assocmem import saved_memory

    with open_report(output, inputs=[memory]) as report:
        found = saved_memory.info(memory)
        words = {True: "yes", False: "no", None: None}
        facts = {
            "kind": found.kind,
            "summary": found.summary,
            f"{_noun(found.schema)}s": found.n_patterns,
            "features": found.n_features,
            "feature names": words[found.has_feature_names],
            "frequencies": words[found.has_frequencies],
            "schema": found.schema,
            "segments": found.n_segments,
            "removed rows still on disk": found.n_removed_rows,
            "bytes": found.n_bytes,
            "format version": found.format_version,
            "check": f"ok: all {found.n_files:,} files are intact",
        }
        known = {name: value for name, value in facts.items() if value is not None}
        report.write({"property": list(known), "value": list(known.values())})


def export(
    memory: SavedMemory,
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .jsonl, .fps or .npz file. A further .gz compresses it.",
            show_default="CSV on standard output",
        ),
    ] = None,
    layout: Annotated[
        Layout | None,
        typer.Option(
            metavar="NAME",
            help="The table's layout: wide, long, list or bits.",
            show_default="one that loses nothing",
        ),
    ] = None,
) -> None:
    """Write the patterns of a saved memory, in order of insertion, to a file that other programs read."""
    from assocmem import saved_memory

    if (file := output_file(output)) is None:
        saved_memory.export(memory, "-", layout=layout)
        return
    with progress_bar("Patterns") as advance:
        shape = saved_memory.export(memory, file, layout=layout, progress=advance)
    note(f"{file}: wrote {_size(*shape)}")


def _noun(schema: str | None) -> str:
    return "record" if schema == "records" else "pattern"


def _size(n_patterns: int, n_features: int, schema: str | None = None) -> str:
    if schema == "records":  # their features are n-grams, whose number tells a user nothing
        return counted(n_patterns, "record")
    return f"{counted(n_patterns, 'pattern')} of {counted(n_features, 'feature')}"
