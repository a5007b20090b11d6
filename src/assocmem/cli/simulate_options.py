"""The options of `assocmem simulate` that describe the task. `--help` loads this, so it imports little."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

_PATTERNS, _NOISE, _GRAPH, TRIALS_PANEL = "Patterns", "Noise", "Constraint and multistate memories", "Trials"


def option(panel: str, name: str, metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel, **settings)


@dataclass(frozen=True)
class TaskFlags:
    """The patterns, the noise, and what counts as right."""

    features: Annotated[str | None, option(_PATTERNS, "--features", "LIST", "Features of a pattern.")] = None
    patterns: Annotated[str | None, option(_PATTERNS, "--patterns", "LIST", "Patterns stored.")] = None
    density: Annotated[
        str | None, option(_PATTERNS, "--density", "P", "The chance of a 1.", show_default="0.5")
    ] = None
    weight: Annotated[str | None, option(_PATTERNS, "--weight", "N", "Exactly this many ones.")] = None
    clusters: Annotated[
        int | None, option(_PATTERNS, "--clusters", "N", "One 1 in each of N equal clusters.", min=1)
    ] = None
    omit: Annotated[str | None, option(_NOISE, "--omit", "LIST", "Drop exactly this many ones.")] = None
    omission: Annotated[str | None, option(_NOISE, "--omission", "LIST", "The chance that a 1 is lost.")] = (
        None
    )
    commission: Annotated[
        str | None, option(_NOISE, "--commission", "LIST", "The chance that a 0 becomes 1.")
    ] = None
    flip: Annotated[str | None, option(_NOISE, "--flip", "LIST", "The chance that any bit flips.")] = None
    groups: Annotated[
        str | None,
        option(
            _NOISE,
            "--groups",
            "SIZES",
            "Runs of features, each with its own noise or range: `--groups 50,50 --omit 0,10:20:5`.",
        ),
    ] = None
    perturb: Annotated[str | None, option(_GRAPH, "--perturb", "LIST", "Change this many nodes.")] = None
    amplitude: Annotated[
        int | None,
        option(_GRAPH, "--amplitude", "N", "The largest change.", min=1, show_default="5; multistate: 1"),
    ] = None
    constraints: Annotated[
        int | None,
        option(_GRAPH, "--constraints", "N", "Constraints of the graph.", show_default="half the features"),
    ] = None
    degree: Annotated[int, option(_GRAPH, "--degree", "N", "Constraints of each node.")] = 5
    levels: Annotated[
        int | None,
        option(_GRAPH, "--levels", "N", "Levels of a node. A decoder then gets messages in a sparse code."),
    ] = None
    graph: Annotated[
        Path | None,
        option(_GRAPH, "--graph", "FILE", "A saved constraint memory, in place of a random graph."),
    ] = None
    max_wrong: Annotated[
        int,
        option(
            TRIALS_PANEL, "--max-wrong", "N", "Count an answer with up to N wrong features as right.", min=0
        ),
    ] = 0
