"""Run recall, search, screens and simulations on a `dask.distributed` client.

Workers map their share of a saved memory from a folder that they all see, so only cues and answers travel.
The answers are those that one process would give.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from assocmem.core.names import Vocabulary
from assocmem.core.rules import Adaptive, Rule
from assocmem.errors import DamagedStoreError, missing_extra
from assocmem.inputs.cues import Cues, CuesLike, take_cues
from assocmem.memory.answers.results import Hits, Recalled
from assocmem.memory.backend import Backend, Matches, Search, TopK, check_hits
from assocmem.memory.cpu import CPU
from assocmem.memory.pairs import with_costs
from assocmem.memory.queries import Searchable
from assocmem.memory.stored.format import SavedBlock, read_contents
from assocmem.memory.stored.segments import Contents
from assocmem.storage.snapshot import Manifest, Snapshot, StorePath, open_snapshot, read_manifest

try:
    from distributed import Client, KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError, get_address_host_port
except ImportError as error:
    raise missing_extra("dask", "running on a cluster") from error

if TYPE_CHECKING:
    from assocmem.simulation.counts import Counts
    from assocmem.simulation.experiments import Sweep

__all__ = ["ClusterMemory", "recall", "search", "simulate"]

Result = TypeVar("Result")
# The numbers of some segments, in rising order.
Share = Sequence[int]

# A task reads its whole share, which fewer cues would not repay. More would be much to lose with a worker.
_LEAST_CUES, _MOST_CUES = 16, 4096
_SECONDS_TO_CONNECT = 10
# What a task carries in place of the names and the rule, which the workers hold already.
_NO_NAMES, _ANY_RULE = Vocabulary(()), Adaptive()


@dataclass(eq=False)
class SharedStore:
    """One state of a store. Only its path and its manifest travel; each process maps the files itself."""

    folder: Path
    manifest: Manifest

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedStore, (self.folder, self.manifest)

    @cached_property
    def contents(self) -> Contents:
        if not self.folder.is_dir():
            raise FileNotFoundError(
                f"{self.folder}: a worker cannot see this folder; all must have it under this same path"
            )
        return read_contents(Snapshot.from_manifest(self.folder, self.manifest))


def split_segments(contents: Contents, n_workers: int) -> list[Share]:
    """Return shares of about equal size: one for each worker, or fewer if the largest segment forces that."""
    sizes = [segment.block.n_bytes for segment in contents.segments]
    n_shares = max(1, min(n_workers, round(sum(sizes) / max(sizes, default=1))))
    shares: list[list[int]] = [[] for _ in range(n_shares)]
    loads = [0] * n_shares
    for number in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        shares[lightest].append(number)
        loads[lightest] += sizes[number]
    return [sorted(share) for share in shares]


def find_in_share(store: SharedStore, cues: Cues, rule: Rule, search: Search, k: int) -> TopK:
    return CPU.top_k(_checked(store, search), _received(store, cues), search._replace(rule=rule), k)


def screen_share(store: SharedStore, cues: Cues, rule: Rule, search: Search) -> Matches:
    contents, cues = _checked(store, search), _received(store, cues)
    return with_costs(contents, cues, CPU.all_hits(contents, cues, search._replace(rule=rule)))


def _checked(store: SharedStore, search: Search) -> Contents:
    for number in search.segment_numbers(store.contents):
        block = store.contents.segments[number].block
        assert isinstance(block, SavedBlock)
        block.check()
    return store.contents


def _received(store: SharedStore, cues: Cues) -> Cues:
    """Give cues back the memory's feature names, which are too many to send with each task."""
    cues.vocabulary = store.contents.vocabulary
    return cues


class ClusterMemory(Searchable):
    """A saved memory, as it is now, whose queries run on a cluster. They are those of `assocmem.Memory`.

    Each worker checks its share once, and keeps it mapped for as long as this object lives. A query's
    `n_threads` is for each task, and is 1 by default, as Dask runs one task on each of a worker's threads.

    Parameters
    ----------
    client : dask.distributed.Client
    path : str or Path
        A saved memory, which every worker sees under this same path.

    Examples
    --------
    >>> from distributed import Client
    >>> am.Memory(am.read("examples/dishes.csv")).save("cluster.amem")
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0") as client:
    ...     ClusterMemory(client, "cluster.amem").supersets([{"saffron"}]).ids.tolist()
    ['paella']
    """

    def __init__(self, client: Client, path: StorePath) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"client must be a dask.distributed.Client, got {client!r:.60}")
        snapshot = open_snapshot(path)
        self.contents = read_contents(snapshot)
        self.backend = DaskBackend(client, snapshot, self.contents)


class DaskBackend(Backend):
    """Splits the segments of one saved state among the workers, and the cues among their threads."""

    def __init__(self, client: Client, snapshot: Snapshot, contents: Contents) -> None:
        self._client, self._snapshot = client, snapshot
        self._store = SharedStore(snapshot.folder.resolve(), snapshot.manifest)
        self._store.contents = contents
        # A task, unlike scattered data, is made again when the worker that holds it dies.
        self._sent_store = client.submit(SharedStore, self._store.folder, self._store.manifest, pure=False)
        self._last_rule: tuple[Rule, Any] | None = None
        self._has_told_of_change = False

    def __reduce__(self) -> tuple[Any, ...]:
        # Answers keep their back end, to judge themselves later. A client cannot travel with them.
        return type(CPU), ()

    def top_k(self, contents: Contents, cues: Cues, search: Search, k: int) -> TopK:
        if self._client.status == "closed":
            # Statuses are worked out when they are first read, which may be after the client's block ends.
            return CPU.top_k(contents, cues, search, k)
        chunks = self._run(find_in_share, cues, search, k)
        return TopK(np.concatenate([TopK.from_parts(parts).entries for parts in chunks]))

    def all_hits(self, contents: Contents, cues: Cues, search: Search) -> Matches:
        chunks: list[Matches] = []
        for parts in self._run(screen_share, cues, search):
            chunks.append(Matches.from_parts(parts))
            check_hits(sum(len(chunk.rows) for chunk in chunks))
        return Matches.from_chunks(chunks)

    def _run(
        self, work: Callable[..., Result], cues: Cues, search: Search, *more: int
    ) -> Iterator[list[Result]]:
        """Yield, for each chunk of the cues, the result of `work` on each share."""
        with _cluster_watched():
            threads, sent_rule = self._client.nthreads(), self._send(search.rule)
        workers = sorted(threads)
        shares = split_segments(self._store.contents, len(workers))
        chunks = _split_cues(len(cues), -(-sum(threads.values()) // len(shares)))

        def arguments(number: int, rows: slice, rule: Any) -> tuple[Any, ...]:
            chunk = take_cues(cues, rows)
            chunk.vocabulary, chunk.given_ids, chunk.sample = _NO_NAMES, None, None
            share = search._replace(rule=_ANY_RULE, segments=shares[number], n_threads=search.n_threads or 1)
            return chunk, rule, share, *more

        def submit(number: int, rows: slice) -> Any:
            # A share stays with the same workers, whose caches hold it, for as long as they live.
            home = workers[number :: len(shares)]
            placing = {"workers": home, "allow_other_workers": True} if home else {}
            return self._client.submit(
                work, self._sent_store, *arguments(number, rows, sent_rule), pure=False, **placing
            )

        def result(future: Any, number: int, rows: slice) -> Result:
            try:
                with _cluster_watched():
                    return future.result()  # type: ignore[no-any-return]
            except DamagedStoreError:
                if not self._has_been_replaced():
                    raise
            return work(self._store, *arguments(number, rows, search.rule))

        with _cluster_watched():
            futures = [[submit(number, rows) for number in range(len(shares))] for rows in chunks]
        for rows, tasks in zip(chunks, futures, strict=True):
            yield [result(future, number, rows) for number, future in enumerate(tasks)]
        # The workers have checked every file, which spares us reading them all to look up a few ids.
        for bundle in self._snapshot.bundles.values():
            bundle.is_verified = True

    def _send(self, rule: Rule) -> Any:
        """Return the rule as the workers hold it. They prepare their shares anew for each rule object."""
        last = self._last_rule
        if last is None or last[0] is not rule:
            last = self._last_rule = rule, self._client.submit(_as_it_is, rule, pure=False)
        return last[1]

    def _has_been_replaced(self) -> bool:
        """Say whether a writer may have deleted files that a worker came too late for, and we have open."""
        latest = read_manifest(self._store.folder)
        if latest is None or latest.fingerprint == self._store.manifest.fingerprint:
            return False
        if not self._has_told_of_change:
            self._has_told_of_change = True
            logging.getLogger("assocmem").warning(
                "%s has changed since it was opened; this process scans what the workers can no longer open",
                self._snapshot.folder,
            )
        return True


def recall(client: Client, path: StorePath, cues: CuesLike, **options: object) -> Recalled:
    """Return what `assocmem.load(path).recall(cues, **options)` does, from a cluster.

    Parameters
    ----------
    client, path
        As for `ClusterMemory`, which is quicker for more than one call.
    cues, **options
        As for `Memory.recall`.

    Returns
    -------
    Recalled

    Examples
    --------
    >>> from distributed import Client
    >>> am.Memory(am.read("examples/dishes.csv")).save("recall.amem")
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0") as client:
    ...     recall(client, "recall.amem", [{"saffron"}]).ids.tolist()
    ['paella']
    """
    return ClusterMemory(client, path).recall(cues, **options)  # type: ignore[arg-type]


def search(client: Client, path: StorePath, cues: CuesLike, k: int | None = 10, **options: object) -> Hits:
    """Return what `assocmem.load(path).search(cues, k, **options)` does, from a cluster.

    Parameters
    ----------
    client, path
        As for `ClusterMemory`, which is quicker for more than one call.
    cues, k, **options
        As for `Memory.search`.

    Returns
    -------
    Hits

    Examples
    --------
    >>> from distributed import Client
    >>> am.Memory(am.read("examples/dishes.csv")).save("search.amem")
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0") as client:
    ...     search(client, "search.amem", [{"rice"}], 2).counts.tolist()
    [2]
    """
    return ClusterMemory(client, path).search(cues, k, **options)  # type: ignore[arg-type]


def simulate(
    client: Client, sweep: Sweep | Iterable[Sweep], n_trials: int = 1000, **options: object
) -> Counts:
    """Return what `assocmem.simulate(sweep, n_trials, **options)` does, from a cluster.

    Parameters
    ----------
    client : dask.distributed.Client
    sweep, n_trials, **options
        As for `assocmem.simulate`.

    Returns
    -------
    Counts

    Examples
    --------
    >>> from distributed import Client
    >>> sweep = am.Sweep(am.Matcher(), am.noise.Omit(24), n_features=64, n_patterns=100)
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0") as client:
    ...     simulate(client, sweep, 100) == am.simulate(sweep, 100)
    True
    """
    from assocmem.simulation.run import simulate

    if options.get("n_threads") is None:
        # Enough batches are under way for none of the workers' threads to wait, or for a cluster to grow.
        options["n_threads"] = max(64, 2 * sum(client.nthreads().values()))
    with _cluster_watched():
        return simulate(sweep, n_trials, executor=client.get_executor(pure=False), **options)  # type: ignore[arg-type]


def connect(address: str) -> Client:
    """Connect to a scheduler, as the command line does."""
    try:
        # A client with a malformed address hangs when it is discarded.
        get_address_host_port(address)
    except (ValueError, KeyError):
        raise ValueError(f'a scheduler\'s address is like tcp://host:8786, got "{address}"') from None
    # A client logs a traceback of its own for each failure that it also raises.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    if not client.nthreads():
        logging.getLogger("assocmem").info("%s has no workers yet; waiting for one", address)
    return client


@contextmanager
def _cluster_watched() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ChildProcessError("several workers died on the same task; their logs say why") from error
    except (CancelledError, CommClosedError, ClosedClientError) as error:
        raise ConnectionError("lost the connection to the Dask scheduler; its log says why") from error


def _split_cues(n_cues: int, n_threads: int) -> list[slice]:
    n_chunks = max(1, min(n_threads, n_cues // _LEAST_CUES), -(-n_cues // _MOST_CUES))
    return [slice(*ends) for ends in pairwise(n_cues * part // n_chunks for part in range(n_chunks + 1))]


def _as_it_is(rule: Rule) -> Rule:
    return rule
