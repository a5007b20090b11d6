"""Ids and feature names as arrays: whole numbers as they are, and anything else as UTF-8 laid end to end."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assocmem.core.bits import Rows, starts_of
from assocmem.core.names import Id, IdArray, IdColumn, as_bytes
from assocmem.store.bundle import Arrays, Bundle


def encode_names(names: Sequence[Id]) -> dict[str, NDArray[Any]]:
    """Return the text of the names, where each starts and, if some are numbers, which."""
    encoded = list(as_bytes(names))
    arrays: dict[str, NDArray[Any]] = {
        "text": np.frombuffer(b"".join(encoded), np.uint8),
        "starts": starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded))),
    }
    if int in set(map(type, names)):
        arrays["is_number"] = np.array([type(name) is int for name in names])
    return arrays


def decode_names(arrays: Arrays, rows: Rows = slice(None)) -> list[Id]:
    """Undo `encode_names` for some rows."""
    text, starts = arrays["text"].data, arrays["starts"]
    spans = zip(starts[:-1][rows].tolist(), starts[1:][rows].tolist(), strict=True)
    names: list[Id] = [str(text[start:stop], "utf-8", "surrogatepass") for start, stop in spans]
    if "is_number" in arrays:
        for row in np.flatnonzero(arrays["is_number"][rows]).tolist():
            names[row] = int(names[row])
    return names


def encode_ids(column: IdColumn) -> Arrays:
    ids = column.take(slice(None))
    return {"numbers": ids} if column.holds_numbers else encode_names(ids.tolist()) | {"keys": column.keys}


class EncodedIds(IdColumn):
    """Saved ids that are not all numbers. Each is decoded when it is asked for."""

    holds_numbers = False

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self.keys = bundle.arrays["keys"]

    def take(self, rows: Rows) -> IdArray:
        if not isinstance(rows, slice) and len(rows) > len(self.keys):
            return self.take(slice(None))[rows]
        try:
            return np.array(decode_names(self._bundle.arrays, rows), object)
        except ValueError as error:
            raise self._bundle.damage(f"is malformed ({error})") from error
