"""Every example in the README, the manual and the docstrings runs, and prints what it shows."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

import assocmem

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# Those of the GPU need PyTorch, so `tests/gpu` runs their page.
PAGES.remove(ROOT / "docs" / "gpu.md")
MODULES = [
    found.name for found in pkgutil.walk_packages(assocmem.__path__, "assocmem.") if ".gpu" not in found.name
]
OPTIONS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
SHOW_STATUS = "echo $?"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def run_command(command, cli, last_status):
    """Return a command's exit status, its standard output and its standard error."""
    program, *arguments = shlex.split(command.replace("\\\n", " "))
    if command == SHOW_STATUS:
        return 0, str(last_status), ""
    if program in ("cat", "head"):
        return 0, Path(arguments[-1]).read_text(encoding="utf-8"), ""
    assert program == "assocmem", f"the manual's examples cannot run {program}"
    outcome = cli(*arguments)
    return outcome.status, outcome.out, outcome.err


def check_order(command, shown, out, err):
    """Each line shown must be printed, after the lines that are shown before it from the same stream."""
    unread = [out.splitlines(), err.splitlines()]
    for line in map(str.strip, shown.splitlines()):
        if line in ("", "..."):
            continue
        pattern = re.compile(".*".join(map(re.escape, line.split("..."))))
        for lines in unread:
            matches = [number for number, printed in enumerate(lines) if pattern.fullmatch(printed.strip())]
            if matches:
                del lines[: matches[0] + 1]
                break
        else:
            raise AssertionError(f"$ {command}\nmissing or out of order: {line}\n{err}{out}")


def check_console(block, cli):
    """A command exits with 0, or with 2 if it shows an error. A page shows any other status by `echo $?`."""
    steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
    status = 0
    for (command, shown), (following, _) in pairwise([*steps, ("", "")]):
        status, out, err = run_command(command, cli, status)
        if following != SHOW_STATUS:
            expected = 2 if re.search(r"^error:", shown, re.MULTILINE) else 0
            assert status == expected, f"$ {command}\nexit status {status}\n{err}"
        check_order(command, shown, out, err)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("$ assocmem capacity\n", "exit status 2"),
        ("$ assocmem capacity\n$ echo $?\n0\n", "missing or out of order: 0"),
        ("$ assocmem capacity -n 8 --omit 1\nerror: ...\n", "exit status 0"),
        ("$ assocmem capacity -n 8 --omit 1\nhamming,...\nmatcher,...\n", "out of order: matcher"),
    ],
)
def test_a_wrong_example_is_noticed(block, message, cli):
    with pytest.raises(AssertionError, match=message):
        check_console(block, cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, cli, scratch):
    text, names = page.read_text(encoding="utf-8"), {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        assert language != "python", "write Python examples as pycon, so that they run"
        if language == "console":
            check_console(block, cli)
        elif language == "pycon":
            report, test = [], doctest.DocTestParser().get_doctest(block, names, page.name, page.name, 0)
            doctest.DocTestRunner(optionflags=OPTIONS).run(test, out=report.append, clear_globs=False)
            assert not report, "".join(report)
            names = test.globs
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), f"broken link to {target}"


def test_the_references_are_complete():
    render = runpy.run_path(ROOT / "docs" / "write_cli.py")["render"]
    assert (ROOT / "docs" / "cli.md").read_text(encoding="utf-8") == render(), "run python docs/write_cli.py"
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in assocmem.__all__ if not re.search(rf"\b{name}\b", reference)] == []
    generated = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs" / "reference").iterdir())
    listed = set(re.findall(r"^\.\. auto\w+:: (?:assocmem\.)?(\w+)$", generated, re.MULTILINE))
    assert set(assocmem.__all__) - listed - set(assocmem.constraint.__all__) == set()


def test_docstrings(scratch):
    modules = [assocmem, *(importlib.import_module(name) for name in MODULES if "__main__" not in name)]
    results = [
        doctest.testmod(module, optionflags=OPTIONS, extraglobs={"am": assocmem}) for module in modules
    ]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
