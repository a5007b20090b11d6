"""Memories, as they are typed on the command line."""

import inspect
from contextlib import suppress
from typing import Any

from assocmem import classic, constraint
from assocmem.cli.quantities import parse_count, parse_rate
from assocmem.core.likelihood import Likelihood
from assocmem.core.rules import RULES
from assocmem.noise import Flip
from assocmem.simulation.sources import Clustered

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
