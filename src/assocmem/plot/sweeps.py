"""Error rates of a sweep, with their intervals and the exact curves."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from assocmem.plot.style import literal, new_axes, series_style
from assocmem.simulation.counts import Counts, Point, Setup

_AXIS_LABELS = {
    "n_patterns": "patterns stored",
    "n_features": "features",
    "count": "features changed",
    "omission": "rate of omission",
    "commission": "rate of commission",
    "omission=commission": "share of bits flipped",
}
_ARGUMENT = re.compile(r"(\w+)=(\d[\d.e-]*)")
# One value for each group: (0.1, 0.6) in a noise, and [0.1]*8+[0.6]*8 in a rule.
_GROUPED = re.compile(r"(count|omission|commission)=(\([^()]*\)|\[[^,()]*\]\*\d+)")
_GROUP_VALUE = re.compile(r"(?<=[(\[ ])\d[\d.e-]*")
_CURVE_POINTS = 60
_LEGEND_WIDTH = 50  # characters
# Sizes that span this factor or more would crowd at the left end of a linear axis.
_LOG_AXIS_SPAN = 20
_ARROW_BELOW = [(0, -0.2), (0, -1), (-0.2, -0.7), (0, -1), (0.2, -0.7), (0, -1)]

Curve = tuple[Sequence[float], Sequence[float]]


def error_rates(
    counts: Iterable[Point], *, x: str | None = None, exact: bool = True, axes: Axes | None = None
) -> Axes:
    """Draw each error rate with its 95% interval, on a log scale, and the exact curve where there is one.

    A point without errors is drawn as an arrow down from the top of its interval.

    Parameters
    ----------
    counts : Counts
        From `assocmem.simulate` or `Counts.read`.
    x : str or None
        "n_patterns", "n_features", or an argument of the noise such as "count" or "omission". The default is
        the first of these that varies.
    exact : bool
        Whether to work out and draw the exact curves, which can take seconds.
    axes : Axes or None
        The default is a new figure; `assocmem.plot.save` writes it.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import assocmem as am
    >>> sweep = am.Sweep(am.Hamming(), am.noise.Omit(8), n_features=32, n_patterns=[10, 100])
    >>> am.plot.error_rates(am.simulate(sweep, 100)).get_xlabel()
    'patterns stored'
    """
    points = list(counts)
    if not points:
        raise ValueError("there are no counts to plot")
    axis = _choose_axis([point.setup for point in points], x)
    axes = axes or new_axes(width=8)
    series: dict[tuple[str, ...], list[Point]] = {}
    for point in points:
        series.setdefault(axis.rest_of(point.setup), []).append(point)
    is_shared = [len(set(values)) == 1 for values in zip(*series, strict=True)]

    handles = []
    for number, (parts, members) in enumerate(series.items()):
        members.sort(key=lambda point: axis.value_of(point.setup))
        style = _draw_series(axes, axis, members, _exact_curve(axis, members) if exact else None, number)
        own = [part for part, shared in zip(parts[1:], is_shared[1:], strict=True) if part and not shared]
        label = textwrap.fill(", ".join([parts[0], *own]), _LEGEND_WIDTH)
        handles.append(Line2D([], [], label="\n".join(map(literal, label.splitlines())), **style))
    shared_parts = [part for part, shared in zip(parts[1:], is_shared[1:], strict=True) if part and shared]
    axes.set_title(literal(", ".join(shared_parts)), fontsize="medium", wrap=True)
    _finish(axes, axis, points, handles)
    return axes


@dataclass(frozen=True)
class _Axis:
    """The quantity along x. Two arguments that are always equal move as one."""

    names: tuple[str, ...]

    def value_of(self, setup: Setup) -> float:
        return _numbers_of(setup)[self.names[0]]

    def rest_of(self, setup: Setup) -> tuple[str, ...]:
        """Describe all of a setup but its place on this axis."""
        numbers = _numbers_of(setup)

        def without(found: re.Match[str]) -> str:
            return "" if found[1] in self.names and float(found[2]) == numbers[found[1]] else found[0]

        memory, noise = (
            _tidy(_ARGUMENT.sub(without, _by_group(text))) for text in (setup.memory, setup.noise)
        )
        return (
            memory,
            noise,
            setup.patterns,
            "" if "n_features" in self.names else f"{setup.n_features:,} features",
            "" if "n_patterns" in self.names or not setup.n_patterns else f"{setup.n_patterns:,} patterns",
            f"up to {setup.max_wrong:,} wrong" if setup.max_wrong else "",
        )


def _by_group(call: str) -> str:
    """Make an argument of each group's value, such as omission_2=0.6, so that it can be the axis."""

    def apart(found: re.Match[str]) -> str:
        values = enumerate(_GROUP_VALUE.findall(found[2]), 1)
        return ", ".join(f"{found[1]}_{group}={value}" for group, value in values)

    return _GROUPED.sub(apart, call)


def _tidy(call: str) -> str:
    return re.sub(r"(?<=\()(, )+|(, )+(?=\))|, (?=, )", "", call).removesuffix("()")


def _numbers_of(setup: Setup) -> dict[str, float]:
    sizes = {"n_patterns": setup.n_patterns, "n_features": setup.n_features}
    arguments = {name: float(value) for name, value in _ARGUMENT.findall(_by_group(setup.noise))}
    return {name: size for name, size in sizes.items() if size is not None} | arguments


def _split_group(name: str) -> tuple[str, str]:
    """Split "omission_2" into "omission" and "_2"."""
    bare = name.rstrip("_0123456789")
    return bare, name.removeprefix(bare)


def _choose_axis(setups: Sequence[Setup], wanted: str | None) -> _Axis:
    numbers = [_numbers_of(setup) for setup in setups]
    columns = {
        name: [each[name] for each in numbers] for name in numbers[0] if all(name in each for each in numbers)
    }
    name = wanted or max(columns, key=lambda name: len(set(columns[name])) > 1)
    if name not in columns:
        raise ValueError(f"x must be one of {', '.join(columns)}; got {name!r}")
    group = _split_group(name)[1]
    rates = f"omission{group}", f"commission{group}"
    return _Axis(rates if name in rates and columns.get(rates[0]) == columns.get(rates[1]) else (name,))


def _draw_series(
    axes: Axes, axis: _Axis, points: list[Point], curve: Curve | None, number: int
) -> dict[str, Any]:
    """Draw one series, and return the style of its entry in the legend."""
    style: dict[str, Any] = series_style(number) | {"linewidth": 0.7 if curve is None else 2}
    line = {name: style[name] for name in ("color", "linestyle", "linewidth")}
    marker = {name: style[name] for name in ("color", "marker", "markerfacecolor")}
    xs = np.array([axis.value_of(point.setup) for point in points])
    rates, lows, highs = np.array([(point.error_rate, *point.interval) for point in points]).T
    seen = rates > 0
    axes.vlines(xs[seen], lows[seen], highs[seen], colors=style["color"], linewidth=1)
    axes.plot(xs[seen], rates[seen], linestyle="none", **marker)
    axes.plot(xs[~seen], highs[~seen], linestyle="none", markersize=4, **marker)
    axes.plot(
        xs[~seen], highs[~seen], linestyle="none", markersize=22, marker=_ARROW_BELOW, color=style["color"]
    )
    if curve is None:
        axes.plot(xs[seen], rates[seen], **line)
    else:
        axes.plot(*curve, gid="exact", **line)
    return style


def _exact_curve(axis: _Axis, points: list[Point]) -> Curve | None:
    xs = [axis.value_of(point.setup) for point in points]
    experiment = next((point.experiment for point in points if point.experiment), None)
    if experiment is not None and axis.names == ("n_patterns",) and len(points) > 1:
        sizes = sorted({*map(int, xs), *map(round, np.geomspace(xs[0], xs[-1], _CURVE_POINTS).tolist())})
        errors = experiment.exact_errors(sizes)
        return None if errors is None else (sizes, errors)
    exact = [point.exact for point in Counts(points).with_exact() if point.exact is not None]
    return (xs, exact) if len(exact) == len(points) else None


def _finish(axes: Axes, axis: _Axis, points: list[Point], handles: list[Line2D]) -> None:
    xs = [axis.value_of(point.setup) for point in points]
    if min(xs) > 0 and max(xs) >= _LOG_AXIS_SPAN * min(xs) and axis.names[0].startswith("n_"):
        axes.set_xscale("log")
    axes.set_yscale("log")
    lowest = min(point.error_rate or point.interval[1] for point in points)
    axes.set_ylim(lowest / 4, 1.4)
    names, groups = zip(*map(_split_group, axis.names), strict=True)
    name = "=".join(names)
    axes.set_xlabel(_AXIS_LABELS.get(name, literal(name)) + groups[0].replace("_", " in group "))
    axes.set_ylabel("error rate, with 95% interval")
    if any(line.get_gid() == "exact" for line in axes.lines):
        handles.append(Line2D([], [], color="0.5", linewidth=2, label="thick line: exact"))
    if any(point.n_errors == 0 for point in points):
        handles.append(
            Line2D([], [], label="no error seen", marker="$↓$", markersize=9, color="0.3", linestyle="none")
        )
    axes.legend(
        handles=handles,
        fontsize="small",
        handlelength=3,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
