"""Read rules from text. Nothing in them is ever run."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal, NamedTuple

from assocmem.core.messages import quoted
from assocmem.tables.grid import Grid, Labels
from assocmem.tables.rules.conditions import ALWAYS, COMPARISONS, Clause, Comparison, LabelTest, Test
from assocmem.tables.rules.expressions import Added, Expression, Multiplied, as_sum, columns_in, difference
from assocmem.tables.rules.spelling import KEYWORDS
from assocmem.tables.rules.totals import TotalsLayout

# Far beyond any rule that people write, and far within Python's limit on recursion.
MAX_DEPTH = 20
_LONGEST_NAME = 300

_QUOTED = re.compile(r"""\"(?:[^"]|"")*"|`[^`]*`|'[^']*'""")
_OPERATOR = re.compile(r"<=|>=|!=|<>|==|[-+*/=~<>(),≤≥≠]")
_SYNONYMS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_NUMBER = re.compile(r"[0-9]{1,30}(?:\.[0-9]{1,18})?|\.[0-9]{1,18}")
_WORD = re.compile(r"""[^-+*/=~<>!(),≤≥≠#"`\s]+""")
# A name without quotes may hold spaces, brackets and slashes, but none of these.
_STRETCH = re.compile(rf"""[^-+*=~#"`]{{1,{_LONGEST_NAME}}}""")
_NAME_END = re.compile(r"(?<=\S)(?=[\s/<>!(),≤≥≠]|$)")


@dataclass(frozen=True)
class Equality:
    """An equation. With a `direction`, index `len(columns) + j` is column j in the next row that way."""

    left: Expression
    right: Expression
    is_rounded: bool
    direction: str | None = None
    keys: tuple[Labels, ...] = ()


@dataclass(frozen=True)
class Requirement:
    """An inequality, or an if-then rule."""

    premise: Clause
    demand: Clause


@dataclass(frozen=True)
class Totals:
    """These columns add up to their total rows."""

    columns: tuple[int, ...]
    layout: TotalsLayout


Statement = Equality | Requirement | Totals


class _Token(NamedTuple):
    kind: Literal["sign", "word", "quoted", "end"]
    text: str


def parse_rules(lines: Iterable[str], grid: Grid, origin: str) -> dict[str, Statement]:
    """Read rules, one a line, and return them by their text. `origin` names the lines in messages."""
    statements = {}
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise TypeError(f"{origin} must be rules such as 'total = a + b', got {line!r}")
        try:
            tokens, text = _tokenize(line, grid)
            if tokens:
                statements[text] = _Parser(tokens, text, grid).statement()
        except ValueError as error:
            raise ValueError(f"{origin}, line {number}: {error}") from None
    return statements


def _tokenize(line: str, grid: Grid) -> tuple[list[_Token], str]:
    """Return the tokens, and the line without its comment."""
    tokens, at = [], 0
    while at < len(line) and line[at] != "#":
        if line[at].isspace():
            at += 1
        elif name := _longest_name(line, at, grid):
            tokens.append(_Token("word", name))
            at += len(name)
        elif match := _QUOTED.match(line, at):
            tokens.append(_Token("quoted", match[0][1:-1].replace('""', '"')))
            at = match.end()
        elif match := _OPERATOR.match(line, at):
            tokens.append(_Token("sign", _SYNONYMS.get(match[0], match[0])))
            at = match.end()
        elif match := _WORD.match(line, at):
            tokens.append(_Token("word", match[0]))
            at = match.end()
        else:
            raise ValueError(f"unexpected {line[at]}; write a rule with every quote closed")
    return tokens, line[:at].strip()


def _longest_name(line: str, at: int, grid: Grid) -> str | None:
    stretch = match[0] if (match := _STRETCH.match(line, at)) else ""
    starts = (stretch[: end.start()] for end in reversed(list(_NAME_END.finditer(stretch))))
    return next((start for start in starts if grid.spelled(start) is not None), None)


class _Parser:
    """One rule, read by recursive descent."""

    def __init__(self, tokens: list[_Token], text: str, grid: Grid) -> None:
        self._tokens, self._text, self._grid = [*tokens, *[_Token("end", "")] * 2], text, grid
        self._at = 0
        self._directions: set[str] = set()

    def statement(self) -> Statement:
        statement: Statement
        if self._is_call("sum"):
            statement = self._totals()
        elif self._accept("if"):
            premise = self._clause()
            self._expect("then")
            statement = Requirement(premise, self._clause())
        else:
            statement = self._plain_rule()
        if self._next.kind != "end":
            raise self._error("+, -, *, / or the end of the rule")
        if self._directions and not isinstance(statement, Equality):
            raise ValueError("previous() and next() can only be used in an equation")
        return statement

    def _plain_rule(self) -> Equality | Requirement:
        clause = self._clause(signs=("~", *COMPARISONS))
        first, *others = (test for option in clause for test in option)
        if others or isinstance(first, LabelTest) or first.sign not in ("=", "~"):
            if any(isinstance(test, Comparison) and test.sign == "~" for test in (first, *others)):
                raise ValueError("an equation with ~ must stand alone on its line")
            return Requirement(ALWAYS, clause)
        is_linear = as_sum(difference(first.left, first.right)) is not None
        if len(self._directions) > 1 or (self._directions and not is_linear):
            raise ValueError("a running total must be a plain sum, with either previous() or next()")
        sides = ((first.left, first.right), (first.right, first.left))
        solved = [
            (one, other) for one, other in sides if isinstance(one, int) and one not in columns_in(other)
        ]
        if not is_linear and not solved:
            raise ValueError("a product or ratio needs one column alone on one side, as in net = qty * price")
        left, right = sides[0] if is_linear else solved[0]
        if not self._directions:
            return Equality(left, right, first.sign == "~")
        return Equality(left, right, first.sign == "~", self._directions.pop(), self._keys())

    def _totals(self) -> Totals:
        self._at += 2
        columns = tuple(dict.fromkeys(self._grid.find(name) for name in self._names()))
        self._expect(")")
        self._expect("at")
        if self._tokens[self._at + 1].text != "=" and self._accept("row"):
            row = self._take("a row's number").text
            if not (row.isdecimal() and 1 <= int(row) <= self._grid.n_rows):
                raise ValueError(f"the table has rows 1 to {self._grid.n_rows:,}, but no row {quoted(row)}")
            layout = TotalsLayout.at_row(int(row) - 1, self._grid.n_rows)
        else:
            labels = self._grid.find_labels(self._take("a column's name").text)
            self._expect("=")
            layout = TotalsLayout.at_labels(labels, list(self._names()))
            if not layout.is_total.any():
                raise ValueError(f"no row has {layout.place}")
        if not self._accept("of"):
            return Totals(columns, replace(layout, keys=self._keys()))
        self._expect("rows")
        if self._accept("above"):
            return Totals(columns, replace(layout, side="above"))
        self._expect("below")
        return Totals(columns, replace(layout, side="below"))

    def _keys(self) -> tuple[Labels, ...]:
        return tuple(map(self._grid.find_labels, self._names())) if self._accept("by") else ()

    def _names(self) -> Iterator[str]:
        yield self._take("a name").text
        while self._accept(","):
            yield self._take("a name").text

    def _clause(self, signs: Iterable[str] = COMPARISONS) -> Clause:
        options = [self._tests(signs)]
        while joint := self._accept("and", "or"):
            if joint == "or":
                options.append([])
            options[-1] += self._tests(signs)
        return tuple(map(tuple, options))

    def _tests(self, signs: Iterable[str]) -> list[Test]:
        """Read one comparison, or a chain of inequalities such as 0 <= a <= b."""
        name, sign = self._grid.spelled(self._next.text) or "", self._tokens[self._at + 1].text
        if name and name in self._grid.refusals and sign in ("=", "!=") and not self._reads_numbers_ahead():
            self._at += 2
            return [LabelTest(name, self._take("a text in quotes").text, sign == "!=")]
        left, tests = self._added(0), list[Comparison]()
        while found := self._accept(*signs):
            tests.append(Comparison(left, found, left := self._added(0)))
        if not tests:
            raise self._error("=, < or >, as in total = a + b")
        if len(tests) > 1 and any(test.sign[0] not in "<>" for test in tests):
            raise ValueError(f"expected one equation such as total = a + b, got {quoted(self._text)}")
        for test in tests:
            if (linear := as_sum(test.gap)) is not None and not linear.terms:
                raise ValueError(f"{quoted(self._text)} says nothing about any column")
        return list(tests)

    def _reads_numbers_ahead(self) -> bool:
        """Tell `total = a + b`, whose total holds text by mistake, from `kind = "a"`."""
        value, *rest = self._tokens[self._at + 2 :]
        is_column = value.kind == "word" and self._grid.spelled(value.text) is not None
        return is_column or (bool(rest) and rest[0].kind == "sign")

    def _added(self, depth: int) -> Expression:
        parts = [(-1 if self._accept("+", "-") == "-" else 1, self._multiplied(depth))]
        while sign := self._accept("+", "-"):
            parts.append((-1 if sign == "-" else 1, self._multiplied(depth)))
        return parts[0][1] if len(parts) == 1 and parts[0][0] > 0 else Added(tuple(parts))

    def _multiplied(self, depth: int) -> Expression:
        parts = [(1, self._factor(depth))]
        while sign := self._accept("*", "/"):
            parts.append((-1 if sign == "/" else 1, self._factor(depth)))
        return parts[0][1] if len(parts) == 1 else Multiplied(tuple(parts))

    def _factor(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"brackets may be nested {MAX_DEPTH} deep at most")
        if self._is_call("previous") or self._is_call("next"):
            self._directions.add(self._next.text.lower())
            self._at += 2
            j = self._grid.find(self._take("a column's name").text)
            self._expect(")")
            return len(self._grid.columns) + j
        if self._is_call("sum"):
            raise ValueError("write a sum across a row as total = a + b")
        if self._tokens[self._at + 1] == _Token("word", "in") and self._grid.spelled(self._next.text):
            raise ValueError('write a choice of values as kind = "a" or kind = "b"')
        if self._accept("("):
            inner = self._added(depth + 1)
            self._expect(")")
            return inner
        is_scaling = {self._tokens[self._at - 1].text, self._tokens[self._at + 1].text} & {"*", "/"}
        token = self._take("a column or a number")
        # A bare 2019 is the column of that name, unless it multiplies something.
        is_name = token.kind == "quoted" or (token.text in self._grid.names and not is_scaling)
        if _NUMBER.fullmatch(token.text) and not is_name:
            return Fraction(token.text)
        name = token.text
        if token.kind == "word" and self._grid.spelled(name) is None:
            if re.fullmatch(r"[0-9.]+[^\W\d]\w*", name):
                raise ValueError(f"{quoted(name)} is no column; write a product as in 2 * a")
            while self._next.kind == "word" and self._next.text.lower() not in KEYWORDS:
                name += " " + self._take("").text
        return self._grid.find(name)

    @property
    def _next(self) -> _Token:
        return self._tokens[self._at]

    def _is_call(self, word: str) -> bool:
        is_word = self._next.kind == "word" and self._next.text.lower() == word
        return is_word and self._tokens[self._at + 1] == _Token("sign", "(")

    def _accept(self, *texts: str) -> str | None:
        if self._next.kind == "quoted" or (text := self._next.text.lower()) not in texts:
            return None
        self._at += 1
        return text

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._error(quoted(text))

    def _take(self, wanted: str) -> _Token:
        if self._next.kind not in ("word", "quoted"):
            raise self._error(wanted)
        self._at += 1
        return self._tokens[self._at - 1]

    def _error(self, wanted: str) -> ValueError:
        if self._next.text == "," and _NUMBER.fullmatch(self._tokens[self._at - 1].text):
            return ValueError("write a number as 1000.5, without commas")
        found = "the end of the line" if self._next.kind == "end" else quoted(self._next.text)
        return ValueError(f"expected {wanted}, got {found}")
