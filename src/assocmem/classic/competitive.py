"""The networks with one unit for each pattern, and the MAXNET that picks the winner among those units."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.classic.base import MAX_STEPS
from assocmem.classic.binary import ListMemory
from assocmem.classic.dynamics import FIXED, MOVING, SILENT, Run, signs_of
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count


class HammingNetwork(ListMemory):
    """A unit for each pattern counts the bits that agree with the cue, and MAXNET picks one (Lippmann, 1987).

    If several are left the status is `tied`, and the answer is the one that was stored first.
    `assocmem.Memory` gives the same answers under `assocmem.Hamming()`, much faster.

    Parameters
    ----------
    n_features : int

    Examples
    --------
    >>> net = HammingNetwork(6)
    >>> net.add(["111000", "001110"])
    >>> net.recall(["110000", "011100"]).status
    array(['found', 'tied'], dtype=object)
    """

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        n_agreeing = (signs_of(cues) @ self._rows.T + self.n_features) / 2
        # Without the 1, a unit that agrees in no bit would be silent, and could not win.
        return _pick_winners(n_agreeing + 1, self._rows, max_steps)


class MatcherNetwork(ListMemory):
    """The matcher of Lu and Revesz as a network. Their paper gives no architecture, so this one is ours.

    Each pattern is learnt in one shot, as the weights of a unit of its own. Any feature of the cue that the
    pattern lacks silences the unit. The others are the more active the fewer features the cue is missing,
    and MAXNET picks one. If several are left the status is `tied`, and if all are silent it is `none`.

    `assocmem.Memory` gives the same answers under `assocmem.Matcher()`, much faster.

    Parameters
    ----------
    n_features : int

    Examples
    --------
    >>> net = MatcherNetwork(6)
    >>> net.add(["111100", "110000", "000111"])
    >>> out = net.recall(["101000", "100000", "100001"])
    >>> out.ids.tolist(), out.status.tolist()
    ([0, 1, None], ['found', 'found', 'none'])
    """

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        cue_weights, weights = cues.weights()[:, np.newaxis], self._layers[0].stored.weights()
        # The weights are +1 and -1, so a unit's input is its matched features less its extra ones.
        is_active = cues.to_array() @ self._rows.T == cue_weights
        n_missing = weights - cue_weights
        return _pick_winners(np.where(is_active, self.n_features + 1 - n_missing, 0), self._rows, max_steps)


def _pick_winners(scores: ArrayLike, patterns: NDArray[np.float64], max_steps: int) -> Run:
    """Answer each cue with the pattern whose unit wins MAXNET, or the first of several."""
    activity, n_steps = maxnet(scores, max_steps=max_steps)
    states = patterns[activity.argmax(axis=1)].astype(np.int8)
    endings = np.where(_has_active_loser(activity), MOVING, FIXED).astype(np.int8)
    n_active = np.count_nonzero(activity, axis=1)
    states[n_active == 0], endings[n_active == 0] = 0, SILENT
    return Run(states, endings, n_steps).tied_where(n_active > 1)


def maxnet(scores: ArrayLike, *, max_steps: int = MAX_STEPS) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Let the units of each row inhibit each other, until only the highest are active.

    A step sets `y = max(0, y - e * (sum of the others))`. Lippmann fixes e below 1 / M, which takes of the
    order of M steps. We take 1 / (units still active), which is as safe for the winner and takes few.

    Parameters
    ----------
    scores : array of shape (n_rows, n_units), none negative
    max_steps : int

    Returns
    -------
    activity : ndarray of shape (n_rows, n_units)
        Positive for the winners.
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
        rows = rows[_has_active_loser(activity[rows])]
        if not len(rows):
            break
        levels = activity[rows]
        others = levels.sum(axis=1, keepdims=True) - levels
        activity[rows] = np.maximum(0, levels - others / np.count_nonzero(levels, axis=1, keepdims=True))
        n_steps[rows] += 1
    return activity, n_steps


def _has_active_loser(activity: NDArray[np.float64]) -> NDArray[np.bool]:
    is_losing = (activity > 0) & (activity < activity.max(axis=1, keepdims=True, initial=0))
    return np.asarray(is_losing.any(axis=1))
