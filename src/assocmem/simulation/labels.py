"""The text that names a memory or a noise in a table of counts. Points with equal labels are merged."""

import hashlib
import inspect
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np

# A longer list of rates would not fit a table or a legend, so it is shortened.
_MOST_SHOWN_VALUES = 8
_ARGUMENT = re.compile(r"(\w+)=(\([^()]*\)|[^,()]+)")


def describe_call(kind: type, arguments: Mapping[str, Any], *, show_numbers: bool = False) -> str:
    """Return the call that builds an object, less its defaults. `show_numbers` keeps the numeric ones."""
    parameters = inspect.signature(kind).parameters
    shown = [
        f"{name}={_show(value)}"
        for name, value in arguments.items()
        if _show(value) != _show(parameters[name].default) or (show_numbers and isinstance(value, Real))
    ]
    return f"{kind.__name__}({', '.join(shown)})" if shown else kind.__name__


def describe(item: Any, *, show_numbers: bool = False) -> str:
    """Describe a rule, a decoder or a noise by its fields."""
    if not is_dataclass(item):
        return repr(item)
    arguments = {field.name: getattr(item, field.name) for field in fields(item) if field.init}
    return describe_call(type(item), arguments, show_numbers=show_numbers)


def arguments_of(described: str) -> dict[str, str]:
    """Return the arguments in the text of a noise.

    >>> arguments_of("Omit(count=3, group_sizes=(8, 8))")
    {'count': '3', 'group_sizes': '(8, 8)'}
    """
    return dict(_ARGUMENT.findall(described))


def digest(*values: Any) -> str:
    """Return ten hex digits that stand for arrays or text that are too long to show."""
    plain = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    return hashlib.sha256(repr(plain).encode()).hexdigest()[:10]


def _show(value: Any) -> str:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, Mapping | list | tuple) and len(value) > _MOST_SHOWN_VALUES:
        runs = [f"[{item!r}]*{len(list(run))}" for item, run in groupby(value)]
        return "+".join(runs) if len(runs) <= _MOST_SHOWN_VALUES else f"#{digest(value)}"
    return describe(value) if is_dataclass(value) else repr(value)
