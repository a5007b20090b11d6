"""Compare the exact learner of constraints with the published neural rule, for docs/constraints.md."""

import time

import numpy as np

import assocmem as am


def nodes_of_constraints(memory: am.ConstraintMemory) -> set[tuple[int, ...]]:
    return {tuple(np.flatnonzero(row)) for row in memory.H.toarray()}


def compare(n_nodes: int, degree: int, n_patterns: int, n_runs: int) -> None:
    code = am.constraint.SparseCode(n_nodes, degree=degree)
    patterns = code.encode(
        np.random.default_rng(0).integers(code.alphabet, size=(n_patterns, code.n_symbols))
    )
    for name, learner in ("exact", None), ("neural", am.constraint.NeuralRule(n_runs=n_runs)):
        start = time.process_time()
        memory = am.ConstraintMemory.learn(patterns, learner=learner)
        seconds = time.process_time() - start
        n_planted = len(nodes_of_constraints(memory) & nodes_of_constraints(code.memory))
        print(f"{n_nodes} nodes, {name}: {memory.n_constraints} found, {n_planted} planted, {seconds:.1f} s")


if __name__ == "__main__":
    compare(40, degree=3, n_patterns=500, n_runs=1000)
    compare(200, degree=5, n_patterns=2000, n_runs=100)
    compare(600, degree=5, n_patterns=5000, n_runs=50)
