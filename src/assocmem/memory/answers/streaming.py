"""Answer any number of cues in bounded memory: a step at a time, with the rows written as they come."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from assocmem.core.arrays import is_sparse
from assocmem.core.messages import counted, tallied
from assocmem.core.results import FOUND, Status
from assocmem.core.rules import Rule
from assocmem.files.source import FilePath
from assocmem.files.writing import RowWriter, atomic_output, row_writer
from assocmem.inputs.cues import Cues, CuesLike, as_cues
from assocmem.inputs.frames import is_frame
from assocmem.kernels.scan_layout import MAX_CUES
from assocmem.memory.answers.results import Answers, Hits, explanation_columns, written_columns

# A step should be short enough for a progress bar to move, and its rows should take some tens of megabytes.
_STEP_SECONDS, _STEP_ROWS = 0.5, 2**18
# One cue can hit the whole memory, so steps start small. They grow by this factor while they are light.
_FIRST_STEP, _STEP_GROWTH = 2, 8

Labels = list[str] | None
Progress = Callable[[int], None]


@dataclass
class Summary:
    """What became of the cues of a stream. Printing it gives the counts in words.

    Attributes
    ----------
    statuses : Counter
        The status of each cue's first answer.
    n_hits : int
        The answers that name a pattern.
    n_labelled, n_right_first, n_right_anywhere : int
        The cues with a `label`, and those whose first answer, or any, is that pattern.
    expected_wrong : float or None
        How many of the `found` answers to expect to be wrong, where confidence was reported.
    rule : Rule or None

    Examples
    --------
    >>> print(am.write_answers("best.csv", am.Memory(["1100", "0011"]).recall, ["1100", "0000"]))
    2 cues: 1 found, 1 none
    """

    statuses: Counter[str] = field(default_factory=Counter)
    n_hits: int = 0
    n_labelled: int = 0
    n_right_first: int = 0
    n_right_anywhere: int = 0
    expected_wrong: float | None = None
    rule: Rule | None = None

    def __str__(self) -> str:
        counts = tallied((status, self.statuses[status]) for status in Status)
        return f"{counted(self.statuses.total(), 'cue')}: {counts or 'nothing to recall'}"

    def _add(self, answers: Answers, labels: Labels, columns: dict[str, Any]) -> None:
        is_first = answers.rank == 1
        firsts = columns["status"].codes.compress(is_first)
        counts = np.bincount(firsts).tolist()
        self.statuses.update({status.value: n for status, n in zip(Status, counts, strict=False) if n})
        self.statuses["none"] += len(answers) - len(firsts)
        self.n_hits += int(answers.is_answered.sum())
        self.rule = answers.rule
        if "confidence" in columns:
            doubts = 1 - answers.confidence[is_first][firsts == FOUND]
            self.expected_wrong = (self.expected_wrong or 0) + float(doubts.sum())
        if labels is not None:
            pairs = zip(answers.ids.tolist(), columns["label"].tolist(), strict=True)
            # A column of number labels that has blanks comes out of pandas as 7.0.
            is_right = [name is not None and label in (f"{name}", f"{name}.0") for name, label in pairs]
            self.n_labelled += sum(map(bool, labels))
            self.n_right_first += int(is_first[is_right].sum())
            self.n_right_anywhere += sum(is_right)


def write_answers(
    path: FilePath,
    query: Callable[..., Answers],
    cues: CuesLike | Iterator[CuesLike],
    *,
    explain: bool = False,
    lists_unanswered: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Answer any number of cues, and write the answers to a file, in bounded memory.

    Parameters
    ----------
    path : str or Path
        A .csv, .tsv or .jsonl file, perhaps with .gz. It appears whole or not at all.
    query : callable
        Takes some of the cues and returns their answers, as `memory.recall` does.
    cues : several cues, or an iterator of batches of them
        Anything that `query` takes slices of, so for `memory.neighbors` it can be `memory.ids`. A frame is
        answered at once; `iter_cues` gives its batches.
    explain : bool
        Add the names of the matched, missing and extra features.
    lists_unanswered : bool
        Give a cue without a hit one row of the status `none`.
    progress : callable, optional
        Takes the number of cues that were just answered.

    Returns
    -------
    Summary

    Examples
    --------
    >>> memory = am.Memory(am.read("examples/dishes.csv"))
    >>> pairs = lambda ids: memory.neighbors(None, min_score=0.3, of=ids)
    >>> am.write_answers("pairs.csv", pairs, memory.ids).n_hits > 0
    True
    """
    batches = cues if isinstance(cues, Iterator) else [cues]
    with atomic_output(path) as stream:
        return stream_answers(
            query,
            map(_with_labels, batches),
            row_writer(stream, path),
            explain=explain,
            lists_unanswered=lists_unanswered,
            progress=progress,
        )


def _with_labels(batch: Any) -> tuple[CuesLike, Labels]:
    if isinstance(batch, Cues):
        return batch, batch.labels
    # A dict cannot be sliced, a sparse array has no length, and a slice of a set or a text is part of a cue.
    return as_cues(batch) if isinstance(batch, Mapping | Set | str) or is_sparse(batch) else batch, None


def stream_answers(
    query: Callable[[Any], Answers],
    batches: Iterable[tuple[CuesLike, Labels]],
    writer: RowWriter,
    *,
    explain: bool = False,
    is_brief: bool = False,
    lists_unanswered: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Write a row for each answer. With `is_brief`, the names of the features stand in for their counts."""
    summary = Summary()
    for answers, labels in _in_steps(query, batches):
        if lists_unanswered and isinstance(answers, Hits):
            answers = answers.with_unanswered()
        columns = written_columns(answers)
        score = columns.pop("score")
        if not answers.has_cue_ids:
            columns["cue"] = columns["cue"] + summary.statuses.total()
        if labels is not None:
            columns["label"] = np.array(labels, object)[answers.cue_numbers]
        summary._add(answers, labels, columns)
        if is_brief and answers.has_records:  # counts of n-grams would only crowd a terminal
            del columns["matched"], columns["missing"], columns["extra"]
        if explain:
            for name, values in explanation_columns(answers).items():
                columns[name if is_brief or name == "details" else f"{name}_features"] = values
        writer.write(columns | {"score": score})
        if progress is not None:
            progress(len(answers))
    return summary


def _in_steps(
    query: Callable[[Any], Answers], batches: Iterable[tuple[Any, Labels]]
) -> Iterator[tuple[Answers, Labels]]:
    step = _FIRST_STEP
    for cues, labels in batches:
        if is_frame(cues):  # a slice of a long table would be a part of its cues
            yield query(cues), labels
            continue
        start = 0
        while start < max(1, len(cues)):
            rows, began = slice(start, start + step), time.perf_counter()
            answers = query(cues[rows])
            yield answers, None if labels is None else labels[rows]
            start += step
            n_cues, n_rows = len(answers), len(answers.rank)
            if n_cues == step:
                # A scan shares its reads among MAX_CUES cues, so only their rows hold a step below that.
                by_time = max(1, _STEP_SECONDS / (time.perf_counter() - began), MAX_CUES / step)
                step = max(1, int(step * min(_STEP_GROWTH, by_time, _STEP_ROWS / max(1, n_rows))))
