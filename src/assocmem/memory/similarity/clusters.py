"""Cluster a memory's patterns by their neighbours, without ever holding all the pairs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from assocmem.core.bits import starts_of
from assocmem.core.dataframes import to_frame
from assocmem.core.messages import counted
from assocmem.core.names import IdArray
from assocmem.core.rules import Hamming, Jaccard, Tversky
from assocmem.inputs.repeats import row_hashes
from assocmem.memory.backend import Counts
from assocmem.memory.pairs import chunks_of_lists
from assocmem.memory.similarity.neighbors import PAIRS_PER_STEP, SelfSearch

if TYPE_CHECKING:
    import pandas
    import polars

Method = Literal["butina", "connected"]
Progress = Callable[[int], None]

_UNASSIGNED = -1
# Candidates for centres that are searched together. Those that an earlier one takes are searched in vain.
_CANDIDATES_PER_STEP = 1024
# Copies are set aside if they make more pairs than this for each pattern. Fewer would not repay it.
_MOST_COPIES_SEARCHED = 8


@dataclass(frozen=True, eq=False, repr=False)
class Clusters:
    """A cluster for each pattern. It also serves as the sequence of `labels`.

    Attributes
    ----------
    ids, labels : arrays of shape (n_patterns,)
        Each pattern's id, in order of insertion, and the number of its cluster.
    centres, sizes : arrays of shape (n_clusters,)
        The id of each cluster's centre, and its number of patterns.

    Examples
    --------
    >>> clusters = am.Memory({"a": "11100", "b": "11110", "c": "00001"}).clusters(0.7)
    >>> clusters.labels.tolist(), clusters.centres.tolist(), clusters.sizes.tolist()
    ([0, 0, 1], ['b', 'c'], [2, 1])
    """

    ids: IdArray
    labels: Counts
    centres: IdArray

    @cached_property
    def sizes(self) -> Counts:
        """The number of patterns in each cluster."""
        return np.bincount(self.labels, minlength=len(self.centres))

    def to_columns(self) -> dict[str, NDArray[np.generic]]:
        """Return a row for each pattern.

        Returns
        -------
        dict of arrays
            id, cluster, and that cluster's centre and size.

        Examples
        --------
        >>> am.Memory(["1110", "1111"]).clusters(0.7).to_columns()["size"].tolist()
        [2, 2]
        """
        labels = self.labels
        return {"id": self.ids, "cluster": labels, "centre": self.centres[labels], "size": self.sizes[labels]}

    def to_frame(self) -> pandas.DataFrame | polars.DataFrame:
        """Return `to_columns` as a frame.

        Returns
        -------
        DataFrame
            Of pandas or, where only Polars is installed, of Polars.

        Examples
        --------
        >>> am.Memory({"a": "1110", "b": "1111"}).clusters(0.7).to_frame()
          id  cluster centre  size
        0  a        0      b     2
        1  b        0      b     2
        """
        return to_frame(self.to_columns())

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[int]:
        return map(int, self.labels)

    def __getitem__(self, positions: Any) -> Any:
        return self.labels[positions]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.labels, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<Clusters: {self}>"

    def __str__(self) -> str:
        n_single, largest = np.count_nonzero(self.sizes == 1), self.sizes.max(initial=0)
        return (
            f"{counted(len(self), 'pattern')} in {counted(len(self.centres), 'cluster')}, "
            f"{n_single:,} of them alone and {largest:,} in the largest"
        )


def find_clusters(search: SelfSearch, method: Method, progress: Progress | None) -> Clusters:
    if method not in ("butina", "connected"):
        raise ValueError(f'method must be "butina" or "connected", got {method!r}')
    all_rows = search.contents.kept_rows() if search.among is None else search.among
    distinct, kinds, n_copies = np.unique(
        _last_copies(search, all_rows), return_inverse=True, return_counts=True
    )
    rows = all_rows[distinct]
    if len(rows) < len(all_rows):
        search = replace(search, among=rows)
    degrees, components = np.zeros(len(rows), np.int64), np.arange(len(rows))
    place_of_row = np.zeros(search.contents.first_rows[-1], np.int64)
    place_of_row[rows] = np.arange(len(rows))
    for chosen, matches in search.steps(rows):
        others = place_of_row[matches.rows]
        degrees[chosen] = np.diff(starts_of(n_copies[others])[matches.starts]) + n_copies[chosen] - 1
        if method == "connected":
            components = _joined(components, chosen.start + matches.cue_numbers(), others)
        if progress is not None:
            progress(int(n_copies[chosen].sum()))
    # Of patterns with equally many neighbours the last stored comes first, as in RDKit.
    order = np.argsort(degrees, kind="stable")[::-1]
    labels, centres = (
        _butina(search, rows, degrees, order) if method == "butina" else _by_size(components, n_copies, order)
    )
    ids = search.contents.ids_at(all_rows)
    return Clusters(ids, labels[kinds], ids[distinct[centres]])


def _last_copies(search: SelfSearch, rows: Counts) -> Counts:
    """Return, for each pattern, the place among `rows` of the one that is searched on its behalf.

    Copies share their neighbours, and so their cluster. Their pairs grow as the square of their number.
    """
    contents, own = search.contents, np.arange(len(rows))
    # Only under these rules is a pattern sure to be a neighbour of its copy.
    if type(search.rule) not in (Jaccard, Tversky, Hamming) or not len(rows):
        return own
    chunks = list(chunks_of_lists(contents.weights_at(rows)))
    hashes = np.concatenate([row_hashes(contents.bits_at(rows[chunk]), None) for chunk in chunks])
    _, from_end, kinds, counts = np.unique(hashes[::-1], True, True, True)
    if counts @ (counts - 1) <= _MOST_COPIES_SEARCHED * len(rows):
        return own
    lasts = len(rows) - 1 - from_end[kinds[::-1]]
    for chunk in chunks:  # different patterns may share a hash
        ours, theirs = (contents.bits_at(each).to_sparse() for each in (rows[chunk], rows[lasts[chunk]]))
        if not (np.array_equal(ours.starts, theirs.starts) and np.array_equal(ours.indices, theirs.indices)):
            return own
    return lasts


def _butina(search: SelfSearch, rows: Counts, degrees: Counts, order: Counts) -> tuple[Counts, Counts]:
    """In order, each pattern that is in no cluster yet starts one, with its neighbours that are in none."""
    labels = np.full(len(rows), _UNASSIGNED)
    centres: list[int] = []
    candidates = order[degrees[order] > 0]
    while len(candidates):
        n_fitting = degrees[candidates[:_CANDIDATES_PER_STEP]].cumsum().searchsorted(PAIRS_PER_STEP)
        step, candidates = np.split(candidates, [max(1, int(n_fitting))])
        matches = search.all_others(rows[step])
        assert matches.starts is not None
        for centre, members in zip(
            step.tolist(), np.split(rows.searchsorted(matches.rows), matches.starts[1:-1]), strict=True
        ):
            if labels[centre] == _UNASSIGNED:
                labels[members[labels[members] == _UNASSIGNED]] = labels[centre] = len(centres)
                centres.append(centre)
        candidates = candidates[labels[candidates] == _UNASSIGNED]
    alone = order[labels[order] == _UNASSIGNED]
    labels[alone] = len(centres) + np.arange(len(alone))
    return labels, np.append(np.array(centres, np.int64), alone)


def _joined(components: Counts, left: Counts, right: Counts) -> Counts:
    """Return each pattern's component, once the patterns `left[i]` and `right[i]` share one."""
    from scipy.sparse import coo_array  # SciPy takes a quarter of a second to import
    from scipy.sparse.csgraph import connected_components

    links: Any = coo_array(
        (np.ones(len(left)), (components[left], components[right])), shape=(len(components),) * 2
    )
    return connected_components(links.tocsr(), directed=False)[1][components].astype(np.int64)


def _by_size(components: Counts, n_copies: Counts, order: Counts) -> tuple[Counts, Counts]:
    """Number the components from the largest. The centre of each is its first pattern in `order`."""
    names, firsts = np.unique(components[order], return_index=True)
    ranking = np.lexsort((firsts, -np.bincount(components, n_copies)[names]))
    return np.argsort(ranking)[names.searchsorted(components)], order[firsts[ranking]]
