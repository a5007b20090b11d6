"""What a user may say about a file, where the file itself leaves it open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from assocmem.core.checks import check_count
from assocmem.inputs.options import Repeats, Setting, TableLayout, TableOptions

Format = Literal[
    "csv",
    "xlsx",
    "parquet",
    "jsonl",
    "json",
    "fps",
    "gmt",
    "basket",
    "starfish",
    "npy",
    "npz",
    "mtx",
    "alist",
    "phenopacket",
]
# The layouts that can be written.
Layout = Literal["wide", "long", "list", "bits"]
Remarks = Literal["skip", "keep"]

# The options that each format has a use for. Those about a table's columns depend on its layout instead.
_FORMAT_OPTIONS: dict[Format, tuple[str, ...]] = {
    "csv": ("encoding", "separator", "header_line", "decimal", "remarks"),
    "xlsx": ("sheet", "header_line", "decimal", "remarks"),
    "parquet": (),
    "jsonl": ("encoding",),
    "json": ("encoding",),
    "fps": ("encoding", "repeats"),
    "gmt": ("encoding", "repeats", "header_line"),
    "basket": ("encoding", "item_separator", "header_line", "filled_present"),
    "starfish": ("encoding", "repeats"),
    "npy": ("filled_present",),
    "npz": ("filled_present", "repeats"),
    "mtx": ("encoding", "filled_present"),
    "alist": ("encoding",),
    "phenopacket": ("encoding", "repeats"),
}


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, as the keywords of `read`."""

    format: Format | None
    encoding: str
    sheet: str | None
    separator: str | None
    header_line: int | None
    decimal: str | None
    remarks: Remarks | None
    layout: TableLayout | None
    id_column: str | None
    features_column: str | None
    frequency_column: str | None
    presence_column: str | None
    label_column: str | None
    item_separator: str | None
    ignore: Sequence[str]
    blanks_absent: bool
    filled_present: bool
    present_as: str | None
    fill_down: bool
    repeats: Repeats | None
    transpose: bool


@dataclass(frozen=True, kw_only=True)
class ReadOptions(TableOptions):
    """How to read one file. None means that the file decides. `read` describes each field."""

    format: Format | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    separator: str | None = None
    header_line: int | None = None
    decimal: str | None = None
    remarks: Remarks | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("format", get_args(Format))
        self._check_choice("remarks", get_args(Remarks))
        self._check_choice("decimal", (".", ","))
        if self.separator is not None and not _is_separator(self.separator):
            raise ValueError(f"{self.spell('separator')} must be one ASCII character, got {self.separator!r}")
        if self.header_line is not None:
            check_count(self.spell("header_line"), self.header_line)
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"{self.spell('encoding')} names no text encoding: {self.encoding!r}") from None


def format_settings(format: Format) -> set[Setting]:
    """Return the options that have an effect on any file of a format."""
    return {Setting(name) for name in ("format", *_FORMAT_OPTIONS[format])}


def _is_separator(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n'
