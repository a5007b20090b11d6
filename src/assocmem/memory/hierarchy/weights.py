"""What each term of a hierarchy says for each stored pattern, under `Prevalence`.

With M patterns, let f[d, s] be the frequency of the term s in the pattern d, L[d] their sum, n[s] the number
of patterns that list s, and G[d, t] the greatest f[d, s] over t and the terms below it. v[t] and b[t] are the
prevalences of f and of G: (sum over d + 1/2) / (M + 1). Four ratios compare a pattern with the average one:

    exact   = f[d, t] / v[t]
    closed  = G[d, t] / b[t]
    kin     = sum over a above t of w[a] G[d, a] / b[a]
    company = sum over s of f[d, s] / L[d] * (sum over other d' that list s of G[d', t] + 3 b[t])
                                           / ((n[s] + 2) b[t])
    W[t, d] = ln(1 + the sum of their square roots) - ln(1 + L[d] / (3 mean L)) / 2

w[a] follows b[a] ** -0.6, and sums to 1 over t and its ancestors. A cue's score is the sum over its terms of
W[t, d] / sqrt(R[t]), where R[t] is the sum over those terms t' of the cosine of G[:, t] and G[:, t']. So
terms that say nearly the same count less than independent ones.

All of W would take gigabytes for a medical ontology, so its rows are made when a cue needs them.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits, starts_of
from assocmem.core.terms import Terms
from assocmem.core.threads import Job
from assocmem.inputs.cues import Cues
from assocmem.kernels.hierarchy import (
    TERMS_AT_A_TIME,
    Covers,
    Floats,
    Listings,
    Ratios,
    find_covers,
    subtract_gains,
    sum_cosines,
    sum_roots,
)
from assocmem.memory.hierarchy.codec import HierarchyCodec
from assocmem.memory.stored.prepared import prepared_once
from assocmem.memory.stored.segments import Contents, Segment
from assocmem.memory.weighted.prevalence import statistics_of
from assocmem.memory.weighted.priors import smoothed_shares

# These three were chosen on published patients with rare diseases.
KIN_EXPONENT = -0.6
"""Below 0, so that a rare ancestor, which is a near one, counts for more than a common one."""
N_IMAGINED = 3
"""Average patterns that are counted among those that list a feature, so that a rare one misleads little."""
BACKGROUND = 3
"""A pattern of this many times the mean length pays ln 2 / 2 for each term, as it fits more by chance."""

# Pairs of a pattern and a term that it covers, which take 20 bytes each. All human diseases have 1.3 million.
MAX_COVERS = 2**28


@prepared_once
def weights_of(contents: Contents) -> "TermWeights":
    assert isinstance(contents.schema, HierarchyCodec)
    return TermWeights(contents, contents.schema.terms)


class TermWeights:
    """Terms go by their numbers in the hierarchy. Features that are not in it follow, without parents."""

    def __init__(self, contents: Contents, hierarchy: Terms) -> None:
        self._hierarchy, self._n_rows = hierarchy, contents.first_rows[-1]
        self.listings = listings = _listings_of(contents, hierarchy)
        self._covers = covers = _covers_of(listings)
        n_terms = len(covers.starts) - 1
        terms = np.repeat(np.arange(n_terms), np.diff(covers.starts))
        self._lengths = np.sqrt(np.bincount(terms, covers.greatest**2, n_terms))
        own, covered = (
            smoothed_shares(np.bincount(terms, frequencies, n_terms), contents.n_patterns)
            for frequencies in (covers.own, covers.greatest)
        )
        n_covering, n_listing = np.diff(covers.starts), np.bincount(terms, covers.own > 0, n_terms)
        is_root = np.diff(listings.parent_starts) == 0
        is_above_all = n_covering >= np.count_nonzero(np.diff(listings.starts))
        self._is_covered = n_covering > 0
        self._relates = self._is_covered & ~(is_root & is_above_all & (n_listing == 0))
        rows = np.repeat(np.arange(self._n_rows), np.diff(listings.starts))
        lengths = np.bincount(rows, listings.frequencies, self._n_rows)
        n_counted = np.bincount(listings.columns)[listings.columns] - 1 + N_IMAGINED
        shares = listings.frequencies / (np.where(lengths > 0, lengths, 1)[rows] * n_counted)
        row_shares = np.bincount(rows, shares, self._n_rows).astype(np.float64)
        self._ratios = Ratios(own, covered, covered**KIN_EXPONENT, shares, row_shares, float(N_IMAGINED))
        self._penalties = np.log1p(lengths / (BACKGROUND * statistics_of(contents).mean_length)) / 2

    def terms_of(self, cues: Cues, bits: Bits | None = None) -> SparseBits:
        """Return the present features of aligned cues, or their other `bits`, as terms.

        A feature that is neither in the hierarchy nor in a pattern is left out.
        """
        numbers, present = self._hierarchy.numbers, (cues.bits if bits is None else bits).to_sparse()
        unlisted = np.array([numbers.get(str(name), -1) for name in cues.new_names], np.int32)
        terms = np.concatenate([self.listings.term_of_column, unlisted])[present.indices]
        owners, shape = present.row_of_each_one(), (len(cues), len(self._lengths))
        return SparseBits.from_pairs(owners[terms >= 0], terms[terms >= 0], shape)[0]

    def with_ancestors(self, terms: Iterable[int]) -> set[int]:
        starts, parents = self.listings.parent_starts, self.listings.parents
        found, newest = set[int](), set(terms)
        while newest:
            found |= newest
            newest = {above for term in newest for above in parents[starts[term] : starts[term + 1]].tolist()}
            newest -= found
        return found

    def covered_rows(self, terms: Iterable[int]) -> NDArray[np.bool]:
        """Mark the rows that list any of these terms, or one below."""
        covers, is_covered = self._covers, np.zeros(self._n_rows, np.bool)
        for term in terms:
            is_covered[covers.rows[covers.starts[term] : covers.starts[term + 1]]] = True
        return is_covered

    def find_unrelated(self, cues: SparseBits) -> list[int]:
        """Return the cues that have nothing in common with any pattern, but perhaps the root of them all."""
        n_covered = np.bincount(cues.row_of_each_one(), self._is_covered[cues.indices], len(cues))
        doubted = np.flatnonzero(n_covered == 0).tolist()
        lines = (self.with_ancestors(cues.take(slice(cue, cue + 1)).indices.tolist()) for cue in doubted)
        return [cue for cue, line in zip(doubted, lines, strict=True) if not self._relates[list(line)].any()]

    def factors(self, cues: SparseBits) -> Floats:
        """Return 1 / sqrt(R) for each term of each cue."""
        sums = np.empty(len(cues.indices))
        sum_cosines(self._covers, self._lengths, self._n_rows, cues.starts, cues.indices, sums)
        return 1 / np.sqrt(sums)

    def fill_costs(self, cues: SparseBits, first_row: int, costs: Floats) -> Job:
        """Write minus each cue's score for some consecutive rows. Each distinct term is worked out once."""
        factors, owners, n_rows = self.factors(cues), cues.row_of_each_one(), costs.shape[1]
        penalties = self._penalties[first_row : first_row + n_rows]
        np.outer(np.bincount(owners, factors, len(cues)), penalties, out=costs)
        order = np.argsort(cues.indices, kind="stable")
        distinct, n_uses = np.unique(cues.indices, return_counts=True)
        starts, owners, factors = starts_of(n_uses), owners[order], factors[order]
        lines = np.empty((min(len(distinct), TERMS_AT_A_TIME), n_rows))
        for first in range(0, len(distinct), TERMS_AT_A_TIME):
            terms = distinct[first : first + TERMS_AT_A_TIME]
            gains = lines[: len(terms)]
            sum_roots(self.listings, self._covers, self._ratios, terms, first_row, gains)
            # NumPy's logarithm works on whole vectors, and Numba's on one number at a time.
            subtract_gains(np.log(gains, out=gains), starts[first:], owners, factors, costs)
            yield


def _listings_of(contents: Contents, hierarchy: Terms) -> Listings:
    parent_starts, parents = hierarchy.links
    names = map(str, contents.vocabulary.names)
    term_of_column = np.array([hierarchy.numbers.get(name, -1) for name in names], np.int32)
    n_strays = int(np.count_nonzero(term_of_column < 0))
    term_of_column[term_of_column < 0] = len(hierarchy) + np.arange(n_strays)
    parent_starts = np.pad(parent_starts, (0, n_strays), mode="edge")

    weights, columns, frequencies = np.zeros(contents.first_rows[-1], np.int64), np.empty(0, np.int32), None
    if contents.segments:
        block = Segment.from_segments(contents.segments, len(term_of_column)).block
        weights[contents.kept_rows()] = block.bits.weights()
        columns, frequencies = block.bits.to_sparse().indices.copy(), block.frequencies
    blank = statistics_of(contents).blank_frequency
    filled = np.full(len(columns), blank) if frequencies is None else np.nan_to_num(frequencies, nan=blank)
    return Listings(parent_starts, parents, starts_of(weights), columns, filled, term_of_column)


def _covers_of(listings: Listings) -> Covers:
    counts = np.zeros(len(listings.parent_starts) - 1, np.int64)
    find_covers(listings, counts, np.empty(0, np.int32), np.empty(0), np.empty(0))
    if (n_covers := int(counts.sum())) > MAX_COVERS:
        raise ValueError(
            f"with their ancestors, the stored patterns have {n_covers:,} terms; the limit is {MAX_COVERS:,}"
        )
    covers = Covers(starts_of(counts), np.empty(n_covers, np.int32), np.empty(n_covers), np.empty(n_covers))
    find_covers(listings, covers.starts[:-1].copy(), *covers[1:])
    return covers
