"""A fitted rule as readable JSON: a line for each feature and for each weight of the prior."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

import numpy as np

from assocmem.core.calibration import Calibration
from assocmem.errors import FileFormatError
from assocmem.files.source import FilePath

if TYPE_CHECKING:
    from assocmem.fitting.fitted import FittedLikelihood

Fitted = TypeVar("Fitted", bound="FittedLikelihood")

FORMAT, VERSION = "assocmem noise", 1


def write_noise(rule: "FittedLikelihood", stream: IO[str]) -> None:
    names = rule.features or ()
    columns = [np.broadcast_to(rates, len(names)).tolist() for rates in (rule.omission, rule.commission)]
    backgrounds = np.transpose(rule.backgrounds).tolist()
    document = {
        "format": FORMAT,
        "version": VERSION,
        "description": rule.description,
        "blank_frequency": rule.blank_frequency if rule.use_frequencies else None,
        "calibration": asdict(rule.calibration),
        "landmarks": dict(rule.landmarks),
        "features": {
            str(name): {"omission": omission, "commission": commission, "background": background}
            for name, omission, commission, background in zip(names, *columns, backgrounds, strict=True)
        },
        "prior": rule.prior,
    }
    stream.write(_lines(document, "", depth=2) + "\n")


def _lines(value: Any, indent: str, depth: int) -> str:
    """Return JSON with a line for each entry, down to `depth`. `json.dump` would give each number its own."""
    if not depth or not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    entries = (
        f"{inner}{_lines(key, '', 0)}: {_lines(item, inner, depth - 1)}" for key, item in value.items()
    )
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def read_noise(path: FilePath, kind: type[Fitted]) -> Fitted:
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise FileFormatError(f"{path}: expected the JSON that assocmem fit writes: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FileFormatError(f"{path}: this is no noise file; assocmem fit writes one")
    if (version := document.get("version")) != VERSION:
        raise FileFormatError(f"{path}: the file has version {version!r}, and this assocmem reads {VERSION}")
    try:
        return _as_rule(document, kind, str(path))
    except KeyError as error:
        raise FileFormatError(f'{path}: "{error.args[0]}" is missing') from None
    except AttributeError:
        raise FileFormatError(f"{path}: a section that should hold names holds something else") from None
    except (ValueError, TypeError) as error:
        raise FileFormatError(f"{path}: {error}") from None


def _as_rule(document: dict[str, Any], kind: type[Fitted], origin: str) -> Fitted:
    features, blank_frequency = document["features"], document["blank_frequency"]
    omission, commission, backgrounds = (
        [rates[name] for rates in features.values()] for name in ("omission", "commission", "background")
    )
    return kind(
        omission[0] if len(set(omission)) == 1 else omission,
        commission[0] if len(set(commission)) == 1 else commission,
        document["prior"],
        use_frequencies=blank_frequency is not None,
        blank_frequency=kind.blank_frequency if blank_frequency is None else blank_frequency,
        features=list(features),
        backgrounds=list(zip(*backgrounds, strict=True)),
        calibration=Calibration(**document["calibration"]),
        landmarks=dict(document["landmarks"].items()),
        description=str(document["description"]),
        origin=origin,
    )
