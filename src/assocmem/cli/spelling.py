"""Memories and lists of values, as they are typed on the command line."""

import inspect
import re
from decimal import Decimal
from typing import Any

from assocmem import classic, constraint
from assocmem.core.likelihood import Likelihood
from assocmem.core.rules import RULES
from assocmem.noise import Flip
from assocmem.simulation.experiments import MAX_POINTS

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
        known |= {"n_clusters": n_clusters, "cluster_size": max(1, n_features // n_clusters)}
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
    counts = []
    for item in _items(option, text):
        for value in _expand(option, item):
            if value % 1 and "x" not in item:
                raise ValueError(f"{option} takes whole numbers, got {value}")
            counts.append(round(value))
    return counts


def parse_rates(option: str, text: str) -> list[float]:
    """Read a list of probabilities.

    >>> parse_rates("--flip", "5%, 0.1:0.3:0.1")
    [0.05, 0.1, 0.2, 0.3]
    """
    rates = [float(value) for item in _items(option, text) for value in _expand(option, item)]
    if max(rates) > 1:
        raise ValueError(f"{option} takes rates from 0 to 1, such as 0.1 or 10%; got {max(rates):g}")
    return rates


def _settings(spelled: str) -> dict[str, Any]:
    settings = {}
    for item in filter(str.strip, spelled.partition(":")[2].split(",")):
        key, equals, value = (part.strip().lower() for part in item.partition("="))
        if not equals:
            raise ValueError(f'expected NAME:SETTING=VALUE,SETTING=VALUE, got "{spelled}"')
        number = _number(value)
        parsed = value if number is None else float(number) if number % 1 else int(number)
        settings[key.replace("-", "_")] = None if value == "none" else parsed
    return settings


def _items(option: str, text: str) -> list[str]:
    if re.search(r",0\d", text):
        raise ValueError(
            f'{option}: a comma separates values, so write 15000 or 0.05 without one; got "{text}"'
        )
    return text.lower().split(",")


def _expand(option: str, item: str) -> list[Decimal]:
    """Return the values of a number, of FIRST:LAST:STEP, or of FIRST:LAST:xFACTOR."""
    parts = [part.strip() for part in item.split(":")]
    is_geometric = len(parts) == 3 and parts[2].startswith("x")
    numbers = [_number(part.removeprefix("x") if place == 2 else part) for place, part in enumerate(parts)]
    read = [number for number in numbers if number is not None]
    if len(read) != len(parts) or len(parts) not in (1, 3):
        raise ValueError(
            f'{option}: expected values such as 10,20 or 100:200:20 or 2^4:2^16:x4, got "{item}"'
        )
    if len(read) == 1:
        return read
    values, last, step = read[:1], read[1], read[2]
    while (value := values[-1] * step if is_geometric else values[-1] + step) <= last:
        if value <= values[-1] or len(values) >= MAX_POINTS:
            break
        values.append(value)
    if value <= last or last < values[0]:
        raise ValueError(
            f'{option}: a range must rise to its end in at most {MAX_POINTS:,} steps, got "{item}"'
        )
    return values


def _number(text: str) -> Decimal | None:
    """Read 12, 0.5, 1e6, 2^10 or 5%. Decimals keep the steps of a range exact."""
    base, _, exponent = text.removesuffix("%").replace("**", "^").partition("^")
    try:
        number = Decimal(base) ** int(exponent or 1) / (100 if text.endswith("%") else 1)
        return number if 0 <= number < 10**25 else None
    except (ArithmeticError, ValueError):
        return None
