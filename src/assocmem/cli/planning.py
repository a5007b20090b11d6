"""`assocmem capacity` without a store: solve for whichever quantity is left out."""

import math
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assocmem import theory
from assocmem.cli.options import parse_count, parse_rate
from assocmem.cli.output import is_shown, note, open_report, progress_bar
from assocmem.core.rules import Matcher, Rule
from assocmem.noise import Flip, Omit

if TYPE_CHECKING:
    from assocmem.cli.capacity import NoiseFlags, PlanFlags

_DEFAULT_ERROR = 0.01
# Errors below this matter to no plan, and take longest to compute.
_LEAST_ERROR = 1e-15


@dataclass(frozen=True)
class Plan:
    """The four quantities, with None for one that is not known."""

    unknown: str
    n_patterns: int | None
    n_features: int | None
    noise: Omit | Flip | None
    error: float | None
    ensemble: dict[str, Any]

    def solve(self, rule: Rule) -> "Plan":
        known: dict[str, Any] = {
            "n_patterns": self.n_patterns,
            "n_features": self.n_features,
            "max_error": self.error,
        }
        known = {name: value for name, value in known.items() if value is not None} | self.ensemble
        if self.noise is None:
            count = theory.most_omissions(rule, **known)
            return replace(self, noise=None if count is None else Omit(count))
        if self.unknown == "noise":
            commission: Any = getattr(self.noise, "commission", 0)
            rate = theory.highest_omission_rate(rule, commission=commission, **known)
            return replace(self, noise=None if rate is None else Flip(omission=rate, commission=commission))
        if self.unknown == "patterns":
            return replace(self, n_patterns=theory.capacity(rule, self.noise, **known))
        if self.unknown == "features":
            return replace(self, n_features=theory.least_features(rule, self.noise, **known))
        error = theory.error_probability(rule, self.noise, **known, abs_tol=_LEAST_ERROR / 1000)
        return replace(self, error=error)

    def row(self) -> dict[str, Any]:
        is_tiny = self.unknown == "error" and self.error is not None and self.error < _LEAST_ERROR
        return {
            "patterns": f"2^{math.log2(self.n_patterns):.1f}" if self.n_patterns else self.n_patterns,
            "count": _short_count(self.n_patterns),
            "features": self.n_features,
            "omit": getattr(self.noise, "count", None),
            "omission": getattr(self.noise, "omission", None),
            "commission": getattr(self.noise, "commission", None),
            "error" if self.unknown == "error" else "max_error": f"<{_LEAST_ERROR}"
            if is_tiny
            else self.error and float(f"{self.error:.4g}"),
        }


def read_plan(flags: "PlanFlags", noise_flags: "NoiseFlags") -> Plan:
    """Parse the options, and find what is left out. The error is 1% where something else is left out too."""

    def read(parse: Any, name: str) -> Any:
        text = getattr(flags, name)
        value = None if text is None else parse(text, f"--{name}")
        if value == 0 or (value == 1 and parse is parse_rate):
            raise ValueError(f"--{name} must be above 0{' and below 1' * (parse is parse_rate)}, got {text}")
        return value

    noise, error = noise_flags.build(), read(parse_rate, "error")
    n_patterns, n_features = read(parse_count, "patterns"), read(parse_count, "features")
    if n_features is None and noise is not None and noise.group_sizes:
        n_features = sum(noise.group_sizes)
    given = {"patterns": n_patterns, "features": n_features, "noise": noise}
    left_out = [name for name, value in given.items() if value is None]
    if len(left_out) > 1:
        raise ValueError(
            "give a STORE to measure, or two of --patterns, --features and the noise (--omit or --omission); "
            "for example: assocmem capacity --features 1000 --omit 400"
        )
    if not left_out and error is not None:
        if noise_flags.omit or noise_flags.omission or noise_flags.groups:
            raise ValueError(
                "nothing is left to solve for; leave out --patterns, --features, the noise or --error"
            )
        left_out = ["noise"]
    ensemble = {"density": read(parse_rate, "density"), "weight": read(parse_count, "weight")}
    if not left_out:
        return Plan("error", n_patterns, n_features, noise, None, ensemble)
    return Plan(left_out[0], n_patterns, n_features, noise, error or _DEFAULT_ERROR, ensemble)


def show_plan(plan: Plan, rules: dict[str, Rule], output: Path | None) -> None:
    """Write a row for each rule. A rule that is too large to compute does not hold up the others."""
    solved: dict[str, Plan] = {}
    refused: dict[str, theory.TooLargeError] = {}
    with open_report(output) as report:
        with progress_bar("Rules", len(rules)) as advance:
            for name, rule in rules.items():
                try:
                    solved[name] = plan.solve(rule)
                except theory.TooLargeError as error:
                    refused[name] = error
                advance(1)
        if not solved:
            raise next(iter(refused.values()))
        rows = [{"rule": name} | each.row() for name, each in solved.items()]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        report.write(_for_terminal(columns) if is_shown(output) else columns)
    note(_summary(plan))
    for name, each in solved.items():
        if reason := _why_no_answer(each, rules[name]):
            note(f"{name}: {reason}")
    for name, refusal in refused.items():
        note(f"{name}: {refusal}")


def _for_terminal(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Leave out the empty columns, and write the groups' noise in one cell, as it was typed."""
    return {
        name: [",".join(map(str, value)) if isinstance(value, tuple) else value for value in values]
        for name, values in columns.items()
        if any(values)
    }


def _summary(plan: Plan) -> str:
    aim = {
        "patterns": "the most patterns",
        "features": "the fewest features",
        "noise": "the most omissions",
        "error": "the exact error",
    }[plan.unknown]
    weight, density = plan.ensemble["weight"], plan.ensemble["density"] or 0.5
    return f"{aim}, for random patterns of " + (f"weight {weight:,}" if weight else f"density {density:g}")


def _why_no_answer(plan: Plan, rule: Rule) -> str:
    is_filtered = isinstance(rule, Matcher) and rule.tolerance is not None and isinstance(plan.noise, Flip)
    advice = "; --tolerance lets it pass extra features" if is_filtered else ""
    if plan.n_patterns == 0:
        return f"it rejects the right pattern too often, even when nothing else is stored{advice}"
    if plan.n_features is None:
        return f"no number of features brings the error this low{advice}"
    return "the error is too high even with no omissions" if plan.noise is None else ""


def _short_count(count: int | None) -> int | str | None:
    """Round a long count down to three digits. It may be too large for a float, or even for `str`."""
    if count is None or count < 10**12:
        return count
    return f"{Context(3, ROUND_FLOOR).plus(Decimal(count)):e}".replace("+", "")
