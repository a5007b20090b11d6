"""The schema of a memory of records: its columns, and how their cells become features."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import SparseBits
from assocmem.core.messages import listed, quoted
from assocmem.core.names import Vocabulary, as_ids
from assocmem.core.patterns import Patterns
from assocmem.core.prevalence import Prevalence
from assocmem.inputs.cells import Coded
from assocmem.inputs.column_names import LABEL_NAME, ROW_NAMES, find_columns, plain_name
from assocmem.inputs.cues import Cues, as_cues, cues_of
from assocmem.inputs.records import (
    ANY_COLUMN,
    ID_NAMES,
    Records,
    RecordSchema,
    UnknownColumnError,
    as_records,
    typed_records,
)
from assocmem.memory.records.columns import Column
from assocmem.memory.records.features import (
    Encoder,
    cell_part,
    free_parts,
    kinds_of,
    parts_of,
    stray_numbers,
)
from assocmem.memory.records.numbers import Scale
from assocmem.memory.stored.segments import Contents

# Beside a column `cue`, these say something about a cue, and are no part of it.
_ABOUT_CUES = (LABEL_NAME, "id")
# At 1, a long record that has a cue's very value often loses to a short one whose value is only alike.
_WHOLE_WEIGHT = 4.0


@dataclass(frozen=True)
class RecordCodec(RecordSchema):
    columns: tuple[Column, ...]
    id_column: str | None = None
    """A column of unusual name that gave the first records their ids, and so gives later ones theirs."""

    kind = "records"
    default_rule = Prevalence()

    @classmethod
    def from_records(cls, records: Records) -> Self:
        """Choose how to encode each column, by the values that it has."""
        if not records.cells:
            raise ValueError("records need at least one column besides their ids")
        return cls(
            tuple(Column.from_cells(name, cells, records.decimal) for name, cells in records.cells.items()),
            None if plain_name(records.id_column or "") in ID_NAMES else records.id_column,
        )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        columns = [
            {"name": each.name, "scale": each.scale and list(each.scale), "is_spelled": each.is_spelled}
            for each in self.columns
        ]
        return {"columns": columns, "id_column": self.id_column}, {}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        columns = []
        for each in settings["columns"]:
            scale = None if each["scale"] is None else Scale(*map(float, each["scale"]))
            if scale is not None and not all(0 < size < float("inf") for size in scale):
                raise ValueError(f"the scale of the column {each['name']!r} is out of range")
            columns.append(Column(str(each["name"]), scale, bool(each["is_spelled"])))
        return cls(tuple(columns), None if settings["id_column"] is None else str(settings["id_column"]))

    def weights_of(self, vocabulary: Vocabulary) -> NDArray[np.float64]:
        return np.where(kinds_of(vocabulary).whole_places >= 0, _WHOLE_WEIGHT, 1.0)

    def with_ids(self, records: Records) -> Records:
        """Take the ids from the memory's own `id_column`, if the records have that and no others."""
        if self.id_column is None or not (found := find_columns(records.columns, self.id_column)):
            return records
        cells = dict(records.cells)
        given = cells.pop(records.columns[found[0]]).to_list()
        is_named = plain_name(records.id_column or "") not in ROW_NAMES
        if is_named or not any(given):
            return replace(records, cells=cells)
        if "" in given:
            raise ValueError(f"row {given.index('')}, column {quoted(self.id_column)}: the id is blank")
        return replace(records, cells=cells, ids=as_ids(given))

    def encode_stored(self, records: Records, vocabulary: Vocabulary) -> tuple[SparseBits, tuple[str, ...]]:
        """Return records in the columns of a memory, and the names of the new features that follow those."""
        placed = self._placed(records, "the new records", ())
        encoder = self._encoder_of(placed, records, vocabulary)
        for place, cells in placed.items():
            encoder.add(cells, [cell_part(place, _texts(cells))])
        return encoder.bits(), tuple(encoder.new_names)

    def to_cues(self, data: object, vocabulary: Vocabulary) -> Cues:
        if isinstance(data, Cues | Patterns):
            return as_cues(data, vocabulary)
        if isinstance(data, str):
            data = [data]
        if isinstance(data, np.ndarray):
            data = data.tolist()
        is_typed = isinstance(data, list | tuple) and all(isinstance(each, str) for each in data)
        records = typed_records(data, self.names) if is_typed else as_records(data)  # type: ignore[arg-type]
        if ANY_COLUMN in records.cells:
            self._check_no_typed_id(records)
        records = self.with_ids(records)
        placed = self._placed(records, "the cues", _ABOUT_CUES)
        encoder = self._encoder_of(placed, records, vocabulary)
        cues = cues_of(Patterns(encoder.bits(), ids=records.ids))
        cues.vocabulary, cues.new_names = vocabulary, tuple(encoder.new_names)
        kept = {_cell_key(place): cast(list[str], cells.to_list()) for place, cells in placed.items()}
        if (labels := find_columns(records.columns, LABEL_NAME)) and not find_columns(self.names, LABEL_NAME):
            kept[LABEL_NAME] = records[records.columns[labels[0]]]
        cues.columns = kept
        return cues

    def _check_no_typed_id(self, records: Records) -> None:
        for name in records.columns:
            is_id = name != ANY_COLUMN and plain_name(name) == plain_name(self.id_column or "id")
            if is_id and not find_columns(self.names, name):
                raise ValueError(
                    f"{quoted(name)} holds the ids, which are not searched; to look its values up, "
                    "store the records with other ids or with none"
                )

    def cells_of_cues(self, cues: Cues) -> list[list[str] | None]:
        """Return the text that `to_cues` was given for each column, and last for any, or else None."""
        return [cues.columns.get(_cell_key(place)) for place in range(len(self.columns) + 1)]

    def _encoder_of(self, placed: dict[int, Coded], records: Records, vocabulary: Vocabulary) -> Encoder:
        encoder = Encoder(len(records), vocabulary)
        has_numbers = any(column.scale is not None for column in self.columns)
        for place, cells in placed.items():
            texts = _texts(cells)
            if place == len(self.columns):
                encoder.add(cells, free_parts(texts))
            else:
                encoder.add(cells, parts_of(place, self.columns[place], texts, records.decimal))
                if has_numbers and self.columns[place].scale is None:
                    encoder.add(cells, [stray_numbers(texts)])
        return encoder

    def _placed(self, records: Records, what: str, excused: Sequence[str]) -> dict[int, Coded]:
        """Return each column's cells by its place among ours. Text of any column comes after them all."""
        names = self.names
        placed: dict[int, Coded] = {}
        for name, cells in records.cells.items():
            places = [len(names)] if name == ANY_COLUMN else find_columns(names, name)
            if not places and plain_name(name) not in excused:
                close = difflib.get_close_matches(name, names, 1)
                hint = f"did you mean {quoted(close[0])}?" if close else f"it has {listed(names, 12)}"
                raise UnknownColumnError(
                    f"{what} have the column {quoted(name)}, which this memory lacks; {hint}"
                )
            if places and placed.setdefault(places[0], cells) is not cells:
                raise ValueError(f"{what} have the column {quoted(names[places[0]])} more than once")
        return dict(sorted(placed.items()))


def codec_of(contents: Contents) -> RecordCodec:
    if not isinstance(contents.schema, RecordCodec):
        raise ValueError("this memory holds patterns and no records; Memory.from_records makes one that does")
    return contents.schema


def _texts(cells: Coded) -> list[str]:
    """The cells of `Records` are all text."""
    return cast(list[str], cells.values)


def _cell_key(place: int) -> str:
    """Cues carry their cells among their `columns`, under names that no table would give."""
    return f"<cell {place}>"
