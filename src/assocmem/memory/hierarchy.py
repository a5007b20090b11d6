"""Terms of which some are kinds of others, and the names by which people know them."""

import difflib
import graphlib
import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits, frozen, starts_of
from assocmem.core.messages import counted, listed, quoted
from assocmem.core.names import Feature, Id, Vocabulary, as_name, folded
from assocmem.core.patterns import Patterns, changed
from assocmem.core.prevalence import Prevalence
from assocmem.files.hierarchies import read_terms
from assocmem.files.options import ReadOptions
from assocmem.inputs.codec import Codec
from assocmem.inputs.convert import PatternsLike
from assocmem.inputs.cues import Cues, CuesLike, as_cues, cues_of
from assocmem.inputs.frames import is_frame

logger = logging.getLogger("assocmem")

Links = Mapping[Feature, Feature | Iterable[Feature]]

# HP:0001250 is HP_0001250 in an address, and people join words in any of these ways.
_JOINTS = re.compile(r"[\s_:-]+")
_ONTOLOGY_ID = re.compile(r"[A-Za-z]+:[A-Z]?[0-9]+")
# Further ids that the hierarchy lacks share one line.
_MOST_WARNINGS = 3
# The least similarity of a name that is suggested for a misspelt one, and the most that are suggested.
_LEAST_SIMILARITY, _N_SUGGESTED = 0.75, 3


class Hierarchy(Codec):
    """Terms of which some are kinds of others, for `Memory(patterns, hierarchy=...)`.

    A cue's term then also speaks for patterns that have a more general or a more specific one. Wherever a
    term is expected, its id, its name or a synonym will do, in any letter case.

    Parameters
    ----------
    parents : {term: parents}
        A term may have any number of parents, and a parent needs no entry of its own. A cycle is an error.
    names : {term: name}, optional
        What explanations call each term.
    synonyms : {term: texts}, optional
        Further names, and former ids.
    obsolete : {former id: terms}, optional
        Ids that no one term replaces. The message about one suggests these terms.

    Examples
    --------
    >>> animals = am.Hierarchy({"poodle": ["dog"], "dog": ["mammal"], "cat": ["mammal"], "wren": ["bird"]})
    >>> memory = am.Memory({"farm": {"dog"}, "flat": {"cat"}, "hedge": {"wren"}}, hierarchy=animals)
    >>> memory.search([{"poodle"}], 3).ids.tolist()
    ['farm', 'flat', 'hedge']
    """

    kind = "hierarchy"
    default_rule = Prevalence()

    def __init__(
        self,
        parents: Links,
        *,
        names: Mapping[Feature, str] | None = None,
        synonyms: Links | None = None,
        obsolete: Links | None = None,
    ) -> None:
        links = _as_links("parents", parents)
        self._terms = tuple(dict.fromkeys(chain(links, *links.values())))
        self._parents = {term: links.get(term, ()) for term in self._terms}
        self._names = {term: texts[0] for term, texts in _as_links("names", names or {}).items() if texts}
        self._synonyms = _as_links("synonyms", synonyms or {})
        self._obsolete = _as_links("obsolete", obsolete or {})
        for argument, given in ("names", self._names), ("synonyms", self._synonyms):
            if strays := [term for term in given if term not in self._parents]:
                raise ValueError(f"{argument} has the term {quoted(strays[0])}, which parents lacks")
        try:
            graphlib.TopologicalSorter(self._parents).prepare()
        except graphlib.CycleError as error:
            cycle = " is a ".join(map(self._described, reversed(error.args[1])))
            raise ValueError(f"the hierarchy has a cycle: {cycle}") from None

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, encoding: str = "utf-8") -> Self:
        """Read an OBO file, or a table with the columns `child`, `parent` and perhaps `name`.

        Of an OBO file this takes the `is_a` links, names, exact synonyms, alternative ids and replacements.

        Parameters
        ----------
        path : str or Path
            The file, gzipped or not. A table has a row for each parent of each term.
        encoding : str

        Returns
        -------
        Hierarchy

        Examples
        --------
        >>> am.Hierarchy.read("examples/symptoms.obo").name("SYM:12")
        'Barking cough'
        """
        return cls.from_file(path, ReadOptions(encoding=encoding))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], options: ReadOptions) -> Self:
        terms = read_terms(path, options)
        try:
            return cls(**vars(terms))
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None

    def __len__(self) -> int:
        return len(self._terms)

    def __contains__(self, text: Feature) -> bool:
        return bool(self._meanings(str(text)))

    def __repr__(self) -> str:
        return f"<Hierarchy: {counted(len(self), 'term')}>"

    @property
    def terms(self) -> tuple[str, ...]:
        """The id of each term."""
        return self._terms

    def term(self, text: Feature) -> str:
        """Return the id of the term that a text stands for.

        Parameters
        ----------
        text : str
            An id, a former id, a name or a synonym.

        Returns
        -------
        str

        Raises
        ------
        ValueError
            If it stands for no term or for several. The message suggests terms.

        Examples
        --------
        >>> am.Hierarchy.read("examples/symptoms.obo").term("pyrexia")
        'SYM:21'
        """
        text = str(text)
        meanings = self._meanings(text)
        if len(meanings) == 1:
            return meanings[0]
        if meanings:
            raise ValueError(f"{quoted(text)} may mean {self._either(meanings)}; give the id")
        raise ValueError(self._why_unknown(text))

    def name(self, term: Feature) -> str:
        """Return a term's name, or its id if it has none.

        Parameters
        ----------
        term : str
            As for `term`.

        Returns
        -------
        str

        Examples
        --------
        >>> am.Hierarchy({"T2": ["T1"]}, names={"T2": "dog"}).name("T2")
        'dog'
        """
        return str(self.shown_name(self.term(term)))

    def ancestors(self, term: Feature) -> tuple[str, ...]:
        """Return the ids of all terms that are more general than this one, the nearest first.

        Parameters
        ----------
        term : str
            As for `term`.

        Returns
        -------
        tuple of str

        Examples
        --------
        >>> am.Hierarchy({"poodle": ["dog"], "dog": ["mammal", "pet"]}).ancestors("poodle")
        ('dog', 'mammal', 'pet')
        """
        line = [self.term(term)]
        seen = set(line)
        for below in line:
            line += (parents := [parent for parent in self._parents[below] if parent not in seen])
            seen.update(parents)
        return tuple(line[1:])

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The place of each id in `terms`."""
        return {term: number for number, term in enumerate(self._terms)}

    @cached_property
    def links(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Where the parents of each term begin, and their numbers."""
        lengths = np.fromiter(map(len, self._parents.values()), np.int64, len(self))
        numbers = np.fromiter(map(self.numbers.__getitem__, chain(*self._parents.values())), np.int32)
        return frozen(starts_of(lengths)), frozen(numbers)

    def shown_name(self, feature: Feature) -> Feature:
        return self._names.get(str(feature), feature)

    def cue_names(self, vocabulary: Vocabulary) -> Vocabulary:
        texts = chain(self._terms, self._names.values(), *self._synonyms.values(), map(str, vocabulary.names))
        # One spelling of each, since a vocabulary knows no loose spelling that fits two of its names.
        return Vocabulary(tuple({folded(text): text for text in texts}.values()), has_column_order=False)

    def to_patterns(
        self, data: PatternsLike, ids: Iterable[Id] | None, features: Iterable[Feature] | None
    ) -> Patterns:
        """Return patterns whose features are current ids. One that is no term stays as it is, unrelated."""
        patterns = super().to_patterns(data, ids, features)
        if isinstance(patterns.schema, Hierarchy):  # perhaps an earlier release, whose ids are looked up anew
            patterns = changed(patterns, schema=None)
        given = patterns.vocabulary
        if not given.is_named and len(given):
            raise ValueError(
                "with a hierarchy, features need names: give `features`, one term for each column"
            )
        texts = list(map(str, given.names))
        if strays := [text for text in texts if text not in self]:
            if len(strays) == len(texts):
                raise ValueError(
                    f"no feature is a term of the hierarchy: got {listed(strays, 3)}, "
                    f"but it has {listed(list(self._terms), 3)}"
                )
            logger.warning(
                "%s not in the hierarchy, and so related to no other: %s",
                counted(len(strays), "feature"),
                listed(strays),
            )
        terms = [self.term(text) if text in self else text for text in texts]
        if terms == texts:
            return patterns
        vocabulary = Vocabulary(tuple(dict.fromkeys(terms)), has_column_order=given.has_column_order)
        ones, frequencies = patterns.bits.to_sparse(), patterns.frequencies
        rows, columns = ones.row_of_each_one(), _columns_of(terms, vocabulary)[ones.indices]
        # Where two features are one term, the first pair is kept, so that must have the greater frequency.
        order = np.arange(len(rows)) if frequencies is None else np.argsort(-frequencies, kind="stable")
        bits, sources = SparseBits.from_pairs(rows[order], columns[order], (len(patterns), len(vocabulary)))
        kept = None if frequencies is None else frequencies[order[sources]]
        return changed(patterns, bits=bits, features=vocabulary, frequencies=kept)

    def to_cues(self, data: CuesLike, vocabulary: Vocabulary) -> Cues:
        """Return the cues in the memory's columns. Terms that no pattern lists follow as `new_names`."""
        cues = as_cues(data, self.cue_names(vocabulary) if is_frame(data) else vocabulary)
        if cues.vocabulary is vocabulary or not cues.vocabulary.is_named:
            return cues
        if cues.log_ratios is not None:
            raise ValueError(
                "a memory with a hierarchy takes terms that are present or absent, not soft cues"
            )
        # A few cues that were cut from many keep all their names, so only those in use are looked up.
        names = (*cues.vocabulary.names, *cues.new_names)
        tables = (bits for bits in (cues.bits, cues.absent, cues.unknown) if bits is not None)
        used = np.unique(np.concatenate([bits.to_sparse().indices for bits in tables]))
        if names and not any(name in self or vocabulary.knows(name) for name in names):
            raise ValueError(self._why_unknown(str(names[0])))
        terms = self._features([str(names[column]) for column in used.tolist()], vocabulary)
        new_names = tuple(term for term in dict.fromkeys(terms) if vocabulary.column_of(term) is None)
        columns, n_columns = _columns_of(terms, vocabulary, new_names), len(vocabulary) + len(new_names)

        def moved(bits: Bits) -> SparseBits:
            ones = bits.to_sparse()
            places = columns[used.searchsorted(ones.indices)]
            return SparseBits.from_pairs(ones.row_of_each_one(), places, (len(cues), n_columns))[0]

        present, absent = moved(cues.bits), None if cues.absent is None else moved(cues.absent)
        if absent is not None:
            keys = [bits.row_of_each_one() << 32 | bits.indices for bits in (present, absent)]
            if len(both := np.intersect1d(keys[0], keys[1])):
                cue, column = divmod(int(both[0]), 2**32)
                term = self._described(terms[columns.tolist().index(column)])
                raise ValueError(f"cue {cues.ids[cue]}: {term} is both present and absent")
        unknown = None if cues.unknown is None else moved(cues.unknown)
        aligned = cues_of(Patterns(present, ids=cues.given_ids), absent=absent, unknown=unknown)
        aligned.vocabulary, aligned.new_names, aligned.columns = vocabulary, new_names, cues.columns
        return aligned

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return {
            "parents": self._parents,
            "names": self._names,
            "synonyms": self._synonyms,
            "obsolete": self._obsolete,
        }, {}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        return cls(**settings)

    def _features(self, texts: list[str], vocabulary: Vocabulary) -> list[str]:
        """Return the term that each text of the cues means, or else the stored feature that is no term.

        Ontologies change every month, so data often has an id that this release lacks. That stays as it is,
        with a warning. Any other unknown text is more likely a slip, and is an error.
        """
        features, lacking = [], []
        for text in texts:
            if text in self:
                features.append(self.term(text))
            elif (column := vocabulary.column_like(text)) is not None:
                features.append(str(vocabulary.names[column]))
            elif _ONTOLOGY_ID.fullmatch(text):
                features.append(text)
                lacking.append(text)
            else:
                raise ValueError(self._why_unknown(text))
        for text in lacking[:_MOST_WARNINGS]:
            logger.warning("left out: %s", self._why_unknown(text))
        if others := lacking[_MOST_WARNINGS:]:
            logger.warning("also left out: %s", listed(others))
        return features

    def _why_unknown(self, text: str) -> str:
        if text in self._obsolete:
            advice = f"; consider {self._either(self._obsolete[text])}" if self._obsolete[text] else ""
            return f"the term {quoted(text)} is obsolete{advice}"
        if _ONTOLOGY_ID.fullmatch(text):
            advice = "; a newer release may have it"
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
        for pairs in synonyms, self._names.items(), zip(self._terms, self._terms, strict=True):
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

    def _described(self, term: str) -> str:
        return f"{quoted(self._names[term])} ({term})" if term in self._names else quoted(term)

    def _either(self, terms: Iterable[str]) -> str:
        return " or ".join(map(self._described, terms))


def check_hierarchy(value: object) -> Hierarchy:
    if not isinstance(value, Hierarchy):
        raise TypeError(
            f"hierarchy must be an assocmem.Hierarchy, got {value!r:.60}; Hierarchy(...) takes a dict of "
            "parents, and Hierarchy.read(...) a file"
        )
    return value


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


def _columns_of(terms: list[str], vocabulary: Vocabulary, new_names: Sequence[str] = ()) -> NDArray[np.int32]:
    new_columns = {name: column for column, name in enumerate(new_names, len(vocabulary))}
    return np.array([new_columns.get(term, vocabulary.column_of(term)) for term in terms], np.int32)
