"""Find the basis of a space of relations that has the fewest non-zero entries."""

import numpy as np
from numpy.typing import NDArray

from assocmem.kernels.modular import PRIME
from assocmem.relations.modular import Echelon, Residues, Tableau

# All in steps for each relation.
_PATIENCE = 20
_PATIENCE_WITH_OUTLIERS = 100
_LIMIT = 300

_STEPS_PER_STRETCH = 100


def lightest_basis(relations: Residues, rng: np.random.Generator) -> Residues:
    """Return a basis of the same row space, as sparse as a random walk over its echelon forms can find.

    A vector shows as a row whenever just one of its entries lies in a pivot column. The walk ends when it
    stops gaining, and waits longer while a few vectors are far heavier than the rest.
    """
    walk = _Walk(relations, rng)
    while walk.n_steps < _LIMIT * len(relations):
        has_outliers = walk.basis.costs.max() > 3 * np.median(walk.basis.costs)
        patience = _PATIENCE_WITH_OUTLIERS if has_outliers else _PATIENCE
        if walk.n_steps > walk.last_gain + patience * len(relations):
            break
        # The vectors still missing lie where the light ones are thin. Keeping the pivots away from there
        # spares the long wait for the last few. Every other stretch is unbiased, in case they do not.
        walk.wander(walk.basis.costs**-3 @ (walk.basis.vectors != 0), n_choices=3)
        walk.wander(np.zeros(relations.shape[1]), n_choices=1)
    return walk.basis.vectors


class _Walk:
    """An echelon form of the relations, whose light rows are offered to a basis."""

    def __init__(self, relations: Residues, rng: np.random.Generator) -> None:
        echelon = Echelon.of(relations)
        self._pivots, self._others = echelon.columns.copy(), echelon.free_columns
        self._tableau = Tableau(echelon.tableau[np.ix_(echelon.rows, self._others)])
        self._rng = rng
        self._seen: set[bytes] = set()
        vectors = np.array([self._vector(row) for row in range(len(relations))], np.int64)
        self.basis = _Basis(vectors.reshape(relations.shape), echelon.columns)
        self.n_steps = self.last_gain = 0
        for vector in relations:
            self.basis.offer(vector)

    def wander(self, appeal: NDArray[np.float64], n_choices: int) -> None:
        """Take some steps. Of a few random choices, each moves a pivot towards the most appealing column."""
        for rows in self._rng.integers(len(self._pivots), size=(_STEPS_PER_STRETCH, n_choices)):
            self.n_steps += 1
            row = int(rows[appeal[self._pivots[rows]].argmin()])
            if len(usable := self._tableau.entries[row].nonzero()[0]):
                columns = usable[(self._rng.random(n_choices) * len(usable)).astype(np.intp)]
                self._step(row, int(columns[appeal[self._others[columns]].argmax()]))

    def _step(self, row: int, column: int) -> None:
        self._tableau.exchange(row, column)
        self._pivots[row], self._others[column] = self._others[column], self._pivots[row]
        weights = self._tableau.weights
        light = ((weights >= 0) & (weights + 1 < self.basis.costs.max())).nonzero()[0]
        for changed in light[weights[light].argsort(kind="stable")]:
            vector = self._vector(changed)
            if (support := np.packbits(vector != 0).tobytes()) not in self._seen:
                self._seen.add(support)
                if self.basis.offer(vector):
                    self.last_gain = self.n_steps
                return

    def _vector(self, row: int) -> Residues:
        vector = np.zeros(len(self._pivots) + len(self._others), np.int64)
        vector[self._pivots[row]], vector[self._others] = 1, self._tableau.entries[row]
        return vector


class _Basis:
    """The lightest basis among the vectors offered so far. Swapping greedily is optimal in a matroid."""

    def __init__(self, vectors: Residues, unit_columns: NDArray[np.intp]) -> None:
        self.vectors = vectors
        self.costs = np.array([_cost(vector) for vector in vectors])
        # Entries in these columns fix a vector. Row i of the tableau is minus unit vector i in the
        # present basis, and its last row is scratch space for the vector on offer.
        self._unit_columns = unit_columns
        self._units = Tableau(np.eye(len(vectors) + 1, len(vectors), dtype=np.int64) * (PRIME - 1))

    def offer(self, vector: Residues) -> bool:
        """Take the vector in place of the heaviest one that it can replace. Say if that saved an entry."""
        entries = vector[self._unit_columns]
        used = entries.nonzero()[0]
        coordinates = (self._units.entries[used] * entries[used, None] % PRIME).sum(axis=0) % PRIME
        heaviest = int(np.argmax(self.costs * (coordinates != 0)))
        old_cost, cost = self.costs[heaviest], _cost(vector)
        if cost < old_cost:
            self._units.entries[-1] = coordinates
            self._units.exchange(len(self.vectors), heaviest)
            self.vectors[heaviest], self.costs[heaviest] = vector, cost
        return int(cost) < int(old_cost)


def _cost(vector: Residues) -> float:
    """Count the entries. Of two equally light vectors, people would write the one of closer columns."""
    support = vector.nonzero()[0]
    return float(len(support) + (support[-1] - support[0]) / len(vector))
