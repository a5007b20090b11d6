"""Counts of trials and errors that add up across runs, and their CSV file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from filelock import FileLock
from scipy.special import ndtri, stdtrit

from assocmem.core.dataframes import to_frame
from assocmem.core.intervals import binomial_interval
from assocmem.core.messages import counted
from assocmem.files.numbers import NumberReader
from assocmem.files.source import FilePath
from assocmem.files.table import Block, open_table
from assocmem.files.writing import atomic_output, row_writer

if TYPE_CHECKING:
    import pandas
    import polars

# Each batch has its own seed, and files of counts record whole batches, so this never changes.
BATCH_SIZE = 100

_MEASURES = ("trials", "errors", "error_rate", "low", "high", "exact", "storage_bits", "runs")
_RUN = re.compile(r"seed=(\d{1,40}) trials=(\d{1,18}) errors=(\d{1,18}) squares=(\d{1,20})")


class Setup(NamedTuple):
    """All that an error rate depends on. A constraint memory has no `n_patterns`."""

    memory: str
    noise: str
    patterns: str
    n_features: int
    n_patterns: int | None
    max_wrong: int

    @property
    def n_trials_per_memory(self) -> int:
        """The most trials that share one random set of patterns."""
        return min(self.n_patterns or 1, BATCH_SIZE)


class SeedCounts(NamedTuple):
    """The counts of one seed's batches. `squares` sums each batch's errors squared, for their variance."""

    n_trials: int = 0
    n_errors: int = 0
    squares: int = 0

    def with_batch(self, n_errors: int) -> SeedCounts:
        return SeedCounts(self.n_trials + BATCH_SIZE, self.n_errors + n_errors, self.squares + n_errors**2)


class HasExactErrors(Protocol):
    """The experiment behind a point, as far as counts need it."""

    def exact_errors(self, n_patterns: Sequence[int]) -> list[float] | None: ...


@dataclass(frozen=True)
class Point:
    """The counts of one setup, by seed. `exact` is the error probability, once `with_exact` has found it."""

    setup: Setup
    runs: Mapping[int, SeedCounts]
    n_storage_bits: int | None = None
    exact: float | None = None
    experiment: HasExactErrors | None = field(default=None, compare=False, repr=False)

    @property
    def n_trials(self) -> int:
        return sum(run.n_trials for run in self.runs.values())

    @property
    def n_errors(self) -> int:
        return sum(run.n_errors for run in self.runs.values())

    @property
    def error_rate(self) -> float:
        return self.n_errors / self.n_trials

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for the error probability, widened where the trials of one memory fail together."""
        effect = self._design_effect()
        return binomial_interval(self.n_errors / effect, self.n_trials / effect)

    def _design_effect(self) -> float:
        """Return the design effect: the variance of the batches, over that of independent trials."""
        n_batches, rate = self.n_trials // BATCH_SIZE, self.error_rate
        if n_batches < 2 or rate in (0, 1):
            return 1.0
        squares = sum(run.squares for run in self.runs.values())
        variance = (squares - self.n_errors**2 / n_batches) / (n_batches - 1)
        for_few_batches = (stdtrit(n_batches - 1, 0.975) / ndtri(0.975)) ** 2
        # The binomial part of the variance is known, so only the excess is widened by Student's t.
        effect = 1 + for_few_batches * (variance / (BATCH_SIZE * rate * (1 - rate)) - 1)
        return float(min(max(1, effect), self.setup.n_trials_per_memory))

    def merged(self, other: Point) -> Point:
        """Add the runs of other seeds. Of two runs with one seed, the longer already holds the shorter."""
        runs = dict(self.runs)
        for seed, run in other.runs.items():
            shorter, runs[seed] = sorted([runs.get(seed, SeedCounts()), run])
            if not 0 <= runs[seed].n_errors - shorter.n_errors <= runs[seed].n_trials - shorter.n_trials:
                raise ValueError(
                    f"two runs of {self.setup.memory} under {self.setup.noise} with seed {seed} disagree; "
                    "one was edited, or made by another version"
                )
        return Point(
            self.setup,
            dict(sorted(runs.items())),
            max(self.n_storage_bits or 0, other.n_storage_bits or 0) or None,
            other.exact if self.exact is None else self.exact,
            self.experiment or other.experiment,
        )


class Counts:
    """The points of one or more sweeps, from `assocmem.simulate`. Iterate or index to get each `Point`.

    `a + b` merges, and never counts a seeded trial twice.

    Parameters
    ----------
    points : iterable of Point
        Each has `setup`, `n_trials`, `n_errors`, `error_rate`, `interval`, `exact` and `n_storage_bits`.

    Examples
    --------
    >>> import assocmem as am
    >>> sweep = am.Sweep(am.Hamming(), am.noise.Omit(8), n_features=32, n_patterns=50)
    >>> first, second = am.simulate(sweep, 200, rng=0), am.simulate(sweep, 200, rng=1)
    >>> first + second + first
    <Counts: 1 point, 400 trials>
    >>> round(first.with_exact()[0].exact, 3)
    0.105
    >>> first.write("counts.csv")
    >>> am.Counts.read("counts.csv").to_columns()["trials"]
    [200]
    >>> first.to_frame().shape
    (1, 14)
    """

    def __init__(self, points: Iterable[Point] = ()) -> None:
        self._points: dict[Setup, Point] = {}
        for point in points:
            known = self._points.get(point.setup)
            self._points[point.setup] = point if known is None else known.merged(point)

    @classmethod
    def read(cls, *paths: FilePath) -> Self:
        """Read and merge the CSV files of `write`, or of `assocmem simulate`.

        Parameters
        ----------
        *paths : str or path

        Returns
        -------
        Counts
        """
        return cls(chain.from_iterable(map(_read_points, paths)))

    def write(self, path: FilePath) -> None:
        """Merge these counts into a CSV file, which is created if need be. Its other counts are kept.

        Parameters
        ----------
        path : str or path
            It ends in .csv or .tsv, perhaps with .gz. Several processes may write to it at once.
        """
        _check_name(path)
        file = Path(path)
        with FileLock(file.with_name(f".{file.name}.lock")):
            merged = Counts.read(file) + self if file.exists() else self
            with atomic_output(file) as stream:
                row_writer(stream, file).write(merged.to_columns())

    def with_exact(self) -> Counts:
        """Return these counts with the exact error probability, wherever `assocmem.theory` can give it.

        Returns
        -------
        Counts
            `exact` is set on each point of a rule that was simulated in this process, to within 1e-12.
        """
        curves: dict[Setup, list[Point]] = {}
        for point in self:
            if point.exact is None:
                curves.setdefault(point.setup._replace(n_patterns=None), []).append(point)
        found: list[Point] = []
        for points in curves.values():
            experiment = next((point.experiment for point in points if point.experiment), None)
            sizes = [point.setup.n_patterns or 0 for point in points]
            if experiment is not None and (exact := experiment.exact_errors(sizes)) is not None:
                found += [replace(point, exact=value) for point, value in zip(points, exact, strict=True)]
        return self + Counts(found)

    def to_columns(self) -> dict[str, list[str | int | float | None]]:
        """Return the columns of the CSV file.

        Returns
        -------
        dict of str to list
            One entry in each list for each point.
        """
        rows = [
            (
                *p.setup,
                p.n_trials,
                p.n_errors,
                p.error_rate,
                *p.interval,
                p.exact,
                p.n_storage_bits,
                _format_runs(p.runs),
            )
            for p in self
        ]
        return {name: [row[at] for row in rows] for at, name in enumerate(Setup._fields + _MEASURES)}

    def to_frame(self) -> pandas.DataFrame | polars.DataFrame:
        """Return `to_columns` as a pandas frame or, where only Polars is installed, a Polars one.

        Returns
        -------
        pandas.DataFrame or polars.DataFrame
        """
        return to_frame(self.to_columns())

    def __add__(self, other: Counts) -> Counts:
        return Counts([*self, *other])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and self._points == other._points

    def __iter__(self) -> Iterator[Point]:
        return iter(self._points.values())

    def __getitem__(self, position: int) -> Point:
        return list(self)[position]

    def __len__(self) -> int:
        return len(self._points)

    def __repr__(self) -> str:
        return f"<Counts: {counted(len(self), 'point')}, {sum(point.n_trials for point in self):,} trials>"


def _check_name(path: FilePath) -> None:
    """Refuse a name under which counts could be written but not read back."""
    if not str(path).lower().removesuffix(".gz").endswith((".csv", ".tsv")):
        raise ValueError(f"{path}: the name of a file of counts must end in .csv or .tsv")


def _format_runs(runs: Mapping[int, SeedCounts]) -> str:
    return "; ".join(
        "seed={} trials={} errors={} squares={}".format(seed, *run) for seed, run in runs.items()
    )


def _read_points(path: FilePath) -> list[Point]:
    with open_table(path) as table:
        columns = {}
        for name in (*Setup._fields, "trials", "errors", "exact", "storage_bits", "runs"):
            if (column := table.find(name)) is None:
                raise table.source.error(
                    f'expected counts from a simulation, but there is no column "{name}"'
                )
            columns[name] = column
        numbers = NumberReader(table)
        return [point for block in table.blocks() for point in _points_in(block, columns, numbers)]


def _points_in(block: Block, columns: dict[str, int], numbers: NumberReader) -> Iterator[Point]:
    names = ("n_features", "n_patterns", "max_wrong", "trials", "errors", "storage_bits", "exact")
    for row, values in enumerate(numbers.floats(block, [columns[name] for name in names]).tolist()):
        whole = {
            name: _whole(block, row, columns[name], value)
            for name, value in zip(names[:-1], values, strict=False)
        }
        memory, noise, patterns = (block.text(row, columns[name]) for name in Setup._fields[:3])
        setup = Setup(
            memory, noise, patterns, whole["n_features"], whole["n_patterns"] or None, whole["max_wrong"]
        )
        exact = values[-1] if 0 <= values[-1] <= 1 else None
        point = Point(setup, _read_runs(block, row, columns["runs"]), whole["storage_bits"] or None, exact)
        for name, total in ("trials", point.n_trials), ("errors", point.n_errors):
            if whole[name] != total:
                raise block.error(row, columns[name], f'expected {total}, the sum of the column "runs"')
        yield point


def _whole(block: Block, row: int, column: int, value: float) -> int:
    """Return a cell as a count, with 0 for a blank."""
    if value < 0 or value % 1 > 0:
        raise block.error(row, column, f"expected a count, got {value:g}")
    return int(value) if value > 0 else 0


def _read_runs(block: Block, row: int, column: int) -> dict[int, SeedCounts]:
    runs = {}
    for text in block.text(row, column).split(";"):
        found = _RUN.fullmatch(text.strip())
        seed, *counts = map(int, found.groups()) if found else [0]
        run = SeedCounts(*counts)
        if not run.n_trials or run.n_trials % BATCH_SIZE or run.n_errors > run.n_trials:
            raise block.error(row, column, 'expected runs such as "seed=0 trials=100 errors=2 squares=4"')
        runs[seed] = run
    return runs
