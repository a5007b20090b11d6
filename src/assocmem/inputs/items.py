"""Split a cell or a line into feature names."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from itertools import chain, islice

import numpy as np

from assocmem.core.bits import SparseBits
from assocmem.core.messages import quoted
from assocmem.inputs.cells import Origin
from assocmem.inputs.content import Numbering, Request
from assocmem.inputs.spans import Spans
from assocmem.inputs.spelling import BLANKS, MISSING_MARKS
from assocmem.inputs.weights import COUNTED_ITEM, WEIGHTED_ITEM, are_weighted, counted_names, without_weights

# Names often hold spaces and sometimes commas, so the rarer mark is the likelier separator.
MARKS = "\t\n;|,"
_MARK = re.compile(f"[{MARKS}]")
# The commas of 1,2-diol and N,N-dimethyl belong to a chemical's name.
_LOCANTS = re.compile(r"(?<![\w.:])(?:[0-9]{1,2}|[NOS])'*(?:,(?:[0-9]{1,2}|[NOS])'*){1,20}-(?=[^\W\d]|[(\[])")
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|(?<!\w)-?[0-9]++""")
# A list, tuple, set or array as Python, NumPy or R prints it. NumPy puts no commas between the items.
_LITERAL = re.compile(
    r"(?:c|set|frozenset)?[(\[{]{1,2}"
    rf"(?:\s*(?:{_ITEM.pattern}|np\.\w+\((?:{_ITEM.pattern})\))\s*,?)*+\s*[)\]}}]{{1,2}}"
)
# A list without quotes, as PostgreSQL, Spark and Java print it.
_BARE_LITERAL = re.compile(r"""\[[^\[\]'"]*+\]|\{[^{}'"]*+\}|\([^()'"]*+\)""")
# What R prints for an empty list.
_EMPTY_VECTOR = "character(0)"
# A dictionary as Python or JSON prints it.
_DICTIONARY = re.compile(r"""\{\s*(?:'[^']*+'|"[^"]*+")\s*:.*\}""")
# What is left of a long NumPy array, or of an RDKit vector, when a frame of them is saved as text.
_LOST_BITS = re.compile(r"\[[01][01., ]* \.\.\.,? [01., ]+\]|<[\w.]+ object at 0x[0-9a-fA-F]+>")
# The commas of "stock (water, salt)" belong to the name.
_ASIDE = re.compile(r"\([^(),]*+,[^()]*+\)")
# Signs that join names in some tables, as in TP53/CDK1, but are more often part of a name.
_SIGNS = "/+&"
_JOINING_SIGN = re.compile(r"(?<=\w)(?: ?(?:/+|\+|&) ?| - )(?=\w)")
_LITERAL_ENDS = ("]", "}", ")")
_LONGEST_BLANK = max(map(len, BLANKS))

# Enough lists to show which mark gives the store's names.
_N_TRIED_LISTS = 200
# A name that holds the separator is looked for among this many consecutive parts. Longer ones are rare.
_MOST_PARTS = 12
# A mark that is this many times rarer than spaces may well be part of a name.
_RARITY = 10
# With this many 0s and 1s, a list repeats one of them.
_FEWEST_FLAGS = 3

Knows = Callable[[str], bool]


def is_list(text: str) -> bool:
    """Say whether a cell is a literal list, or has a mark other than a space between names."""
    return text[:1] == "[" or _MARK.search(_LOCANTS.sub("", text)) is not None


class ItemSplitter:
    """Splits the lists of one file, by the separator that its first lists show."""

    def __init__(self, origin: Origin, request: Request) -> None:
        self._origin, self._request, self._knows = origin, request, request.knows
        self.separator = origin.options.item_separator
        self._is_guessed = self.separator is None
        self._are_cues = request.store is not None
        self._are_bracketed: bool | None = None
        self._has_split = False
        self._weighted: re.Pattern[str] | None = None
        self._memory = request.store or request.joins
        # Where stored names hold spaces, a new name such as "dry cough" is more likely one than two.
        self._has_spaced_names = request.joins is not None and request.joins.has_name_with(" ")

    def bits(self, texts: Sequence[str], lines: Sequence[int], names: Numbering) -> SparseBits:
        """Return a row for each text, with the names that `split` finds in it."""
        bits = self.plain_bits("\0".join([*texts, ""]).encode(errors="surrogatepass"), len(texts), names)
        return names.bits(self.split(texts, lines)) if bits is None else bits

    def plain_bits(self, joined: bytes, n_texts: int, names: Numbering) -> SparseBits | None:
        """Do as `bits` for texts with a NUL after each, if they can simply be cut at each separator."""
        if not n_texts or self.separator is None or not self._are_plain(joined, self.separator):
            return None
        codes = np.frombuffer(joined, np.uint8)
        ends = np.flatnonzero((codes == 0) | (codes == ord(self.separator)))
        items, lasts = Spans(joined, np.append(0, ends[:-1] + 1), ends), np.flatnonzero(codes.take(ends) == 0)
        if len(lasts) != n_texts:  # a text holds a NUL of its own
            return None
        lengths = np.diff(lasts, prepend=-1)
        if self._are_cues:
            texts = Spans(joined, items.starts[lasts - lengths + 1], ends[lasts])
            short = texts.take(np.flatnonzero(texts.ends - texts.starts <= _LONGEST_BLANK)).texts()
            if any(text and text.lower() in BLANKS for text in set(short)):
                return None
        return names.rows(lengths, names.numbers_at(items))

    def _are_plain(self, data: bytes, separator: str) -> bool:
        joined = data.decode(errors="surrogatepass")
        if not self._has_split or self._weighted or len(separator.encode()) > 1:
            return False
        if any(end in joined and end + "\0" in joined for end in _LITERAL_ENDS):
            return False
        if separator == " " and not joined.replace("\0", "").isprintable():  # other white space splits too
            return False
        if separator == "," and _has_inner_commas(joined):
            return False
        if (separator == " " or self._are_cues) and self._has_other_marks(joined):
            return False
        return not (self._memory and self._memory.has_name_with(separator))

    def split(self, texts: Sequence[str], lines: Sequence[int]) -> list[list[str]]:
        """Return the names in each text, among which may be blanks.

        Lists as JSON, Python or R write them are understood too.
        """
        joined = "\0".join(texts)
        if not self._has_split and texts and _LOST_BITS.fullmatch(texts[0]):
            cause = f"{quoted(texts[0])} lost its bits when it was saved as text"
            raise self._origin.error(f"{cause}; save bit strings, or pass the frame itself", lines[0])
        literals = {}
        if any(end in joined for end in _LITERAL_ENDS):
            literals = self._literals(texts, lines)
        has_marks = any(mark in joined for mark in MARKS)
        is_open = self.separator is None or (self.separator == " " and self._is_guessed and has_marks)
        has_signs = self._are_cues and any(sign in joined for sign in _SIGNS)
        if is_open and (has_marks or has_signs or " " in joined):
            plain = {text: lines[row] for row, text in enumerate(texts) if row not in literals}
            if self.separator is None:
                self.separator = self._recognise(plain)
            else:
                self._check_no_marks(plain)
        sets = self._split_at_separator(texts)
        if self._are_cues and self._has_other_marks(joined):
            sets = [[part for name in names for part in self._known_parts(name)] for names in sets]
        for row, names in literals.items():
            sets[row] = names
        if not self._has_split and any(sets):
            self._has_split = True
            self._check_not_a_table(sets, lines)
            self._weighted = self._find_weights(sets, lines)
        if self._weighted:
            sets = [without_weights(names, self._weighted) for names in sets]
        if self._are_cues:
            for row in [row for row, text in enumerate(texts) if len(text) <= _LONGEST_BLANK]:
                if texts[row].lower() in BLANKS and not self._knows(texts[row]):
                    sets[row] = []
        return sets

    def _has_other_marks(self, text: str) -> bool:
        return self._is_guessed and any(mark in text for mark in MARKS if mark != self.separator)

    def _known_parts(self, name: str) -> list[str]:
        """Split a new name that only joins known ones, as the authors of one table use different marks."""
        if not _MARK.search(name) or self._knows(name):
            return [name]
        parts = [part for part in map(str.strip, _MARK.split(name)) if part]
        return parts if all(map(self._knows, parts)) else [name]

    def _find_weights(self, sets: list[list[str]], lines: Sequence[int]) -> re.Pattern[str] | None:
        """Return how a number follows each name, if that is a weight or a count and no part of the name."""
        is_weighted, options = are_weighted(sets), self._origin.options
        plain = [] if is_weighted else counted_names(sets)
        if not (is_weighted or plain) or any(map(self._knows, chain.from_iterable(sets))):
            return None
        if is_weighted:
            return WEIGHTED_ITEM
        if options.filled_present or any(map(self._knows, chain.from_iterable(plain))):
            return COUNTED_ITEM
        # Attributes, such as doors=2, are the same in each row. What a basket holds is not.
        if self._is_guessed and not self._memory and len({frozenset(names) for names in plain if names}) > 1:
            line, names = next(pair for pair in zip(lines, sets, strict=True) if any(pair[1]))
            raise self._origin.error(
                f"is the number in {quoted(max(names))} a count? Give {options.spell('filled_present')} to "
                f"drop counts, or name what splits the lists with {options.spell('item_separator')} to keep "
                "them in the names",
                line,
            )
        return None

    def _literals(self, texts: Sequence[str], lines: Sequence[int]) -> dict[int, list[str]]:
        """Return the names in each text that a program has printed as a list, by its row."""
        literals = {row: names for row, text in enumerate(texts) if (names := _as_literal(text)) is not None}
        others = [row for row, text in enumerate(texts) if text and row not in literals]
        if self._is_guessed:
            for row in others:
                if _DICTIONARY.fullmatch(texts[row]) and not self._knows(texts[row]):
                    cause = f"expected a list of names, got the dictionary {quoted(texts[row])}"
                    raise self._origin.error(f"{cause}; give each key a column of its own", lines[row])
        bare = {row for row in others if _BARE_LITERAL.fullmatch(texts[row])}
        # Brackets may belong to a name, as in [Na+], unless all the cells have them and some hold several.
        if self._are_bracketed is None and others:
            has_several = any("," in texts[row] or self._knows(texts[row][1:-1]) for row in bare)
            self._are_bracketed = has_several and all(
                row in bare or texts[row] in MISSING_MARKS for row in others
            )
        if self._are_bracketed:
            literals |= {row: split_items(texts[row][1:-1], ",") for row in bare}
        return literals

    def _check_not_a_table(self, sets: list[list[str]], lines: Sequence[int]) -> None:
        """Refuse rows of flags, in which 0 and 1 would be the only features."""
        first = sets[:_N_TRIED_LISTS]
        counts = [(names.count("0") + names.count("1"), len(names)) for names in first]
        are_rows = [n_flags >= max(_FEWEST_FLAGS, length - 1) for n_flags, length in counts]
        if self._is_guessed and 2 * sum(are_rows) > len(first):
            spell = self._origin.options.spell
            raise self._origin.error(
                f"these are rows of 0s and 1s, and not lists of names; for a table, choose csv with "
                f"{spell('format')}, with one mark or one space between its cells; for bit strings, "
                f"choose bits with {spell('layout')}; for lists, give {spell('item_separator')}",
                lines[are_rows.index(True)],
            )

    def _check_no_marks(self, lines: dict[str, int]) -> None:
        """Refuse a mark far down, among lists that have been split at spaces."""
        for text in lines:
            if (mark := _MARK.search(_LOCANTS.sub("", text))) and not self._are_cues:
                raise self._doubt(text, lines, mark[0], "spaces")

    def check_no_signs(self, lines: dict[str, int]) -> None:
        """Refuse lists that a sign such as / joins: many cells have it, and what it joins comes again."""
        if not self._is_guessed or self._are_cues or self.separator not in (None, " "):
            return
        texts = [text for text in lines if text and not is_list(text) and not self._knows(text)]
        signs = {text: found[0] for text in texts if (found := _JOINING_SIGN.search(text))}
        if not signs or 3 * len(signs) < len(texts):
            return
        text, sign = next(iter(signs.items()))
        parts = [part for each in texts for part in set(each.split(sign))]
        if len(set(parts)) < len(parts):
            raise self._origin.error(
                f"is {quoted(text)} split at {quoted(sign.strip())}? Name what splits the lists with "
                f"{self._origin.options.spell('item_separator')}, or any other mark if nothing does",
                lines[text],
            )

    def _split_at_separator(self, texts: Sequence[str]) -> list[list[str]]:
        separator = self.separator
        if separator is None:
            return [[text] for text in texts]
        if self._memory and self._memory.has_name_with(separator):
            return [split_known(text, separator, self._knows) for text in texts]
        if separator == " ":
            return [text.split() for text in texts]
        return [split_items(text, separator) for text in texts]

    def _recognise(self, lines: dict[str, int]) -> str | None:
        """Return the separator of these texts, each with its line, or None if they show none."""
        unknown = (text for text in lines if not self._knows(text))
        texts = list(islice(unknown, _N_TRIED_LISTS if self._are_cues else None))
        if self._are_cues:
            signs = "".join(sign for sign in _SIGNS if any(self._joins_known(text, sign) for text in texts))
            return best_separator(texts, MARKS + signs, self._request)
        bare = {text: _LOCANTS.sub("", text) for text in texts}
        marked = {mark: [text for text in texts if mark in bare[text]] for mark in MARKS + " "}
        if self._has_spaced_names and not any(all(map(self._knows, text.split())) for text in marked[" "]):
            marked[" "] = []
        found = [mark for mark in MARKS if marked[mark]]
        if not found:
            # Chemicals' names have both commas and spaces, so then neither shows where a name ends.
            chemicals = [text for text in marked[" "] if text != bare[text]]
            if chemicals:
                raise self._doubt(chemicals[0], lines, ",", "spaces")
            return " " if marked[" "] else None
        mark, commonest = found[0], max(found, key=lambda mark: len(marked[mark]))
        if 2 * len(marked[mark]) <= len(marked[commonest]):
            raise self._doubt(marked[mark][0], lines, mark, quoted(commonest))
        if _RARITY * len(marked[mark]) < len(marked[" "]):
            raise self._doubt(marked[mark][0], lines, mark, "spaces")
        return mark

    def _joins_known(self, text: str, sign: str) -> bool:
        names = split_items(text, sign)
        return len(names) > 1 and all(map(self._knows, names))

    def _doubt(self, text: str, lines: dict[str, int], mark: str, other: str) -> ValueError:
        option = self._origin.options.spell("item_separator")
        cause = f"is {quoted(text)} split at {quoted(mark)} or at {other}? Say so with {option}"
        return self._origin.error(cause, lines[text])


def best_separator(texts: Sequence[str], marks: str, request: Request) -> str | None:
    """Return the mark, or the space, that cuts the most text into known names. None if there is none."""
    knows, words = request.knows, " ".join(texts).split()
    # "mild hypotonia" is one phrase, though both its words are terms. Only codes are listed with spaces.
    if not request.has_phrases or 2 * sum(any(map(str.isdigit, word)) for word in words) > len(words):
        marks += " "

    def known_length(mark: str) -> int:
        return sum(len(name) for text in texts for name in split_known(text, mark, knows) if knows(name))

    found = [mark for mark in marks if any(mark in text for text in texts)]
    return max(found, key=known_length) if len(found) > 1 else next(iter(found), None)


def split_items(text: str, separator: str) -> list[str]:
    """Return the names in a text. A space stands for any run of white space.

    >>> split_items("benzene, 1,4-dioxane,", ",")
    ['benzene', '1,4-dioxane']
    """
    if separator == " ":
        return text.split()
    if separator == "," and _has_inner_commas(text):
        for inner in (_LOCANTS, _ASIDE):
            text = inner.sub(lambda match: match[0].replace(",", "\0"), text)
        return [name.replace("\0", ",") for name in map(str.strip, text.split(",")) if name]
    return [name for name in map(str.strip, text.split(separator)) if name]


def _has_inner_commas(text: str) -> bool:
    return bool(("-" in text and _LOCANTS.search(text)) or ("(" in text and _ASIDE.search(text)))


def split_known(text: str, separator: str, knows: Knows) -> list[str]:
    """Split a text, but not within a known name. The longest such name wins.

    >>> split_known("fever sore throat", " ", {"sore", "sore throat"}.__contains__)
    ['fever', 'sore throat']
    """
    if knows(text):
        return [text]
    parts = text.split() if separator == " " else text.split(separator)
    names, start = [], 0
    while start < len(parts):
        stops = range(min(len(parts), start + _MOST_PARTS), start + 1, -1)
        stop = next((stop for stop in stops if knows(separator.join(parts[start:stop]).strip())), start + 1)
        names.append(separator.join(parts[start:stop]).strip())
        start = stop
    return [name for name in names if name]


def _as_literal(text: str) -> list[str] | None:
    if text == _EMPTY_VECTOR:
        return []
    if not text.endswith(_LITERAL_ENDS) or not _LITERAL.fullmatch(text):
        return None
    try:
        names = [name for item in _ITEM.findall(text) if (name := _unescaped(item).strip())]
        "".join(names).encode()  # an escape can spell half of a surrogate pair, which is no text
    except (ValueError, SyntaxError):
        return None
    # Python prints a set in another order in each run.
    is_set = text.startswith(("{", "set(", "frozenset("))
    return sorted(names) if is_set else names


def _unescaped(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" not in item:
        return item[1:-1]
    return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
