"""Every example in the README, the manual and the docstrings runs, and prints what it shows."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import assocmem

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [found.name for found in pkgutil.walk_packages(assocmem.__path__, "assocmem.")]
OPTIONS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def output_of(command, cli):
    program, *arguments = shlex.split(command.replace("\\\n", " "))
    if program in ("cat", "head"):
        return Path(arguments[-1]).read_text(encoding="utf-8")
    assert program == "assocmem", f"the manual's examples cannot run {program}"
    outcome = cli(*arguments)
    return outcome.err + outcome.out


def check_console(block, cli):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        printed = output_of(command, cli)
        assert "error:" in shown or "error:" not in printed, printed
        for line in filter(str.strip, shown.splitlines()):
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(rf"^\s*{pattern}\s*$", printed, re.MULTILINE), f"{command}\n{line}\n{printed}"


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


def test_docstrings(scratch):
    modules = [assocmem, *(importlib.import_module(name) for name in MODULES if "__main__" not in name)]
    results = [
        doctest.testmod(module, optionflags=OPTIONS, extraglobs={"am": assocmem}) for module in modules
    ]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
