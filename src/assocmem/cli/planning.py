"""`assocmem capacity` without a store: print what `theory.solve` finds for each rule."""

import math
from decimal import ROUND_FLOOR, Context, Decimal
from functools import partial
from pathlib import Path
from typing import Any

from assocmem.cli.capacity_options import ComparisonFlags, NoiseFlags, PlanFlags
from assocmem.cli.output import is_shown, note, open_report, progress_bar
from assocmem.core.rules import Matcher, Rule
from assocmem.noise import Flip
from assocmem.theory import Solution, TooLargeError, solve
from assocmem.theory.solving import LEAST_ERROR, left_out

_AIMS = {
    "n_patterns": "the most patterns",
    "n_features": "the fewest features",
    "noise": "the most omissions",
    "error": "the exact error",
}


def show_solutions(
    flags: PlanFlags, noise_flags: NoiseFlags, rule_flags: ComparisonFlags, output: Path | None
) -> None:
    """Write a row for each rule. A rule that is too large to compute does not hold up the others."""
    noise, max_error = noise_flags.build(), flags.rate("error")
    n_patterns, n_features = flags.count("patterns"), flags.count("features")
    unknowns = left_out(noise, n_features, n_patterns, max_error)
    if len(unknowns) > 1:
        raise ValueError(
            "give a STORE to measure, or two of --patterns, --features and the noise (--omit or --omission); "
            "for example: assocmem capacity --features 1000 --omit 400"
        )
    if not unknowns or (unknowns == ["noise"] and noise_flags.omission is not None):
        raise ValueError(
            "nothing is left to solve for; leave out --patterns, --features, the noise or --error"
        )
    density, weight, rules = flags.rate("density"), flags.count("weight"), rule_flags.build(noise)
    solve_for = partial(
        solve,
        noise=noise,
        n_features=n_features,
        n_patterns=n_patterns,
        max_error=max_error,
        density=density,
        weight=weight,
    )

    solutions: dict[str, Solution] = {}
    refusals: dict[str, TooLargeError] = {}
    with open_report(output) as report:
        with progress_bar("Rules", len(rules)) as advance:
            for name, rule in rules.items():
                try:
                    solutions[name] = solve_for(rule)
                except TooLargeError as error:
                    refusals[name] = error
                advance(1)
        if not solutions:
            raise next(iter(refusals.values()))
        rows = [{"rule": name} | _row(solution) for name, solution in solutions.items()]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        report.write(_for_terminal(columns) if is_shown(output) else columns)

    patterns = f"weight {weight:,}" if weight else f"density {density or 0.5:g}"
    note(f"{_AIMS[unknowns[0]]}, for random patterns of {patterns}")
    for name, solution in solutions.items():
        if reason := _why_no_answer(solution, rules[name]):
            note(f"{name}: {reason}")
    for name, refusal in refusals.items():
        note(f"{name}: {refusal}")


def _row(solution: Solution) -> dict[str, Any]:
    row = {
        "patterns": f"2^{math.log2(solution.n_patterns):.1f}" if solution.n_patterns else 0,
        "count": _short_count(solution.n_patterns),
        "features": solution.n_features,
        "omit": getattr(solution.noise, "count", None),
        "omission": getattr(solution.noise, "omission", None),
        "commission": getattr(solution.noise, "commission", None),
    }
    error = float(f"{solution.error:.4g}")
    if solution.solved_for != "error":
        return row | {"max_error": error}
    return row | {"error": f"<{LEAST_ERROR}" if solution.error < LEAST_ERROR else error}


def _for_terminal(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Leave out the empty columns, and write the groups' noise in one cell, as it was typed."""
    return {
        name: [",".join(map(str, value)) if isinstance(value, tuple) else value for value in values]
        for name, values in columns.items()
        if any(values)
    }


def _why_no_answer(solution: Solution, rule: Rule) -> str:
    is_filtered = (
        isinstance(rule, Matcher) and rule.tolerance is not None and isinstance(solution.noise, Flip)
    )
    advice = "; --tolerance lets it pass extra features" if is_filtered else ""
    if solution.n_patterns == 0:
        return f"it rejects the right pattern too often, even when nothing else is stored{advice}"
    if solution.n_features is None:
        return f"no number of features brings the error this low{advice}"
    return "the error is too high even with no omissions" if solution.noise is None else ""


def _short_count(count: int) -> int | str:
    """Round a long count down to three digits. It may be too large for a float, or even for `str`."""
    if count < 10**12:
        return count
    return f"{Context(3, ROUND_FLOOR).plus(Decimal(count)):e}".replace("+", "")
