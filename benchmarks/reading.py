"""How fast files are read, beside the library that a user would otherwise reach for."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from rdkit import DataStructs
from scipy import sparse

import assocmem as am
from assocmem.files.exporting import export
from benchmarks.measure import Row, agreement, best_time, versus


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for n_features in (256, 1024):
            yield _fps(Path(folder, "patterns.fps"), _random_patterns(2**27 // n_features, n_features))
        for n_features in (64, 1024):
            yield _wide(Path(folder, "patterns.csv"), _random_patterns(2**24 // n_features, n_features))
        for name in ("long.csv", "long.parquet"):
            yield _long(Path(folder, name), 1_000_000)
    yield _bit_vectors(_random_patterns(5000, 2048))


def _read(path: Path) -> am.Patterns:
    patterns = am.read(path)
    _ = patterns.ids  # they become Python strings only when they are asked for
    return patterns


def _random_patterns(n_patterns: int, n_features: int) -> am.Patterns:
    rows = np.random.default_rng(0).integers(256, size=(n_patterns, n_features // 8), dtype=np.uint8)
    ids = [f"item{number}" for number in range(n_patterns)]
    return am.Patterns.from_packed(rows, ids=ids, features=[f"f{column}" for column in range(n_features)])


def _fps(path: Path, patterns: am.Patterns) -> Row:
    def with_rdkit() -> dict[str, DataStructs.ExplicitBitVect]:
        with path.open() as lines:
            records = (line.rstrip("\n").split("\t") for line in lines if line[0] != "#")
            return {name: DataStructs.CreateFromFPSText(digits) for digits, name in records}

    def agrees(ours: am.Patterns, theirs: dict[str, DataStructs.ExplicitBitVect]) -> bool:
        rows = b"".join(map(DataStructs.BitVectToBinaryText, theirs.values()))
        return ours.ids.tolist() == list(theirs) and ours.bits.to_packed().words.tobytes() == rows

    return _compare("FPS", path, patterns, "RDKit", with_rdkit, agrees)


def _wide(path: Path, patterns: am.Patterns) -> Row:
    def agrees(ours: am.Patterns, theirs: pd.DataFrame) -> bool:
        return ours.ids.tolist() == theirs.index.tolist() and np.array_equal(
            ours.to_array(), theirs.to_numpy()
        )

    return _compare("wide CSV", path, patterns, "pandas", lambda: pd.read_csv(path, index_col=0), agrees)


def _long(path: Path, n_rows: int) -> Row:
    numbers = np.random.default_rng(0).zipf(1.3, n_rows) % 50_000
    frame = pd.DataFrame(
        {"id": [f"p{row // 20}" for row in range(n_rows)], "feature": [f"t{n}" for n in numbers]}
    )
    is_text = path.suffix == ".csv"
    (frame.to_csv if is_text else frame.to_parquet)(path, index=False)

    def with_pandas() -> sparse.csr_array:
        table = pd.read_csv(path) if is_text else pd.read_parquet(path)
        cells = table["id"].factorize()[0], table["feature"].factorize()[0]
        return sparse.csr_array((np.ones(n_rows, np.bool), cells))

    seconds, ours = best_time(lambda: _read(path), repeats=2)
    peer_seconds, theirs = best_time(with_pandas, repeats=2)
    check = agreement((ours.to_sparse() != theirs).nnz == 0, "bits")
    return versus(f"Read {n_rows:,} rows of {path.name}", seconds, "pandas and SciPy", peer_seconds, check)


def _bit_vectors(patterns: am.Patterns) -> Row:
    vectors = [DataStructs.CreateFromBinaryText(row.tobytes()) for row in patterns.bits.to_packed().words]

    def through_numpy() -> am.Memory:
        ones = np.zeros(patterns.shape, np.uint8)
        for vector, row in zip(vectors, ones, strict=True):
            DataStructs.ConvertToNumpyArray(vector, row)
        return am.Memory(ones)

    seconds, ours = best_time(lambda: am.Memory(vectors), repeats=2)
    peer_seconds, theirs = best_time(through_numpy, repeats=1)
    check = agreement(np.array_equal(ours.patterns.to_array(), theirs.patterns.to_array()), "bits")
    return versus(
        f"{len(vectors):,} RDKit vectors to a memory", seconds, "ConvertToNumpyArray", peer_seconds, check
    )


def _compare(
    kind: str,
    path: Path,
    patterns: am.Patterns,
    peer: str,
    read_with_peer: Callable[[], object],
    agrees: Callable[..., bool],
) -> Row:
    export(path, [patterns])
    megabytes = path.stat().st_size / 1e6
    seconds, ours = best_time(lambda: _read(path), repeats=2)
    peer_seconds, theirs = best_time(read_with_peer, repeats=1)
    return Row(
        f"Read {megabytes:.0f} MB of {kind}, {patterns.n_features:,} bits",
        f"{megabytes / seconds:.0f} MB/s",
        f"{peer}: {megabytes / peer_seconds:.0f} MB/s",
        f"{peer_seconds / seconds:.1f}x",
        agreement(agrees(ours, theirs), "ids and bits"),
    )
