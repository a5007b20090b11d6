"""Whole commands on a million rows, beside the script that a user would write with Polars around our API.

Both sides run in this process, so neither pays for starting Python.
"""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import assocmem as am
from assocmem.cli.app import main
from benchmarks.measure import Row, agreement, best_time, versus

N_ROWS = 1_000_000
FEATURES = [f"f{column}" for column in range(64)]
COMPARED = ["cue", "id", "matched", "missing", "extra"]


def run(n_rows: int = N_ROWS) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from _queries(Path(name), n_rows)
        yield from _keeping(Path(name), n_rows)


def _command(*arguments: object) -> None:
    with contextlib.redirect_stderr(io.StringIO()) as notes:
        if main(list(map(str, arguments))):
            raise SystemExit(notes.getvalue())


def _read(path: Path, **options: object) -> pl.DataFrame:
    return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, **options)


def _write(frame: pl.DataFrame, path: Path) -> Path:
    (frame.write_parquet if path.suffix == ".parquet" else frame.write_csv)(path)
    return path


def _queries(folder: Path, n_rows: int) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    stored = rng.random((500, len(FEATURES))) < 0.25
    ones = stored[rng.integers(len(stored), size=n_rows)] & (rng.random((n_rows, len(FEATURES))) < 0.7)
    store, ours, theirs = folder / "store.amem", folder / "ours.csv", folder / "theirs.csv"
    am.Memory(stored, ids=[f"p{row}" for row in range(len(stored))], features=FEATURES).save(store)
    ids = pl.Series("cue", [f"c{row}" for row in range(n_rows)])
    names, digits = np.array(FEATURES), ones.view(np.uint8) + ord("0")
    tables = {
        "wide": pl.from_numpy(ones.view(np.int8), FEATURES).insert_column(0, ids),
        "list": pl.DataFrame([ids, pl.Series("features", [";".join(names[row]) for row in ones])]),
        "bits": pl.DataFrame([ids, pl.Series("bits", [row.tobytes().decode() for row in digits])]),
    }

    def compare(work: str, cues: Path, options: list[str], ask: Callable[..., object]) -> Row:
        def with_polars() -> None:
            frame = _read(cues, schema_overrides={"bits": pl.String})
            answers = ask(am.load(store), _cue_bits(frame))
            columns = {name: _as_series(values) for name, values in answers.to_columns().items()}
            columns["cue"] = frame["cue"].gather(columns["cue"])
            if "--explain" in options:
                explained = answers.explain_all()
                for group in ("matched", "missing", "extra"):
                    columns[f"{group}_features"] = pl.Series(
                        ["; ".join(getattr(each, group)) for each in explained]
                    )
            pl.DataFrame(columns).write_csv(theirs)

        seconds, _ = best_time(lambda: _command(options[0], store, cues, *options[1:], "-o", ours), repeats=1)
        peer_seconds, _ = best_time(with_polars, repeats=1)
        are_equal = pl.read_csv(ours, columns=COMPARED).equals(pl.read_csv(theirs, columns=COMPARED))
        return versus(
            f"{work}, {n_rows:,} cues",
            seconds,
            "Polars and our API",
            peer_seconds,
            agreement(are_equal, "answers"),
        )

    for layout, kind in [("wide", "csv"), ("list", "csv"), ("bits", "csv"), ("wide", "parquet")]:
        cues = _write(tables[layout], folder / f"{layout}.{kind}")
        yield compare(f"`recall`, {layout} {kind}", cues, ["recall"], am.Memory.recall)
    yield compare("`screen`, bits csv", folder / "bits.csv", ["screen", "--supersets"], am.Memory.supersets)
    yield compare(
        "`recall --explain`, bits csv", folder / "bits.csv", ["recall", "--explain"], am.Memory.recall
    )


def _cue_bits(frame: pl.DataFrame) -> np.ndarray:
    if "bits" in frame.columns:
        return np.frombuffer(frame["bits"].str.join("").item().encode(), np.uint8).reshape(
            len(frame), -1
        ) == ord("1")
    if "features" not in frame.columns:
        return frame.drop("cue").cast(pl.Boolean).to_numpy(order="c")
    pairs = frame.select(pl.col("features").str.split(";")).with_row_index().explode("features")
    pairs = pairs.filter(pl.col("features") != "")
    ones = np.zeros((len(frame), len(FEATURES)), np.bool)
    ones[pairs["index"].to_numpy(), pairs["features"].cast(pl.Enum(FEATURES)).to_physical().to_numpy()] = True
    return ones


def _as_series(values: np.ndarray) -> pl.Series:
    if values.dtype != object:
        return pl.Series(values)
    return pl.Series(values.tolist(), dtype=pl.String)


def _keeping(folder: Path, n_rows: int) -> Iterator[Row]:
    numbers = np.random.default_rng(1).zipf(1.3, n_rows) % 50_000
    long = pl.DataFrame(
        {"id": [f"p{row // 20}" for row in range(n_rows)], "feature": [f"t{n}" for n in numbers]}
    )
    ours, theirs = folder / "ours.amem", folder / "theirs.amem"

    def build_with_polars(path: Path) -> None:
        frame = _read(path)
        ids, features = (frame[name].unique(maintain_order=True) for name in ("id", "feature"))
        rows, columns = (
            frame[each.name].cast(pl.Enum(each)).to_physical().to_numpy() for each in (ids, features)
        )
        matrix = sparse.csr_array((np.ones(len(frame), np.bool), (rows, columns)))
        am.Memory(matrix, ids=ids.to_list(), features=features.to_list()).save(theirs, overwrite=True)

    for kind in ("csv", "parquet"):
        path = _write(long, folder / f"long.{kind}")
        seconds, _ = best_time(
            lambda path=path: _command("build", path, "-o", ours, "--overwrite"), repeats=1
        )
        peer_seconds, _ = best_time(lambda path=path: build_with_polars(path), repeats=1)
        check = agreement(
            am.load(ours).patterns.to_lists() == am.load(theirs).patterns.to_lists(), "patterns"
        )
        yield versus(
            f"`build`, long {kind}, {n_rows:,} rows", seconds, "Polars and our API", peer_seconds, check
        )

    def export_with_polars() -> None:
        patterns = am.load(ours).patterns
        rows, columns = patterns.to_sparse().nonzero()
        ids, features = pl.Series(patterns.ids.tolist()), pl.Series(patterns.features)
        pl.DataFrame({"id": ids.gather(rows), "feature": features.gather(columns)}).write_csv(
            folder / "theirs.csv"
        )

    seconds, _ = best_time(lambda: _command("export", ours, "-o", folder / "ours.csv"), repeats=1)
    peer_seconds, _ = best_time(export_with_polars, repeats=1)
    check = agreement(pl.read_csv(folder / "ours.csv").equals(pl.read_csv(folder / "theirs.csv")), "rows")
    yield versus("`export`, the same as long csv", seconds, "Polars and our API", peer_seconds, check)
