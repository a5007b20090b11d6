"""Terms of which some are kinds of others, and the names by which people know them."""

import difflib
import graphlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import frozen, starts_of
from assocmem.core.messages import quoted
from assocmem.core.names import Feature, as_name, folded

Links = Mapping[Feature, Feature | Iterable[Feature]]

# HP:0001250 is HP_0001250 in an address, and people join words in any of these ways.
_JOINTS = re.compile(r"[\s_:-]+")
# An id as the OBO ontologies and the NCI thesaurus write them.
ONTOLOGY_ID = re.compile(r"[A-Za-z]+:[A-Z]?[0-9]+")
_DENIAL = re.compile(r"(?:no|not|without|denies) (.+)", re.IGNORECASE)
# The least similarity of a name that is suggested for a misspelt one, and the most that are suggested.
_LEAST_SIMILARITY, _N_SUGGESTED = 0.75, 3


class Terms:
    """The graph and the names of a hierarchy. `Hierarchy` describes the parameters."""

    def __init__(
        self,
        parents: Links,
        *,
        names: Mapping[Feature, str] | None = None,
        synonyms: Links | None = None,
        obsolete: Links | None = None,
    ) -> None:
        links = _as_links("parents", parents)
        self.ids = tuple(dict.fromkeys(chain(links, *links.values())))
        self._parents = {term: links.get(term, ()) for term in self.ids}
        self._names = {term: texts[0] for term, texts in _as_links("names", names or {}).items() if texts}
        self._synonyms = _as_links("synonyms", synonyms or {})
        self._obsolete = _as_links("obsolete", obsolete or {})
        for argument, given in ("names", self._names), ("synonyms", self._synonyms):
            if strays := [term for term in given if term not in self._parents]:
                raise ValueError(f"{argument} has the term {quoted(strays[0])}, which parents lacks")
        try:
            graphlib.TopologicalSorter(self._parents).prepare()
        except graphlib.CycleError as error:
            cycle = " is a ".join(map(self.described, reversed(error.args[1])))
            raise ValueError(f"the hierarchy has a cycle: {cycle}") from None

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, text: Feature) -> bool:
        return bool(self._meanings(str(text)))

    def term(self, text: Feature) -> str:
        """Return the id of the term that a text stands for."""
        text = str(text)
        meanings = self._meanings(text)
        if len(meanings) == 1:
            return meanings[0]
        if meanings:
            raise ValueError(f"{quoted(text)} may mean {self._either(meanings)}; give the id")
        raise ValueError(self.why_unknown(text))

    def ancestors(self, term: Feature) -> tuple[str, ...]:
        """Return the ids of all terms that are more general than this one, the nearest first."""
        line = [self.term(term)]
        seen = set(line)
        for below in line:
            line += (parents := [parent for parent in self._parents[below] if parent not in seen])
            seen.update(parents)
        return tuple(line[1:])

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The place of each id in `ids`."""
        return {term: number for number, term in enumerate(self.ids)}

    @cached_property
    def links(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Where the parents of each term begin, and their numbers."""
        lengths = np.fromiter(map(len, self._parents.values()), np.int64, len(self))
        numbers = np.fromiter(map(self.numbers.__getitem__, chain(*self._parents.values())), np.int32)
        return frozen(starts_of(lengths)), frozen(numbers)

    def to_arguments(self) -> dict[str, Mapping[str, object]]:
        """Return the arguments that would make these terms again."""
        given = self._parents, self._names, self._synonyms, self._obsolete
        return dict(zip(("parents", "names", "synonyms", "obsolete"), given, strict=True))

    def texts(self) -> Iterable[str]:
        """Return every id, name and synonym."""
        return chain(self.ids, self._names.values(), *self._synonyms.values())

    def shown_name(self, feature: Feature) -> Feature:
        """Return a term's name. One without a name, and a feature that is no term, stay as they are."""
        return self._names.get(str(feature), feature)

    def why_unknown(self, text: str) -> str:
        """Return the message for a text that is no term."""
        if text in self._obsolete:
            advice = f"; consider {self._either(self._obsolete[text])}" if self._obsolete[text] else ""
            return f"the term {quoted(text)} is obsolete{advice}"
        if ONTOLOGY_ID.fullmatch(text):
            advice = "; a newer release may have it"
        elif (denial := _DENIAL.fullmatch(text)) and denial[1] in self:
            advice = f"; if it was ruled out, give {quoted(denial[1])} as absent"
        else:
            advice = f"; did you mean {self._either(similar)}?" if (similar := self._similar(text)) else ""
        return f"{quoted(text)} is no term of the hierarchy{advice}"

    def _meanings(self, text: str) -> Sequence[str]:
        if text in self._parents:
            return (text,)
        terms = self._spellings.get(_spelling(text), ())
        return [term for term in terms if self._names.get(term) == text] or terms

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """The terms that each loose spelling may mean. Ids go before names, and names before synonyms."""
        synonyms = ((term, text) for term, texts in self._synonyms.items() for text in texts)
        spellings: dict[str, list[str]] = {}
        for pairs in synonyms, self._names.items(), zip(self.ids, self.ids, strict=True):
            meanings: dict[str, list[str]] = {}
            for term, text in pairs:
                if term not in (terms := meanings.setdefault(_spelling(text), [])):
                    terms.append(term)
            spellings |= meanings
        return spellings

    def _similar(self, text: str) -> list[str]:
        """Return terms whose names are spelled like a text, or have words that begin with it."""
        spelling = _spelling(text)
        close = difflib.get_close_matches(spelling, self._spellings, _N_SUGGESTED, _LEAST_SIMILARITY)
        close += sorted((other for other in self._spellings if f" {spelling}" in f" {other}"), key=len)
        return list(dict.fromkeys(self._spellings[other][0] for other in close))[:_N_SUGGESTED]

    def described(self, term: str) -> str:
        """Return a term as messages give it."""
        return f"{quoted(self._names[term])} ({term})" if term in self._names else quoted(term)

    def _either(self, terms: Iterable[str]) -> str:
        return " or ".join(map(self.described, terms))


def _spelling(text: str) -> str:
    return _JOINTS.sub(" ", folded(text))


def _as_links(argument: str, links: Links) -> dict[str, tuple[str, ...]]:
    if not isinstance(links, Mapping):
        raise TypeError(
            f"{argument} must be a dict keyed by term, got {links!r:.60}; Hierarchy.read takes a file"
        )

    def texts(values: Feature | Iterable[Feature]) -> tuple[str, ...]:
        is_one = isinstance(values, str) or not isinstance(values, Iterable)
        named = [text(value) for value in ([values] if is_one else values)]  # type: ignore[union-attr]
        return tuple(sorted(named) if isinstance(values, set | frozenset) else dict.fromkeys(named))

    def text(value: object) -> str:
        return value if type(value) is str else str(as_name(value, f"the terms and texts of {argument}"))

    return {text(term): () if values is None else texts(values) for term, values in links.items()}
