"""A hierarchy as users see it, and as the schema of a memory."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Bits, SparseBits
from assocmem.core.messages import counted, listed
from assocmem.core.names import Feature, Id, Vocabulary, folded
from assocmem.core.patterns import Patterns, changed
from assocmem.core.prevalence import Prevalence
from assocmem.core.terms import ONTOLOGY_ID, Links, Terms
from assocmem.files.hierarchies import read_terms
from assocmem.files.options import ReadOptions
from assocmem.inputs.codec import Codec
from assocmem.inputs.convert import PatternsLike
from assocmem.inputs.cues import Cues, CuesLike, as_cues, cues_of
from assocmem.inputs.frames import is_frame

logger = logging.getLogger("assocmem")

# Further ids that the hierarchy lacks share one line.
_MOST_WARNINGS = 3


class Hierarchy:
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

    def __init__(
        self,
        parents: Links,
        *,
        names: Mapping[Feature, str] | None = None,
        synonyms: Links | None = None,
        obsolete: Links | None = None,
    ) -> None:
        self._terms = Terms(parents, names=names, synonyms=synonyms, obsolete=obsolete)

    @staticmethod
    def read(path: str | os.PathLike[str], *, encoding: str = "utf-8") -> Hierarchy:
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
        return hierarchy_from_file(path, ReadOptions(encoding=encoding))

    def __len__(self) -> int:
        return len(self._terms)

    def __contains__(self, text: Feature) -> bool:
        return text in self._terms

    def __repr__(self) -> str:
        return f"<Hierarchy: {counted(len(self), 'term')}>"

    @property
    def terms(self) -> tuple[str, ...]:
        """The id of each term."""
        return self._terms.ids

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
        return self._terms.term(text)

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
        return str(self._terms.shown_name(self.term(term)))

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
        return self._terms.ancestors(term)


def hierarchy_from_file(path: str | os.PathLike[str], options: ReadOptions) -> Hierarchy:
    """As `Hierarchy.read`, with messages that spell an option as `options` does."""
    arguments = vars(read_terms(path, options))
    try:
        return Hierarchy(**arguments)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def codec_of(hierarchy: object) -> HierarchyCodec:
    """Return the schema for the `hierarchy` argument of a public call."""
    if not isinstance(hierarchy, Hierarchy):
        raise TypeError(
            f"hierarchy must be an assocmem.Hierarchy, got {hierarchy!r:.60}; Hierarchy(...) takes a dict of "
            "parents, and Hierarchy.read(...) a file"
        )
    return HierarchyCodec(hierarchy)


class HierarchyCodec(Codec):
    """The schema of a memory with a hierarchy. It turns the names in patterns and cues into current ids."""

    kind = "hierarchy"
    default_rule = Prevalence()

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy, self.terms = hierarchy, hierarchy._terms

    def shown_name(self, feature: Feature) -> Feature:
        return self.terms.shown_name(feature)

    def cue_names(self, vocabulary: Vocabulary) -> Vocabulary:
        texts = chain(self.terms.texts(), map(str, vocabulary.names))
        # One spelling of each, since a vocabulary knows no loose spelling that fits two of its names.
        return Vocabulary(tuple({folded(text): text for text in texts}.values()), has_column_order=False)

    def to_patterns(
        self, data: PatternsLike, ids: Iterable[Id] | None, features: Iterable[Feature] | None
    ) -> Patterns:
        """Return patterns whose features are current ids. One that is no term stays as it is, unrelated."""
        patterns = super().to_patterns(data, ids, features)
        if isinstance(patterns.schema, HierarchyCodec):
            # That may be an older release, so the ids are looked up anew.
            patterns = changed(patterns, schema=None)
        given = patterns.vocabulary
        if not given.is_named and len(given):
            raise ValueError(
                "with a hierarchy, features need names: give `features`, one term for each column"
            )
        texts = list(map(str, given.names))
        if strays := [text for text in texts if text not in self.terms]:
            if len(strays) == len(texts):
                raise ValueError(
                    f"no feature is a term of the hierarchy: got {listed(strays, 3)}, "
                    f"but it has {listed(list(self.terms.ids), 3)}"
                )
            logger.warning(
                "%s not in the hierarchy, and so related to no other: %s",
                counted(len(strays), "feature"),
                listed(strays),
            )
        terms = [self.terms.term(text) if text in self.terms else text for text in texts]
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
        if names and not any(name in self.terms or vocabulary.knows(name) for name in names):
            raise ValueError(self.terms.why_unknown(str(names[0])))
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
                term = self.terms.described(terms[columns.tolist().index(column)])
                raise ValueError(f"cue {cues.ids[cue]}: {term} is both present and absent")
        unknown = None if cues.unknown is None else moved(cues.unknown)
        aligned = cues_of(Patterns(present, ids=cues.given_ids), absent=absent, unknown=unknown)
        aligned.vocabulary, aligned.new_names, aligned.columns = vocabulary, new_names, cues.columns
        return aligned

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return self.terms.to_arguments(), {}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        return cls(Hierarchy(**settings))

    def _features(self, texts: list[str], vocabulary: Vocabulary) -> list[str]:
        """Return the term that each text of the cues means, or else the stored feature that is no term.

        Ontologies change every month, so data often has an id that this release lacks. That stays as it is,
        with a warning. Any other unknown text is more likely a slip, and is an error.
        """
        features, lacking = [], []
        for text in texts:
            if text in self.terms:
                features.append(self.terms.term(text))
            elif (column := vocabulary.column_like(text)) is not None:
                features.append(str(vocabulary.names[column]))
            elif ONTOLOGY_ID.fullmatch(text):
                features.append(text)
                lacking.append(text)
            else:
                raise ValueError(self.terms.why_unknown(text))
        for text in lacking[:_MOST_WARNINGS]:
            logger.warning("left out: %s", self.terms.why_unknown(text))
        if others := lacking[_MOST_WARNINGS:]:
            logger.warning("also left out: %s", listed(others))
        return features


def _columns_of(terms: list[str], vocabulary: Vocabulary, new_names: Sequence[str] = ()) -> NDArray[np.int32]:
    new_columns = {name: column for column, name in enumerate(new_names, len(vocabulary))}
    return np.array([new_columns.get(term, vocabulary.column_of(term)) for term in terms], np.int32)
