"""Build, open, change and export saved memories, and write rows. The memory figure needs Linux."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median

import numpy as np

import assocmem as am
from assocmem.files.exporting import export
from assocmem.files.writing import CsvWriter, atomic_binary_output, atomic_output
from benchmarks.measure import Row, agreement, best_time, duration, versus
from benchmarks.workloads import damaged, flat_index, memory_of, random_bytes

N_PATTERNS, N_FEATURES, N_APPENDS = 10**7, 256, 1000

_OURS = """
import sys, assocmem as am, numpy as np
cue = am.Patterns.from_packed(np.frombuffer(bytes.fromhex(sys.argv[2]), np.uint8).reshape(1, -1))
print(am.load(sys.argv[1]).recall(cue, rule=am.Hamming()).ids[0].removeprefix("m"))
"""
_FAISS = """
import sys, faiss, numpy as np
cue = np.frombuffer(bytes.fromhex(sys.argv[2]), np.uint8).reshape(1, -1)
print(faiss.read_index_binary(sys.argv[1]).search(cue, 1)[1][0, 0])
"""


def run() -> Iterator[Row]:
    import faiss

    rows = random_bytes(N_PATTERNS, N_FEATURES)
    with tempfile.TemporaryDirectory() as folder:
        store, theirs = Path(folder, "large.amem"), Path(folder, "large.faiss")
        yield _build(rows, Path(folder, "large.fps"), store)
        faiss.write_index_binary(flat_index(rows), str(theirs))
        yield _open(rows, store, theirs)
        yield from _append_one(store, theirs)
        yield from _append_many(rows[: 10**6], Path(folder, "grown.amem"))
        yield _remove_one(store)
        yield _export_long(Path(folder))
        yield _write_rows(Path(folder))


def _remove_one(store: Path) -> Row:
    ids = iter(range(N_PATTERNS))
    seconds, _ = best_time(lambda: am.remove(store, f"m{next(ids)}"), repeats=1)
    return Row("Erase one of the 10^7 patterns, which rewrites its segment", duration(seconds))


def _export_long(folder: Path) -> Row:
    import polars as pl

    columns = np.random.default_rng(0).integers(100_000, size=(50_000, 20)).tolist()
    memory = am.Memory({f"p{n}": {f"f{column}" for column in row} for n, row in enumerate(columns)})

    def with_polars() -> None:
        patterns = memory.patterns
        ones = patterns.to_sparse().tocoo()
        ids, names = pl.Series(patterns.ids.tolist()), pl.Series(patterns.features)
        with atomic_binary_output(folder / "theirs.csv") as stream:
            pl.DataFrame({"id": ids.gather(ones.row), "feature": names.gather(ones.col)}).write_csv(stream)

    return _against_polars(
        "Long `export`, 10^6 rows", folder, lambda: am.export(memory, folder / "ours.csv"), with_polars
    )


def _write_rows(folder: Path) -> Row:
    import polars as pl

    rng, rows = np.random.default_rng(0), np.arange(10**6)
    columns = {
        "cue": rows // 100,
        "rank": rows % 100 + 1,
        "id": rng.choice(np.array([f"mol{n}" for n in range(200_000)], object), len(rows)),
        "status": rng.choice(np.array(["found", "weak"], object), len(rows)),
        **{name: rng.integers(60, size=len(rows)) for name in ("matched", "missing", "extra")},
        "score": rng.integers(1, 60, len(rows)) / rng.integers(60, 90, len(rows)),
    }

    def ours() -> None:
        with atomic_output(folder / "ours.csv") as stream:
            CsvWriter(stream).write(columns)

    def with_polars() -> None:
        with atomic_binary_output(folder / "theirs.csv") as stream:
            pl.DataFrame(columns).write_csv(stream)

    return _against_polars("Write 10^6 answers as CSV", folder, ours, with_polars)


def _against_polars(work: str, folder: Path, ours: Callable[[], object], theirs: Callable[[], object]) -> Row:
    (seconds, _), (peer_seconds, _) = best_time(ours), best_time(theirs)
    are_equal = (folder / "ours.csv").read_bytes() == (folder / "theirs.csv").read_bytes()
    return versus(work, seconds, "Polars", peer_seconds, agreement(are_equal, "bytes"))


def _build(rows: np.ndarray, source: Path, store: Path) -> Row:
    def batch(first: int) -> am.Patterns:
        part = rows[first : first + 2**18]
        return am.Patterns.from_packed(part, ids=[f"m{first + n}" for n in range(len(part))])

    export(source, map(batch, range(0, len(rows), 2**18)))
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "assocmem", "build", source, "-o", store]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as build:
        while build.poll() is None:
            unmapped = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{build.pid}/status").read_text())
            peak = max(peak, 1024 * int(unmapped[1]) if unmapped else 0)
            time.sleep(0.005)
    seconds, size = time.perf_counter() - start, sum(file.stat().st_size for file in store.iterdir())
    figures = (
        f"{duration(seconds)}; at most {peak / 1e6:.0f} MB beyond the mapped files, of {size / 1e6:.0f} MB"
    )
    source.unlink()
    return Row("`assocmem build`, 10^7 x 256 bits with text ids, from FPS", figures)


def _open(rows: np.ndarray, store: Path, theirs: Path) -> Row:
    cue = damaged(rows, 0.1, n_cues=1)[0].tobytes().hex()

    def answer(script: str, path: Path) -> tuple[float, bytes]:
        return best_time(lambda: subprocess.check_output([sys.executable, "-c", script, path, cue]))

    (seconds, ours), (peer_seconds, peers) = answer(_OURS, store), answer(_FAISS, theirs)
    work = "Start Python, open them (files cached) and answer one cue"
    return versus(work, seconds, "faiss, which checks nothing", peer_seconds, agreement(ours == peers, "ids"))


def _append_one(store: Path, theirs: Path) -> Iterator[Row]:
    import faiss

    row, sizes = random_bytes(1, N_FEATURES, seed=2), []

    def append_theirs() -> int:
        index = faiss.read_index_binary(str(theirs))
        index.add(row)
        faiss.write_index_binary(index, str(theirs))
        return index.ntotal

    seconds, _ = best_time(lambda: sizes.append(_append(store, row, [f"new{len(sizes)}"])))
    peer_seconds, count = best_time(append_theirs)
    check = agreement(len(am.load(store)) == count, "counts")
    yield versus("Append one pattern to them and commit", seconds, "faiss, with no sync", peer_seconds, check)
    peer_size = theirs.stat().st_size
    ratio = f"{peer_size / max(sizes):,.0f}x"
    yield Row(
        "Bytes that this writes", f"{max(sizes) / 1e3:.1f} kB", f"faiss: {peer_size / 1e6:.0f} MB", ratio
    )


def _append_many(rows: np.ndarray, store: Path) -> Iterator[Row]:
    memory_of(rows[:-N_APPENDS]).save(store)
    sizes = [_append(store, row[np.newaxis]) for row in rows[-N_APPENDS:]]
    figures = ", ".join(f"{each.__name__} {each(sizes) / 1e3:.1f} kB" for each in (median, mean, max))
    yield Row("Bytes that each of 1,000 single appends to 10^6 writes", figures)

    grown, fresh = am.load(store), memory_of(rows)
    for n_cues in (256, 1):
        cues = am.Patterns.from_packed(damaged(rows, 0.3, 0.03, n_cues)[0])
        (seconds, ours), (fresh_seconds, expected) = (
            best_time(lambda memory=memory, cues=cues: memory.recall(cues, n_threads=1).ids, repeats=9)
            for memory in (grown, fresh)
        )
        yield Row(
            f"Recall after those appends, {n_cues} at a time",
            duration(seconds),
            f"a fresh build: {duration(fresh_seconds)}",
            f"{fresh_seconds / seconds:.2f}x",
            agreement(np.array_equal(ours, expected), "ids"),
        )


def _append(store: Path, row: np.ndarray, ids: list[str] | None = None) -> int:
    """Commit one more pattern, and return the bytes that this process handed to the system."""
    before = _bytes_written()
    with am.edit(store) as memory:
        memory.add(am.Patterns.from_packed(row), ids=ids)
    return _bytes_written() - before


def _bytes_written() -> int:
    return int(re.findall(r"wchar: (\d+)", Path("/proc/self/io").read_text())[0])
