"""Options that several commands share, and counts, rates and lists as people type them.

A dataclass of options is one parameter of a command, and `with_option_groups` spreads it out for Typer:

    @with_option_groups
    def build(file: Path, *, output: Output = None, reader: FileFlags) -> None:
        patterns = read_batches(file, reader.options())
"""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from assocmem.files.options import Format, ReadOptions, Remarks
from assocmem.inputs.options import Repeats, Setting, TableLayout
from assocmem.inputs.spelling import parse_number

if TYPE_CHECKING:
    from distributed import Client

# Patterns of a million features, the widest that can be planned, number 2^1,000,000.
_MAX_BITS = 1_000_000
_POWER = re.compile(r"(2|10)\s*(?:\^|\*\*)\s*([0-9]{1,7}(?:\.[0-9]{1,20})?)")
_RANGE = re.compile(
    r"(?P<first>[^:]+):(?P<last>[^:]+):(?:x(?P<factor>[0-9]{1,9}(?:\.[0-9]+)?)|(?P<step>[^:]+))"
)
# No sweep could run a larger size, or more sizes.
_LARGEST, _MOST_STEPS = 2**40, 10_000

Parse = Callable[[str, str], float]

Store = Annotated[Path, typer.Argument(metavar="STORE", help="A file of patterns, or a saved memory.")]
Cues = Annotated[
    Path | None,
    typer.Argument(
        metavar="CUES",
        help="A file of cues, a folder of phenopackets, or - for standard input.",
        show_default=False,
    ),
]
Table = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV file or a workbook; `-` reads a pipe.")]
Typed = Annotated[
    list[str] | None,
    typer.Option(
        "--cue", metavar="TEXT", help='One cue: feature names as "a,b", or a bit string. Repeatable.'
    ),
]
Absent = Annotated[
    list[str] | None,
    typer.Option(
        "--absent",
        metavar="TEXT",
        help='What a --cue is known to lack, as "a,b". All other features are then unknown. Repeatable.',
    ),
]
HierarchyFile = Annotated[
    Path | None,
    typer.Option(
        "--hierarchy",
        metavar="FILE",
        help="The features are terms of this .obo file or child,parent table, so related terms count too.",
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

_STORE_ONLY = ("sheet", "separator", "header_line", "format", "layout", "transpose")
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, as in tcp://host:8786."),
]
Device = Annotated[
    str,
    typer.Option("--device", metavar="NAME", help="Scan on the cpu, or on an NVIDIA GPU: cuda or cuda:1."),
]


def parse_count(text: str, option: str) -> int:
    """Read a whole number. A fractional power, as `capacity` prints one, is rounded down.

    >>> [parse_count(text, "--patterns") for text in ("2^20", "1e6", "1,000,000", "2^3.5")]
    [1048576, 1000000, 1000000, 11]
    """
    if power := _POWER.fullmatch(text.strip()):
        base, (whole, part) = int(power[1]), divmod(Fraction(power[2]), 1)
        if whole * (base.bit_length() - 1) > _MAX_BITS:
            raise ValueError(f"{option} must be at most 2^{_MAX_BITS}, got {text}")
        return int(base**whole * Fraction(base ** float(part)))
    plain = text.strip().replace("_", "")
    # 1.000 is a thousand to some and one to others.
    readings = {
        value for mark in ".," if (value := _read(plain, mark)) is not None and value.denominator == 1
    }
    if re.fullmatch(r"[1-9][0-9]{0,2}(,[0-9]{3})+", plain):
        return int(plain.replace(",", ""))
    if len(readings) > 1:
        raise ValueError(f'{option} "{text}" is ambiguous; write it without the point')
    if not readings or min(readings) < 0:
        raise ValueError(f'{option} must be a whole number such as 5000, 1e6 or 2^55, got "{text}"')
    return int(readings.pop())


def parse_rate(text: str, option: str) -> float:
    """Read a probability.

    >>> [parse_rate(text, "--error") for text in ("0.01", "1%", "1e-2", "0,01")]
    [0.01, 0.01, 0.01, 0.01]
    """
    bare = text.strip().removesuffix("%").rstrip()
    value = _read(bare.replace(",", "."), ".")
    if value is not None and text.strip().endswith("%"):
        value /= 100
    if value is None or not 0 <= value <= 1:
        raise ValueError(f'{option} must be between 0 and 1, such as 0.05 or 5%, got "{text}"')
    return float(value)


def parse_counts(text: str, option: str) -> list[int]:
    """Read a list of whole numbers. The values of a range that grows by a factor are rounded.

    >>> parse_counts("5, 1e3, 2^12, 10:30:10, 100:400:x2", "--patterns")
    [5, 1000, 4096, 10, 20, 30, 100, 200, 400]
    """
    return [round(value) for value in _values(text, option, parse_count)]


def parse_rates(text: str, option: str) -> list[float]:
    """Read a list of probabilities.

    >>> parse_rates("5%, 0.1:0.3:0.1", "--flip")
    [0.05, 0.1, 0.2, 0.3]
    """
    return [float(value) for value in _values(text, option, parse_rate)]


def parse_tolerance(text: str) -> int | None:
    """Read the matcher's tolerance. "any" gives None."""
    if text.lower() != "any" and not text.isdecimal():
        raise ValueError(f'--tolerance must be a count or "any", got "{text}"')
    return int(text) if text.isdecimal() else None


def parse_groups(text: str | None) -> list[int] | None:
    """Read the sizes of `--groups`."""
    return None if text is None else [parse_count(size, "--groups") for size in text.split(",")]


def _values(text: str, option: str, parse: Parse) -> list[Decimal]:
    # No value of a list begins with a 0 and a digit, so 15,000 and 0,05 are each one number.
    if re.fullmatch(r"\d+,0\d+(,000)*%?", text):
        return _expand(text, option, parse)
    if re.search(r",0\d", text):
        raise ValueError(f'{option}: a comma separates values, so write 15000 or 0.05; got "{text}"')
    return [value for item in text.lower().split(",") for value in _expand(item, option, parse)]


def _expand(item: str, option: str, parse: Parse) -> list[Decimal]:
    """Return the values of a number, of FIRST:LAST:STEP, or of FIRST:LAST:xFACTOR, as exact decimals."""

    def read(text: str) -> Decimal:
        if (value := parse(text, option)) > _LARGEST:
            raise ValueError(f"{option} {text} is too large to simulate; `assocmem capacity` needs no trials")
        return Decimal(str(value))

    if ":" not in item:
        return [read(item)]
    if not (found := _RANGE.fullmatch(item)):
        raise ValueError(f'{option}: expected a range such as 100:200:20 or 2^4:2^16:x4, got "{item}"')
    values, last = [read(found["first"])], read(found["last"])
    factor, step = Decimal(found["factor"] or 1), read(found["step"] or "0")
    while values[-1] < (value := values[-1] * factor + step) <= last and len(values) < _MOST_STEPS:
        values.append(value)
    if value <= last or last < values[0]:
        raise ValueError(
            f'{option}: a range must rise to its end in at most {_MOST_STEPS:,} steps, got "{item}"'
        )
    return values


def _read(text: str, mark: str) -> Fraction | None:
    number = parse_number(text, mark)
    return None if number is None else Fraction(number[0], 10 ** number[1])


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
        values = {name: value for name, value in vars(self).items() if hasattr(ReadOptions, name)}
        return ReadOptions(**_options(values), spell=_flag)


@dataclass(frozen=True)
class FileFlags(TableFlags):
    """How to read a file of patterns."""

    format: Annotated[
        Format | None,
        _reading("If the name does not show it: " + ", ".join(get_args(Format)) + ".", "NAME"),
    ] = None
    layout: Annotated[
        TableLayout | None, _reading("The table's layout: " + ", ".join(get_args(TableLayout)) + ".", "NAME")
    ] = None
    id_column: Annotated[str | None, _reading("The column of ids.", "NAME")] = None
    features_column: Annotated[
        str | None, _reading("The column of feature names or bit strings.", "NAME")
    ] = None
    frequency_column: Annotated[str | None, _reading("A long table's column of frequencies.", "NAME")] = None
    presence_column: Annotated[
        str | None, _reading("A long table's column that says which rows are present.", "NAME")
    ] = None
    label_column: Annotated[
        str | None, _reading('The column of right answers, if not `label`; "" for none.', "NAME")
    ] = None
    item_separator: Annotated[
        str | None, _reading("What stands between the names in a cell: text, or `space`.", "TEXT")
    ] = None
    ignore: Annotated[list[str] | None, _reading("A column to leave out. Repeatable.", "NAME")] = None
    blanks_absent: Annotated[
        bool, _reading("Read a blank or NA among 0s and 1s as 0.", None, "--blanks-absent")
    ] = False
    filled_present: Annotated[
        bool, _reading("Read any text, and any number above 0, as 1.", None, "--filled-present")
    ] = False
    present_as: Annotated[
        str | None, _reading("The word or sign for 1, such as P. Other cells are 0.", "TEXT")
    ] = None
    fill_down: Annotated[bool, _reading("A blank id is that of the row above.", None, "--fill-down")] = False
    remarks: Annotated[
        Remarks | None, _reading("For rows that may be headings, notes or totals: skip or keep.", "HOW")
    ] = None
    repeats: Annotated[
        Repeats | None, _reading("For an id or a column that comes again: merge, first or number.", "HOW")
    ] = None
    transpose: Annotated[bool, _reading("The patterns are the columns.", None, "--transpose")] = False


@dataclass(frozen=True)
class PairFlags(FileFlags):
    """How to read a store and a cue file. An option without a twin for the cues serves either file."""

    hierarchy: HierarchyFile = None
    cue_encoding: Annotated[str | None, _reading_cues("encoding", "NAME")] = None
    cue_sheet: Annotated[str | None, _reading_cues("sheet", "NAME")] = None
    cue_separator: Annotated[str | None, _reading_cues("separator", "CHAR")] = None
    cue_header_line: Annotated[int | None, _reading_cues("header-line", "N")] = None
    cue_format: Annotated[Format | None, _reading_cues("format", "NAME")] = None
    cue_layout: Annotated[TableLayout | None, _reading_cues("layout", "NAME")] = None

    def shared_settings(self) -> set[Setting]:
        """Return the options that may be meant for the store, for the cue file, or for both."""
        own = (*_STORE_ONLY, "encoding") if self.cue_encoding else _STORE_ONLY
        return {setting for setting in self.options().settings if setting.option not in own}

    def refuse_store_options(self, *, has_cue_file: bool) -> None:
        """Refuse the options that a saved memory would ignore."""
        shared = self.shared_settings() if has_cue_file else ()
        idle = [setting.option for setting in self.options().settings if setting not in shared]
        if idle:
            name = idle[0]
            has_twin = has_cue_file and hasattr(self, f"cue_{name}")
            advice = f"; for the cues use {_flag('cue_' + name)}" if has_twin else ""
            raise ValueError(f"{_flag(name)} has no effect on a saved memory{advice}")

    def refuse_cue_options(self) -> None:
        """Refuse the options for a cue file, where there is none."""
        given = [name for name, value in vars(self).items() if name.startswith("cue_") and value is not None]
        if given:
            raise ValueError(f"{_flag(given[0])} has no effect without a file of cues")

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


@contextmanager
def cluster_client(address: str | None) -> Iterator["Client | None"]:
    """Yield a client of the scheduler, or None if the work is to stay in this process."""
    if address is None:
        yield None
        return

    from assocmem.dask import connect

    with connect(address) as client:
        yield client


def check_device(device: str, scheduler: str | None) -> None:
    """Refuse a device that cannot serve, before a large file is read for it."""
    if device.lower() != "cpu":
        if scheduler is not None:
            raise ValueError("a cluster's workers scan on their CPUs, so --device cannot go with --scheduler")

        from assocmem.memory.devices import backend_for

        backend_for(device)
