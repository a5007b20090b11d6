"""What a command prints: rows as a table, CSV or a file, and notes and progress on stderr.

with open_report(output, inputs=[store, cues]) as report:       # open it before the long work
    report.write({"id": ids, "count": counts})                  # any number of batches
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assocmem.core.messages import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from assocmem.files.writing import Columns, RowWriter

# More would scroll out of sight, and take Rich seconds to lay out.
MAX_SHOWN_ROWS = 500
# Numbers are shown to four digits, which from here on would take an exponent.
_LARGEST_ROUNDED = 1e4
# A sparse cue lacks most of its pattern, so a terminal shows only this many of the missing features.
_MAX_MISSING = 12
_COLUMN_GAP = 2
_LIST_LABEL_WIDTH = len("999 matched")

_STATUS_STYLES = {
    **dict.fromkeys(("found", "clean", "repaired"), "green"),
    **dict.fromkeys(("tied", "weak", "ambiguous", "proposed"), "yellow"),
    **dict.fromkeys(("none", "failed"), "red"),
}


def note(message: str) -> None:
    """Write one line to stderr."""
    print(printable(message), file=sys.stderr)


class NoteHandler(logging.Handler):
    """Shows what the library logs as notes."""

    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def progress_bar(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of items just finished. Only a terminal gets a bar."""
    if not sys.stderr.isatty():
        yield lambda n_finished: None
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=total)
        yield lambda n_finished: progress.advance(task, n_finished)


@contextmanager
def open_report(output: Path | None, *, inputs: Iterable[Path | str | None] = ()) -> Iterator[RowWriter]:
    """Yield a writer of rows. A file appears, or a terminal's table is drawn, when the block ends well."""
    from assocmem.files.writing import CsvWriter, atomic_output, row_writer, standard_output

    if (file := output_file(output)) is not None:
        with atomic_output(file, inputs=inputs) as stream:
            yield row_writer(stream, file)
    elif is_shown(output):
        table = _TerminalTable()
        yield table
        table.show()
    else:
        yield CsvWriter(standard_output())


def output_file(output: Path | None) -> Path | None:
    """Return the file that `-o` names, or None for standard output."""
    return None if str(output) == "-" else output


def is_shown(output: Path | None) -> bool:
    """Say whether the report goes to a person at a terminal."""
    return output is None and sys.stdout.isatty()


class _TerminalTable:
    def __init__(self) -> None:
        self._columns: dict[str, list[Any]] = {}
        self._n_rows = 0

    def write(self, columns: Columns) -> None:
        from assocmem.files.writing import plain_values

        room = max(0, MAX_SHOWN_ROWS - self._n_rows)
        for name, values in columns.items():
            self._columns.setdefault(name, []).extend(plain_values(values[:room]))
        self._n_rows += len(next(iter(columns.values())))

    def show(self) -> None:
        from rich.console import Console

        console = Console()
        has_lists = any(isinstance(value, tuple) for values in self._columns.values() for value in values[:1])
        if has_lists or self._narrowest_width() > console.width:
            console.print(*self._as_records())
        else:
            console.print(self._as_table())
        if self._n_rows > MAX_SHOWN_ROWS:
            note(f"showing {MAX_SHOWN_ROWS} of {self._n_rows:,} rows; -o FILE or a pipe gets them all")

    def _narrowest_width(self) -> int:
        """Return the width that a table needs if it is to break its cells only between words."""
        from rich.cells import cell_len

        widths = []
        for name, values in self._columns.items():
            text = " ".join([name, *(_styled(name, value)[0] for value in values)])
            widths.append(max(map(cell_len, text.split()), default=0))
        return sum(widths) + _COLUMN_GAP * (len(widths) - 1)

    def _as_records(self) -> Iterator[RenderableType]:
        """Give each list of names its own lines below its row, since a column would fold it to shreds."""
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        for row in zip(*self._columns.values(), strict=True):
            cells, lists = [], Table.grid(padding=(0, 1))
            lists.add_column(min_width=_LIST_LABEL_WIDTH, no_wrap=True)
            lists.add_column(overflow="fold")
            for name, value in zip(self._columns, row, strict=True):
                if isinstance(value, tuple) and value:
                    lists.add_row(*map(Text, _labelled_list(name, value)))
                elif value not in (None, "", ()):
                    cells.append(Text.assemble((f"{name} ", "dim"), _styled(name, value)))
            yield Group(Text("  ").join(cells), lists, Text())

    def _as_table(self) -> RenderableType:
        from rich import box
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name, values in self._columns.items():
            is_number = all(isinstance(value, int | float | None) for value in values)
            heading = Text(printable(name))
            table.add_column(heading, justify="right" if is_number else "left", overflow="fold")
        for row in zip(*self._columns.values(), strict=True):
            # Text objects, unlike strings, are never searched for markup.
            table.add_row(
                *(Text(*_styled(name, value)) for name, value in zip(self._columns, row, strict=True))
            )
        return table


def _labelled_list(name: str, items: tuple[object, ...]) -> tuple[str, str]:
    if name == "details":  # whole sentences
        return f"    {name}", "\n".join(printable(str(item)) for item in items)
    is_cut = name == "missing" and len(items) > _MAX_MISSING
    return f"{len(items):>3} {name}", _styled(name, (*items[:_MAX_MISSING], "...") if is_cut else items)[0]


def _styled(name: str, value: object) -> tuple[str, str]:
    from assocmem.files.writing import cell_text

    text = (
        f"{value:.4g}"
        if isinstance(value, float) and abs(value) < _LARGEST_ROUNDED
        else printable(cell_text(value))
    )
    if name == "name":
        return text, "bold"
    return text, _STATUS_STYLES.get(text, "") if name == "status" else ""
