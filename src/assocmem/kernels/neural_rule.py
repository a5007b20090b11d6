"""One epoch of the neural rule that learns a constraint. `constraint/neural.py` gives the rule."""

import math

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.jit import kernel


@kernel
def train_epoch(
    patterns: NDArray[np.float64],
    order: NDArray[np.int64],
    rate: float,
    threshold: float,
    weights: NDArray[np.float64],
) -> None:
    """Update `weights` in place for each row in `order`. The rows of `patterns` have length 1."""
    for row in order:
        pattern = patterns[row]
        output = squared_length = 0.0
        for node in range(len(weights)):
            output += pattern[node] * weights[node]
            squared_length += weights[node] * weights[node]
        if squared_length > 1:
            scale = 1 / math.sqrt(squared_length)
            for node in range(len(weights)):
                weights[node] *= scale
            output, squared_length = output * scale, 1.0
        along_pattern, along_weights = rate * output * (2 * squared_length - 1), rate * output * output
        for node in range(len(weights)):
            weight = weights[node] - along_pattern * pattern[node] + along_weights * weights[node]
            weights[node] = weight if abs(weight) >= threshold else 0.0
