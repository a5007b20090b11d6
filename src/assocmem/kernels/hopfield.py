"""The descent of a Hopfield network.

A unit's field changes only when another unit flips, so the fields are kept up to date with one row of
weights a flip. Late steps flip few units, and cost little.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import inlined, kernel

# How a descent ended.
FIXED, CYCLE, MOVING = 0, 1, 2


@inlined
def _add_row(fields: NDArray[Any], row: NDArray[Any], sign: int) -> None:
    if sign > 0:
        for unit in range(len(fields)):
            fields[unit] += row[unit]
    else:
        for unit in range(len(fields)):
            fields[unit] -= row[unit]


@kernel
def descend(
    weights: NDArray[Any],
    tolerance: float,
    is_synchronous: bool,
    max_steps: int,
    half_fields: NDArray[Any],
    signs: NDArray[np.int8],
    endings: NDArray[np.int8],
    n_steps: NDArray[np.int64],
) -> None:
    """Update each row of `signs` in place, until it is fixed or cycles, for at most `max_steps` steps.

    `half_fields` is `signs @ weights / 2`, and stays so. A field within `tolerance` of zero flips nothing.
    """
    flipped = np.empty(len(weights), np.int64)
    for cue in range(len(signs)):
        state, fields = signs[cue], half_fields[cue]
        ending, step, n_flipped_before = MOVING, 0, 0
        while ending == MOVING and step < max_steps:
            n_flipped, is_repeat = 0, True
            for unit in range(len(state)):
                if fields[unit] * state[unit] < -tolerance:
                    state[unit] = -state[unit]
                    is_repeat = is_repeat and n_flipped < n_flipped_before and flipped[n_flipped] == unit
                    flipped[n_flipped] = unit
                    n_flipped += 1
                    if not is_synchronous:
                        _add_row(fields, weights[unit], state[unit])
            if is_synchronous:
                for position in range(n_flipped):
                    _add_row(fields, weights[flipped[position]], state[flipped[position]])
            if n_flipped == 0:
                ending = FIXED
            else:
                step += 1
                # Symmetric weights allow no period but two: the same units flip twice running.
                if is_repeat and n_flipped == n_flipped_before:
                    ending = CYCLE
            n_flipped_before = n_flipped
        endings[cue], n_steps[cue] = ending, step
