"""Put typing errors into published tables, and count what `repair` makes of them with no options.

    python -m benchmarks.injected_errors FOLDER [N_SEEDS]

FOLDER holds the tables that TUNING and HELD_OUT name; docs/repair.md says where they are published.
"""

import logging
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

import assocmem as am

# The constants of repair were chosen on the first set alone.
TUNING = (
    "cbo_budget_long",
    "italy_covid_national",
    "montreal_election",
    "nfl_fandom_totalrow",
    "recent_grads",
    "sandy_311",
)
HELD_OUT = (
    "football_standings",
    "italy_covid_regions_2021_2022",
    "nba_playoff_box",
    "oh_county_age_sex_2019",
    "sbs2000",
)
WRONG_ROWS = 0.03

_IDENTIFIER = re.compile(
    r"(?i)(?:^|_)(?:id|code|codice_regione|rank|flag|year|season|tier|position|sumlev|state|county)$"
)

Cells = dict[tuple[int, str], float]


def _digits(value: float) -> tuple[str, list[int]]:
    text = f"{Decimal(str(value)).normalize():f}"
    return text, [at for at, character in enumerate(text) if character.isdigit()]


def _transposed(value: float, rng: np.random.Generator) -> float:
    text, places = _digits(value)
    at = rng.choice([at for at in places if at + 1 in places] or [len(text)])
    return float(text[:at] + text[at : at + 2][::-1] + text[at + 2 :])


def _dropped(value: float, rng: np.random.Generator) -> float:
    text, places = _digits(value)
    at = rng.choice(places)
    return float(text[:at] + text[at + 1 :]) if len(places) > 1 else value


def _extra(value: float, rng: np.random.Generator) -> float:
    text, places = _digits(value)
    at = rng.choice([*places, len(text)])
    return float(f"{text[:at]}{rng.integers(10)}{text[at:]}")


def _wrong(value: float, rng: np.random.Generator) -> float:
    text, places = _digits(value)
    at = rng.choice(places)
    return float(f"{text[:at]}{rng.integers(10)}{text[at + 1 :]}")


_SLIPS: dict[str, Callable[[float, np.random.Generator], float]] = {
    "transposed": _transposed,
    "dropped": _dropped,
    "extra": _extra,
    "wrong": _wrong,
    "thousands": lambda value, _: float(Decimal(str(value)) * 1000),
    "sign": lambda value, _: -value,
}
KINDS = (*_SLIPS, "above", "swap", "shift")


def measures(table: pd.DataFrame) -> list[str]:
    """Return the number columns other than identifiers and ranks, whether or not a rule covers them."""
    numbers = table.select_dtypes("number").dropna(axis=1, how="all")
    return [name for name in numbers if not _IDENTIFIER.search(name)]


def _error(table: pd.DataFrame, names: list[str], row: int, kind: str, rng: np.random.Generator) -> Cells:
    at = int(rng.integers(len(names)))
    name, *later = names[at:]
    value = float(table.at[row, name])
    if math.isnan(value):
        return {}
    if kind == "above":
        cells = {name: table.at[max(row - 1, 0), name]}
    elif kind == "swap":
        cells = {name: table.at[row, later[0]], later[0]: value} if later else {}
    elif kind == "shift":
        moved = [math.nan, *table.loc[row, names[at:-1]]]
        cells = dict(zip(names[at:], moved, strict=True)) if later else {}
    else:
        cells = {name: _SLIPS[kind](value, rng)}
    return {(row, name): new for name, new in cells.items() if not _is_same(new, table.at[row, name])}


def inject(table: pd.DataFrame, rng: int) -> tuple[pd.DataFrame, list[tuple[str, Cells]]]:
    """Return a copy with an error in 3% of the rows, of each kind equally often, and the errors."""
    generator, names = np.random.default_rng(rng), measures(table)
    wrong, errors = table.astype(dict.fromkeys(names, float)), []
    for row in generator.choice(len(table), math.ceil(WRONG_ROWS * len(table)), replace=False).tolist():
        kind = str(generator.choice(KINDS))
        tries = (_error(table, names, row, kind, generator) for _ in range(20))
        if cells := next(filter(None, tries), None):
            errors.append((kind, cells))
            for cell, new in cells.items():
                wrong.at[cell] = new
    return wrong, errors


def score(table: pd.DataFrame, seeds: Iterable[int]) -> Counter[str]:
    """Count the errors of one cell, those repaired or rightly proposed, and right and wrong changes."""
    counts = Counter[str]()
    published = {change[:2]: change.new for change in am.repair(table, budget=0).changes}
    counts["as published"] = len(published)
    for seed in seeds:
        wrong, errors = inject(table, seed)
        fixed = am.repair(wrong, budget=0)
        made, proposed = (
            {c[:2]: _is_same(float(c.new), table.at[c[:2]]) for c in own if published.get(c[:2]) != c.new}
            for own in (fixed.changes, fixed.proposals)
        )
        counts.update("right" if is_right else "wrong" for is_right in made.values())
        for kind, cells in errors:
            if kind not in ("swap", "shift"):
                (cell,) = cells
                counts.update(single=1, repaired=made.get(cell, False), proposed=proposed.get(cell, False))
    return counts


def read(folder: Path, name: str) -> pd.DataFrame:
    """Read one of the tables."""
    options = {"sbs2000": {"sep": ";"}, "nfl_fandom_totalrow": {"header": 1}}
    return pd.read_csv(folder / f"{name}.csv", **options.get(name, {}))


def _is_same(one: float, other: float) -> bool:
    return one == other or (math.isnan(one) and math.isnan(other))


def _report(title: str, scores: list[Counter[str]]) -> None:
    """Print a row with the mean shares of some tables, and their counts added up."""
    whole = sum(scores, Counter())
    shares = (np.mean([own[key] / own["single"] for own in scores]) for key in ("repaired", "proposed"))
    counts = f"{whole['right'] + whole['wrong']:,}", str(whole["wrong"])
    print("|", " | ".join([title, f"{whole['single']:,}", *map("{:.0%}".format, shares), *counts]), "|")


def main(folder: Path, n_seeds: int) -> None:
    print("| Table | Single errors | Repaired | Proposed | Changes | Wrong |\n|---|---|---|---|---|---|")
    for title, names in (("Tuning", TUNING), ("Held out", HELD_OUT)):
        scores = []
        for name in names:
            table = read(folder, name)
            # A small table takes few errors at a time, and so gets more turns.
            scores.append(score(table, range(n_seeds * math.ceil(1500 / len(table)))))
            _report(name, scores[-1:])
        _report(f"**{title}**", scores)


if __name__ == "__main__":
    logging.disable()
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 2)
