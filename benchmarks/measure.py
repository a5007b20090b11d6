"""How a benchmark times its work and reports it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Row:
    """One line of the report. `check` says how the answers compared."""

    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    check: str = ""


def best_time(work: Callable[[], Answer], *, repeats: int = 3) -> tuple[float, Answer]:
    """Return the least wall time in seconds of `repeats` calls after one to warm up, and the answer."""
    answer = work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def duration(seconds: float) -> str:
    """Format a time with three significant digits."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def versus(work: str, seconds: float, peer: str, peer_seconds: float, check: str) -> Row:
    """Return the row that sets our time beside a peer's. A ratio above 1 means that we are faster."""
    ratio = peer_seconds / seconds
    shown = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}" if ratio >= 0.1 else f"{ratio:.1g}"
    return Row(work, duration(seconds), f"{peer}: {duration(peer_seconds)}", f"{shown}x", check)


def agreement(are_equal: bool, what: str) -> str:
    """Return the text for `Row.check`, or stop: the speed of a wrong answer means nothing."""
    if not are_equal:
        raise SystemExit(f"the {what} differ from the peer's")
    return f"same {what}"
