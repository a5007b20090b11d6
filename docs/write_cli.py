"""Write cli.md from the commands' own help."""

from collections import defaultdict
from pathlib import Path

from typer.main import get_command

from assocmem.cli.app import build_app

INTRODUCTION = """# Command-line reference

`assocmem COMMAND --help` shows the same. A terminal gets a table and a progress bar, and a pipe gets CSV.
Notes go to stderr. Bad input gives one line and exit status 2. An output file appears whole or not at all,
and never replaces an input.
"""


def row_of(parameter):
    is_option = parameter.param_type_name == "option"
    name = ", ".join(parameter.opts) if is_option else parameter.metavar or parameter.name.upper()
    value = f" {parameter.metavar}" if is_option and parameter.metavar else ""
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    has_default = default is not None and default is not False
    return f"| `{name}{value}` | {parameter.help} | {default if has_default else ''} |"


def table_of(rows):
    return "\n".join(["| Argument | Meaning | Default |", "|---|---|---|", *rows]) + "\n"


def render():
    commands = get_command(build_app()).commands
    takers = defaultdict(list)
    for name, command in commands.items():
        for parameter in command.params:
            takers[row_of(parameter)].append(name)
    shared = defaultdict(list)
    for row, names in takers.items():
        if len(names) > 2 and row.startswith("| `-"):
            shared[", ".join(names)].append(row)

    parts = [INTRODUCTION]
    for name, command in commands.items():
        own = [row for row in map(row_of, command.params) if not any(row in rows for rows in shared.values())]
        parts += [f"## {name}\n", command.help + "\n", table_of(own)]
    parts.append("## Shared options\n")
    for names, rows in shared.items():
        parts += [f"For {names}:\n", table_of(rows)]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("cli.md").write_text(render(), encoding="utf-8")
