"""One round of belief propagation over errors modulo 31.

A distribution is two vectors: lane v of the first is the mass at +v, and of the second at -v, with the
mass at 0 split between them. Their sum and difference give the real and imaginary parts of its Fourier
transform, in which a check's convolution is a product.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.decode_graph import Graph, Integers, degree, edges
from assocmem.kernels.jit import inlined, kernel
from assocmem.kernels.simd_float import LANES, larger, multiply_add, read_lanes, splat, total, write_lanes

MODULUS = 2 * LANES - 1
Floats = NDArray[np.float32]
Pair = tuple[Any, Any]

# A smaller message is rounding noise of the float32 transform.
_LEAST_MESSAGE = 1e-6
# Keeps the products clear of subnormal floats, which are slow.
_LEAST_BELIEF = 1e-24


@inlined
def _transform(waves: Floats, weight: int, pair: Floats, place: int, n_lanes: int) -> Pair:
    """Multiply the two vectors at `pair[place]` by the cosines and the sines for a coefficient."""
    cosines, sines = splat(0.0), splat(0.0)
    for lane in range(n_lanes):
        wave = 2 * (weight * LANES + lane)
        cosines = multiply_add(splat(pair[place, 0, lane]), read_lanes(waves, wave), cosines)
        sines = multiply_add(splat(pair[place, 1, lane]), read_lanes(waves, wave + 1), sines)
    return cosines, sines


@inlined
def _get(pairs: Floats, place: int) -> Pair:
    return read_lanes(pairs, 2 * place), read_lanes(pairs, 2 * place + 1)


@inlined
def _put(pairs: Floats, place: int, first: Any, second: Any) -> None:
    write_lanes(pairs, 2 * place, first)
    write_lanes(pairs, 2 * place + 1, second)


@inlined
def _times(left: Pair, right: Pair) -> Pair:
    return left[0] * right[0] - left[1] * right[1], left[0] * right[1] + left[1] * right[0]


@kernel
def update_checks(
    graph: Graph,
    first: int,
    last: int,
    weights: Integers,
    remainders: Integers,
    waves: Floats,
    n_lanes: int,
    prior: Floats,
    beliefs: Floats,
    messages: Floats,
    scratch: Floats,
) -> None:
    """Renew the messages of checks `first` to `last`, in turn, each using those before it.

    A node's posterior is `prior[node]` times `beliefs[node]`, the product of its messages. `weights` and
    `remainders` are coefficients and residuals modulo 31. Only `n_lanes` lanes have a prior above zero.
    `scratch` holds two pairs for each edge of the largest check.
    """
    least_message, least_belief = splat(_LEAST_MESSAGE), splat(_LEAST_BELIEF)
    for check in range(first, last):
        start, size = graph.check_start[check], degree(graph.check_start, check)
        for place in range(size):
            node = graph.check_nodes[start + place]
            belief, message, chance = _get(beliefs, node), _get(messages, start + place), _get(prior, node)
            plus, minus = belief[0] / message[0], belief[1] / message[1]
            scale = splat(np.float32(1) / total(plus + minus))
            _put(beliefs, node, plus * scale, minus * scale)
            plus, minus = plus * chance[0], minus * chance[1]
            scale = splat(np.float32(1) / total(plus + minus))
            _put(scratch, place, (plus + minus) * scale, (plus - minus) * scale)
        # The product starts at the conjugate phase of the residual, which is row 1 of its waves.
        phase = _get(waves, remainders[check] * LANES + 1)
        product = phase[0], splat(0.0) - phase[1]
        for place in range(size):
            spectrum = _transform(waves, weights[start + place], scratch, place, n_lanes)
            _put(scratch, place, spectrum[0], spectrum[1])
            _put(scratch, size + place, product[0], product[1])
            product = _times(product, spectrum)
        product = splat(2 / MODULUS), splat(0.0)
        for place in range(size - 1, -1, -1):
            others = _times(_get(scratch, size + place), product)
            product = _times(product, _get(scratch, place))
            _put(scratch, place, others[0], others[1])
        for place in range(size):
            node = graph.check_nodes[start + place]
            even, odd = _transform(waves, weights[start + place], scratch, place, LANES)
            # Frequency 0 has no mirror image, but was doubled with the rest.
            even = even - splat(1 / MODULUS)
            plus, minus = larger(even - odd, least_message), larger(even + odd, least_message)
            _put(messages, start + place, plus, minus)
            belief = _get(beliefs, node)
            _put(
                beliefs, node, larger(belief[0] * plus, least_belief), larger(belief[1] * minus, least_belief)
            )


@kernel
def decide(
    graph: Graph,
    weights: Integers,
    remainders: Integers,
    prior: Floats,
    beliefs: Floats,
    digits: Integers,
    mean: Floats,
) -> int:
    """Find each node's likeliest error, and the mean posterior. Return how many checks those errors fail."""
    sums = splat(0.0), splat(0.0)
    for node in range(len(digits)):
        belief, chance = _get(beliefs, node), _get(prior, node)
        plus, minus = belief[0] * chance[0], belief[1] * chance[1]
        scale = splat(np.float32(1) / total(plus + minus))
        sums = multiply_add(plus, scale, sums[0]), multiply_add(minus, scale, sums[1])
        _put(mean, 0, plus, minus)
        digit, best = 0, 2 * mean[0, 0, 0]
        if 2 * best < total(plus + minus):
            for lane in range(1, LANES):
                for side in range(2):
                    if mean[0, side, lane] > best:
                        digit, best = lane * (1 - 2 * side), mean[0, side, lane]
        digits[node] = digit
    scale = splat(1 / len(digits))
    _put(mean, 0, sums[0] * scale, sums[1] * scale)
    n_failed = 0
    for check in range(len(remainders)):
        left = remainders[check]
        for edge in edges(graph.check_start, check):
            left -= weights[edge] * digits[graph.check_nodes[edge]]
        n_failed += left % MODULUS != 0
    return n_failed
