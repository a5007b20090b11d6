"""Learning planted constraints, and repairing a million rows of 87 columns and tables of 2,000 columns."""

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
        yield _command_line(Path(folder), "csv")
        yield _command_line(Path(folder), "parquet")
    yield _frame()
    yield _wide(60)
    yield _wide(3000)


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


def _command_line(folder: Path, ending: str) -> Row:
    wrong, fixed, right = (folder / f"{name}.{ending}" for name in ("wrong", "fixed", "right"))
    options = ["-o", fixed, "--report", folder / f"{ending}.csv", "--apply", "all"]
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "assocmem", "repair", wrong, *options], stderr=subprocess.DEVNULL
    )
    usage = os.wait4(child.pid, 0)[2]
    cost = f"{duration(time.perf_counter() - start)}, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"
    if ending == "csv":
        check = agreement(cmp(fixed, right, shallow=False), "bytes")
    else:
        pairs = (
            [pl.read_parquet(path, columns=[name]) for path in (fixed, right)]
            for name in pl.read_parquet_schema(right)
        )
        check = agreement(all(one.equals(other) for one, other in pairs), "cells")
    work = f"assocmem repair, {ending}, {N_ROWS:,} rows x 87, 5% wrong"
    return Row(work, cost, check=f"{check} as the right table")


def _frame() -> Row:
    right = census()
    return _timed(f"{N_ROWS:,} rows x 87, 5% wrong", spoiled(right), right)


def _wide(n_rows: int) -> Row:
    """Time 500 totals of three parts each. One part is 1,000 times too large."""
    parts = np.random.default_rng(0).integers(1000, 5000, (n_rows, 500, 3))
    right = pl.DataFrame(np.dstack([parts, parts.sum(axis=2)]).reshape(n_rows, -1))
    wrong = right.clone()
    wrong[7, 1000] *= 1000
    return _timed(f"{n_rows:,} rows x 2,000, one wrong", wrong, right)


def _timed(work: str, wrong: pl.DataFrame, right: pl.DataFrame) -> Row:
    start = time.perf_counter()
    fixed = am.repair(wrong, apply="all")
    seconds = time.perf_counter() - start
    check = agreement(fixed.table.equals(right), "cells")
    return Row(f"am.repair, {work}", duration(seconds), check=f"{check} as the right table")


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
    for name, table in (("right", right := census()), ("wrong", spoiled(right))):
        table.write_csv(Path(sys.argv[1], f"{name}.csv"))
        table.write_parquet(Path(sys.argv[1], f"{name}.parquet"))
