"""Plots of an evaluation: accuracy against coverage, and calibration."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from assocmem.plot.style import literal, new_axes, series_style

if TYPE_CHECKING:
    from assocmem.fitting.evaluation import Evaluation

# Enough for a smooth curve, and few enough to keep an SVG small.
_N_POINTS = 40
# The usual bins of a reliability diagram.
_N_BINS = 10
# A share of fewer answers than this is mostly noise.
_LEAST_ANSWERS = 10


def coverage(evaluation: Evaluation, *, axes: Axes | None = None) -> Axes:
    """Draw, for each rule, how many of its surest answers are right, against the share of cues answered.

    Parameters
    ----------
    evaluation : Evaluation
        From `assocmem.evaluate`.
    axes : matplotlib.axes.Axes, optional
        The default is a new figure, which `save` writes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import assocmem as am
    >>> memory = am.Memory({"flu": {"fever", "cough"}, "gout": {"swelling", "heat"}})
    >>> scores = am.evaluate(memory, [{"fever"}, {"heat"}] * 10, ["flu", "gout"] * 10)
    >>> am.plot.coverage(scores).get_xlabel()
    'Cues answered, the surest first'
    """
    axes = axes or new_axes()
    for index, score in enumerate(evaluation.scores):
        answered = np.flatnonzero(score.is_answered)
        order = answered[np.argsort(-score.confidence[answered], kind="stable")]
        # Answers that are equally sure can only be accepted together.
        ends = np.flatnonzero(np.diff(score.confidence[order], append=-np.inf)) + 1
        n_points = _N_POINTS if len(order) else 0
        wanted = np.linspace(min(_LEAST_ANSWERS, len(order)), len(order), n_points)
        counts = np.unique(ends[np.searchsorted(ends, wanted)])
        right = np.cumsum(score.ranks[order] == 1)[counts - 1] / counts
        last = slice(-1, None)
        axes.plot(
            counts / len(score.ranks), right, label=literal(score.rule), markevery=last, **series_style(index)
        )
    return _finish(axes, "Cues answered, the surest first", "Answers that are right")


def calibration(evaluation: Evaluation, *, axes: Axes | None = None) -> Axes:
    """Draw how often answers are right against their confidence. An honest rule follows the diagonal.

    Parameters
    ----------
    evaluation : Evaluation
        From `assocmem.evaluate`.
    axes : matplotlib.axes.Axes, optional
        The default is a new figure, which `save` writes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import assocmem as am
    >>> memory = am.Memory({"flu": {"fever", "cough"}, "gout": {"swelling", "heat"}})
    >>> scores = am.evaluate(memory, [{"fever"}, {"heat"}] * 10, ["flu", "gout"] * 10)
    >>> am.plot.calibration(scores).get_xlabel()
    'Confidence'
    """
    axes = axes or new_axes()
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for index, score in enumerate(evaluation.scores):
        if score.has_confidence:
            confidence, is_right = score.confidence[score.is_answered], score.ranks[score.is_answered] == 1
            bins = np.minimum(confidence * _N_BINS, _N_BINS - 1).astype(int)
            sizes = np.bincount(bins)
            shown = sizes >= _LEAST_ANSWERS
            means = (np.bincount(bins, values)[shown] / sizes[shown] for values in (confidence, is_right))
            axes.plot(*means, label=literal(score.rule), **series_style(index))
    return _finish(axes, "Confidence", "Answers that are right")


def evaluation(evaluation: Evaluation) -> Figure:
    """Return a figure with `coverage` beside `calibration`.

    Parameters
    ----------
    evaluation : Evaluation
        From `assocmem.evaluate`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import assocmem as am
    >>> memory = am.Memory({"flu": {"fever", "cough"}, "gout": {"swelling", "heat"}})
    >>> scores = am.evaluate(memory, [{"fever"}, {"heat"}] * 10, ["flu", "gout"] * 10)
    >>> am.plot.save(am.plot.evaluation(scores), "evaluation.png")
    """
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for draw, axes in zip((coverage, calibration), figure.subplots(1, 2), strict=True):
        axes.grid(color="0.9")
        draw(evaluation, axes=axes)
    return figure


def _finish(axes: Axes, x_label: str, y_label: str) -> Axes:
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1.02), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return axes
