"""Run kernels, which release the GIL, on threads.

A pool lives for one call. That costs about 0.1 ms, and leaves nothing for a forked child to inherit.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from assocmem.core.checks import check_count

# A job does about 50 ms of work between yields, which is where Ctrl-C stops it.
Job = Iterator[None]

# The first that is set limits the threads. joblib sets both in its workers.
_LIMIT_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


def count_threads(n_threads: int | None) -> int:
    """Return `n_threads`, or for None the number of cores that this process may use."""
    if n_threads is not None:
        return check_count("n_threads", n_threads, least=1)
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    n_cores = min(n_cores, cpu_quota() or n_cores)
    for name in _LIMIT_VARIABLES:
        # OpenMP takes a list, with a number for each level of nesting.
        limit = os.environ.get(name, "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit):
            return min(n_cores, int(limit))
    return n_cores


def useful_threads(n_threads: int | None, work: int, work_per_thread: int) -> int:
    """Return how many of the allowed threads so much work would repay."""
    return 1 if work < 2 * work_per_thread else min(count_threads(n_threads), work // work_per_thread)


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """Return the cores' worth of time that Linux's control groups allow, as in a container, rounded up."""
    quotas = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            # Version 2 names no controllers. Version 1 has a tree for each.
            if controllers and "cpu" not in controllers.split(","):
                continue
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            own = Path(group.lstrip("/"))
            for each in own, *own.parents:
                folder = root / "sys/fs/cgroup" / controllers / each
                with suppress(OSError):
                    quota, period = " ".join((folder / name).read_text() for name in files).split()
                    if quota.isdecimal():  # no limit is "max" or -1
                        quotas.append(math.ceil(int(quota) / int(period)))
    return min(quotas, default=None)


def run_jobs(jobs: Sequence[Job], n_threads: int) -> None:
    """Run every job to its end. An error or an interrupt stops them all, and is raised here."""
    if n_threads == 1 or len(jobs) <= 1:
        for job in jobs:
            for _ in job:
                pass
        return

    from concurrent.futures import ThreadPoolExecutor, as_completed

    stop = threading.Event()

    def finish(job: Job) -> None:
        for _ in job:
            if stop.is_set():
                return

    pool = ThreadPoolExecutor(n_threads, thread_name_prefix="assocmem")
    try:
        for future in as_completed([pool.submit(finish, job) for job in jobs]):
            future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def run_chunks(work: Callable[[slice], object], n_items: int, chunk_size: int, n_threads: int | None) -> None:
    """Call `work` on consecutive slices of `range(n_items)`. One call should take about 50 ms at most."""

    def job(start: int) -> Job:
        work(slice(start, min(start + chunk_size, n_items)))
        yield

    run_jobs([job(start) for start in range(0, n_items, chunk_size)], count_threads(n_threads))
