"""Gripon and Berrou's network of cliques."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from assocmem.classic.base import zero_weights
from assocmem.classic.binary import BinaryMemory
from assocmem.classic.dynamics import Run, Signs, iterate
from assocmem.classic.willshaw import links
from assocmem.core.bits import PackedBits
from assocmem.core.checks import check_count
from assocmem.inputs.convert import PatternsLike, as_patterns


class CliqueNetwork(BinaryMemory):
    """Clusters of units. A message picks one unit in each, and links them all (Gripon and Berrou, 2011).

    In a step each unit counts the clusters in which it has an active neighbour, plus 1 if it is active
    itself, and each cluster keeps its top scorers. A cluster that rests with several is `tied`.

    A pattern has `n_clusters * cluster_size` bits with one 1 in each cluster, and a cue has none in a
    cluster that is erased. `encode` and `decode` go between these and symbols.

    Parameters
    ----------
    n_clusters : int
        The symbols of a message.
    cluster_size : int
        The units in a cluster, one for each value of a symbol.

    Examples
    --------
    >>> net = CliqueNetwork(4, 16)
    >>> net.add(net.encode([[3, 1, 4, 1], [5, 9, 2, 6]]))
    >>> net.decode(net.recall(net.encode([[None, 9, None, 6]])).patterns)
    array([[5, 9, 2, 6]], dtype=object)
    """

    _setting_names = ("n_clusters", "cluster_size")

    def __init__(self, n_clusters: int, cluster_size: int) -> None:
        self.n_clusters = check_count("n_clusters", n_clusters, least=2)
        self.cluster_size = check_count("cluster_size", cluster_size, least=1)
        super().__init__(self.n_clusters * self.cluster_size)
        self._is_linked = zero_weights(self.n_features, self.n_features, np.bool)

    @property
    def n_storage_bits(self) -> int:
        return self.n_features * (self.n_features - self.cluster_size) // 2

    @property
    def density(self) -> float:
        """The share of the possible links that are made."""
        return np.count_nonzero(self._is_linked) / (2 * self.n_storage_bits)

    def encode(self, messages: ArrayLike) -> NDArray[np.bool]:
        """Turn messages into patterns.

        Parameters
        ----------
        messages : array, shape (n_messages, n_clusters) or (n_clusters,)
            Symbols from 0 to `cluster_size` - 1. None marks an erased one.

        Returns
        -------
        ndarray of bool, shape (n_messages, n_features)
        """
        symbols = np.atleast_2d(messages)
        if symbols.ndim != 2 or symbols.shape[1] != self.n_clusters:
            raise ValueError(f"messages must have {self.n_clusters} symbols each, got shape {symbols.shape}")
        alphabet = np.arange(self.cluster_size)
        ones: NDArray[np.bool] = symbols[..., np.newaxis] == alphabet
        for row, cluster in np.argwhere(~ones.any(axis=2)):
            if (symbol := symbols.item(row, cluster)) is not None:
                raise ValueError(
                    f"row {row}, cluster {cluster}: expected 0 to {alphabet[-1]} or None, got {symbol!r}"
                )
        return ones.reshape(len(symbols), self.n_features)

    def decode(self, patterns: PatternsLike) -> NDArray[np.object_]:
        """Turn patterns into messages.

        Parameters
        ----------
        patterns : shape (n_patterns, n_features) or (n_features,)

        Returns
        -------
        ndarray of object, shape (n_patterns, n_clusters)
            Symbols, with None for a cluster that has no active unit or several.
        """
        clusters = self._clusters(self._layers[0].bits_of(as_patterns(patterns), "patterns"))
        symbols: NDArray[np.object_] = clusters.argmax(axis=2).astype(object)
        symbols[clusters.sum(axis=2) != 1] = None
        return symbols

    @property
    def _n_cells_per_cue(self) -> int:
        return self.n_features * -(-self.n_clusters // 8)

    def _clusters(self, bits: PackedBits) -> NDArray[np.bool]:
        return bits.to_array().reshape(len(bits), self.n_clusters, self.cluster_size)

    def _check(self, patterns: PackedBits) -> None:
        ones = patterns.to_sparse()
        cells = ones.row_of_each_one() * self.n_clusters + ones.indices // self.cluster_size
        counts = np.bincount(cells, minlength=len(patterns) * self.n_clusters)
        if len(wrong := np.flatnonzero(counts != 1)):
            row, cluster = divmod(wrong[0], self.n_clusters)
            raise ValueError(
                f"row {row} has {counts[wrong[0]]} ones in cluster {cluster}, but a stored pattern needs "
                "exactly one in each; `encode` makes such patterns from symbols"
            )

    def _learn(self, patterns: PackedBits, targets: PackedBits) -> None:
        self._is_linked[links(patterns, patterns)] = True
        np.fill_diagonal(self._is_linked, False)

    def _settle(self, cues: PackedBits, max_steps: int) -> Run:
        run = iterate(self._step, cues.to_array().view(np.int8), max_steps)
        n_active = run.states.reshape(len(cues), self.n_clusters, -1).sum(axis=2)
        return run.tied_where(np.any(n_active > 1, axis=1))

    def _step(self, states: Signs) -> Signs:
        rows, units = np.divmod(np.flatnonzero(states), self.n_features)
        # One row for each cluster of each state. A product of bools is an OR, so a cluster counts once.
        by_cluster = csr_array(
            (np.ones(len(units), np.bool), (rows * self.n_clusters + units // self.cluster_size, units)),
            shape=(len(states) * self.n_clusters, self.n_features),
        )
        votes = np.asarray(by_cluster @ self._is_linked).reshape(len(states), self.n_clusters, -1)
        scores = (votes.sum(axis=1, dtype=np.int32) + states).reshape(len(states), self.n_clusters, -1)
        is_top: NDArray[np.bool] = scores == scores.max(axis=2, keepdims=True)
        return is_top.reshape(states.shape).view(np.int8)
