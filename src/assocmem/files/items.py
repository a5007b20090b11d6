"""Split a cell or a line into feature names."""

import ast
import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property

from assocmem.core.messages import quoted
from assocmem.core.names import Feature, Vocabulary
from assocmem.files.numbers import BLANKS
from assocmem.files.source import Source

# Names often hold spaces and sometimes commas, so the rarer mark is the likelier separator.
MARKS = "\t\n;|,"
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|(?<!\w)-?[0-9]++""")
# A list, tuple, set or array as Python, NumPy or R prints it. NumPy puts no commas between the items.
_LITERAL = re.compile(
    r"(?:c|set|frozenset)?[(\[{]{1,2}"
    rf"(?:\s*(?:{_ITEM.pattern}|np\.\w+\((?:{_ITEM.pattern})\))\s*,?)*+\s*[)\]}}]{{1,2}}"
)


class Speller:
    """Finds the store's feature for a name that may be in another letter case or Unicode form."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def column_of(self, name: Feature) -> int | None:
        """Return the feature of that name, or else the only one that is spelled alike."""
        column = self._vocabulary.column_of(name)
        if column is not None or not self._vocabulary.is_named:
            return column
        return self._folded_columns.get(folded(name))

    def knows(self, name: Feature) -> bool:
        return self.column_of(name) is not None

    @cached_property
    def _folded_columns(self) -> dict[str, int | None]:
        columns: dict[str, int | None] = {}
        for column, name in enumerate(map(folded, self._vocabulary.names)):
            columns[name] = None if name in columns else column
        return columns


def folded(name: Feature) -> str:
    """Return a name without its letter case and its Unicode variants, such as a no-break space."""
    return unicodedata.normalize("NFKC", str(name)).casefold()


class ItemSplitter:
    """Splits the lists of one file, by the separator that its first lists show."""

    def __init__(self, source: Source, store: Vocabulary | None, joins: Vocabulary | None) -> None:
        self._source = source
        self.separator = source.options.item_separator or None
        self._knows = Speller(store).knows if store else None
        self._joined = joins if joins and joins.is_named else Vocabulary(())
        self._has_spaced_names = any(" " in str(name) for name in self._joined.names)

    def split(self, texts: Sequence[str], lines: Sequence[int]) -> list[list[str]]:
        """Return the names in each text. Lists as JSON, Python or R write them are understood too."""
        literals = [_as_literal(text) if text.endswith(("]", "}", ")")) else None for text in texts]
        if self.separator is None:
            plain = {
                text: line for text, line, names in zip(texts, lines, literals, strict=True) if names is None
            }
            self.separator = self._recognise(plain)
        return [
            self._split(text) if names is None else names for text, names in zip(texts, literals, strict=True)
        ]

    def _split(self, text: str) -> list[str]:
        if self._knows and self._knows(text):
            return [text]
        if self._knows and text.lower() in BLANKS:
            return []
        if self._is_joined_name(text) or (self.separator is None and self._has_spaced_names):
            return [text] if text else []
        return split_items(text, self.separator or " ")

    def _is_joined_name(self, text: str) -> bool:
        return self._joined.column_of(text) is not None

    def _is_run_of_joined_names(self, text: str) -> bool:
        return " " in text and not self._is_joined_name(text) and all(map(self._is_joined_name, text.split()))

    def _recognise(self, lines: dict[str, int]) -> str | None:
        joined = "".join(text for text in lines if not self._is_joined_name(text))
        may_split_at_spaces = not self._has_spaced_names or any(map(self._is_run_of_joined_names, lines))
        marks = [mark for mark in MARKS + " " * may_split_at_spaces if mark in joined]
        if self._knows and marks:
            return best_separator([text for text in lines if not self._knows(text)][:200], marks, self._knows)
        marked = {mark: [text for text in lines if mark in text] for mark in marks}
        most = max((len(marked[mark]) for mark in marks if mark != " "), default=0)
        mark = next((mark for mark in marks if 2 * len(marked[mark]) > most), None)
        if mark and 10 * len(marked[mark]) < len(marked.get(" ", ())):
            text, option = marked[mark][0], self._source.options.spell("item_separator")
            cause = f"is {quoted(text)} split at {quoted(mark)} or at spaces? Say so with {option}"
            raise self._source.error(cause, lines[text])
        return mark


def best_separator(texts: Sequence[str], marks: Sequence[str], knows: Callable[[str], bool]) -> str | None:
    """Return the mark that cuts the most text into known names, or None if no text has any of them."""

    def known_length(mark: str) -> int:
        return sum(len(name) for text in texts for name in split_items(text, mark) if knows(name))

    return max(
        (mark for mark in marks if any(mark in text for text in texts)), key=known_length, default=None
    )


def split_items(text: str, separator: str) -> list[str]:
    """Return the names in a text. A space stands for any run of white space."""
    if separator == " ":
        return text.split()
    return [name for name in map(str.strip, text.split(separator)) if name]


def _as_literal(text: str) -> list[str] | None:
    if not _LITERAL.fullmatch(text):
        return None
    try:
        names = [name for item in _ITEM.findall(text) if (name := _unescaped(item).strip())]
        "".join(names).encode()  # an escape can spell half of a surrogate pair, which is no text
    except (ValueError, SyntaxError):
        return None
    return sorted(names) if "{" in text[:11] else names


def _unescaped(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" not in item:
        return item[1:-1]
    return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
