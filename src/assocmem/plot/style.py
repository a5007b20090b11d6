"""What every plot shares: series that differ without colour, literal labels, and saving."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from assocmem.files.writing import atomic_binary_output

# The colours are Okabe and Ito's. The three lengths are coprime, so 385 series all differ.
_COLOURS = ("#000000", "#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "h")
_DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)))


def series_style(index: int) -> dict[str, Any]:
    """Return the colour, marker and dashes of series number `index`, as keywords for `Axes.plot`."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "markerfacecolor": "none",
    }


def literal(text: object) -> str:
    """Return a label that Matplotlib shows as written.

    It would read text between dollar signs as a formula, and leave out of the legend a label that
    starts with an underscore.
    """
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")


def new_axes(*, width: float = 7.0) -> Axes:
    """Return the axes of a new figure, `width` inches wide. No window opens, and pyplot does not know it."""
    axes = Figure(figsize=(width, 4.4), layout="constrained").add_subplot()
    axes.grid(color="0.9")
    axes.set_axisbelow(True)
    return axes


def image_format(path: str | PathLike[str]) -> str:
    """Return the format that the ending of `path` names, so that a bad name is refused before long work."""
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"{path}: expected the name of an image, such as one ending in .png, .svg or .pdf")
    if not Path(path).parent.is_dir():
        raise ValueError(f"{path}: there is no folder {Path(path).parent}")
    return ending


def save(drawing: Axes | Figure, path: str | PathLike[str], *, dpi: int = 120) -> None:
    """Write a figure, or the figure of some axes, to `path`. The file appears whole or not at all.

    Parameters
    ----------
    drawing : matplotlib.axes.Axes or matplotlib.figure.Figure
    path : str or path
        Its ending picks the format: .png, .svg, .pdf, or another that Matplotlib writes.
    dpi : int
        Dots per inch.

    Examples
    --------
    >>> import assocmem as am
    >>> counts = am.simulate(am.Sweep(am.Hamming(), am.noise.Omit(8), n_features=32, n_patterns=50), 100)
    >>> am.plot.save(am.plot.error_rates(counts), "rates.svg")
    """
    figure, ending = drawing.get_figure(root=True), image_format(path)
    assert figure is not None
    with atomic_binary_output(path) as file:
        figure.savefig(file, format=ending, dpi=dpi)
