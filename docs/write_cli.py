"""Write cli.md from the commands' own help."""

import re
from collections import defaultdict
from pathlib import Path

from typer.main import get_command

from assocmem.cli.app import build_app

INTRODUCTION = """# Command-line reference

This page is generated from what `assocmem COMMAND --help` shows. A terminal gets a table and a progress bar,
and a pipe gets CSV. Notes go to stderr. Bad input gives one line and exit status 2. An output file appears
whole or not at all, and never replaces an input.
"""
# An option that this many commands take is described once, at the end.
LEAST_SHARING = 3
PARAMETER_COLUMNS = ("Argument", "Meaning")


def marked_up(text):
    """Set as code each option in a help text that is not code already."""
    return re.sub(r"(`[^`]*`)|(?<![\w-])--\w[\w-]*", lambda found: found[1] or f"`{found[0]}`", text)


def name_of(parameter):
    if parameter.param_type_name != "option":
        return parameter.metavar or parameter.name.upper()
    return " ".join(filter(None, [", ".join(parameter.opts), parameter.metavar]))


def row_of(parameter):
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    shown = "" if default is None or default is False else f" Default: {default}."
    return f"`{name_of(parameter)}`", marked_up(parameter.help + shown)


def table_of(columns, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (columns, *rows)]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]]) + "\n"


def render():
    commands = get_command(build_app()).commands
    takers = defaultdict(list)
    for name, command in commands.items():
        for parameter in command.params:
            if parameter.param_type_name == "option":
                takers[row_of(parameter)].append(name)
    shared = {row: names for row, names in takers.items() if len(names) >= LEAST_SHARING}

    jobs = [(f"[`{name}`](#{name})", command.help.partition("\n")[0]) for name, command in commands.items()]
    parts = [INTRODUCTION, table_of(("Command", "Job"), [(link, marked_up(job)) for link, job in jobs])]
    for name, command in commands.items():
        rows = [row_of(parameter) for parameter in command.params]
        own = [row for row in rows if row not in shared]
        parts += [f"## {name}\n", marked_up(command.help) + "\n", table_of(PARAMETER_COLUMNS, own)]
        if others := [re.search(r"[\w-]+", row[0])[0] for row in rows if row in shared]:
            parts.append(f"Its [shared options](#shared-options): {marked_up(', '.join(others))}.\n")

    groups = defaultdict(list)
    for row, names in shared.items():
        groups[", ".join(f"`{name}`" for name in names)].append(row)
    parts.append("## Shared options\n")
    for names, rows in groups.items():
        parts += [f"For {names}:\n", table_of(PARAMETER_COLUMNS, rows)]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("cli.md").write_text(render(), encoding="utf-8")
