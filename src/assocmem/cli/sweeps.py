"""Turn the memories and options of `assocmem simulate` into sweeps."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING, Any

import assocmem
from assocmem import classic, constraint
from assocmem.cli.options import parse_count, parse_counts, parse_groups, parse_rate, parse_rates
from assocmem.constraint.graphs import expander
from assocmem.constraint.memory import ConstraintMemory
from assocmem.core.checks import check_count
from assocmem.core.likelihood import Likelihood
from assocmem.core.rules import RULES
from assocmem.noise import BinaryNoise, Flip, Omit, Perturb
from assocmem.simulation.experiments import MAX_POINTS, Sweep
from assocmem.simulation.sources import Clustered

if TYPE_CHECKING:
    from assocmem.cli.simulate import TaskFlags

BINARY: dict[str, Any] = {name: type(rule) for name, rule in RULES.items()} | {
    "likelihood": Likelihood,
    "hopfield": classic.Hopfield,
    "dense-hopfield": classic.DenseHopfield,
    "bam": classic.BAM,
    "sdm": classic.SDM,
    "willshaw": classic.Willshaw,
    "clique": classic.CliqueNetwork,
    "hamming-network": classic.HammingNetwork,
}
DECODERS: dict[str, Any] = {
    "constraint": lambda: None,
    "bit-flip": constraint.BitFlip,
    "winner-take-all": constraint.WinnerTakeAll,
    "greedy": constraint.Greedy,
    "belief-propagation": constraint.BeliefPropagation,
}


def name_of(spelled: str) -> str:
    """Return the kind of memory in text such as "sdm:n_addresses=2000,radius=110"."""
    name = spelled.partition(":")[0].strip().lower().replace("_", "-")
    if name not in BINARY | DECODERS:
        raise ValueError(f'there is no memory "{name}"; choose from {", ".join(BINARY | DECODERS)}')
    return name


def build(spelled: str, *, n_features: int, noise: object = None, n_clusters: int | None = None) -> Any:
    """Return the rule, empty classic memory or decoder. The keywords give what the text leaves out."""
    name = name_of(spelled)
    kind = (BINARY | DECODERS)[name]
    parameters = inspect.signature(kind).parameters
    known: dict[str, Any] = {"n_features": n_features}
    if n_clusters:
        Clustered(n_clusters).mean_weight(n_features)  # Refuses clusters that do not fit.
        known |= {"n_clusters": n_clusters, "cluster_size": n_features // n_clusters}
    if isinstance(noise, Flip):
        known |= {
            "omission": noise.omission,
            "commission": noise.commission,
            "group_sizes": noise.group_sizes,
        }
    arguments = {key: value for key, value in known.items() if key in parameters} | _settings(spelled)
    for key in arguments.keys() - parameters.keys():
        offered = ", ".join(each for each in parameters if each != "n_features") or "none"
        raise ValueError(f'{name} has no setting "{key}"; it has {offered}')
    if any(key not in arguments and each.default is each.empty for key, each in parameters.items()):
        needs = "--clusters" if name == "clique" else "rates, as in likelihood:omission=0.3,commission=0.01"
        raise ValueError(f"{name} needs {needs}")
    try:
        return kind(**arguments)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {error}") from error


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
    return None if text == "none" else text


def sweeps_of(memories: list[str], flags: "TaskFlags") -> list[Sweep]:
    """Return a sweep for each memory, width and noise, since a memory may be built to suit them."""
    is_decoder = [name_of(memory) in DECODERS for memory in memories]
    if any(is_decoder) != all(is_decoder):
        raise ValueError("binary and constraint memories take different noise; simulate them apart")
    sweeps, n_points = [], 0
    for sweep in (_constraint_sweeps if any(is_decoder) else _binary_sweeps)(flags, memories):
        n_points = check_count("the number of points", n_points + len(sweep), most=MAX_POINTS)
        sweeps.append(sweep)
    return sweeps


def _binary_sweeps(flags: "TaskFlags", memories: list[str]) -> Iterator[Sweep]:
    _refuse(flags, "a constraint memory", "perturb", "constraints", "graph")
    groups = parse_groups(flags.groups)
    widths = [sum(groups)] if groups and flags.features is None else _counts(flags, "features")
    sizes = _counts(flags, "patterns")
    for memory, width, noise in product(memories, widths, _binary_noises(flags, groups)):
        yield Sweep(
            build(memory, n_features=width, noise=noise, n_clusters=flags.clusters),
            noise,
            n_features=width,
            n_patterns=sizes,
            density=None if flags.density is None else parse_rate(flags.density, "--density"),
            weight=None if flags.weight is None else parse_count(flags.weight, "--weight"),
            n_clusters=flags.clusters,
            max_wrong=flags.max_wrong,
        )


def _binary_noises(flags: "TaskFlags", groups: list[int] | None) -> list[BinaryNoise]:
    def read(parse: Callable[[str, str], list[Any]], text: str, option: str) -> list[Any]:
        """With groups, a comma parts them, and each has one value or a range."""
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


def _combinations(*lists: list[Any]) -> list[Any]:
    check_count("the number of points", math.prod(map(len, lists)), most=MAX_POINTS)
    return list(product(*lists))


def _constraint_sweeps(flags: "TaskFlags", decoders: list[str]) -> Iterator[Sweep]:
    binary = "patterns", "density", "weight", "clusters", "omit", "omission", "commission", "flip", "groups"
    _refuse(flags, "a binary memory", *binary)
    noises = [Perturb(count, flags.amplitude) for count in _counts(flags, "perturb")]
    for memory in _constraint_memories(flags):
        pairs = [(memory, build(decoder, n_features=memory.n_nodes)) for decoder in decoders]
        yield Sweep(pairs, noises, max_wrong=flags.max_wrong)


def _constraint_memories(flags: "TaskFlags") -> Iterator[ConstraintMemory]:
    if flags.graph is None:
        for width in _counts(flags, "features"):
            n_constraints = width // 2 if flags.constraints is None else flags.constraints
            yield ConstraintMemory(expander(width, n_constraints, degree=flags.degree, rng=0))
        return
    _refuse(flags, "a random graph, not for --graph", "features", "constraints")
    if not isinstance(memory := assocmem.load(flags.graph), ConstraintMemory):
        raise ValueError(f"{flags.graph}: expected a saved constraint memory, got {memory!r}")
    yield memory


def _counts(flags: "TaskFlags", name: str) -> list[int]:
    if (text := getattr(flags, name)) is None:
        raise ValueError(f"these memories need --{name}")
    return parse_counts(text, f"--{name}")


def _refuse(flags: "TaskFlags", owner: str, *names: str) -> None:
    for name in names:
        if getattr(flags, name) is not None:
            raise ValueError(f"--{name} is for {owner}")
