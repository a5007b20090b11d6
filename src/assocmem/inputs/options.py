"""What a user may say about a table, where the table itself leaves it open."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal, get_args

from assocmem.core.messages import quoted

TableLayout = Literal["wide", "long", "list", "bits", "hex", "hash", "letters", "probabilities", "records"]
Repeats = Literal["merge", "first", "number"]

COLUMN_OPTIONS = ("id_column", "features_column", "frequency_column", "presence_column", "label_column")


@dataclass(frozen=True)
class Setting:
    """An option that the user gave, with its value if that is the name of a column."""

    option: str
    column: str | None = None


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to take the columns of a table. None means that the table decides. `read` describes each field."""

    layout: TableLayout | None = None
    id_column: str | None = None
    features_column: str | None = None
    frequency_column: str | None = None
    presence_column: str | None = None
    label_column: str | None = None
    item_separator: str | None = None
    ignore: Sequence[str] = ()
    blanks_absent: bool = False
    filled_present: bool = False
    present_as: str | None = None
    fill_down: bool = False
    repeats: Repeats | None = None
    transpose: bool = False
    # Messages name an option as the user would type it: `id_column=` in Python, `--id-column` in a shell.
    spell: Callable[[str], str] = field(default="{}=".format, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._check_choice("layout", get_args(TableLayout))
        self._check_choice("repeats", get_args(Repeats))
        if self.item_separator == "":
            raise ValueError(f"{self.spell('item_separator')} must not be empty")
        if self.present_as is not None:
            object.__setattr__(self, "present_as", str(self.present_as).strip())
            if not self.present_as or self.filled_present:
                option = self.spell("filled_present")
                raise ValueError(f"{self.spell('present_as')} needs a word or a sign, and rules out {option}")
        object.__setattr__(
            self, "ignore", (self.ignore,) if isinstance(self.ignore, str) else (*self.ignore,)
        )

    @property
    def defines_presence(self) -> bool:
        """Whether the user has said which cells are 1, so that they need not look like flags."""
        return self.filled_present or self.present_as is not None

    @property
    def settings(self) -> list[Setting]:
        """The options that differ from their defaults."""
        given = [
            each.name for each in fields(self) if each.compare and getattr(self, each.name) != each.default
        ]
        return [
            *(Setting(name, getattr(self, name)) for name in given if name in COLUMN_OPTIONS),
            *(Setting("ignore", column) for column in self.ignore),
            *(Setting(name) for name in given if name not in (*COLUMN_OPTIONS, "ignore")),
        ]

    def idle_cause(self, used: Container[Setting], what: str) -> str | None:
        """Return the cause for an error if an option is not among `used`, and so does nothing to `what`."""
        idle = next((setting for setting in self.settings if setting not in used), None)
        if idle is None:
            return None
        value = "" if idle.column is None else f" {quoted(idle.column)}"
        return f"{self.spell(idle.option)}{value} has no effect on {what}"

    def _check_choice(self, name: str, allowed: Sequence[str]) -> None:
        if getattr(self, name) not in (None, *allowed):
            listed = ", ".join(map(repr, allowed))
            raise ValueError(f"{self.spell(name)} must be one of {listed}, got {getattr(self, name)!r}")
