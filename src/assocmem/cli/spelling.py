"""Memories and lists of values, as they are typed on the command line."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from assocmem import classic, constraint
from assocmem.cli.quantities import parse_count, parse_rate
from assocmem.core.likelihood import Likelihood
from assocmem.core.rules import RULES
from assocmem.noise import Flip
from assocmem.simulation.experiments import MAX_POINTS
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

_RANGE = re.compile(
    r"(?P<first>[^:]+):(?P<last>[^:]+):(?:x(?P<factor>[0-9]{1,9}(?:\.[0-9]+)?)|(?P<step>[^:]+))"
)
_LARGEST = 2**40

Parse = Callable[[str, str], float]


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
        known |= {"omission": noise.omission, "commission": noise.commission}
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


def parse_counts(option: str, text: str) -> list[int]:
    """Read a list of whole numbers. The values of a range that grows by a factor are rounded.

    >>> parse_counts("--patterns", "5, 1e3, 2^12, 10:30:10, 100:400:x2")
    [5, 1000, 4096, 10, 20, 30, 100, 200, 400]
    """
    return [round(value) for value in _values(option, text, parse_count)]


def parse_rates(option: str, text: str) -> list[float]:
    """Read a list of probabilities.

    >>> parse_rates("--flip", "5%, 0.1:0.3:0.1")
    [0.05, 0.1, 0.2, 0.3]
    """
    return [float(value) for value in _values(option, text, parse_rate)]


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


def _values(option: str, text: str, parse: Parse) -> list[Decimal]:
    if re.search(r",0\d", text):
        raise ValueError(f'{option}: a comma separates values, so write 15000 or 0.05; got "{text}"')
    return [value for item in text.lower().split(",") for value in _expand(option, item, parse)]


def _expand(option: str, item: str, parse: Parse) -> list[Decimal]:
    """Return the values of a number, of FIRST:LAST:STEP, or of FIRST:LAST:xFACTOR, as exact decimals."""

    def read(text: str) -> Decimal:
        if (value := parse(text, option)) > _LARGEST:
            raise ValueError(f"{option} {text} is too large to simulate; `assocmem capacity` needs no trials")
        return Decimal(str(value))

    if ":" not in item:
        return [read(item)]
    if not (found := _RANGE.fullmatch(item)):
        raise ValueError(f'{option}: expected a range such as 100:200:20 or 2^4:2^16:x4, got "{item}"')
    values, last = [read(found["first"])], read(found["last"])
    factor, step = Decimal(found["factor"] or 1), read(found["step"] or "0")
    while values[-1] < (value := values[-1] * factor + step) <= last and len(values) < MAX_POINTS:
        values.append(value)
    if value <= last or last < values[0]:
        raise ValueError(
            f'{option}: a range must rise to its end in at most {MAX_POINTS:,} steps, got "{item}"'
        )
    return values
