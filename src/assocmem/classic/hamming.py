"""The two-layer Hamming network, and the MAXNET that picks its winner."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.classic.base import MAX_STEPS, ListMemory
from assocmem.classic.dynamics import FIXED, MOVING, Run, signs_of
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count


class HammingNetwork(ListMemory):
    """A unit for each pattern counts the bits that agree with the cue, and MAXNET picks one (Lippmann, 1987).

    If several are left the status is `tied`, and the answer is the one that was stored first.
    `assocmem.Memory` gives the same answers under `assocmem.Hamming()`, much faster.

    Examples
    --------
    >>> net = HammingNetwork(6)
    >>> net.add(["111000", "001110"])
    >>> net.recall(["110000", "011100"]).status
    array(['found', 'tied'], dtype=object)
    """

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        n_agreeing = (signs_of(cues) @ self._rows.T + self.n_features) / 2
        # The bias keeps a unit that agrees in no bit from being silent before the contest starts.
        activity, n_steps = maxnet(n_agreeing + 1, max_steps=max_steps)
        endings = np.where(_is_contested(activity), MOVING, FIXED).astype(np.int8)
        run = Run(self._rows[activity.argmax(axis=1)].astype(np.int8), endings, n_steps)
        return run.tied_where(np.count_nonzero(activity, axis=1) > 1)


def maxnet(scores: ArrayLike, *, max_steps: int = MAX_STEPS) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Let the units of each row inhibit each other, until only the highest are active.

    A step sets `y = max(0, y - e * (sum of the others))`. Lippmann fixes e below 1 / M, which takes of the
    order of M steps. We take 1 / (units still active), which is as safe for the winner and takes few.

    Parameters
    ----------
    scores : array of shape (n_rows, n_units), none negative

    Returns
    -------
    activity : ndarray of shape (n_rows, n_units)
    n_steps : ndarray of shape (n_rows,)

    Examples
    --------
    >>> activity, n_steps = maxnet([[5, 9, 8]])
    >>> activity > 0
    array([[False,  True, False]])
    """
    activity = np.array(scores, np.float64, ndmin=2)
    if activity.ndim != 2 or not np.all(np.isfinite(activity) & (activity >= 0)):
        raise ValueError("scores must be a table of finite numbers, none negative")
    n_steps, rows = np.zeros(len(activity), np.int64), np.arange(len(activity))
    for _ in range(check_count("max_steps", max_steps, least=1)):
        rows = rows[_is_contested(activity[rows])]
        if not len(rows):
            break
        levels = activity[rows]
        others = levels.sum(axis=1, keepdims=True) - levels
        activity[rows] = np.maximum(0, levels - others / np.count_nonzero(levels, axis=1, keepdims=True))
        n_steps[rows] += 1
    return activity, n_steps


def _is_contested(activity: NDArray[np.float64]) -> NDArray[np.bool]:
    is_losing = (activity > 0) & (activity < activity.max(axis=1, keepdims=True, initial=0))
    return np.asarray(is_losing.any(axis=1))
