"""Options that several commands share.

A dataclass of options is one parameter of a command, and `with_option_groups` spreads it out for Typer:

    @with_option_groups
    def build(file: Path, *, output: Output = None, reader: FileFlags) -> None:
        patterns = read_batches(file, reader.options())
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from assocmem.files.options import Format, Layout, ReadOptions

Store = Annotated[Path, typer.Argument(metavar="STORE", help="A file of patterns, or a saved memory.")]
Cues = Annotated[
    Path | None,
    typer.Argument(metavar="CUES", help="A file of cues, or - for standard input.", show_default=False),
]
Table = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV file or a workbook; `-` reads a pipe.")]
Typed = Annotated[
    list[str] | None,
    typer.Option(
        "--cue", metavar="TEXT", help='One cue: feature names as "a,b", or a bit string. Repeatable.'
    ),
]
Explain = Annotated[bool, typer.Option("--explain", help="Name the matched, missing and extra features.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write to this .csv, .tsv or .jsonl file."),
]
Threads = Annotated[
    int | None,
    typer.Option("--threads", min=1, metavar="N", help="Threads to use.", show_default="all cores"),
]

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def with_option_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Let a command take dataclasses, as keyword-only parameters, whose fields are its options."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)
    }

    @wraps(command)
    def run(**given: Any) -> Any:
        built = {
            name: group(**{f.name: given.pop(f.name) for f in fields(group)})
            for name, group in groups.items()
        }
        return command(**given, **built)

    spread = [
        option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for option in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]
    run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in spread}
    return run


def _reading(help: str, metavar: str | None = None, *names: str, panel: str = "Reading files") -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


def _reading_cues(name: str, metavar: str) -> Any:
    return _reading(f"As --{name}.", metavar, panel="Reading the cue file, where it differs from the store")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _options(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _NAMED_SEPARATORS.get(value, value) if name.endswith("separator") else value
        for name, value in values.items()
        if value is not None
    }


@dataclass(frozen=True)
class TableFlags:
    """How to read a table of any content."""

    encoding: Annotated[
        str | None, _reading("The text's encoding, if not UTF-8: cp1252, utf-16, ...", "NAME")
    ] = None
    sheet: Annotated[str | None, _reading("The workbook's sheet.", "NAME")] = None
    separator: Annotated[
        str | None, _reading("What stands between cells: a character, or `tab`.", "CHAR")
    ] = None
    header_line: Annotated[int | None, _reading("The line that names the columns; 0 for none.", "N")] = None
    decimal: Annotated[str | None, _reading("The decimal mark, a point or a comma.", "CHAR")] = None

    def options(self) -> ReadOptions:
        """Return the options for the command's main file."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if not f.name.startswith("cue_")}
        return ReadOptions(**_options(values), spell=_flag)


@dataclass(frozen=True)
class FileFlags(TableFlags):
    """How to read a file of patterns."""

    format: Annotated[
        Format | None,
        _reading("If the name does not show it: " + ", ".join(get_args(Format)) + ".", "NAME"),
    ] = None
    layout: Annotated[Layout | None, _reading("The table's layout: wide, long, list or bits.", "NAME")] = None
    id_column: Annotated[str | None, _reading("The column of ids.", "NAME")] = None
    features_column: Annotated[
        str | None, _reading("The column of feature names or bit strings.", "NAME")
    ] = None
    item_separator: Annotated[
        str | None, _reading("What stands between the names in a cell: text, or `space`.", "TEXT")
    ] = None
    ignore: Annotated[list[str] | None, _reading("A column to leave out. Repeatable.", "NAME")] = None
    blanks_absent: Annotated[
        bool, _reading("Read a blank among 0s and 1s as 0.", None, "--blanks-absent")
    ] = False
    transpose: Annotated[bool, _reading("The patterns are the columns.", None, "--transpose")] = False


@dataclass(frozen=True)
class PairFlags(FileFlags):
    """How to read a store and a cue file. An option that names a column serves whichever file has it."""

    cue_encoding: Annotated[str | None, _reading_cues("encoding", "NAME")] = None
    cue_sheet: Annotated[str | None, _reading_cues("sheet", "NAME")] = None
    cue_separator: Annotated[str | None, _reading_cues("separator", "CHAR")] = None
    cue_header_line: Annotated[int | None, _reading_cues("header-line", "N")] = None
    cue_format: Annotated[Format | None, _reading_cues("format", "NAME")] = None
    cue_layout: Annotated[Layout | None, _reading_cues("layout", "NAME")] = None

    @cached_property
    def store_columns(self) -> set[str]:
        """The named columns that the store turned out to have, and that the cue file may therefore lack."""
        return set()

    def refuse_store_options(self) -> None:
        """Refuse the options that describe only the store's file, which a saved memory would ignore."""
        for name in ("sheet", "separator", "header_line", "format", "layout"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"a saved memory needs no {_flag(name)}; for the cues use {_flag('cue_' + name)}"
                )
        if self.transpose:
            raise ValueError("a saved memory cannot be transposed")

    def cue_options(self) -> ReadOptions:
        """Return the options for the cue file."""
        own = {
            name.removeprefix("cue_"): value for name, value in vars(self).items() if name.startswith("cue_")
        }
        unset: dict[str, Any] = {name: None for name in own if name != "encoding"}
        return replace(
            self.options(),
            **unset | _options(own),
            transpose=False,
            spell=lambda name: _flag(f"cue_{name}" if name in own else name),
        )
