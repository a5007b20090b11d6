"""What `recall` and `screen` share: put the cues to a memory in steps, and report the answers."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from assocmem.cli.console import progress_bar

if TYPE_CHECKING:
    from assocmem.core.patterns import Patterns
    from assocmem.core.results import Answers
    from assocmem.files.reading import Batch

_STEP_SECONDS = 0.5
_STEP_ROWS = 1 << 18


def answer_in_steps(
    batches: Iterable[Batch], n_cues: int | None, ask: Callable[[Patterns], Answers], *, first_step: int = 256
) -> Iterator[tuple[Answers, list[str] | None]]:
    """Yield answers with their cues' labels, in steps short enough for the bar to move and rows to fit."""
    step = first_step
    with progress_bar("Cues", n_cues) as advance:
        for batch in batches:
            start = 0
            while start < max(1, len(batch.patterns)):
                rows, began = slice(start, start + step), time.perf_counter()
                answers = ask(batch.patterns[rows])
                yield answers, None if batch.labels is None else batch.labels[rows]
                advance(len(answers))
                start += step
                is_light = time.perf_counter() - began < _STEP_SECONDS and len(answers.rows) < _STEP_ROWS
                step = 2 * step if is_light and len(answers) == step else step


def answer_columns(
    answers: Answers, labels: list[str] | None, *, explain: bool, brief: bool
) -> dict[str, Any]:
    """Return the report's columns. With `brief`, the names of the features stand in for their counts."""
    import numpy as np

    columns: dict[str, Any] = dict(answers.to_columns())
    if labels is not None:
        columns["label"] = np.array(labels, object)[answers.cue_numbers]
    if explain:
        explanations = [answers.explain(row) for row in range(len(answers.rows))]
        for group in ("matched", "missing", "extra"):
            columns[group if brief else f"{group}_features"] = [getattr(each, group) for each in explanations]
    return columns


@dataclass
class Tally:
    """Counts over all the cues. `statuses` are those of each cue's first answer."""

    statuses: Counter[str] = field(default_factory=Counter)
    n_rows: int = 0
    n_labelled: int = 0
    n_right_first: int = 0
    n_right_anywhere: int = 0
    expected_wrong: float | None = None
    """Among the first answers that are `found`, by their confidence."""

    @property
    def n_cues(self) -> int:
        return self.statuses.total()

    def add(self, answers: Answers, labels: list[str] | None) -> None:
        firsts = answers.status[answers.rank == 1]
        self.statuses.update(firsts.tolist())
        self.statuses["none"] += len(answers) - len(firsts)
        self.n_rows += len(answers.rows)
        if answers.confidences is not None:
            doubts = 1 - answers.confidences[answers.rank == 1][firsts == "found"]
            self.expected_wrong = (self.expected_wrong or 0) + float(doubts.sum())
        if labels is not None:
            rows = zip(answers.ids.tolist(), answers.cue_numbers.tolist(), answers.rank.tolist(), strict=True)
            # A column of number labels that has blanks comes out of pandas as 7.0.
            ranks = [
                rank
                for name, cue, rank in rows
                if name is not None and labels[cue] in (f"{name}", f"{name}.0")
            ]
            self.n_labelled += sum(map(bool, labels))
            self.n_right_first += ranks.count(1)
            self.n_right_anywhere += len(ranks)

    def share(self, count: int) -> str:
        return f"{count / self.n_labelled:.1%} ({count:,} of {self.n_labelled:,})"
