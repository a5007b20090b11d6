"""The recall rule for known rates of noise, and the prior that it shares with other rules."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from assocmem.core.bits import frozen
from assocmem.core.calibration import Calibration
from assocmem.core.checks import check_count, check_probability
from assocmem.core.names import Feature, Id, IdArray, Vocabulary
from assocmem.core.rules import Cost, Rule

Floats: TypeAlias = NDArray[np.float64]
Rates: TypeAlias = ArrayLike | Mapping[Feature, float]
Prior: TypeAlias = ArrayLike | Mapping[Id, float] | None
# What a rule holds once it has checked its rates or its prior: a float, an array, a dict by id, or None.
Numbers: TypeAlias = Any

# The ratio of the two costs is kept as a fraction. This denominator leaves every total an exact float.
_MAX_DENOMINATOR = 2**24


class NoiseModel(NamedTuple):
    """A `Likelihood` in the columns of one memory."""

    omission: Floats
    commission: Floats
    calibration: Calibration
    backgrounds: Floats | None = None
    """How often each kind of unrelated cue has each feature. None is one unknown rate."""
    allows_for_correlation: bool = False
    """Whether its posterior still holds where the stored patterns resemble each other."""


class RuleWithPrior(Rule):
    """A dataclass that weighs the stored patterns by how often each is the answer."""

    prior: Numbers
    """None, an array with a weight for each stored pattern, or a dict by the text of the ids."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)  # type: ignore[arg-type]
            if field.compare
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def _shown_prior(self) -> list[str]:
        return [] if self.prior is None else [f"prior=<{len(self.prior):,} weights>"]

    def _fill_gaps(self, found: Floats, given: Numbers, names: Any, complaint: str) -> Floats:
        """Return values that were looked up by name, where NaN marks a name that the rule lacks."""
        if (is_gap := np.isnan(found)).any():
            raise ValueError(f'{complaint} "{names[int(is_gap.argmax())]}"')
        return found


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Likelihood(RuleWithPrior):
    """The most probable pattern, when a 1 is lost at the rate `omission` and gained at `commission`.

    The best pattern has the least

        sum over extra features of ln((1 - omission) / commission)
        + sum over missing features of ln((1 - commission) / omission) - ln(prior)

    The score is minus that sum, with the prior scaled so that its greatest weight is 1.

    A rate of 0 is a filter: `commission=0` gives the matcher. Equal rates give Hamming distance. If the store
    says how often each pattern shows each feature, pass `use_frequencies=True`. A feature that is unknown in
    the cue is neither extra nor missing.

    Parameters
    ----------
    omission, commission : float, one per feature, or {feature: rate}
    prior : one weight per stored pattern, or {id: weight}, optional
        How often each pattern is the answer, on any scale. A weight of 0 excludes it.
    group_sizes : sequence of int, optional
        Splits the features into consecutive groups. A rate is then one number or one per group.
    use_frequencies : bool
        Read the store's frequencies: a pattern shows each of its features that often, before the noise.
        They come from a long table's `frequency` column, and are ignored unless this is set.
    blank_frequency : float
        The frequency where the store gives none.
    features : text or whole numbers, optional
        The names of the features that the rates are for. Without them, rates go by the memory's columns.

    Examples
    --------
    >>> from assocmem import Memory
    >>> memory = Memory({"fist": {"thumb", "index"}, "hook": {"index", "ring"}})
    >>> rule = Likelihood({"thumb": 0.6, "index": 0.05, "ring": 0.05}, 0.01)
    >>> memory.recall([{"index"}], rule=rule).ids[0]
    'fist'
    """

    score_range = (-math.inf, 0)

    omission: Numbers
    commission: Numbers
    prior: Numbers = None
    use_frequencies: bool = False
    blank_frequency: float = 0.5
    features: Sequence[Feature] | None = None

    def __init__(
        self,
        omission: Rates,
        commission: Rates,
        prior: Prior = None,
        *,
        group_sizes: Sequence[int] | None = None,
        use_frequencies: bool = False,
        blank_frequency: float = 0.5,
        features: Sequence[Feature] | None = None,
    ) -> None:
        # The fields are frozen, and hold each argument in one form.
        held = vars(self)
        held.update(use_frequencies=use_frequencies, blank_frequency=blank_frequency, features=features)
        for name, given in ("omission", omission), ("commission", commission):
            held[name] = _spread(name, as_rates(name, self._without_names(name, given)), group_sizes)
        if self.features is not None:
            held["features"] = Vocabulary.from_names(self.features).names
        held["prior"] = as_prior(prior)
        check_probability("blank_frequency", self.blank_frequency)
        self._check_rates_agree()

    @cached_property
    def is_weighted(self) -> bool:
        """Whether it has rates by feature, a prior or frequencies."""
        has_arrays = bool(np.ndim(self.omission) or np.ndim(self.commission))
        return has_arrays or self.prior is not None or self.use_frequencies

    @cached_property
    def cost(self) -> Cost:
        """What an extra and a missing feature cost, as whole numbers. A weighted rule raises ValueError."""
        if self.is_weighted:
            raise ValueError("this needs two plain rates, with no prior and no frequencies")
        if self.omission == 0 or self.commission == 0:
            return Cost(
                max_extra=math.inf if self.commission else 0, max_missing=math.inf if self.omission else 0
            )
        per_extra, per_missing = map(float, log_ratios(self.omission, self.commission))
        # As a ratio of whole numbers, costs that are equal in theory are equal in the machine too.
        smaller, larger = sorted([per_extra, per_missing])
        ratio = Fraction(smaller / larger).limit_denominator(_MAX_DENOMINATOR)
        if per_extra <= per_missing:
            return Cost(per_extra=ratio.numerator, per_missing=ratio.denominator)
        return Cost(per_extra=ratio.denominator, per_missing=ratio.numerator)

    @cached_property
    def advice(self) -> str:
        """What to try for a cue that gets no answer."""
        if np.all(self.omission) and np.all(self.commission):
            return ""
        return "A rate of 0 excludes every pattern; the default rule, Adaptive, allows for any noise"

    def __repr__(self) -> str:
        shown = [f"{name}={_outline(getattr(self, name))}" for name in ("omission", "commission")]
        shown += self._shown_prior()
        if self.use_frequencies:
            shown.append("use_frequencies=True")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _model_for(self, contents: Any) -> NoiseModel:
        # With nothing fitted, "none of these" is as likely as one more pattern.
        calibration = Calibration(none_odds=-math.log(max(1, contents.n_patterns)))
        return NoiseModel(*rates_for(self, contents.vocabulary), calibration)

    def _by_column(self, rates: Numbers, vocabulary: Vocabulary) -> Floats:
        if not np.ndim(rates):
            return np.broadcast_to(rates, len(vocabulary))
        if self.features is None or self.features == vocabulary.names:
            if len(rates) != len(vocabulary):
                raise ValueError(
                    f"the rule has rates for {len(rates):,} features, but this memory has {len(vocabulary):,}"
                )
            return np.asarray(rates)
        by_name = dict(zip(map(str, self.features), rates.tolist(), strict=True))
        found = np.array([by_name.get(str(name), np.nan) for name in vocabulary.names], np.float64)
        return self._fill_gaps(found, rates, vocabulary.names, "the rule has no rate for the feature")

    def _without_names(self, name: str, rates: Numbers) -> Numbers:
        """Put rates that come with names into the order of `features`, which the first such rates set."""
        if not _has_names(rates):
            return rates
        by_name = {str(feature): rate for feature, rate in rates.items()}
        if self.features is None:
            object.__setattr__(self, "features", tuple(by_name))
        names = list(map(str, self.features or ()))
        if odd := by_name.keys() ^ set(names):
            raise ValueError(f'omission and commission must name the same features; "{min(odd)}" is in one')
        return [by_name[feature] for feature in names]

    def _check_rates_agree(self) -> None:
        sizes = {len(rates) for rates in (self.omission, self.commission) if np.ndim(rates)}
        if len(sizes := sizes | ({len(self.features)} if self.features is not None else set())) > 1:
            raise ValueError(f"got rates for {min(sizes):,} features and for {max(sizes):,}")
        totals = np.atleast_1d(self.omission + self.commission)
        # One feature among several may say nothing, but none may say the opposite.
        if len(totals) and (totals.min() >= 1 or totals.max() > 1):
            worst = int(totals.argmax())
            names = self.features or range(len(totals))
            where = f" for feature {names[worst]}" if len(totals) > 1 else ""
            raise ValueError(
                "omission + commission must be below 1, or a cue says nothing of its pattern; "
                f"got {totals[worst]:g}{where}"
            )


def noise_model(rule: Likelihood, contents: Any) -> NoiseModel:
    """Apply a rule to a memory's contents. One that was fitted to another memory raises ValueError."""
    return rule._model_for(contents)


def rates_for(rule: Likelihood, vocabulary: Vocabulary) -> tuple[Floats, Floats]:
    """Return the rates of omission and of commission of each of a memory's features."""
    return rule._by_column(rule.omission, vocabulary), rule._by_column(rule.commission, vocabulary)


def prior_for(rule: RuleWithPrior, ids: IdArray) -> Floats:
    """Return the weight of each of a memory's patterns, under a rule that has a prior."""
    if not isinstance(rule.prior, dict):
        if len(rule.prior) != len(ids):
            raise ValueError(f"the prior has {len(rule.prior):,} weights for {len(ids):,} patterns")
        return np.asarray(rule.prior)
    weights = np.array([rule.prior.get(str(name), np.nan) for name in ids.tolist()], np.float64)
    return rule._fill_gaps(weights, list(rule.prior.values()), ids, "the prior has no weight for the id")


def log_ratios(omission: ArrayLike, commission: ArrayLike) -> tuple[Floats, Floats]:
    """Return what an extra and a missing feature cost, in nats, against an exact copy of the cue."""
    return log_ratio(np.subtract(1, omission), commission), log_ratio(np.subtract(1, commission), omission)


def log_ratio(greater: ArrayLike, less: ArrayLike) -> Floats:
    """Return ln(greater / less), which is infinite where only `less` is 0.

    0 / 0 counts as 1, since such a feature tells no two patterns apart.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmax(np.log(greater) - np.log(less), 0)  # type: ignore[no-any-return]


def as_rates(name: str, rates: Numbers) -> Numbers:
    """Return a probability as a float, or several as a read-only array."""
    if isinstance(rates, str) or not isinstance(rates, Iterable):
        return check_probability(name, rates)
    array = _as_numbers(name, rates)
    if len(outside := np.flatnonzero(~((array >= 0) & (array <= 1)))):
        raise ValueError(f"{name} must be between 0 and 1, got {array[outside[0]]} at position {outside[0]}")
    return array


def _as_numbers(name: str, values: Numbers) -> Floats:
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a flat list of numbers, got {values!r:.60}")
    return frozen(array.astype(np.float64))


def _has_names(values: Numbers) -> bool:
    """Tell a mapping, or a pandas series with an index of its own, from a list."""
    is_series = hasattr(values, "iloc")
    return isinstance(values, Mapping) or (is_series and list(values.index) != list(range(len(values))))


def _spread(name: str, rates: Numbers, group_sizes: Sequence[int] | None) -> Numbers:
    if group_sizes is None or not np.ndim(rates):
        return rates
    sizes = [check_count("a group's size", size, least=1) for size in group_sizes]
    if len(rates) != len(sizes):
        raise ValueError(f"{name} has {len(rates):,} values for {len(sizes):,} groups")
    return frozen(np.repeat(rates, sizes))


def as_prior(prior: Numbers) -> Numbers:
    """Check a prior, and return it in a form of `RuleWithPrior.prior`."""
    if prior is None:
        return None
    by_id = dict(prior.items()) if _has_names(prior) else None
    weights = _as_numbers("prior", prior if by_id is None else list(by_id.values()))
    if len(wrong := weights[~(np.isfinite(weights) & (weights >= 0))]):
        raise ValueError(f"the weights of a prior must be finite and not negative, got {wrong[0]}")
    if not weights.any():
        raise ValueError("the prior must give some pattern a weight above 0")
    return weights if by_id is None else dict(zip(map(str, by_id), weights.tolist(), strict=True))


def _outline(rates: Numbers) -> str:
    return f"<{len(rates):,} rates, mean {rates.mean():.3g}>" if np.ndim(rates) else repr(rates)
