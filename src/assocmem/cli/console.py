"""What the commands say on stderr: notes and progress."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal shows users' text and does not obey it."""
    return _CONTROL_CHARACTERS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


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
