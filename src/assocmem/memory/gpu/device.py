"""One GPU: find it, keep patterns on it, and launch the kernels. PyTorch only holds the arrays."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from numpy.typing import NDArray

from assocmem.core.bits import Bits
from assocmem.errors import DeviceError
from assocmem.kernels import gpu_overlaps as kernels
from assocmem.memory.gpu.pieces import Numbers, Piece, padded, padded_words

# The first cards whose int8 tensor cores Triton uses: Ampere, such as the A100 and the RTX 30 series.
_LEAST_CAPABILITY = 8, 0
# Each of these takes at most one share of the memory that was free at the start: the unpacked piece, the
# arrays of the cues under way, and their candidates.
_SHARES, _WORKING_SHARES, _LARGEST_SHARE = 8, 4, 2**31
# With fewer cues, unpacking a piece would take longer than counting in its packed rows.
_LEAST_CUES_FOR_PRODUCT = 32

# Block sizes, by the constants that the kernels name. At the least width two programs share a multiprocessor,
# so that one takes maxima while the other multiplies.
_UNPACKING = {"WORDS": 256}
_NARROW_PRODUCT = {"CUES": 64, "num_warps": 4, "num_stages": 2}
_WIDE_PRODUCT = {"CUES": kernels.CUE_PADDING, "num_warps": 8, "num_stages": 3}
_LISTING = {"TILES": 128}
# The cues that a program of the narrow product takes, which repay the loading of its tile.
_CUES_PER_NARROW_PROGRAM = 1024
# A copy of this many candidates takes little longer than one of none, so they come with their count.
_PLACES_IN_FIRST_COPY = 256

# Launches return at once, so threads lose little by taking turns. The interpreter needs that.
_LAUNCHING = threading.Lock()


@dataclass(eq=False)
class _Resident:
    """What a GPU holds of a piece."""

    words: torch.Tensor
    classes: torch.Tensor
    groups: dict[int, tuple[torch.Tensor, Numbers]] = field(default_factory=dict)


class Device:
    """An NVIDIA GPU or, if its place is the CPU, Triton's interpreter."""

    def __init__(self, name: str, place: torch.device) -> None:
        self.name, self._place, self._is_card = name, place, place.type == "cuda"
        self.share = min(_LARGEST_SHARE, self.free_bytes() // _SHARES)
        self.checked_widths: set[int] = set()
        self._residents: WeakKeyDictionary[Piece, _Resident] = WeakKeyDictionary()

    def free_bytes(self) -> int:
        if not self._is_card:
            return _SHARES * _LARGEST_SHARE
        cached = torch.cuda.memory_reserved(self._place) - torch.cuda.memory_allocated(self._place)
        return int(torch.cuda.mem_get_info(self._place)[0] + cached)

    def has_room(self) -> bool:
        """Say whether there is still room to work, so that what the GPU holds may stay."""
        return self.free_bytes() >= _WORKING_SHARES * self.share

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise MemoryError(
                f"the GPU {self.name} has run out of memory, probably to another program or another part of "
                "this one; free some of it, or use the CPU"
            ) from None

    def load(self, piece: Piece) -> _Resident:
        """Return a piece on this GPU. It stays there while it lives, if that leaves room to work."""
        if (resident := self._residents.get(piece)) is None:
            resident = _Resident(self.send(piece.words()), self.send(piece.classes))
            if self.has_room():
                self._residents[piece] = resident
        return resident

    def send(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array).to(self._place)

    def enqueue(self, array: NDArray[Any]) -> torch.Tensor:
        """Send an array without waiting. Only this thread may use it, and keeps it until its next read."""
        return torch.from_numpy(array).to(self._place, non_blocking=True)

    def empty(self, *shape: int) -> torch.Tensor:
        return torch.empty(shape, dtype=torch.int32, device=self._place)

    def zeros(self, *shape: int) -> torch.Tensor:
        return torch.zeros(shape, dtype=torch.int32, device=self._place)

    def launch(self, kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: int) -> None:
        # Triton uses the thread's current GPU. It warns unless it is told how to round floats, used or not.
        with _LAUNCHING, torch.cuda.device(self._place.index) if self._is_card else nullcontext():
            kernel[grid](*arguments, **constants, enable_fp_fusion=False)

    def unpacked(self, words: torch.Tensor) -> torch.Tensor:
        """Return rows with a byte for each bit."""
        ones, grid = self.empty(len(words), 8 * words.shape[1]), (-(-words.numel() // _UNPACKING["WORDS"]),)
        self.launch(kernels.unpack_words, grid, words, ones, words.numel(), **_UNPACKING)
        return ones.view(torch.int8)


class PieceScan:
    """A piece on a GPU, ready for the cues of one query. Threads may put chunks of those to it."""

    def __init__(self, device: Device, piece: Piece, n_cues: int, n_groups: int) -> None:
        self._device, self.piece, self._resident = device, piece, device.load(piece)
        if n_groups not in self._resident.groups:
            tile_groups, group_classes = piece.groups(n_groups)
            self._resident.groups[n_groups] = device.send(tile_groups), group_classes
        self._tile_groups, self.group_classes = self._resident.groups[n_groups]
        self._ones = None
        if n_cues >= _LEAST_CUES_FOR_PRODUCT:
            self._ones = device.unpacked(self._resident.words)
            # A read waits for the unpacking. The caller may have chosen a stream that other threads lack.
            self._ones[0, 0].item()

    @property
    def bytes_per_cue(self) -> int:
        """What a cue takes on the GPU, before it has any candidates."""
        piece = self.piece
        n_numbers = piece.n_tiles + len(self.group_classes) + len(piece.class_weights)
        return 4 * n_numbers + piece.width + piece.width // 8

    def candidates(
        self, cues: Bits, least_overlaps: Callable[[Numbers], Numbers], most_hits: int, n_places: int
    ) -> tuple[Numbers | None, Numbers]:
        """Return rows of (cue, position, overlap) in any order, and each cue's number of them.

        `least_overlaps` turns the greatest overlaps by group and cue into the least useful by cue and class.
        A cue with more than `most_hits` gets only some. If the rows are more than `n_places`, they are None.
        """
        device, piece, n_cues = self._device, self.piece, len(cues)
        n_padded = n_cues if self._ones is None else padded(n_cues, kernels.CUE_PADDING)
        cue_words = padded_words(cues, n_padded, piece.width)
        words, tile_maxima = device.enqueue(cue_words), device.empty(piece.n_tiles, n_cues)
        group_maxima = device.zeros(len(self.group_classes), n_cues)
        self._find_maxima(words, n_cues, tile_maxima, group_maxima)
        found = device.zeros(n_cues + 1 + 3 * n_places)
        least = least_overlaps(group_maxima.cpu().numpy())
        device.launch(
            kernels.list_candidates,
            (n_cues, -(-piece.n_tiles // _LISTING["TILES"])),
            *(self._resident.words, self._resident.classes, words, tile_maxima, device.enqueue(least), found),
            *(len(piece.rows), len(piece.class_weights), int(most_hits), int(n_places)),
            WIDTH=piece.width,
            **_LISTING,
        )
        copied = found[: n_cues + 1 + 3 * _PLACES_IN_FIRST_COPY].cpu().numpy()
        counts, n_listed = copied[:n_cues], int(copied[n_cues])
        if n_listed > n_places:
            return None, counts
        places = slice(n_cues + 1, n_cues + 1 + 3 * n_listed)
        listed = copied[places] if n_listed <= _PLACES_IN_FIRST_COPY else found[places].cpu().numpy()
        return listed.reshape(-1, 3), counts

    def _find_maxima(self, words: torch.Tensor, n_cues: int, *maxima: torch.Tensor) -> None:
        device, width = self._device, self.piece.width
        if self._ones is None:
            kernel, patterns, blocks, per_program = kernels.maxima_by_counting, self._resident.words, {}, 1
        else:
            kernel, patterns, words = kernels.maxima_by_product, self._ones, device.unpacked(words)
            blocks = _NARROW_PRODUCT if width == kernels.STEP_BITS else _WIDE_PRODUCT
            per_program = _CUES_PER_NARROW_PROGRAM if blocks is _NARROW_PRODUCT else blocks["CUES"]
        grid = -(-n_cues // per_program), self.piece.n_tiles
        device.launch(
            kernel, grid, patterns, self._tile_groups, words, *maxima, n_cues, WIDTH=width, **blocks
        )


def open_device(number: int | None) -> Device:
    """Return a GPU by its number, or PyTorch's current one."""
    try:
        if number is None:
            number = torch.cuda.current_device() if torch.cuda.is_available() else 0
        return _opened(number, os.getpid())
    except DeviceError:
        raise
    except RuntimeError as error:  # It is full or reserved for another program, or this process is a fork.
        name = "cuda" if number is None else f"cuda:{number}"
        raise DeviceError(f"the GPU {name} cannot be opened: {str(error).splitlines()[0]}") from error


@cache
def _opened(number: int, process: int) -> Device:
    """The process is a part of the cache's key, because a fork cannot use what its parent opened."""
    if kernels.IS_INTERPRETED:
        return Device(f"cuda:{number}", torch.device("cpu"))
    _check_card(number)
    return Device(f"cuda:{number}", torch.device("cuda", number))


def _check_card(number: int) -> None:
    if torch.version.cuda is None:
        raise DeviceError(
            f"no NVIDIA GPU can be used, because this PyTorch ({torch.__version__}) was built without CUDA"
        )
    if not torch.cuda.is_available():
        raise DeviceError(
            "no NVIDIA GPU was found; check that nvidia-smi lists one, and CUDA_VISIBLE_DEVICES"
        )
    if number >= (n_cards := torch.cuda.device_count()):
        raise DeviceError(f"there is no GPU cuda:{number}; the last is cuda:{n_cards - 1}")
    if (capability := torch.cuda.get_device_capability(number)) < _LEAST_CAPABILITY:
        raise DeviceError(
            f"the GPU cuda:{number} ({torch.cuda.get_device_name(number)}) has compute capability "
            f"{capability[0]}.{capability[1]}, and {_LEAST_CAPABILITY[0]}.0 or more is needed; use the CPU"
        )
