"""Run recall, search, screens and simulations on a `dask.distributed` client.

Workers map their share of a saved memory from a folder that they all see, so only cues and answers travel.
The answers are those that one process would give.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, starts_of
from assocmem.core.checks import check_count
from assocmem.core.patterns import Patterns
from assocmem.core.results import Hits, Recalled
from assocmem.core.rules import Adaptive, Rule, not_a_rule
from assocmem.errors import DamagedStoreError, missing_extra
from assocmem.inputs.convert import PatternsLike
from assocmem.memory import queries
from assocmem.memory.backend import Find, TopK
from assocmem.memory.cpu_counts import check_hits
from assocmem.memory.format import SavedBlock, read_contents
from assocmem.memory.memory import Memory
from assocmem.memory.segments import Contents
from assocmem.storage.snapshot import Manifest, Snapshot, StorePath, open_snapshot, read_manifest

if TYPE_CHECKING:
    from assocmem.simulation.counts import Counts
    from assocmem.simulation.experiments import Sweep

# The numbers of some segments, in rising order.
Share = Sequence[int]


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


def find_in_share(store: SharedStore, share: Share, cues: Bits, rule: Rule, k: int, n_threads: int) -> TopK:
    _check(store.contents, share)
    return queries.find_top(store.contents, cues, rule, k, n_threads, share)


def screen_share(
    store: SharedStore, share: Share, cues: Patterns, method: str, options: dict[str, Any]
) -> NDArray[np.int64]:
    """Run a screen of `Memory`. Return four rows: each hit's cue, distance, row and overlap."""
    _check(store.contents, share)
    part, to_whole = store.contents.part(share)
    hits = getattr(Memory.from_contents(part), method)(cues, **options)
    return np.stack([hits.cue_numbers, hits.missing + hits.extra, to_whole(hits.rows), hits.matched])


def _check(contents: Contents, share: Share) -> None:
    for number in share:
        block = contents.segments[number].block
        assert isinstance(block, SavedBlock)
        block.check()


try:
    from distributed import Client, KilledWorker
    from distributed.comm import get_address_host_port
except ImportError as error:
    raise missing_extra("dask", "running on a cluster") from error


__all__ = ["ClusterMemory", "recall", "search", "simulate"]

_DEFAULT_RULE = Adaptive()
# A task reads its whole share, which fewer cues would not repay. More would be much to lose with a worker.
_LEAST_CUES, _MOST_CUES = 16, 4096
_SECONDS_TO_CONNECT = 10


class ClusterMemory:
    """A saved memory, as it is now, whose queries run on a cluster. They are those of `assocmem.Memory`.

    Each worker checks its share once, and keeps it mapped for as long as this object lives. `n_threads` is
    for each task, and is 1 by default, as Dask runs one task on each of a worker's threads.
    """

    def __init__(self, client: Client, path: StorePath) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"client must be a dask.distributed.Client, got {client!r:.60}")
        self._client, self._snapshot = client, open_snapshot(path)
        self.contents = read_contents(self._snapshot)
        self._store = SharedStore(self._snapshot.folder.resolve(), self._snapshot.manifest)
        self._store.contents = self.contents
        # A task, unlike scattered data, is made again when the worker that holds it dies.
        self._sent_store = client.submit(SharedStore, self._store.folder, self._store.manifest, pure=False)
        self._last_rule: tuple[Rule, Any] | None = None
        self._has_told_of_change = False

    def __len__(self) -> int:
        return self.contents.n_patterns

    def __repr__(self) -> str:
        return f"<ClusterMemory: {len(self):,} patterns of {len(self.contents.vocabulary):,} features>"

    def recall(
        self,
        cues: PatternsLike,
        *,
        rule: Rule = _DEFAULT_RULE,
        min_confidence: float | None = None,
        n_threads: int | None = None,
    ) -> Recalled:
        """Return the best pattern for each cue."""
        query = queries.make_query(self.contents, cues)
        return queries.recall(self.contents, query, rule, self._finder(rule, n_threads), min_confidence)

    def search(
        self,
        cues: PatternsLike,
        k: int = 10,
        *,
        rule: Rule = _DEFAULT_RULE,
        min_confidence: float | None = None,
        n_threads: int | None = None,
    ) -> Hits:
        """Return the `k` best patterns for each cue."""
        query, k = queries.make_query(self.contents, cues), check_count("k", k, least=1)
        return queries.search(self.contents, query, rule, k, self._finder(rule, n_threads), min_confidence)

    def supersets(self, cues: PatternsLike, *, n_threads: int | None = None) -> Hits:
        """Return every pattern that has all of a cue's features."""
        return self._screen(cues, "supersets", n_threads)

    def subsets(self, cues: PatternsLike, *, n_threads: int | None = None) -> Hits:
        """Return every pattern whose features are all in a cue."""
        return self._screen(cues, "subsets", n_threads)

    def within(self, cues: PatternsLike, radius: int, *, n_threads: int | None = None) -> Hits:
        """Return every pattern at a Hamming distance of `radius` or less from a cue."""
        return self._screen(cues, "within", n_threads, radius=radius)

    def _finder(self, rule: Rule, n_threads: int | None) -> Find:
        if not isinstance(rule, Rule):
            raise not_a_rule(rule)
        # A worker lays its share out anew for each rule object that it has not seen.
        last = self._last_rule
        if last is None or last[0] is not rule:
            last = self._last_rule = rule, self._client.submit(_as_it_is, rule, pure=False)
        sent_rule, threads = last[1], 1 if n_threads is None else n_threads

        def find(cues: Bits, k: int) -> TopK:
            chunks = self._run(
                find_in_share, len(cues), cues.take, (rule, k, threads), (sent_rule, k, threads)
            )
            return TopK(np.concatenate([TopK.from_parts(parts).entries for _, parts in chunks]))

        return find

    def _screen(self, cues: PatternsLike, method: str, n_threads: int | None, **options: int) -> Hits:
        query, merged = queries.make_query(self.contents, cues), []
        arguments = method, {**options, "n_threads": 1 if n_threads is None else n_threads}
        for rows, parts in self._run(
            screen_share, len(query.cues), query.cues.__getitem__, arguments, arguments
        ):
            hits = np.concatenate(parts, axis=1)
            hits[0] += rows.start
            merged.append(hits[:, np.lexsort(hits[2::-1])])
            check_hits(sum(chunk.shape[1] for chunk in merged))
        owners, _, stored_rows, matched = np.concatenate(merged, axis=1)
        starts = starts_of(np.bincount(owners, minlength=len(query.cues)))
        return Hits(query, starts, stored_rows, matched, np.zeros(len(matched), np.uint8))

    def _run(
        self,
        work: Callable[..., Any],
        n_cues: int,
        take_cues: Callable[[slice], Any],
        arguments: tuple[Any, ...],
        sent_arguments: tuple[Any, ...],
    ) -> Iterator[tuple[slice, list[Any]]]:
        """Yield each chunk of the cues, with the results of `work(store, share, cues, *arguments)`."""
        threads = self._client.nthreads()
        workers = sorted(threads)
        shares = split_segments(self.contents, len(workers))
        chunks = _split_cues(n_cues, -(-sum(threads.values()) // len(shares)))

        def submit(number: int, rows: slice) -> Any:
            # A share stays with the same workers, whose caches hold it, for as long as they live.
            home = workers[number :: len(shares)]
            placing = {"workers": home, "allow_other_workers": True} if home else {}
            return self._client.submit(
                work,
                self._sent_store,
                shares[number],
                take_cues(rows),
                *sent_arguments,
                pure=False,
                **placing,
            )

        def result(future: Any, number: int, rows: slice) -> Any:
            try:
                with _workers_watched():
                    return future.result()
            except DamagedStoreError:
                if not self._has_been_replaced():
                    raise
            return work(self._store, shares[number], take_cues(rows), *arguments)

        futures = [[submit(number, rows) for number in range(len(shares))] for rows in chunks]
        for rows, tasks in zip(chunks, futures, strict=True):
            yield rows, [result(future, number, rows) for number, future in enumerate(tasks)]
        # The workers have checked every file, which spares us reading them all to look up a few ids.
        for bundle in self._snapshot.bundles.values():
            bundle.is_verified = True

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


def recall(client: Client, path: StorePath, cues: PatternsLike, **options: Any) -> Recalled:
    """Return what `assocmem.load(path).recall(cues, **options)` does."""
    return ClusterMemory(client, path).recall(cues, **options)


def search(client: Client, path: StorePath, cues: PatternsLike, k: int = 10, **options: Any) -> Hits:
    """Return what `assocmem.load(path).search(cues, k, **options)` does."""
    return ClusterMemory(client, path).search(cues, k, **options)


def simulate(
    client: Client, sweep: "Sweep | Iterable[Sweep]", n_trials: int = 1000, **options: Any
) -> "Counts":
    """Return what `assocmem.simulate(sweep, n_trials, **options)` does."""
    from assocmem.simulation.run import simulate

    if options.get("n_threads") is None:
        # Enough batches are under way for none of the workers' threads to wait, or for a cluster to grow.
        options["n_threads"] = max(64, 2 * sum(client.nthreads().values()))
    with _workers_watched():
        return simulate(sweep, n_trials, executor=client.get_executor(pure=False), **options)


def connect(address: str) -> Client:
    """Connect to a scheduler, as the command line does."""
    try:
        # A client with a malformed address hangs when it is discarded.
        get_address_host_port(address)
    except (ValueError, KeyError):
        raise ValueError(f'a scheduler\'s address is like tcp://host:8786, got "{address}"') from None
    client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    if not client.nthreads():
        logging.getLogger("assocmem").info("%s has no workers yet; waiting for one", address)
    return client


@contextmanager
def _workers_watched() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ChildProcessError("several workers died on the same task; their logs say why") from error


def _split_cues(n_cues: int, n_threads: int) -> list[slice]:
    n_chunks = max(1, min(n_threads, n_cues // _LEAST_CUES), -(-n_cues // _MOST_CUES))
    return [slice(*ends) for ends in pairwise(n_cues * part // n_chunks for part in range(n_chunks + 1))]


def _as_it_is(rule: Rule) -> Rule:
    return rule
