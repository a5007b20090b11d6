"""Run the batches of a sweep, on threads or on any executor."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from itertools import islice

import numpy as np

from assocmem.core.checks import check_count
from assocmem.core.threads import count_threads
from assocmem.files.source import FilePath
from assocmem.simulation.counts import BATCH_SIZE, Counts, Point, Tally
from assocmem.simulation.experiments import BatchResult, Experiment, Sweep

_SECONDS_BETWEEN_SAVES = 5
# Fewer say too little of how much one random store differs from the next.
_LEAST_BATCHES = 5
# We cannot ask an executor for its number of workers.
_BATCHES_ON_AN_EXECUTOR = 64


def simulate(
    sweep: Sweep | Iterable[Sweep],
    n_trials: int = 1000,
    *,
    max_errors: int | None = None,
    rng: int | np.random.Generator = 0,
    resume: FilePath | None = None,
    n_threads: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int], None] | None = None,
) -> Counts:
    """Measure the error rate at each point of a sweep.

    Trials run in batches of 100, each with its own random stores and its own seed. The counts depend on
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
    n_threads : int or None
        The batches that run at once. The default is one for each core, or 64 on an executor.
    executor : concurrent.futures.Executor or None
        Runs the batches in place of threads: a process pool, or a Dask client's `get_executor()`.
    progress : callable or None
        Called with the trials just finished or spared. They add up to `n_trials`, rounded up, a point.

    Examples
    --------
    >>> import assocmem as am
    >>> sweep = am.Sweep([am.Matcher(), am.Hamming()], am.noise.Omit(20), n_features=64, n_patterns=100)
    >>> matcher, hamming = am.simulate(sweep, 500)
    >>> matcher.interval[1] < hamming.interval[0]
    True
    """
    n_batches = -(-check_count("n_trials", n_trials, least=1, most=10**15) // BATCH_SIZE)
    if max_errors is not None:
        check_count("max_errors", max_errors, least=1)
    seed = (
        int(rng.integers(2**63))
        if isinstance(rng, np.random.Generator)
        else check_count("rng", rng, most=2**128)
    )
    n_at_once = _BATCHES_ON_AN_EXECUTOR if executor and n_threads is None else count_threads(n_threads)
    earlier = Counts() if resume is None else _open_counts(resume)
    runs = [_Run(experiment, seed, n_batches, max_errors, earlier) for experiment in experiments_of(sweep)]
    report = progress or (lambda n_finished: None)
    report(sum(run.n_newly_settled() for run in runs))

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
            report(run.n_newly_settled())
            if resume is not None and time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                counts().write(resume)
                saved_at = time.monotonic()
    return counts()


class _Run:
    """One seed's batches of one experiment. They may finish in any order, and are counted in theirs."""

    def __init__(
        self, experiment: Experiment, seed: int, n_batches: int, max_errors: int | None, earlier: Counts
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
        has_enough_errors = self._max_errors is not None and self._tally.n_errors >= self._max_errors
        knows_spread = self._n_counted >= _LEAST_BATCHES or self.point.setup.n_trials_a_store == 1
        return (has_enough_errors and knows_spread) or self._n_counted >= self._n_batches

    @property
    def wants_batch(self) -> bool:
        return self.n_submitted < self._n_batches and not self.is_finished

    def take(self, batch: int, result: BatchResult) -> None:
        self._waiting[batch] = result
        while self._n_counted in self._waiting and not self.is_finished:
            n_errors, n_storage_bits = self._waiting.pop(self._n_counted)
            longer = {self.seed: self._tally.with_batch(n_errors)}
            self.point = self.point.merged(Point(self.point.setup, longer, n_storage_bits))

    def n_newly_settled(self) -> int:
        """Return the trials that were counted, or found needless, since the last call."""
        before, self._n_reported = self._n_reported, self._n_batches if self.is_finished else self._n_counted
        return (self._n_reported - before) * BATCH_SIZE

    @property
    def _tally(self) -> Tally:
        return self.point.runs.get(self.seed, Tally())

    @property
    def _n_counted(self) -> int:
        return self._tally.n_trials // BATCH_SIZE


def _advance(runs: list[_Run], executor: Executor, n_at_once: int) -> Generator[_Run, None, None]:
    """Keep the executor busy, and yield each run that has taken a batch."""
    turns, running = _take_turns(runs), dict[Future[BatchResult], tuple[_Run, int]]()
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


def _take_turns(runs: list[_Run]) -> Iterator[_Run]:
    """Go round the points, so that all fill together and few batches run past an early stop."""
    while runs := [run for run in runs if run.wants_batch]:
        yield from (run for run in runs if run.wants_batch)


def experiments_of(sweeps: Sweep | Iterable[Sweep]) -> list[Experiment]:
    """Return the points of some sweeps, each once."""
    listed = list(sweeps) if isinstance(sweeps, Iterable) else [sweeps]
    for sweep in listed:
        if not isinstance(sweep, Sweep):
            raise TypeError(f"expected a Sweep, as in simulate(Sweep(memory, noise, ...)), got {sweep!r}")
    return list({each.setup: each for sweep in listed for each in sweep.experiments}.values())


def _open_counts(path: FilePath) -> Counts:
    """Read the counts so far. Writing them back finds a file that cannot be kept before any work is lost."""
    Counts().write(path)
    return Counts.read(path)
