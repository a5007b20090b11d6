"""The iterative neural rule that learns constraints one at a time."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from assocmem.constraint.learning import as_examples, as_system, confirmed_constant
from assocmem.core.checks import check_count, check_probability
from assocmem.core.integers import Integers
from assocmem.kernels.neural_rule import train_epoch

Floats = NDArray[np.float64]

# A run starts from this many random non-zero weights. From 3 to 10, about as many runs converge.
_FIRST_WEIGHTS = 10
# A run has converged when no pattern of length 1 gives a larger output. Weights then have six digits or so.
_CONVERGED_OUTPUT = 1e-7
# The largest integer coefficient that weights are rounded to. Six digits tell such ratios apart.
_MAX_COEFFICIENT = 100
# A row of length 1 that is nearer than this to the span of those before it depends on them.
_DEPENDENT_BELOW = 1e-8


@dataclass(frozen=True, kw_only=True)
class NeuralRule:
    """The learning rule of Salavati, Kumar and Shokrollahi (2014), for `ConstraintMemory.learn`.

    A run starts from sparse random weights w, and seeks one constraint. For each pattern x in turn, with
    y = x . w, it sets

        w -= rate y ((2 |w|^2 - 1) x - y w) / |x|^2

    and then zeroes each weight below `threshold` / epoch. It is here for study: the default learner is
    exact, is much faster, finds every constraint, and allows for corrupt patterns.

    These are our additions. Patterns are taken less their mean, so that b need not be 0. A w longer than 1 is
    scaled back, which keeps runs on few nodes from diverging. Converged weights are rounded to integers, and
    kept if the patterns confirm them and they are independent of the others.

    Parameters
    ----------
    n_runs : int
        The most runs. Learning stops sooner if it has every constraint.
    rate : float
        The size of a step, from 0 to 1.
    threshold : float
        Higher values favour sparser constraints.
    max_epochs : int
        The passes over the patterns after which a run is given up.

    Examples
    --------
    >>> import numpy as np, assocmem as am
    >>> parts = np.random.default_rng(0).integers(100, size=(100, 2))
    >>> patterns = np.column_stack([parts, parts[:, 0] + 2 * parts[:, 1] - 7])
    >>> memory = am.ConstraintMemory.learn(patterns, learner=NeuralRule())
    >>> memory.H.toarray(), memory.b
    (array([[ 1,  2, -1]]), array([7]))
    """

    n_runs: int = 1000
    rate: float = 0.9
    threshold: float = 0.02
    max_epochs: int = 60

    def __post_init__(self) -> None:
        check_count("n_runs", self.n_runs, least=1)
        check_count("max_epochs", self.max_epochs, least=1)
        check_probability("rate", self.rate)
        check_probability("threshold", self.threshold)


def learn_by_neural_rule(
    rule: NeuralRule, patterns: ArrayLike, rng: int | np.random.Generator
) -> tuple[csr_array, Integers]:
    """Return H and b for the independent constraints that the runs find."""
    examples, generator = np.unique(as_examples(patterns), axis=0), np.random.default_rng(rng)
    n_nodes = examples.shape[1]
    if len(examples) <= n_nodes:
        raise ValueError(
            f"too few patterns to learn from: the neural rule needs more distinct ones than the {n_nodes:,} "
            f"nodes, got {len(examples):,}"
        )
    directions = _directions(examples)
    n_constraints = n_nodes - int(np.linalg.matrix_rank(directions))
    if n_constraints == 0:
        raise ValueError("no constraint holds in every pattern; the default learner allows for corrupt ones")

    found: list[tuple[dict[int, int], int]] = []
    basis = np.zeros((0, n_nodes))
    for _ in range(rule.n_runs):
        if (weights := _run(rule, directions, generator)) is None:
            continue
        terms = _as_integers(weights)
        row = np.zeros(n_nodes)
        row[list(terms)] = list(terms.values())
        new_part = (row - basis.T @ (basis @ row)) / np.linalg.norm(row)
        if (
            np.linalg.norm(new_part) > _DEPENDENT_BELOW
            and (b := confirmed_constant(examples, terms)) is not None
        ):
            found.append((terms, b))
            basis = np.vstack([basis, new_part / np.linalg.norm(new_part)])
            if len(found) == n_constraints:
                break
    if not found:
        raise ValueError(
            f"none of {rule.n_runs:,} runs found a constraint; raise n_runs, max_epochs or threshold"
        )
    if len(found) < n_constraints:
        logging.getLogger("assocmem").warning(
            "the neural rule found %d of %d constraints in %d runs", len(found), n_constraints, rule.n_runs
        )
    return as_system(found, n_nodes)


def _directions(examples: Integers) -> Floats:
    """Return the patterns less their mean, scaled to length 1."""
    centred = examples - examples.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    directions: Floats = centred / np.where(lengths > 0, lengths, 1)
    return np.ascontiguousarray(directions)


def _run(rule: NeuralRule, directions: Floats, rng: np.random.Generator) -> Floats | None:
    """Return weights that every pattern is orthogonal to, or None if the run does not converge."""
    n_patterns, n_nodes = directions.shape
    weights, nodes = np.zeros(n_nodes), rng.permutation(n_nodes)[:_FIRST_WEIGHTS]
    weights[nodes] = rng.normal(size=len(nodes))
    weights /= np.linalg.norm(weights)
    for epoch in range(1, rule.max_epochs + 1):
        train_epoch(
            directions, rng.permutation(n_patterns), float(rule.rate), rule.threshold / epoch, weights
        )
        if np.abs(directions @ weights).max() < _CONVERGED_OUTPUT:
            return weights if weights.any() else None
    return None


def _as_integers(weights: Floats) -> dict[int, int]:
    """Return {node: coefficient} in about the ratios of the weights, with the first one positive."""
    nodes, largest = np.flatnonzero(weights).tolist(), np.abs(weights).max()
    ratios = {node: Fraction(weights[node] / largest).limit_denominator(_MAX_COEFFICIENT) for node in nodes}
    ratios = {node: ratio for node, ratio in ratios.items() if ratio}
    scale = min(math.lcm(*(ratio.denominator for ratio in ratios.values())), _MAX_COEFFICIENT)
    sign = 1 if next(iter(ratios.values())) > 0 else -1
    return {node: round(sign * scale * ratio) for node, ratio in ratios.items()}
