"""The terms of a hierarchy, from an OBO file or from a table of children and parents."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain

from assocmem.core.messages import listed, quoted
from assocmem.core.names import folded
from assocmem.files.options import ReadOptions
from assocmem.files.source import FilePath, Source, ending, open_source
from assocmem.files.table import Table

_CHILD_COLUMNS = ("child", "child id", "term", "term id", "id", "code")
_PARENT_COLUMNS = ("parent", "parent id", "is a")
_NAME_COLUMNS = ("name", "child name", "term name", "label")
# How people, R, pandas and databases write the parent of a root.
_NO_PARENT = ("NA", "N/A", "NaN", "nan", "NULL", "None", "-")
_BETWEEN_PARENTS = re.compile("[|;]")

# Enough of a file's start to get past a few comments.
_START_BYTES = 4096
_OBO_START = re.compile(rb"^(?:\xef\xbb\xbf)?(?:format-version:|\[Term\])", re.MULTILINE)
# A stanza's heading, or a line with one of the tags that matter here.
_OBO_LINE = re.compile(
    r"\n[ \t]*(?:\[(\w+)\]|(id|name|is_a|alt_id|synonym|is_obsolete|replaced_by|consider):(.*))"
)
# A value ends where its comment begins. Modifiers in braces may stand before that.
_BEFORE_COMMENT = re.compile(r"(?:[^\\!]|\\.)*")
_MODIFIERS = re.compile(r"\s\{[^{}]*=[^{}]*\}\s*$")
_FIRST_WORD = re.compile(r"\s*((?:[^\s\\!{]|\\.)*)")
# Broader, narrower and related synonyms mean something else than their term.
_EXACT_SYNONYM = re.compile(r'\s*"((?:[^"\\]|\\.)*)"\s+EXACT\b')
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "t": "\t", "W": " "}


@dataclass
class TermList:
    """What a file says of its terms, in the form that `Hierarchy` takes."""

    parents: dict[str, list[str]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    synonyms: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    obsolete: dict[str, list[str]] = field(default_factory=dict)


def read_terms(path: FilePath, options: ReadOptions) -> TermList:
    """Read an OBO file or a table, gzipped or not."""
    with open_source(path, options) as source:
        if ending(source.name) in (".owl", ".json", ".ttl", ".rdf"):
            raise source.error("a hierarchy is read from an .obo file, or from a table of child and parent")
        is_obo = ending(source.name) == ".obo" or _OBO_START.search(source.stream.peek(_START_BYTES))
        terms = _from_obo(source) if is_obo else _from_table(Table(source))
        if not terms.parents:
            raise source.error("the file holds no terms")
        return terms


def _from_table(table: Table) -> TermList:
    child, parent, name = (
        next((column for column in map(table.find, names) if column is not None), None)
        for names in (_CHILD_COLUMNS, _PARENT_COLUMNS, _NAME_COLUMNS)
    )
    if child is None and parent is not None and len(table.columns) == 2:
        child, name = 1 - parent, None
    if child is None or parent is None:
        raise table.source.error(
            f'a hierarchy needs a header with the columns "child" and "parent", got {listed(table.columns)}'
        )
    terms = TermList()
    for block in table.blocks():
        names = [""] * len(block) if name is None else block.texts(name)
        for row, (term, above) in enumerate(zip(block.texts(child), block.texts(parent), strict=True)):
            if not term:
                raise block.error(row, child, "the term is blank")
            parents = terms.parents.setdefault(term, [])
            if above:
                parents.append(above)
            if names[row] and folded(terms.names.setdefault(term, names[row])) != folded(names[row]):
                assert name is not None
                earlier = quoted(terms.names[term])
                raise block.error(row, name, f"{quoted(term)} was named {earlier} before")
    return _with_parents_resolved(terms)


def _with_parents_resolved(terms: TermList) -> TermList:
    """A cell may spell a listed term loosely or by its name, hold several, or say that there is no parent."""
    meanings: dict[str, set[str]] = defaultdict(set)
    for term in terms.parents:
        for text in term, terms.names.get(term, term):
            meanings[folded(text)].add(term)
    known = {*terms.parents, *chain(*terms.parents.values())}

    def resolved(cell: str) -> list[str]:
        if cell in terms.parents:
            return [cell]
        if len(meant := meanings.get(folded(cell), ())) == 1:
            return list(meant)
        parts = [part.strip() for part in _BETWEEN_PARENTS.split(cell)]
        if len(parts) > 1 and any(part in known for part in parts):
            return [parent for part in filter(None, parts) for parent in resolved(part)]
        return [] if cell in _NO_PARENT else [cell]

    parents = {term: [*chain(*map(resolved, cells))] for term, cells in terms.parents.items()}
    return replace(terms, parents=parents)


Stanza = dict[str, list[str]]


def _from_obo(source: Source) -> TermList:
    """Read the terms and their `is_a` links. Other relations, such as `part_of`, make no hierarchy here."""
    terms, stanzas = TermList(), _term_stanzas(source)
    retired = {term: stanza for term, stanza in stanzas.items() if "true" in _words(stanza, "is_obsolete")}
    current = {old: term for term, stanza in stanzas.items() for old in _words(stanza, "alt_id")}
    for term, stanza in retired.items():
        if len(successors := _words(stanza, "replaced_by")) == 1:
            current[term] = successors[0]

    def newest(term: str) -> str:
        seen = {term}
        while (term in retired or term not in stanzas) and current.get(term, term) not in seen:
            seen.add(term := current[term])
        return term

    for term, stanza in stanzas.items():
        if term in retired:
            continue
        terms.parents[term] = list(map(newest, _words(stanza, "is_a")))
        if "name" in stanza:
            terms.names[term] = _text(stanza["name"][0])
        for synonym in filter(None, map(_EXACT_SYNONYM.match, stanza.get("synonym", ()))):
            terms.synonyms[term].append(_unescaped(synonym[1]))
    for old in dict.fromkeys([*current, *retired]):
        if old in terms.parents:
            continue
        if (term := newest(old)) in terms.parents:
            terms.synonyms[term].append(old)
        else:
            stanza = retired.get(term, {})
            others = map(newest, _words(stanza, "replaced_by") or _words(stanza, "consider"))
            terms.obsolete[old] = [other for other in others if other in terms.parents]
    return terms


def _term_stanzas(source: Source) -> dict[str, Stanza]:
    """Return the tags of each term. Several stanzas with one id describe one term."""
    text = "\n" + "".join(source.chunks()).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    found: list[tuple[int, Stanza]] = []
    stanza: Stanza = {}
    for line in _OBO_LINE.finditer(text):
        heading, tag, value = line.groups()
        if heading is None:
            stanza.setdefault(tag, []).append(value)
        else:
            stanza = {}
            if heading == "Term":
                found.append((line.end(), stanza))
    stanzas: dict[str, Stanza] = {}
    for position, stanza in found:
        if len(ids := _words(stanza, "id")) != 1 or not ids[0]:
            raise source.error("a [Term] needs exactly one id", text.count("\n", 0, position))
        if (first := stanzas.setdefault(ids[0], stanza)) is not stanza:
            for tag, values in stanza.items():
                first.setdefault(tag, []).extend(values)
    return stanzas


def _words(stanza: Stanza, tag: str) -> list[str]:
    if tag not in stanza:
        return []
    return [_unescaped(word[1]) for word in map(_FIRST_WORD.match, stanza[tag]) if word]


def _text(value: str) -> str:
    if "!" in value and (start := _BEFORE_COMMENT.match(value)):
        value = start[0]
    return _unescaped(_MODIFIERS.sub("", value).strip())


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), text) if "\\" in text else text
