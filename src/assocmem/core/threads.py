"""Run kernels, which release the GIL, on threads.

A pool lives for one call. That costs about 0.1 ms, and leaves nothing for a forked child to inherit.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence

from assocmem.core.checks import check_count

# A job does about 50 ms of work between yields, which is where Ctrl-C stops it.
Job = Iterator[None]


def count_threads(n_threads: int | None) -> int:
    """Return `n_threads`, or for None the number of cores that this process may use."""
    if n_threads is not None:
        return check_count("n_threads", n_threads, least=1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
