"""All that some sparse relations imply, kept in reduced form modulo a prime."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import numpy as np

from assocmem.kernels.modular import PRIME
from assocmem.relations.modular import lift

# A column in terms of the free ones: their indices and coefficients.
Form = Mapping[int, int]


class Span:
    """Each relation that is added makes one more column a combination of the columns that stay free."""

    def __init__(self) -> None:
        self._forms: dict[int, Form] = {}
        self._users: dict[int, set[int]] = {}
        self._families: dict[int, set[int]] = {}

    def implies(self, terms: Iterable[tuple[int, int]]) -> bool:
        """Say whether a relation, as pairs of column and coefficient, follows from those added."""
        return not self._reduced(terms)

    def changes(self, terms: Iterable[tuple[int, int]]) -> dict[int, Form]:
        """Return the forms that a relation, which is not yet implied, would give to columns."""
        relation = self._reduced(terms)
        pivot = min(relation, key=lambda j: (len(self._users.get(j, ())), j))
        inverse = pow(-relation.pop(pivot), -1, PRIME)
        own = {j: factor * inverse % PRIME for j, factor in relation.items()}
        forms: dict[int, Form] = {pivot: own}
        for user in self._users.get(pivot, ()):
            others = {j: factor for j, factor in self._forms[user].items() if j != pivot}
            forms[user] = _combined([(others, 1), (own, self._forms[user][pivot])])
        return forms

    def add(self, changes: Mapping[int, Form]) -> None:
        """Take in a relation, by its `changes`."""
        for j, form in changes.items():
            if old := self._forms.get(j):
                self._families[_direction(old)].discard(j)
                for k in old:
                    self._users[k].discard(j)
            self._forms[j] = form
            self._families.setdefault(_direction(form), set()).add(j)
            for k in form:
                self._users.setdefault(k, set()).add(j)

    def short_relations(self, changes: Mapping[int, Form]) -> Iterator[dict[int, int] | None]:
        """Yield the relations of two terms that `changes` would imply.

        None stands for one of a single term, or of huge coefficients.
        """
        families: dict[int, dict[int, Form]] = {}
        for j, form in changes.items():
            if not form:
                yield None
                return
            members = self._families.get(direction := _direction(form), set()) - changes.keys()
            family = families.setdefault(direction, {k: self._forms[k] for k in members})
            family[j] = form
            if len(form) == 1:
                family[min(form)] = {min(form): 1}
        for family in families.values():
            for j, k in pairwise(sorted(family)):
                first = min(family[j])
                factors = lift(np.array([family[k][first], PRIME - family[j][first]]))
                yield {j: factors[0], k: factors[1]} if factors else None

    def _reduced(self, terms: Iterable[tuple[int, int]]) -> dict[int, int]:
        return _combined((self._forms.get(j, {j: 1}), factor) for j, factor in terms)


def _combined(parts: Iterable[tuple[Form, int]]) -> dict[int, int]:
    whole: dict[int, int] = {}
    for form, times in parts:
        for j, factor in form.items():
            whole[j] = (whole.get(j, 0) + times * factor) % PRIME
    return {j: factor for j, factor in whole.items() if factor}


def _direction(form: Form) -> int:
    """Return a hash that forms share if one is a multiple of the other."""
    inverse = pow(form[min(form)], -1, PRIME) if form else 0
    return hash(frozenset((j, factor * inverse % PRIME) for j, factor in form.items()))
