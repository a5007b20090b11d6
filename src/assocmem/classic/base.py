"""What every classic memory shares: its size, settings and ids, and the status of an answer."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from assocmem.classic.dynamics import FIXED, OUTCOMES, SILENT, Outcome, Run, Settled
from assocmem.core.checks import check_count
from assocmem.core.names import Feature, IdArray, as_ids, first_repeat
from assocmem.core.threads import run_chunks
from assocmem.storage.savable import Savable

# Far above the width at which any network's weights pass their limit.
MAX_UNITS = 2**20
# Kanerva's own example, a million addresses of 1,000 counters, just fits.
MAX_WEIGHT_BYTES = 2**32
# The default limit. A network that recalls needs a few steps, and an overloaded one of 1,000 units some tens.
MAX_STEPS = 200
# A chunk of cues is the work of one thread between chances for Ctrl-C. These bound it and its scratch arrays.
_CUES_PER_CHUNK = 256
_CELLS_PER_CHUNK = 2**21


class ClassicMemory(Savable):
    """The base of the networks. Each has a fixed size, `add`, `recall` and `save`.

    Beside its weights, a network keeps its patterns, to tell a stored state from a spurious one and to be
    saved. `n_storage_bits` counts only what the network itself needs.

    Parameters
    ----------
    n_features : int
        The units that take a cue.

    Examples
    --------
    >>> import assocmem as am
    >>> net = am.classic.Hopfield(8)
    >>> isinstance(net, ClassicMemory), len(net), net.settings["learning"]
    (True, 0, 'hebbian')
    """

    _setting_names: ClassVar[tuple[str, ...]] = ("n_features",)

    def __init__(self, n_features: int) -> None:
        self.n_features = check_count("n_features", n_features, least=1, most=MAX_UNITS)
        self._ids = as_ids([])

    @property
    @abstractmethod
    def n_storage_bits(self) -> int:
        """The bits that the weights need, at the number of patterns now stored."""

    @property
    def settings(self) -> dict[str, int | str | None]:
        """The arguments that build a new memory like this one."""
        return {name: getattr(self, name) for name in self._setting_names}

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"<{type(self).__name__}({settings}): {len(self):,} stored>"

    @property
    def _n_cells_per_cue(self) -> int:
        """The size of the largest scratch array that recall needs for a cue."""
        return self.n_features

    @classmethod
    @contextmanager
    def _reading_state(cls) -> Iterator[None]:
        """Turn the errors of a saved state with missing or malformed parts into a ValueError."""
        try:
            yield
        except (KeyError, IndexError, TypeError) as error:
            raise ValueError(f"these are not the parts of a {cls.__name__}: {error!r}") from error

    def _ids_with(self, new_ids: IdArray | None, n_new: int) -> IdArray:
        """Return the ids after more patterns are added. Patterns without ids get the next numbers."""
        if new_ids is None:
            first = 1 + max((id for id in self._ids.tolist() if isinstance(id, int)), default=-1)
            new_ids = as_ids(list(range(first, first + n_new)))
        ids = np.concatenate([self._ids, new_ids])
        if (repeat := first_repeat(ids)) is not None:
            raise ValueError(f"the id {ids[[repeat]].item()!r} is given more than once")
        return ids

    def _run_in_chunks(
        self,
        settle: Callable[[slice, int], Run],
        shape: tuple[int, int],
        max_steps: int,
        n_threads: int | None,
    ) -> Run:
        """Join what `settle(rows, max_steps)` gives for each chunk of the cues, into states of this shape."""
        max_steps, n_cues = check_count("max_steps", max_steps, least=1, most=2**62), shape[0]
        run = Run(np.zeros(shape, np.int8), np.full(n_cues, SILENT, np.int8), np.zeros(n_cues, np.int64))

        def work(rows: slice) -> None:
            run.states[rows], run.endings[rows], run.n_steps[rows] = settle(rows, max_steps)

        chunk_size = min(max(1, _CELLS_PER_CHUNK // self._n_cells_per_cue), _CUES_PER_CHUNK)
        run_chunks(work, n_cues if len(self) else 0, chunk_size, n_threads)
        return run

    def _settled(
        self, run: Run, rows: NDArray[np.int64], cue_ids: IdArray, features: Sequence[Feature]
    ) -> Settled:
        """Give each state its status and id. `rows` has the stored pattern that equals it, or -1."""
        status, ids = OUTCOMES[run.endings], np.full(len(rows), None, object)
        is_at_rest = run.endings == FIXED
        status[is_at_rest & (rows < 0)] = Outcome.SPURIOUS
        is_found = is_at_rest & (rows >= 0)
        ids[is_found] = self._ids[rows[is_found]]
        return Settled(run.states, status, ids, run.n_steps, cue_ids, features)


def check_weight_size(n_rows: int, n_columns: int, dtype: DTypeLike, *, n_copies: int = 1) -> None:
    """Refuse a matrix past the limit."""
    if (n_bytes := n_copies * n_rows * n_columns * np.dtype(dtype).itemsize) > MAX_WEIGHT_BYTES:
        raise ValueError(
            f"{n_rows:,} x {n_columns:,} weights would take {n_bytes / 2**30:,.1f} GiB; the limit is "
            f"{MAX_WEIGHT_BYTES // 2**30} GiB. assocmem.Memory has no such matrix"
        )


def zero_weights(n_rows: int, n_columns: int, dtype: DTypeLike) -> NDArray[Any]:
    check_weight_size(n_rows, n_columns, dtype)
    return np.zeros((n_rows, n_columns), dtype)
