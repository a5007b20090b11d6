"""Run the batches of a sweep, on threads or on any executor."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from itertools import islice

import numpy as np

from assocmem.core.checks import check_count
from assocmem.core.threads import count_threads
from assocmem.files.source import FilePath
from assocmem.simulation.counts import BATCH_SIZE, Counts, Point, SeedCounts, Setup
from assocmem.simulation.experiments import Experiment, Sweep
from assocmem.simulation.trials import BatchResult

# The most work that a crash can lose. Saving rewrites the whole file.
_SECONDS_BETWEEN_SAVES = 5
# The interval needs the variance between batches, and fewer than this estimate it too roughly.
_MIN_BATCHES_BEFORE_STOPPING = 5
# An executor does not tell its number of workers. This many batches keep a small cluster busy.
_BATCHES_ON_AN_EXECUTOR = 64


def simulate(
    sweep: Sweep | Iterable[Sweep],
    n_trials: int = 1000,
    *,
    max_errors: int | None = None,
    rng: int | np.random.Generator = 0,
    resume: FilePath | None = None,
    merge: Counts | None = None,
    exact: bool = False,
    n_threads: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int], None] | None = None,
) -> Counts:
    """Measure the error rate at each point of a sweep.

    Trials run in batches of 100, each with its own random patterns and its own seed. The counts depend on
    `rng`, and not on the threads, the executor, the other points, or whether the run was interrupted.

    Parameters
    ----------
    sweep : Sweep, or several
    n_trials : int
        For each point, rounded up to whole batches.
    max_errors : int or None
        Stop a point after the batch that brings its errors to this many. A binary memory first gets five.
    rng : int or Generator
        Runs with different seeds are independent, and their counts add up.
    resume : path or None
        A CSV file that keeps the counts as they come. Trials that it already holds are not run again.
    merge : Counts or None
        The counts of other runs, to add to the result and to `resume`.
    exact : bool
        Whether to add the exact error of each rule, as `Counts.with_exact` does.
    n_threads : int or None
        The batches that run at once. The default is one for each core, or 64 on an executor.
    executor : concurrent.futures.Executor or None
        Runs the batches in place of threads: a process pool, or a Dask client's `get_executor()`.
    progress : callable or None
        Called with the trials just finished, or skipped by an early stop. For each point they add up to
        `n_trials`, rounded up.

    Returns
    -------
    Counts
        One point for each memory, noise, width and number of patterns, nested in that order.

    Examples
    --------
    >>> import assocmem as am
    >>> sweep = am.Sweep([am.Matcher(), am.Hamming()], am.noise.Omit(20), n_features=64, n_patterns=100)
    >>> matcher, hamming = am.simulate(sweep, 500)
    >>> matcher.interval[1] < hamming.interval[0]
    True
    """
    n_batches = _count_batches(n_trials)
    if max_errors is not None:
        check_count("max_errors", max_errors, least=1)
    seed = (
        int(rng.integers(2**63))
        if isinstance(rng, np.random.Generator)
        else check_count("rng", rng, most=2**128)
    )
    n_at_once = _BATCHES_ON_AN_EXECUTOR if executor and n_threads is None else count_threads(n_threads)
    earlier = {} if resume is None else {point.setup: point for point in _open_counts(resume)}
    runs = [
        _PointRun(experiment, seed, n_batches, max_errors, earlier) for experiment in _experiments_of(sweep)
    ]
    report = progress or (lambda n_finished: None)
    report(sum(run.n_newly_done() for run in runs))

    def counts() -> Counts:
        return Counts(run.point for run in runs if run.point.runs)

    with ExitStack() as stack:
        if executor is None:
            executor = ThreadPoolExecutor(n_at_once, thread_name_prefix="assocmem")
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
        if resume is not None:
            stack.callback(lambda: counts().write(resume))
        saved_at = time.monotonic()
        for run in stack.enter_context(closing(_advance(runs, executor, n_at_once))):
            report(run.n_newly_done())
            if resume is not None and time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                counts().write(resume)
                saved_at = time.monotonic()
    total = counts() if merge is None else merge + counts()
    if exact:
        total = total.with_exact()
    if resume is not None:
        total.write(resume)
    return total


class _PointRun:
    """One seed's batches of one experiment. They may finish in any order, and are counted in sequence."""

    def __init__(
        self,
        experiment: Experiment,
        seed: int,
        n_batches: int,
        max_errors: int | None,
        earlier: dict[Setup, Point],
    ) -> None:
        self.experiment, self.seed = experiment, seed
        self._n_batches, self._max_errors = n_batches, max_errors
        self.point = Point(experiment.setup, {}, experiment=experiment)
        if (known := earlier.get(experiment.setup)) is not None:
            self.point = self.point.merged(known)
        self.n_submitted = self._n_counted
        self._waiting: dict[int, BatchResult] = {}
        self._n_reported = 0

    @property
    def is_finished(self) -> bool:
        has_enough_errors = self._max_errors is not None and self._counts.n_errors >= self._max_errors
        knows_variance = (
            self._n_counted >= _MIN_BATCHES_BEFORE_STOPPING or self.point.setup.n_trials_per_memory == 1
        )
        return (has_enough_errors and knows_variance) or self._n_counted >= self._n_batches

    @property
    def wants_batch(self) -> bool:
        return self.n_submitted < self._n_batches and not self.is_finished

    def take(self, batch: int, result: BatchResult) -> None:
        self._waiting[batch] = result
        while self._n_counted in self._waiting and not self.is_finished:
            n_errors, n_storage_bits = self._waiting.pop(self._n_counted)
            longer = {self.seed: self._counts.with_batch(n_errors)}
            self.point = self.point.merged(Point(self.point.setup, longer, n_storage_bits))

    def n_newly_done(self) -> int:
        """Return the trials that were counted, or skipped by an early stop, since the last call."""
        before, self._n_reported = self._n_reported, self._n_batches if self.is_finished else self._n_counted
        return (self._n_reported - before) * BATCH_SIZE

    @property
    def _counts(self) -> SeedCounts:
        return self.point.runs.get(self.seed, SeedCounts())

    @property
    def _n_counted(self) -> int:
        return self._counts.n_trials // BATCH_SIZE


def _advance(runs: list[_PointRun], executor: Executor, n_at_once: int) -> Generator[_PointRun, None, None]:
    """Keep the executor busy, and yield each run that has taken a batch."""
    turns, running = _take_turns(runs), dict[Future[BatchResult], tuple[_PointRun, int]]()
    try:
        while True:
            for run in islice(turns, n_at_once - len(running)):
                future = executor.submit(run.experiment.run_batch, run.seed, run.n_submitted)
                running[future] = run, run.n_submitted
                run.n_submitted += 1
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                run, batch = running.pop(future)
                run.take(batch, future.result())
                yield run
    finally:
        for future in running:
            future.cancel()


def _take_turns(runs: list[_PointRun]) -> Iterator[_PointRun]:
    """Go round the points, so that all fill together and few batches run past an early stop."""
    while runs := [run for run in runs if run.wants_batch]:
        yield from (run for run in runs if run.wants_batch)


def count_trials(sweep: Sweep | Iterable[Sweep], n_trials: int) -> int:
    """Return what the calls of `progress` add up to."""
    return len(_experiments_of(sweep)) * _count_batches(n_trials) * BATCH_SIZE


def _count_batches(n_trials: int) -> int:
    return -(-check_count("n_trials", n_trials, least=1, most=10**15) // BATCH_SIZE)


def _experiments_of(sweeps: Sweep | Iterable[Sweep]) -> list[Experiment]:
    """Return the points of some sweeps, each once."""
    listed = list(sweeps) if isinstance(sweeps, Iterable) else [sweeps]
    for sweep in listed:
        if not isinstance(sweep, Sweep):
            raise TypeError(f"expected a Sweep, as in simulate(Sweep(memory, noise, ...)), got {sweep!r}")
    return list({each.setup: each for sweep in listed for each in sweep.experiments}.values())


def _open_counts(path: FilePath) -> Counts:
    """Read the counts so far. Writing first shows a path that is not writable before any work is done."""
    Counts().write(path)
    return Counts.read(path)
