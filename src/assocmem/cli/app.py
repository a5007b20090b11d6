"""The entry point: picks a command, and turns bad input into one line and exit status 2."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from assocmem.cli.commands import COMMANDS
from assocmem.cli.output import NoteHandler, note
from assocmem.errors import DeviceError

# More than start-up makes, so that a short command never collects garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_SECONDS_TO_STOP = 2
_BAD_INPUT = 2
# A shell reports the end by a signal as this plus its number.
_SIGNALLED = 128
_INTERRUPTED, _BROKEN_PIPE = _SIGNALLED + 2, _SIGNALLED + 13


def run() -> NoReturn:
    """Run as a program."""
    # Start-up makes a great many objects and no garbage. Looking for some, then and at exit, takes 0.3 s.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for name in "SIGTERM", "SIGHUP":
        # One that is ignored, as under nohup, stays so.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _stop)
    status = main()
    try:
        sys.stdout.flush()
    except OSError:  # `main` has dealt with it, and Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if "triton" not in sys.modules:  # It reports its objects as leaks unless they are collected.
        gc.freeze()
    sys.exit(status)


def _stop(number: int, frame: object) -> NoReturn:
    """Unwind as Ctrl-C does, so that no unfinished file stays behind."""
    if sys.platform != "win32":
        # Python drops an exception that is raised within a finaliser, so ask again until it is heard.
        signal.signal(signal.SIGALRM, lambda *_: _stop(number, frame))
        signal.alarm(_SECONDS_TO_STOP)
    sys.exit(_SIGNALLED + number)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    logger, handler = logging.getLogger("assocmem"), NoteHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        status = build_app(arguments[0])(arguments, prog_name="assocmem", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has gone, as `head` does
        return _BROKEN_PIPE
    except SystemExit as stop:
        # Typer and Rich turn a broken pipe into exit status 1.
        if isinstance(stop.__context__, BrokenPipeError):
            return _BROKEN_PIPE
        raise
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except (typer.TyperException, ValueError, OSError, ImportError, MemoryError, DeviceError) as error:
        note(f"error: {_describe(error)}")
        return _BAD_INPUT
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return status or 0


def build_app(first_argument: str = "") -> typer.Typer:
    """Return the app with the command that `first_argument` names, or else with every command."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.callback()(_root)
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    # Loading only the command that was asked for keeps start-up short.
    for name in [first_argument] if first_argument in panels else panels:
        module = import_module(f"assocmem.cli.{COMMANDS[panels[name]][name]}")
        app.command(rich_help_panel=panels[name])(getattr(module, name))
    return app


def _describe(error: BaseException) -> str:
    if isinstance(error, typer.TyperException):
        return error.format_message().replace(": Value error, ", ": ")
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print("assocmem", version("assocmem"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Recall the right record from an incomplete or corrupted one."""
