"""`help()` of every public name lists its parameters, says what it returns, and shows an example."""

import enum
import inspect
import re
import sys
from functools import cached_property
from typing import Any

import pytest

import assocmem

# These need extras, so `assocmem.__all__` leaves them out.
OPTIONAL_MODULES = ["dask", "plot", "sklearn"]


def public_names(module, names):
    """Yield each function and class of a module, and of the modules that it exports."""
    for name in names:
        item = getattr(module, name)
        if inspect.ismodule(item):
            yield from public_names(item, item.__all__)
        elif inspect.isfunction(item) or inspect.isclass(item):
            yield item


def public_members(kind):
    """Yield each public method and property that a class has from this project, with its own class."""
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        member = vars(owner)[name]
        member = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        is_callable = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if is_callable and not name.startswith("_") and owner.__module__.startswith("assocmem."):
            yield owner, name, member


def checked_calls():
    """Return {dotted name: (function, class or property; the class that it belongs to, or None)}."""
    calls = {}
    for item in public_names(assocmem, [*assocmem.__all__, *OPTIONAL_MODULES]):
        calls[f"{item.__module__}.{item.__name__}"] = item, None
        if inspect.isclass(item) and not issubclass(item, enum.Enum):
            for owner, name, member in public_members(item):
                calls[f"{owner.__module__}.{owner.__name__}.{name}"] = member, owner
    return calls


def sections_of(docstring):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def names_listed(section):
    """Return the names in lines such as `low, high : float`."""
    entries = [line.partition(":")[0] for line in section.splitlines() if not line.startswith(" ")]
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


def shows_any(item):
    """Say whether the signature has `Any`, spelled out or under another name."""
    signature = inspect.signature(item)
    annotations = [signature.return_annotation, *(each.annotation for each in signature.parameters.values())]
    module = vars(sys.modules[item.__module__])
    words = re.findall(r"\w+", " ".join(map(str, annotations)))
    return any(word == "Any" or module.get(word) is Any for word in words)


def faults_of(item, owner=None):
    """Yield what a docstring or a signature lacks."""
    is_property, inherited = isinstance(item, property | cached_property), inspect.getdoc(item)
    if is_property:
        item = item.fget if isinstance(item, property) else item.func
    docstring = inspect.getdoc(item) or inherited or ""
    if not docstring:
        yield "has no docstring"
    if inspect.isclass(item) and issubclass(item, enum.Enum | BaseException):
        return
    if shows_any(item):
        yield "shows Any; `from __future__ import annotations` keeps NumPy's aliases from being spelled out"
    if is_property:
        return
    signature, sections = inspect.signature(item), sections_of(docstring)
    listed = names_listed(sections.get("Parameters", "") + sections.get("Attributes", ""))
    for name in signature.parameters:
        if name not in {*listed, "self", "cls"} and not name.startswith("_"):
            yield f"does not list the parameter {name}"
    returns_something = not inspect.isclass(item) and signature.return_annotation not in (None, "None")
    if returns_something and not {"Returns", "Yields"} & sections.keys():
        yield "does not say what it returns"
    # A method needs no example of its own if that of its class calls it.
    shared_example = sections_of(inspect.getdoc(owner) or "").get("Examples", "") if owner else ""
    if ">>>" not in sections.get("Examples", "") and f".{item.__name__}(" not in shared_example:
        yield "has no example"


CALLS = checked_calls()


@pytest.mark.parametrize("name", CALLS)
def test_public_call_is_documented(name):
    assert list(faults_of(*CALLS[name])) == []


def test_each_fault_is_noticed():
    def scale(values: Any, factor: float) -> float:
        """Multiply.

        Parameters
        ----------
        values : array
            Each is multiplied by the factor
        """

    faults = [fault.partition(";")[0] for fault in faults_of(scale)]
    assert faults == [
        "shows Any",
        "does not list the parameter factor",
        "does not say what it returns",
        "has no example",
    ]
