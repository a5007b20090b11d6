"""Work something out once for a memory, or for a part of one, and keep it for as long as that lives.

Those never change, so a result never goes stale. It must not refer to what it was
made from, which would then live for ever.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, ref

Part = TypeVar("Part")
Owner = TypeVar("Owner")
Result = TypeVar("Result")


def prepared_once(prepare: Callable[[Part], Result]) -> Callable[[Part], Result]:
    """Cache a function of some contents, a segment, a block or a vocabulary."""
    results: WeakKeyDictionary[Part, Result] = WeakKeyDictionary()

    @wraps(prepare)
    def cached(part: Part) -> Result:
        if (result := results.get(part)) is None:
            result = results[part] = prepare(part)
        return result

    return cached


def prepared(contents: Part, owner: Owner, prepare: Callable[[Part, Owner], Result]) -> Result:
    """Return `prepare(contents, owner)`, which is kept while both live. The owner is usually a rule."""
    # Owners go by identity, since comparing two rules' rates takes time.
    results, key = _results_by_owner(contents), (id(owner), prepare)
    if (entry := results.get(key)) is None:
        entry = results[key] = prepare(contents, owner), ref(owner, lambda _: results.pop(key, None))
    return entry[0]


@prepared_once
def _results_by_owner(contents: object) -> dict[object, tuple[Any, ref[Any]]]:
    return {}
