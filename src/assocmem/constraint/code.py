"""Turn any message into a pattern and back, with sparse matrices on both sides."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft, sparse

from assocmem.constraint.decoders import Decoder
from assocmem.constraint.memory import ConstraintMemory
from assocmem.constraint.results import DecodedMessages, Reason
from assocmem.core.checks import check_count
from assocmem.core.integers import Integers, as_rows, refuse_where
from assocmem.core.repair_status import RepairStatus

# Decoding rounds the result of a floating-point transform. These keep its error far below one half.
_MAX_LEVELS = 2**31
_LEAST_SINGULAR_VALUE = 0.02
# At the default degree, the most edges that `expander` builds too.
_MAX_NODES = 4_000_000
# Random draws of the offsets. Only sizes near the least possible need more than a few.
_ATTEMPTS = 3000


class SparseCode:
    """A constraint memory together with a sparse generator G, so that messages can be stored in it.

    A and B are circulant 0/1 matrices with `degree` ones in a column. They commute, so H = [A | B] and
    G = [B; -A] give H G = 0, and H has no 4-cycles. A message u is stored as G u plus a fixed offset.

    The price is distance: each column of G is the difference of two patterns, which thus differ at only
    2 `degree` nodes. Errors on `degree` of those nodes can be ambiguous, and on more, silently wrong.

    Parameters
    ----------
    n_nodes : int
        The length of a pattern, an even number. A message has half as many symbols.
    levels : int
        Patterns take the values 0 to `levels` - 1.
    degree : int
        The constraints that each node is in.
    rng : int or Generator
        Draws the circulants.

    Attributes
    ----------
    G : scipy.sparse.csr_array, shape (n_nodes, n_symbols)
    memory : ConstraintMemory
    n_symbols : int
    alphabet : int
        Symbols take the values 0 to `alphabet` - 1. It is (levels - 1) // degree + 1.

    Examples
    --------
    >>> import numpy as np
    >>> code = SparseCode(600, levels=16)
    >>> code
    <SparseCode: 300 symbols from 0 to 3 (600 bits) in 600 nodes of 16 levels>
    >>> message = np.arange(300) % 4
    >>> bool((code.decode(code.encode(message)) == message).all())
    True
    """

    def __init__(
        self, n_nodes: int, *, levels: int = 16, degree: int = 5, rng: int | np.random.Generator = 0
    ) -> None:
        degree = check_count("degree", degree, least=2, most=30)
        self.n_nodes = check_count("n_nodes", n_nodes, least=4 * degree * (degree - 1) + 2, most=_MAX_NODES)
        self.levels = check_count("levels", levels, least=degree + 1, most=_MAX_LEVELS)
        if self.n_nodes % 2:
            raise ValueError(f"n_nodes must be even, got {self.n_nodes:,}")
        self.n_symbols = self.n_nodes // 2
        self.alphabet = (self.levels - 1) // degree + 1

        offsets = _choose_offsets(self.n_symbols, degree, np.random.default_rng(rng))
        A, B = (_circulant(self.n_symbols, block) for block in offsets)
        H = sparse.hstack([A, B], format="csr")
        self.G = sparse.vstack([B, -A], format="csr")
        self._offset = np.repeat([0, degree * (self.alphabet - 1)], self.n_symbols)
        self.memory = ConstraintMemory(H, H @ self._offset, bounds=(0, self.levels - 1), differences=self.G)
        a, b = _spectra(self.n_symbols, offsets)
        self._inverse = np.conj([b, -a]) / (abs(a) ** 2 + abs(b) ** 2)

    @property
    def bits(self) -> float:
        """The information in one message."""
        return self.n_symbols * math.log2(self.alphabet)

    def encode(self, messages: ArrayLike) -> Integers:
        """Return the pattern of each message.

        Parameters
        ----------
        messages : integer array, shape (n_messages, n_symbols) or (n_symbols,)
            Symbols from 0 to `alphabet` - 1.

        Returns
        -------
        int64 array, shape (n_messages, n_nodes) or (n_nodes,)
        """
        rows = as_rows("messages", messages, self.n_symbols, "symbols")
        is_outside = (rows < 0) | (rows >= self.alphabet)
        refuse_where("messages", rows, is_outside, f"symbols from 0 to {self.alphabet - 1:,}")
        patterns = self._patterns(rows)
        return patterns[0] if np.ndim(messages) == 1 and len(rows) else patterns

    def decode(self, patterns: ArrayLike) -> Integers:
        """Return the message of each pattern.

        Parameters
        ----------
        patterns : integer array, shape (n_patterns, n_nodes) or (n_nodes,)
            A row that `encode` cannot make is refused; `recall` takes noisy ones.

        Returns
        -------
        int64 array, shape (n_patterns, n_symbols) or (n_symbols,)
        """
        rows = as_rows("patterns", patterns, self.n_nodes, "nodes")
        messages, is_exact = self._nearest_messages(rows)
        if not is_exact.all():
            raise ValueError(
                f"row {is_exact.argmin()} of patterns is not the pattern of any message; code.recall takes "
                "noisy patterns"
            )
        return messages[0] if np.ndim(patterns) == 1 and len(rows) else messages

    def recall(
        self, cues: ArrayLike, *, decoder: Decoder | None = None, n_threads: int | None = None
    ) -> DecodedMessages:
        """Repair noisy patterns, and return their messages.

        Parameters
        ----------
        cues : integer array, shape (n_cues, n_nodes) or (n_nodes,)
        decoder : Decoder, optional
            As for `ConstraintMemory.recall`.
        n_threads : int, optional
            All cores by default.

        Returns
        -------
        DecodedMessages
            `messages`, of shape (n_cues, n_symbols), and a `status` and a `reason` for each.

        Examples
        --------
        >>> import numpy as np, assocmem as am
        >>> code, message = SparseCode(600), np.arange(300) % 4
        >>> out = code.recall(am.noise.Perturb(20).apply(code.encode(message), rng=0))
        >>> out, bool((out.messages == message).all())
        (<DecodedMessages: 1 repaired>, True)
        """
        decoded = self.memory.recall(cues, decoder=decoder, n_threads=n_threads)
        messages, is_exact = self._nearest_messages(decoded.patterns)
        messages[~is_exact] = -1
        status, reason = decoded.status.copy(), decoded.reason.copy()
        is_foreign = ~is_exact & ((status == RepairStatus.CLEAN) | (status == RepairStatus.REPAIRED))
        status[is_foreign], reason[is_foreign] = RepairStatus.FAILED, Reason.NO_MESSAGE
        return DecodedMessages(messages, status, reason)

    def __repr__(self) -> str:
        return (
            f"<SparseCode: {self.n_symbols:,} symbols from 0 to {self.alphabet - 1:,} "
            f"({self.bits:,.0f} bits) in {self.n_nodes:,} nodes of {self.levels:,} levels>"
        )

    def _nearest_messages(self, rows: Integers) -> tuple[Integers, NDArray[np.bool]]:
        """Return the least-squares messages, rounded, and whether each encodes to its row."""
        halves = fft.rfft((rows - self._offset).reshape(len(rows), 2, self.n_symbols))
        nearest = np.rint(fft.irfft((halves * self._inverse).sum(axis=1), self.n_symbols))
        messages: Integers = np.clip(nearest, 0, self.alphabet - 1).astype(np.int64)
        return messages, np.asarray((self._patterns(messages) == rows).all(axis=1))

    def _patterns(self, messages: Integers) -> Integers:
        return np.ascontiguousarray(messages @ self.G.T + self._offset)


def _choose_offsets(size: int, degree: int, generator: np.random.Generator) -> list[list[int]]:
    """Return the offsets of A and of B, such that no difference repeats and G is well conditioned."""
    for _ in range(_ATTEMPTS):
        used: set[int] = set()
        offsets = [_grow_block(size, degree, used, generator) for _ in range(2)]
        is_complete = all(len(block) == degree for block in offsets)
        if is_complete and np.linalg.norm(_spectra(size, offsets), axis=0).min() >= _LEAST_SINGULAR_VALUE:
            return offsets
    raise ValueError(
        f"found no code of {2 * size:,} nodes and degree {degree}; use more nodes or a lower degree"
    )


def _grow_block(size: int, degree: int, used: set[int], generator: np.random.Generator) -> list[int]:
    """Add random offsets whose differences are not yet `used`, until there are enough or none fits."""
    block: list[int] = []
    for offset in generator.choice(size, min(size, 1000), replace=False).tolist():
        differences = {sign * (offset - other) % size for other in block for sign in (1, -1)}
        if len(differences) == 2 * len(block) and used.isdisjoint(differences):
            used |= differences
            block.append(offset)
            if len(block) == degree:
                break
    return block


def _circulant(size: int, offsets: list[int]) -> sparse.csr_array:
    columns = np.repeat(np.arange(size), len(offsets))
    rows = (columns + np.tile(offsets, size)) % size
    return sparse.csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=(size, size))


def _spectra(size: int, offsets: list[list[int]]) -> NDArray[np.complex128]:
    return fft.rfft([np.bincount(block, minlength=size) for block in offsets])
