"""The options of `assocmem capacity`, and the quantities, noise and rules that they stand for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from assocmem.cli.options import Threads, parse_count, parse_groups, parse_rate, parse_tolerance
from assocmem.core.rules import RULES, Matcher, Rule

if TYPE_CHECKING:
    from assocmem.noise import Flip, Omit

Number = TypeVar("Number", int, float)

_RULE_NAMES = (*RULES, "likelihood")
_PLAN, _NOISE, _RULES, _STORE = (
    "The plan: leave out what to solve for",
    "The noise",
    "The rules",
    "Measuring a store",
)


def _option(panel: str, metavar: str, help: str, *names: str, default: str | bool = False) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=default)


@dataclass(frozen=True)
class PlanFlags:
    patterns: Annotated[str | None, _option(_PLAN, "M", "Stored patterns: 5000, 1e6 or 2^55.")] = None
    features: Annotated[str | None, _option(_PLAN, "N", "Features of a pattern.", "--features", "-n")] = None
    error: Annotated[
        str | None, _option(_PLAN, "RATE", "The share of recalls that may fail.", default="1%")
    ] = None
    density: Annotated[str | None, _option(_PLAN, "RATE", "The share of features set.", default="0.5")] = None
    weight: Annotated[str | None, _option(_PLAN, "K", "Or else the exact count of ones in a pattern.")] = None

    def count(self, name: str) -> int | None:
        """Return the option of this name as a count above 0, or None if it is not given."""
        text = getattr(self, name)
        count = None if text is None else parse_count(text, f"--{name}")
        if count == 0:
            raise ValueError(f"--{name} must be above 0, got {text}")
        return count

    def rate(self, name: str) -> float | None:
        """Return the option of this name as a rate between 0 and 1, or None if it is not given."""
        text = getattr(self, name)
        rate = None if text is None else parse_rate(text, f"--{name}")
        if rate in (0, 1):
            raise ValueError(f"--{name} must be above 0 and below 1, got {text}")
        return rate


@dataclass(frozen=True)
class NoiseFlags:
    omit: Annotated[str | None, _option(_NOISE, "D", "A cue lacks exactly this many ones.")] = None
    omission: Annotated[str | None, _option(_NOISE, "RATE", "Or else each one is lost at this rate.")] = None
    commission: Annotated[str | None, _option(_NOISE, "RATE", "Each zero is set at this rate.")] = None
    groups: Annotated[
        str | None,
        _option(_NOISE, "SIZES", "Runs of features, each with its own noise: `--groups 50,50 --omit 0,10`."),
    ] = None

    def build(self) -> "Omit | Flip | None":
        """Return the noise, or None if no option gives any."""
        from assocmem.noise import Flip, Omit

        sizes = parse_groups(self.groups)

        def read(parse: Callable[[str, str], Number], text: str, option: str) -> Number | list[Number]:
            values = [parse(item, option) for item in (text.split(",") if sizes else [text])]
            return values if len(values) > 1 else values[0]

        has_rates = self.omission is not None or self.commission is not None
        if self.omit is not None and has_rates:
            raise ValueError("--omit gives an exact count, so it cannot go with --omission or --commission")
        if self.omit is not None:
            return Omit(read(parse_count, self.omit, "--omit"), group_sizes=sizes)
        if has_rates:
            omission = read(parse_rate, self.omission or "0", "--omission")
            commission = read(parse_rate, self.commission or "0", "--commission")
            return Flip(omission=omission, commission=commission, group_sizes=sizes)
        if sizes:
            raise ValueError("--groups needs the noise of each group: --omit, --omission or --commission")
        return None


@dataclass(frozen=True)
class ComparisonFlags:
    rule: Annotated[
        list[str] | None, _option(_RULES, "NAME", ", ".join(_RULE_NAMES) + ". Repeatable.", default="all")
    ] = None
    tolerance: Annotated[
        str | None, _option(_RULES, "N", "The extra features that the matcher allows, or `any`.", default="0")
    ] = None

    def build(self, noise: "Omit | Flip | None") -> dict[str, Rule]:
        """Return the rules by name. The likelihood rule knows the true rates."""
        names = [name.strip().lower() for text in self.rule or [] for name in text.split(",")]
        if unknown := [name for name in names if name not in _RULE_NAMES]:
            raise ValueError(f'--rule must be one of {", ".join(_RULE_NAMES)}, got "{unknown[0]}"')
        rules = dict(RULES)
        if self.tolerance is not None:
            if names and "matcher" not in names:
                raise ValueError("--tolerance belongs to --rule matcher")
            rules["matcher"] = Matcher(parse_tolerance(self.tolerance))
        if "likelihood" in names or (not names and _likelihood_differs_from_matcher(noise)):
            rules["likelihood"] = _likelihood_of(noise)
        return {name: rules[name] for name in names or rules}


def _likelihood_differs_from_matcher(noise: "Omit | Flip | None") -> bool:
    """Under even omissions alone, the likelihood rule is the matcher."""
    from assocmem.noise import Flip

    return isinstance(noise, Flip) and (noise.commission != 0 or noise.group_sizes is not None)


def _likelihood_of(noise: "Omit | Flip | None") -> Rule:
    from assocmem.core.likelihood import Likelihood
    from assocmem.noise import Flip

    if not isinstance(noise, Flip):
        raise ValueError("the likelihood rule needs rates of noise: --omission, --commission or both")
    return Likelihood(noise.omission, noise.commission, group_sizes=noise.group_sizes)


@dataclass(frozen=True)
class TrialFlags:
    trials: Annotated[str, _option(_STORE, "N", "Noisy cues to try.", default=True)] = "10,000"
    confusable: Annotated[
        int, _option(_STORE, "K", "Patterns to list, under the first rule.", default=True)
    ] = 10
    seed: Annotated[int, _option(_STORE, "N", "Seed of the noise.", default=True)] = 0
    threads: Threads = None
