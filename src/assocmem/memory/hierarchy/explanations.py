"""Say how the terms of a cue are related to those of a pattern, where they are not the same."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from assocmem.core.bits import Bits
from assocmem.core.results import Explanation
from assocmem.core.terms import Terms
from assocmem.memory.explanations import Pairs, names_by_row, plain_explanations
from assocmem.memory.hierarchy.codec import HierarchyCodec
from assocmem.memory.pairs import patterns_at

# A general term can have dozens of a pattern's terms below it, and a few make the point.
_MOST_NAMED = 3


def with_relations(pairs: Pairs) -> list[Explanation]:
    """Explain each answer, with a detail for each of its cue's terms that is related to the pattern's."""
    cues, codec, plain = pairs.cues, pairs.contents.schema, plain_explanations(pairs)
    assert isinstance(codec, HierarchyCodec)
    relations = _Relations(codec.terms)

    def terms_of(bits: Bits) -> list[list[str]]:
        return [list(map(str, names)) for names in names_by_row(bits.to_sparse(), cues)]

    present, listed = (
        terms_of(cues.bits.take(pairs.numbers)),
        terms_of(patterns_at(pairs.contents, pairs.rows)),
    )
    absent = [[]] * len(plain) if cues.absent is None else terms_of(cues.absent.take(pairs.numbers))
    # A term that no pattern lists is still in the memory, through the hierarchy.
    unknown = {name for name in cues.new_names if name not in codec.terms.numbers}
    return [
        replace(
            explanation,
            unknown=tuple(term for term in has if term in unknown),
            details=tuple(relations.describe(has, lacks, pattern)),
        )
        for explanation, has, lacks, pattern in zip(plain, present, absent, listed, strict=True)
    ]


class _Relations:
    def __init__(self, hierarchy: Terms) -> None:
        self._hierarchy = hierarchy
        self._above = cache(lambda term: hierarchy.ancestors(term) if term in hierarchy.numbers else ())

    def describe(
        self, present: Sequence[str], absent: Sequence[str], pattern: Sequence[str]
    ) -> Iterator[str]:
        listed, name = set(pattern), self._hierarchy.shown_name
        below: dict[str, list[str]] = {term: [] for term in (*present, *absent)}
        for term in pattern:
            for above in below.keys() & self._above(term):
                below[above].append(term)
        for term in present:
            if term in listed:
                continue
            if below[term]:
                yield f"{name(term)} matches the more specific {self._names(below[term])}"
            elif nearest := next((above for above in self._above(term) if above in listed), None):
                yield f"{name(term)} matches the more general {name(nearest)}"
        for term in absent:
            if term in listed:
                yield f"contradiction: {name(term)} was excluded"
            elif below[term]:
                yield f"contradiction: {name(term)} was excluded, which rules out {self._names(below[term])}"

    def _names(self, terms: list[str]) -> str:
        names = [str(self._hierarchy.shown_name(term)) for term in terms[:_MOST_NAMED]]
        if len(terms) > _MOST_NAMED:
            names.append(f"{len(terms) - _MOST_NAMED} more")
        return " and ".join(names)
