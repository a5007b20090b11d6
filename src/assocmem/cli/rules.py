"""The options that choose a rule, and the patterns that compete under it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from assocmem.cli.options import parse_rate, parse_tolerance
from assocmem.core.prevalence import Prevalence
from assocmem.core.rules import RULES, Jaccard, Matcher, Rule, Tversky

# The rule that each of these options belongs to, and chooses.
_OWNERS = {
    "tolerance": "matcher",
    **dict.fromkeys(("alpha", "beta"), "tversky"),
    **dict.fromkeys(("omission", "commission", "noise"), "likelihood"),
}


def _rule_option(help: str, metavar: str, **more: Any) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="The rule", **more)


Alpha = Annotated[float | None, _rule_option("For tversky: the weight of a feature in the cue only.", "A")]
Beta = Annotated[float | None, _rule_option("For tversky: the weight of a feature in the pattern only.", "B")]
Among = Annotated[
    Path | None, typer.Option("--among", metavar="FILE", help="Only the patterns whose ids are in this file.")
]


@dataclass(frozen=True)
class RuleFlags:
    """Which rule to use. An option that belongs to one rule also chooses it."""

    rule: Annotated[
        Literal["adaptive", "matcher", "hamming", "jaccard", "tversky", "prevalence", "likelihood"] | None,
        _rule_option(
            "adaptive, matcher, hamming, jaccard (Tanimoto), tversky, prevalence or likelihood.",
            "NAME",
            show_default="one that suits the store",
            case_sensitive=False,
        ),
    ] = None
    tolerance: Annotated[
        str | None,
        _rule_option("For the matcher: the extra features allowed, or `any`.", "N", show_default="0"),
    ] = None
    alpha: Alpha = None
    beta: Beta = None
    omission: Annotated[
        str | None, _rule_option("For likelihood: how often a cue lacks a feature of its pattern.", "RATE")
    ] = None
    commission: Annotated[
        str | None,
        _rule_option("For likelihood: how often a cue has a feature that its pattern lacks.", "RATE"),
    ] = None
    noise: Annotated[Path | None, _rule_option("For likelihood: the noise that `fit` learnt.", "FILE")] = None

    def build(self) -> Rule | None:
        """Return the rule, or None to leave it to the memory. Refuse options that contradict each other."""
        given = {option: owner for option, owner in _OWNERS.items() if getattr(self, option) is not None}
        name: str | None = self.rule or next(iter(given.values()), None)
        if name is None:
            return None
        for option, owner in given.items():
            if owner != name:
                raise ValueError(f"--{option} belongs to --rule {owner}, not to {name}")
        if name == "prevalence":
            return Prevalence()
        if name == "tversky":
            if self.alpha is None or self.beta is None:
                raise ValueError("tversky needs --alpha and --beta; 0.5 for both gives Dice's coefficient")
            return Tversky(self.alpha, self.beta)
        if self.noise is not None:
            from assocmem.fitting.rule import FittedLikelihood

            if len(given) > 1:
                raise ValueError("--noise holds the rates, so leave out --omission and --commission")
            return FittedLikelihood.load(self.noise)
        if name == "likelihood":
            from assocmem.core.likelihood import Likelihood

            if self.omission is None or self.commission is None:
                raise ValueError(
                    "likelihood needs --omission and --commission, or --noise; the default rule needs none"
                )
            return Likelihood(
                parse_rate(self.omission, "--omission"), parse_rate(self.commission, "--commission")
            )
        return RULES[name] if self.tolerance is None else Matcher(parse_tolerance(self.tolerance))


@dataclass(frozen=True)
class SimilarityFlags:
    """Which measure of similarity to use."""

    rule: Annotated[
        Literal["jaccard", "tversky", "hamming"] | None,
        _rule_option(
            "jaccard (Tanimoto), tversky, or hamming, whose score is minus the distance.",
            "NAME",
            show_default="jaccard",
            case_sensitive=False,
        ),
    ] = None
    alpha: Alpha = None
    beta: Beta = None

    def build(self) -> Rule:
        return RuleFlags(self.rule, alpha=self.alpha, beta=self.beta).build() or Jaccard()
