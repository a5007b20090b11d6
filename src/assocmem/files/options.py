"""What a user may say about a file, where the file itself leaves it open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from assocmem.core.checks import check_count

Format = Literal[
    "csv", "xlsx", "parquet", "jsonl", "fps", "gmt", "basket", "starfish", "npy", "npz", "mtx", "alist"
]
Layout = Literal["wide", "long", "list", "bits"]


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, as the keywords of `read`."""

    format: Format | None
    encoding: str
    sheet: str | None
    separator: str | None
    header_line: int | None
    decimal: str | None
    layout: Layout | None
    id_column: str | None
    features_column: str | None
    item_separator: str | None
    ignore: Sequence[str]
    blanks_absent: bool
    transpose: bool


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read one file. None means that the file decides. `read` describes each field."""

    format: Format | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    separator: str | None = None
    header_line: int | None = None
    decimal: str | None = None
    layout: Layout | None = None
    id_column: str | None = None
    features_column: str | None = None
    item_separator: str | None = None
    ignore: Sequence[str] = ()
    blanks_absent: bool = False
    transpose: bool = False
    # Messages name an option as the user would type it: `id_column=` in Python, `--id-column` in a shell.
    spell: Callable[[str], str] = field(default="{}=".format, repr=False, compare=False)

    def __post_init__(self) -> None:
        choices = {"format": get_args(Format), "layout": get_args(Layout), "decimal": (".", ",")}
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                listed = ", ".join(map(repr, allowed))
                raise ValueError(f"{self.spell(name)} must be one of {listed}, got {getattr(self, name)!r}")
        if self.separator is not None and not _is_separator(self.separator):
            raise ValueError(f"{self.spell('separator')} must be one ASCII character, got {self.separator!r}")
        if self.header_line is not None:
            check_count(self.spell("header_line"), self.header_line)
        if isinstance(self.ignore, str):
            object.__setattr__(self, "ignore", (self.ignore,))
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"{self.spell('encoding')} names no text encoding: {self.encoding!r}") from None

    @property
    def named_columns(self) -> list[str]:
        """The columns that these options speak of."""
        return [name for name in (self.id_column, self.features_column, *self.ignore) if name is not None]


def _is_separator(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n'
