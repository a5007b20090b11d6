"""Build a rule or a classic memory from its class, to suit one point of a sweep."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from assocmem.classic.base import ClassicMemory
from assocmem.core.rules import Rule
from assocmem.noise import BinaryNoise, Flip
from assocmem.simulation.sources import Clustered

Builder: TypeAlias = Callable[..., Rule | ClassicMemory]


class MissingSettingError(ValueError):
    """A class needs a setting that neither the sweep nor the caller gives."""

    def __init__(self, kind: str, setting: str) -> None:
        super().__init__(f"{kind} needs {setting}, which this sweep does not give")
        self.setting = setting


def is_builder(given: object) -> bool:
    return isinstance(given, type | partial)


def build(builder: Builder, n_features: int, noise: object, n_clusters: int | None) -> Rule | ClassicMemory:
    """Call `builder` with those of the point's settings that it takes and has not set itself."""
    offered: dict[str, object] = {"n_features": n_features, "n_stages": n_features.bit_length()}
    if isinstance(noise, BinaryNoise):
        offered["levels"] = 2
    if n_clusters:
        Clustered(n_clusters).mean_weight(n_features)  # Refuses clusters that do not fit.
        offered |= {"n_clusters": n_clusters, "cluster_size": n_features // n_clusters}
    if isinstance(noise, Flip):
        offered |= {
            "omission": noise.omission,
            "commission": noise.commission,
            "group_sizes": noise.group_sizes,
        }
    bound = partial(builder)
    settings = {}
    for name, parameter in inspect.signature(bound).parameters.items():
        if name in offered and name not in bound.keywords:
            settings[name] = offered[name]
        elif parameter.default is parameter.empty:
            raise MissingSettingError(bound.func.__name__, name)
    try:
        memory = bound(**settings)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{bound.func.__name__}: {error}") from error
    return memory
