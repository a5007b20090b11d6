"""Learning planted constraints, and repairing a million rows of 87 columns from Python and from the shell."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from filecmp import cmp
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import assocmem as am
from assocmem.constraint.learning import learn_constraints
from benchmarks.measure import Row, agreement, duration

N_ROWS = 1_000_000


def run() -> Iterator[Row]:
    yield _learning()
    with TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so the files are written by another process too.
        subprocess.run([sys.executable, "-m", "benchmarks.repair", folder], check=True)
        yield _command_line(Path(folder))
    yield _frame()


def _learning() -> Row:
    rng = np.random.default_rng(0)
    code = am.constraint.SparseCode(600, levels=16, rng=0)
    patterns = code.encode(rng.integers(4, size=(1000, 300))).astype(np.int64)
    for row in rng.choice(1000, 50, replace=False):
        patterns[row, rng.choice(600, 3, replace=False)] += rng.integers(1, 6, 3)
    start = time.perf_counter()
    H, _ = learn_constraints(patterns)
    seconds = time.perf_counter() - start
    planted = {tuple(row) for row in code.memory.H.toarray()}
    n_found = sum(tuple(row) in planted or tuple(-row) in planted for row in H.toarray())
    check = f"{n_found} of {len(planted)} planted constraints"
    return Row("learn from 1,000 patterns of 600 nodes, 5% corrupt", duration(seconds), check=check)


def _command_line(folder: Path) -> Row:
    files = [folder / "wrong.csv", "-o", folder / "fixed.csv", "--report", folder / "report.csv"]
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "assocmem", "repair", *files], stderr=subprocess.DEVNULL)
    usage = os.wait4(child.pid, 0)[2]
    cost = f"{duration(time.perf_counter() - start)}, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"
    check = agreement(cmp(folder / "fixed.csv", folder / "right.csv", shallow=False), "bytes")
    return Row(f"assocmem repair, {N_ROWS:,} rows x 87, 5% wrong", cost, check=f"{check} as the right table")


def _frame() -> Row:
    right = census()
    wrong = spoiled(right)
    start = time.perf_counter()
    fixed = am.repair(wrong)
    seconds = time.perf_counter() - start
    check = agreement(fixed.table.equals(right), "cells")
    return Row(
        f"am.repair, {N_ROWS:,} rows x 87, 5% wrong", duration(seconds), check=f"{check} as the right table"
    )


def census() -> pl.DataFrame:
    """Return 21 age groups, 7 bands of three and a total, each by sex and in all."""
    rng = np.random.default_rng(0)
    size = rng.lognormal(7, 1, N_ROWS)
    columns = {}
    for sex in ("male", "female"):
        ages = {f"age{age}": (size * rng.uniform(0.7, 1.3, N_ROWS)).astype(np.int64) for age in range(21)}
        bands = {f"band{band}": sum(ages[f"age{3 * band + k}"] for k in range(3)) for band in range(7)}
        columns[sex] = {"all": sum(bands.values()), **bands, **ages}
    columns["total"] = {name: men + columns["female"][name] for name, men in columns["male"].items()}
    return pl.DataFrame({f"{name}_{sex}": columns[sex][name] for name in columns["male"] for sex in columns})


def spoiled(table: pl.DataFrame) -> pl.DataFrame:
    """Put one wrong cell into 5% of the rows."""
    rng = np.random.default_rng(1)
    shares = np.array_split(rng.choice(N_ROWS, N_ROWS // 20, replace=False), table.width)
    return pl.DataFrame(
        column.clone().scatter(rows, column.gather(rows) + rng.integers(1, 1000, len(rows)))
        for column, rows in zip(table, shares, strict=True)
    )


if __name__ == "__main__":
    (table := census()).write_csv(Path(sys.argv[1], "right.csv"))
    spoiled(table).write_csv(Path(sys.argv[1], "wrong.csv"))
