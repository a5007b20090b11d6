"""The command line as a process: signals, pipes, terminals, full disks and limits on its threads."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import assocmem as am
from assocmem.cli.output import open_report
from assocmem.core import threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

PROGRAM = [sys.executable, "-m", "assocmem"]


@pytest.fixture(autouse=True)
def _memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    am.Memory({"flu\x1b[2J\x9b!": {"fever", "cough"}, "gout": {"pain"}}).save("m.amem")


@pytest.mark.parametrize("command", ["build - -o out.amem", "recall - --cue a -o out.csv"])
def test_a_terminated_command_leaves_no_file(command, tmp_path):
    with subprocess.Popen([*PROGRAM, *command.split()], stdin=subprocess.PIPE) as process:
        while not [*tmp_path.glob(".*.part"), *tmp_path.glob(".*.draft/*")]:
            assert process.poll() is None
            time.sleep(0.02)
        process.terminate()
        assert process.wait(20) == 128 + signal.SIGTERM
    assert [file.name for file in tmp_path.iterdir()] == ["m.amem"]


@pytest.mark.parametrize("command", ["export m.amem", "--help"])
def test_a_reader_that_has_gone_ends_the_command_quietly(command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PROGRAM, *command.split()], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("command", ["export m.amem", "export m.amem -o -"])
def test_a_terminal_gets_no_escape_code_and_a_pipe_the_exact_text(command, cli):
    screen, terminal = os.openpty()
    subprocess.run([*PROGRAM, *command.split()], stdout=terminal, check=True)
    shown = os.read(screen, 1000).decode()
    os.close(screen)
    os.close(terminal)
    assert r"flu\x1b[2J\x9b!,cough" in shown.splitlines()
    assert "flu\x1b[2J\x9b!,cough" in cli(*command.split()).out


@pytest.mark.parametrize(("option", "name"), [([], "standard output"), (["-o", "full.csv"], "full.csv")])
def test_a_full_disk_is_reported_with_the_name_of_the_output(option, name):
    import resource

    with Path("redirected").open("w") as output:
        done = subprocess.run(
            [*PROGRAM, "info", "m.amem", *option],
            stdout=output,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        )
    assert (done.returncode, done.stderr.decode()) == (2, f"error: {name}: File too large\n")


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/jobs/mine", {"jobs/cpu.max": "50000 100000", "jobs/mine/cpu.max": "400000 100000"}, 1),
        (
            "2:memory:/\n1:cpu,cpuacct:/box",
            {"cpu,cpuacct/cpu.cfs_quota_us": "20", "cpu,cpuacct/cpu.cfs_period_us": "10"},
            2,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_quota_of_a_control_group(tmp_path, groups, files, expected):
    for name, text in [
        ("proc/self/cgroup", groups),
        *((f"sys/fs/cgroup/{name}", files[name]) for name in files),
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.cpu_quota(tmp_path) == expected


def test_the_default_number_of_threads_keeps_to_every_limit(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(threads, "cpu_quota", lambda: 8)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    for limit, expected in [("", 8), ("4,2", 4), ("100", 8), ("0", 8)]:
        monkeypatch.setenv("OMP_NUM_THREADS", limit)
        assert threads.count_threads(None) == expected
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    assert (threads.count_threads(None), threads.count_threads(16)) == (2, 16)


def shown(columns, monkeypatch, capsys, width=60):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    monkeypatch.setenv("COLUMNS", str(width))
    with open_report(None) as report:
        report.write(columns)
    return [line.split() for line in capsys.readouterr().out.splitlines()]


def test_a_table_that_would_break_words_is_shown_row_by_row(monkeypatch, capsys):
    columns = {name: ["Matterhorn"] for name in "abcdefg"}
    assert shown(columns, monkeypatch, capsys, width=100)[0] == list(columns)
    lines = shown(columns, monkeypatch, capsys)
    assert lines[0][:2] == ["a", "Matterhorn"]
    assert sum(line.count("Matterhorn") for line in lines) == 7


def test_sentences_get_a_line_each_and_a_long_list_of_missing_features_is_cut(monkeypatch, capsys):
    columns = {"id": ["x"], "missing": [tuple("abcdefghijklmnop")], "details": [("one fits", "two differs")]}
    _, missing, *details, _ = shown(columns, monkeypatch, capsys)
    assert (missing[:3], missing[-2:]) == (["16", "missing", "a;"], ["l;", "..."])
    assert details == [["details", "one", "fits"], ["two", "differs"]]
