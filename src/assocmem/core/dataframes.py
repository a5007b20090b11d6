"""Results as a data frame."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas
    import polars


def to_frame(columns: Mapping[str, Any]) -> pandas.DataFrame | polars.DataFrame:
    """Return columns of equal length as a pandas frame or, where only Polars is installed, a Polars one."""
    if find_spec("pandas"):
        import pandas

        return pandas.DataFrame(columns)
    if find_spec("polars"):
        import polars

        lists = {name: np.asarray(values, object).tolist() for name, values in columns.items()}
        return polars.DataFrame(lists, strict=False)
    raise ImportError("to_frame needs pandas or Polars: run pip install pandas")
