"""Look up damaged records, against scikit-learn's TF-IDF of character n-grams. One thread on both sides.

Given a folder, `python -m benchmarks.records FOLDER` takes each NAME.csv there that has a NAME_cues.csv.
"""

import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import assocmem as am
from benchmarks.measure import Row, best_time, duration, versus

ONSETS = ["", *"bcdfghjklmnprstvwz", "br", "ch", "cl", "gr", "sh", "st", "th", "tr"]
VOWELS = [*"aeiouaeio", "y", "ea", "ie", "ou"]
CODAS = ["", "", "", *"nrlsmt", "ck", "ll", "ng", "rd", "tt"]
# Scores of the peer that are made at a time, so that it reads them from the cache where it can.
BLOCK_SCORES = 2**20


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    # This comes first, since a process's peak of memory never falls.
    yield from large_table(10**6, 100, rng)
    table = made_records(5000, rng)
    yield from whole_job("5,000 synthetic records", table, damaged(table, 2000, rng))


def made_records(n_records: int, rng: np.random.Generator) -> pd.DataFrame:
    """Make up people, with names and places that are as unevenly common as real ones."""

    def words(n_distinct: int, n_syllables: int) -> np.ndarray:
        pieces = [rng.choice(sounds, n_distinct) for sounds in (ONSETS, VOWELS, CODAS) * n_syllables]
        distinct = np.array(["".join(word).title() for word in zip(*pieces, strict=True)], object)
        popularity = 1 / (np.arange(n_distinct) + 20)
        return rng.choice(distinct, n_records, p=popularity / popularity.sum())

    days = np.datetime64("1930-01-01") + rng.integers(30_000, size=n_records)
    return pd.DataFrame(
        {
            "id": np.arange(n_records),
            "given_name": words(3000, 2),
            "surname": words(100_000, 2),
            "street": words(20_000, 2)
            + rng.choice(np.array([" Road", " Street", " Lane"], object), n_records),
            "city": words(2000, 3),
            "born": days.astype(str),
            "height": rng.normal(171, 9, n_records).round(),
        }
    )


def damaged(table: pd.DataFrame, n_cues: int, rng: np.random.Generator) -> pd.DataFrame:
    """Blank 40% of the cells, mistype 40% of the rest, and swap the two names in a tenth of the cues."""

    def mistyped(text: str) -> str:
        at = rng.integers(len(text))
        return (
            text[:at] + rng.choice(["", "e", text[at] * 2]) + text[at + 1 :] if rng.random() < 0.4 else text
        )

    chosen = table.sample(n_cues, random_state=rng).reset_index(drop=True)
    cues = chosen.drop(columns=["id", "height"]).map(mistyped)
    cues["height"] = chosen["height"] + rng.integers(-1, 2, n_cues)
    is_swapped = rng.random(n_cues) < 0.1
    cues.loc[is_swapped, ["given_name", "surname"]] = cues.loc[
        is_swapped, ["surname", "given_name"]
    ].to_numpy()
    return cues.mask(rng.random(cues.shape) < 0.4).assign(label=chosen["id"])


class Tfidf:
    """The usual recipe: each row as one text, and the greatest cosine from a sparse product."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.ids, self.columns = table["id"].to_numpy(), table.columns.drop("id")
        self.vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), dtype=np.float32)
        self.by_feature = self.vectorizer.fit_transform(self._texts(table)).T.tocsr()

    def recall(self, cues: pd.DataFrame) -> np.ndarray:
        vectors, size = self.vectorizer.transform(self._texts(cues)), max(1, BLOCK_SCORES // len(self.ids))
        blocks = (vectors[start : start + size] @ self.by_feature for start in range(0, len(cues), size))
        return self.ids[np.concatenate([block.toarray().argmax(axis=1) for block in blocks])]

    def _texts(self, table: pd.DataFrame) -> list[str]:
        rows = table[self.columns].astype(object).fillna("").to_numpy().tolist()
        return [
            " ".join(f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row) for row in rows
        ]


def judged(memory: am.Memory, cues: pd.DataFrame) -> am.Recalled:
    best = memory.recall(cues, n_threads=1)
    _ = best.ids, best.status
    return best


def compared(best: am.Recalled, theirs: np.ndarray, cues: pd.DataFrame) -> str:
    labels = cues["label"].to_numpy()
    return f"right: {np.mean(best.ids == labels):.1%}, and the peer {np.mean(theirs == labels):.1%}"


def whole_job(name: str, table: pd.DataFrame, cues: pd.DataFrame) -> Iterator[Row]:
    ours, best = best_time(lambda: judged(am.Memory.from_records(table), cues))
    theirs, ids = best_time(lambda: Tfidf(table).recall(cues))
    work = f"from frames to answers, {name}, {len(cues):,} cues"
    yield versus(work, ours, "TF-IDF", theirs, compared(best, ids, cues))

    memory, labels = am.Memory.from_records(table), cues["label"].to_numpy()
    is_found, is_right = best.status == "found", best.ids == labels
    # With a fifth of the records out of the running, their cues stand for strangers.
    folds, struck = np.arange(len(table)) % 5, []
    for fold in range(5):
        strangers = cues[np.isin(labels, memory.ids[folds == fold])]
        struck += list(memory.recall(strangers, among=memory.ids[folds != fold]).status == "found")
    shares = np.mean(is_found & ~is_right), np.mean(is_found[is_right]), np.mean(struck)
    yield Row(f"`found`, {name}", "wrongly {:.1%}, of the right {:.1%}, of strangers {:.1%}".format(*shares))


def large_table(n_records: int, n_cues: int, rng: np.random.Generator) -> Iterator[Row]:
    table = made_records(n_records, rng)
    cues = damaged(table, n_cues, rng)
    judged(am.Memory.from_records(table[:1000]), cues)
    start = time.perf_counter()
    memory = am.Memory.from_records(table)
    built = time.perf_counter() - start
    ours, best = best_time(lambda: judged(memory, cues))
    # Linux counts in kilobytes, and macOS in bytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    start = time.perf_counter()
    peer = Tfidf(table)
    work = f"build {n_records:,} synthetic records"
    yield versus(
        work, built, "TF-IDF", time.perf_counter() - start, f"our whole process took {peak / 1e9:.1f} GB"
    )
    theirs, ids = best_time(lambda: peer.recall(cues), repeats=1)
    work = f"recall among them, {duration(ours / n_cues)} for each of {n_cues:,} cues"
    yield versus(work, ours, "TF-IDF", theirs, compared(best, ids, cues))


if __name__ == "__main__":
    for cue_file in sorted(Path(sys.argv[1]).glob("*_cues.csv")):
        stem = cue_file.name.removesuffix("_cues.csv")
        for line in whole_job(stem, pd.read_csv(cue_file.with_name(f"{stem}.csv")), pd.read_csv(cue_file)):
            print(*filter(None, vars(line).values()), sep=" | ")
