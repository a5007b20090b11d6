"""Cues as people type them, and what to tell people about the names in their cues."""

import difflib
import logging
import re
from collections.abc import Sequence

import numpy as np

from assocmem.core import coded_words
from assocmem.core.align import goes_by_position
from assocmem.core.messages import counted, listed, quoted
from assocmem.core.names import Feature, Vocabulary
from assocmem.core.patterns import Patterns
from assocmem.core.terms import ONTOLOGY_ID
from assocmem.inputs.content import Request
from assocmem.inputs.cues import Cues, cues_of
from assocmem.inputs.items import MARKS, best_separator, split_known

logger = logging.getLogger("assocmem.files")

# "0,1" may name two features, but a third such name would be a repeat.
_BITS = re.compile(r"[01]{2,}|\[?[01](?:[ ,;]+[01]){2,}\]?")
# A term as explanations show it: Seizure (HP:0001250).
_NAME_AND_CODE = re.compile(r"(.+) \((\S+)\)")
# What parts a term's id from its name, as in HP:0001250 Seizure.
_AFTER_CODE = re.compile(rf"(?<![\w:])({ONTOLOGY_ID.pattern})[ \t]+(?=[^\W\d]+(?![\w:]))")
_SIGN = re.compile(r"[-+](?=$|[\s,;|])")
# difflib takes about a second for this many names.
_MOST_NAMES_TO_SUGGEST = 50_000
# How alike a suggestion must be: one slip in a word of four letters.
_LEAST_LIKENESS = 0.75


def typed_cues(texts: Sequence[str], absent: Sequence[str] | None, request: Request) -> Cues:
    """Return cues that were typed as "a,b", as "a+,b-" or as a coded word. Each has its text as its id."""
    store = request.store or Vocabulary(())
    if absent is not None and len(absent) != len(texts):
        raise ValueError(
            f"got {counted(len(texts), 'cue')} and {counted(len(absent), 'list')} of absent features; "
            'each cue needs one, which may be ""'
        )
    present: list[Sequence[Feature]] = []
    # None stands for all the features that are not present.
    lacked: list[Sequence[Feature] | None] = []
    for number, text in enumerate(map(str.strip, texts)):
        has, lacks = _coded_names(text, store), None
        if has is None:
            has, lacks = _listed_names(text, request)
        if absent is not None:
            lacks = [*(lacks or ()), *_listed_names(absent[number].strip(), request)[0]]
        columns = set(map(store.column_like, has)) - {None}
        if both := [str(name) for name in lacks or () if store.column_like(name) in columns]:
            raise ValueError(f"the cue {quoted(text)} has {quoted(both[0])} as both present and absent")
        present.append(has)
        lacked.append(lacks)
    if not request.are_tests and all(lacks is None for lacks in lacked):
        return cues_of(Patterns.from_sets(present, ids=texts))
    pairs = zip(present, lacked, strict=True)
    return Cues(present, [_others(has, store) if lacks is None else lacks for has, lacks in pairs], ids=texts)


def _others(names: Sequence[Feature], store: Vocabulary) -> list[Feature]:
    columns = set(map(store.column_like, names))
    return [name for column, name in enumerate(store.names) if column not in columns]


def _coded_names(text: str, store: Vocabulary) -> Sequence[Feature] | None:
    """Return the features of bits, hex digits, a hash or a word of letters, or None for any other text."""
    if store.knows(text):
        return None
    if not store.is_named and coded_words.is_hex_of([text], len(store)):
        ones = coded_words.bits_from_hex([text], len(store), "the store's patterns").to_array()
    elif _BITS.fullmatch(text):
        ones = np.array(re.findall("[01]", text)) == "1"
        _check_positions(ones.size, store, f"the cue {quoted(text)}")
    elif not store.is_named and len(store) == coded_words.HASH_BITS and text.removeprefix("-").isdecimal():
        ones = coded_words.bits_from_decimal_hashes([text]).to_array()
    else:
        letters = coded_words.letter_features(text)
        return letters if 2 * sum(map(store.knows, letters)) > len(text) else None
    return [store.names[column] for column in np.flatnonzero(ones).tolist()]


def _listed_names(text: str, request: Request) -> tuple[Sequence[Feature], Sequence[Feature] | None]:
    """Return the names that are present, and those that are absent unless that is all the others."""

    def read(item: str) -> tuple[str, str]:
        """Return the feature that an item means, and its sign if it has one."""
        if not request.knows(item):
            if item.endswith(("+", "-")) and request.knows(item[:-1]):
                return item[:-1].strip(), item[-1]
            if (shown := _NAME_AND_CODE.fullmatch(item)) and all(map(request.knows, shown.groups())):
                return shown[2], ""
        return item, ""

    if request.has_phrases:  # both stay, as they need not be the same term
        mark = next((mark for mark in "\n;|" if mark in text), ",")
        text = _AFTER_CODE.sub(rf"\1{mark}", text)
    # Signs hide the names from the choice of a separator.
    unsigned = _SIGN.sub("", text)
    separator = best_separator([text, unsigned], "," + MARKS, request) or ","
    items = list(map(read, split_known(text, separator, lambda item: request.knows(read(item)[0]))))
    lacks = [name for name, sign in items if sign == "-"]
    says_only_what_it_lists = request.are_tests or any(sign for _, sign in items)
    return [name for name, sign in items if sign != "-"], lacks if says_only_what_it_lists else None


def check_names(names: Vocabulary, store: Vocabulary, origin: str) -> None:
    """Refuse cues that cannot be meant for this store. `origin` is what messages call them."""
    if goes_by_position(names, store):
        _check_positions(len(names), store, origin)
        return
    is_hopeless = (
        not any(map(store.knows, names.names)) if store.is_named else not all(map(store.knows, names.names))
    )
    if len(names) and is_hopeless:
        problem = "no feature is in the store" if store.is_named else "the store has no such bits"
        unknown, stored = _unknown_names(names, store), listed([str(name) for name in store.names[:3]])
        has_ids = any(ONTOLOGY_ID.fullmatch(str(name)) for name in store.names[:1])
        advice = "; to name terms in words, give their ontology as the hierarchy" if has_ids else ""
        raise ValueError(
            f"{origin}: {problem}: got {_with_suggestion(unknown, store)}, but it has {stored}, ...{advice}"
        )


def note_misfits(names: Vocabulary, store: Vocabulary, origin: str, *, lacking_are: str = "0") -> None:
    """Log the names that were respelled, those that the store lacks, and the columns that the cues lack."""
    if goes_by_position(names, store) or not logger.isEnabledFor(logging.INFO):
        return
    columns = {str(name): column for name in names.names if (column := store.column_like(name)) is not None}
    respelled = [(name, str(store.names[at])) for name, at in columns.items() if name != str(store.names[at])]
    if respelled:
        others = f", and {len(respelled) - 1:,} more likewise" if len(respelled) > 1 else ""
        logger.info("%s: took %s for the store's %s%s", origin, *map(quoted, respelled[0]), others)
    if unknown := _unknown_names(names, store):
        amount = counted(len(unknown), "feature")
        logger.info(
            "%s: %s not in the store, counted as extra: %s", origin, amount, _with_suggestion(unknown, store)
        )
    found = set(columns.values())
    if names.has_column_order and len(found) < len(store):
        lacking = [str(name) for column, name in enumerate(store.names) if column not in found]
        amount = f"{len(lacking):,} of the store's features"
        logger.info("%s: no column for %s, taken as %s: %s", origin, amount, lacking_are, listed(lacking))


def _unknown_names(names: Vocabulary, store: Vocabulary) -> list[str]:
    return [str(name) for name in names.names if not store.knows(name)]


def _with_suggestion(unknown: list[str], store: Vocabulary) -> str:
    if len(unknown) == 1 and store.is_named and len(store) <= _MOST_NAMES_TO_SUGGEST:
        close = difflib.get_close_matches(unknown[0], map(str, store.names), 1, _LEAST_LIKENESS)
        if close:
            return f"{quoted(unknown[0])} (the nearest is {quoted(close[0])})"
    return listed(unknown)


def _check_positions(n_bits: int, store: Vocabulary, origin: str) -> None:
    if not store.has_column_order:
        raise ValueError(f"{origin}: these bits have no names, and the store's features have no order")
    if n_bits != len(store):
        raise ValueError(
            f"{origin}: got {counted(n_bits, 'bit')}, but the store's patterns have {len(store):,}"
        )
