"""Turn the memories and options of `assocmem simulate` into sweeps."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import assocmem
from assocmem import classic, constraint
from assocmem.cli.options import parse_count, parse_counts, parse_groups, parse_rate, parse_rates
from assocmem.cli.simulate_options import TaskFlags
from assocmem.constraint.graphs import expander
from assocmem.constraint.memory import ConstraintMemory
from assocmem.core.checks import check_count
from assocmem.core.likelihood import Likelihood
from assocmem.core.rules import RULES, Tversky
from assocmem.noise import BinaryNoise, Flip, Omit, Perturb
from assocmem.simulation.building import MissingSettingError
from assocmem.simulation.experiments import MAX_POINTS, Sweep

NETWORKS_AND_RULES: dict[str, Any] = {name: type(rule) for name, rule in RULES.items()} | {
    "tversky": Tversky,
    "likelihood": Likelihood,
    "hopfield": classic.Hopfield,
    "dense-hopfield": classic.DenseHopfield,
    "bam": classic.BAM,
    "sdm": classic.SDM,
    "willshaw": classic.Willshaw,
    "clique": classic.CliqueNetwork,
    "hamming-network": classic.HammingNetwork,
    "matcher-network": classic.MatcherNetwork,
    "gold": classic.GoldMemory,
    "cascade": classic.CascadeMemory,
    "sequence": classic.SequenceMemory,
    "multistate-hopfield": classic.MultistateHopfield,
}
DECODERS: dict[str, Any] = {
    "constraint": lambda: None,
    "bit-flip": constraint.BitFlip,
    "winner-take-all": constraint.WinnerTakeAll,
    "greedy": constraint.Greedy,
    "belief-propagation": constraint.BeliefPropagation,
}


# How to give on the command line what a class lacks.
_HINTS = {
    "alpha": "tversky needs weights, as in tversky:alpha=1,beta=0.1",
    "beta": "tversky needs weights, as in tversky:alpha=1,beta=0.1",
    "levels": "multistate-hopfield needs --levels",
    "n_clusters": "clique needs --clusters",
    "cluster_size": "clique needs --clusters",
    "omission": "likelihood needs rates, as in likelihood:omission=0.3,commission=0.01",
    "commission": "likelihood needs rates, as in likelihood:omission=0.3,commission=0.01",
}


def _name_of(spelled: str) -> str:
    """Return the kind of memory in text such as "sdm:n_addresses=2000,radius=110"."""
    name = spelled.partition(":")[0].strip().lower().replace("_", "-")
    if name not in NETWORKS_AND_RULES | DECODERS:
        raise ValueError(
            f'there is no memory "{name}"; choose from {", ".join(NETWORKS_AND_RULES | DECODERS)}'
        )
    return name


def _builder_of(spelled: str) -> "partial[Any]":
    """Return the class that the text names, with the settings that it gives."""
    name = _name_of(spelled)
    kind, settings = (NETWORKS_AND_RULES | DECODERS)[name], _settings(spelled)
    offered = [each for each in inspect.signature(kind).parameters if each != "n_features"]
    if unknown := [key for key in settings if key not in offered]:
        raise ValueError(f'{name} has no setting "{unknown[0]}"; it has {", ".join(offered) or "none"}')
    return partial(kind, **settings)


def _decoder_of(spelled: str) -> constraint.Decoder | None:
    builder = _builder_of(spelled)
    try:
        decoder: constraint.Decoder | None = builder()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{_name_of(spelled)}: {error}") from error
    return decoder


def _settings(spelled: str) -> dict[str, Any]:
    settings = {}
    for item in filter(str.strip, spelled.partition(":")[2].split(",")):
        key, equals, value = (part.strip().lower() for part in item.partition("="))
        if not equals:
            raise ValueError(f'expected NAME:SETTING=VALUE,SETTING=VALUE, got "{spelled}"')
        settings[key.replace("-", "_")] = _setting(value)
    return settings


def _setting(text: str) -> object:
    for parse in parse_count, parse_rate:
        with suppress(ValueError):
            return parse(text, "")
    with suppress(ValueError):
        return float(text)
    return None if text == "none" else text


def sweeps_of(memories: list[str], flags: TaskFlags) -> list[Sweep]:
    """Return one sweep, or one for each graph of the constraint memory."""
    is_decoder = [_name_of(memory) in DECODERS for memory in memories]
    if not any(is_decoder):
        return [_network_sweep(flags, memories)]
    if not all(is_decoder):
        raise ValueError("binary and constraint memories take different noise; simulate them apart")
    sweeps, n_points = [], 0
    for sweep in _constraint_sweeps(flags, memories):
        n_points = check_count("the number of points", n_points + len(sweep), most=MAX_POINTS)
        sweeps.append(sweep)
    return sweeps


def _network_sweep(flags: TaskFlags, memories: list[str]) -> Sweep:
    _refuse(flags, "a constraint memory", "constraints", "graph")
    builders, groups = [_builder_of(memory) for memory in memories], parse_groups(flags.groups)
    kinds = {builder.func for builder in builders}
    if kinds != {classic.MultistateHopfield}:
        _refuse(flags, "a constraint memory or multistate-hopfield", "perturb", "levels")
    if flags.levels is not None:
        builders = [partial(builder, levels=flags.levels) for builder in builders]
    noises = (
        _binary_noises(flags, groups) if flags.perturb is None else _perturbations(flags, default_amplitude=1)
    )
    widths = [sum(groups)] if groups and flags.features is None else _counts(flags, "features")
    sizes = None if classic.GoldMemory in kinds and flags.patterns is None else _counts(flags, "patterns")
    try:
        return Sweep(
            builders,
            noises,
            n_features=widths,
            n_patterns=sizes,
            density=None if flags.density is None else parse_rate(flags.density, "--density"),
            weight=None if flags.weight is None else parse_count(flags.weight, "--weight"),
            n_clusters=flags.clusters,
            max_wrong=flags.max_wrong,
        )
    except MissingSettingError as error:
        raise ValueError(_HINTS[error.setting]) from error


def _binary_noises(flags: TaskFlags, groups: list[int] | None) -> list[BinaryNoise]:
    def read(parse: Callable[[str, str], list[Any]], text: str, option: str) -> list[Any]:
        """With groups, a comma separates them, and each has one value or a range."""
        if groups is None or "," not in text:
            return parse(text, option)
        return _combinations(*(parse(item, option) for item in text.split(",")))

    if sum(text is not None for text in (flags.omit, flags.flip, flags.omission or flags.commission)) != 1:
        raise ValueError("give one kind of noise: --omit, --flip, or --omission and --commission")
    if flags.omit is not None:
        return [Omit(count, group_sizes=groups) for count in read(parse_counts, flags.omit, "--omit")]
    if flags.flip is not None:
        pairs = [(rate, rate) for rate in read(parse_rates, flags.flip, "--flip")]
    else:
        pairs = _combinations(
            read(parse_rates, flags.omission or "0", "--omission"),
            read(parse_rates, flags.commission or "0", "--commission"),
        )
    return [Flip(omission=lost, commission=gained, group_sizes=groups) for lost, gained in pairs]


def _perturbations(flags: TaskFlags, *, default_amplitude: int) -> list[Perturb]:
    _refuse(flags, "a binary memory", "omit", "omission", "commission", "flip", "groups")
    return [Perturb(count, flags.amplitude or default_amplitude) for count in _counts(flags, "perturb")]


def _combinations(*lists: list[Any]) -> list[Any]:
    check_count("the number of points", math.prod(map(len, lists)), most=MAX_POINTS)
    return list(product(*lists))


def _constraint_sweeps(flags: TaskFlags, decoders: list[str]) -> Iterator[Sweep]:
    _refuse(flags, "a binary memory", "patterns", "density", "weight", "clusters")
    noises = _perturbations(flags, default_amplitude=Perturb.max_error)
    for memory in _constraint_memories(flags):
        pairs = [(memory, _decoder_of(decoder)) for decoder in decoders]
        yield Sweep(pairs, noises, max_wrong=flags.max_wrong)


def _constraint_memories(flags: TaskFlags) -> Iterator[ConstraintMemory | constraint.SparseCode]:
    if flags.levels is not None:
        _refuse(flags, "a graph, not for the code that --levels builds", "constraints", "graph")
        for width in _counts(flags, "features"):
            yield constraint.SparseCode(width, levels=flags.levels, degree=flags.degree)
        return
    if flags.graph is None:
        for width in _counts(flags, "features"):
            n_constraints = width // 2 if flags.constraints is None else flags.constraints
            yield ConstraintMemory(expander(width, n_constraints, degree=flags.degree, rng=0))
        return
    _refuse(flags, "a random graph, not for --graph", "features", "constraints")
    if not isinstance(memory := assocmem.load(flags.graph), ConstraintMemory):
        raise ValueError(f"{flags.graph}: expected a saved constraint memory, got {memory!r}")
    yield memory


def _counts(flags: TaskFlags, name: str) -> list[int]:
    if (text := getattr(flags, name)) is None:
        raise ValueError(f"these memories need --{name}")
    return parse_counts(text, f"--{name}")


def _refuse(flags: TaskFlags, owner: str, *names: str) -> None:
    for name in names:
        if getattr(flags, name) is not None:
            raise ValueError(f"--{name} is for {owner}")
