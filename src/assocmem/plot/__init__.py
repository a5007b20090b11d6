"""Plots, drawn with Matplotlib on the axes that the caller gives."""

from importlib.util import find_spec

from assocmem.errors import missing_extra

if find_spec("matplotlib") is None:
    raise missing_extra("plot", "plotting")

from assocmem.plot.evaluations import calibration, coverage, evaluation
from assocmem.plot.style import save
from assocmem.plot.sweeps import error_rates

__all__ = ["calibration", "coverage", "error_rates", "evaluation", "save"]
