"""A likelihood that was learnt from cues, and the JSON noise file that keeps it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from pathlib import Path
from typing import IO, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from assocmem.core.calibration import Calibration
from assocmem.core.likelihood import (
    Floats,
    Likelihood,
    NoiseModel,
    Numbers,
    Prior,
    Rates,
    as_rates,
    rates_for,
)
from assocmem.core.names import Feature, as_ids
from assocmem.core.patterns import Patterns
from assocmem.errors import FileFormatError
from assocmem.files.source import FilePath
from assocmem.files.writing import atomic_output
from assocmem.memory.stored.segments import Contents

# Patterns by which a rule knows its memory: enough that some outlast most changes to it.
_N_LANDMARKS = 32
_UNTEMPERED = Calibration()

Fitted = TypeVar("Fitted", bound="FittedLikelihood")

# How the description of a fit without labels ends. A noise file has no other record of that.
WITHOUT_LABELS = "cues without labels"
FORMAT, VERSION = "assocmem noise", 1


@dataclass(frozen=True, eq=False, repr=False, init=False)
class FittedLikelihood(Likelihood):
    """What `assocmem.fit` returns. Its answers carry a confidence.

    It still serves its memory after patterns come and go: a new feature gets the median rates, and a new
    pattern the median prior. Another memory is refused, since the confidence would not hold there.

    Attributes
    ----------
    omission, commission, prior, use_frequencies, blank_frequency, features
        As for `Likelihood`.
    backgrounds : tuple of arrays
        For each kind of cue that comes from no stored pattern, how often it has each feature.
    calibration : Calibration
        How scores become a confidence.
    landmarks : {id: digest}
        A few patterns, by which the rule knows its memory.
    origin : str
        What messages call the rule, such as the name of its file.
    description : str
        What was fitted, and to what.

    Examples
    --------
    >>> memory = am.Memory(am.read("examples/hand_signs.csv"))
    >>> am.fit(memory, am.read("examples/glove_cues.csv")).description.endswith("without labels")
    True
    """

    is_calibrated: ClassVar[bool] = True

    _: KW_ONLY
    backgrounds: Numbers
    calibration: Calibration
    landmarks: Mapping[str, str]
    description: str
    origin: str = field(compare=False)

    def __init__(
        self,
        omission: Rates,
        commission: Rates,
        prior: Prior = None,
        *,
        backgrounds: Iterable[ArrayLike],
        calibration: Calibration = _UNTEMPERED,
        landmarks: Mapping[str, str] | None = None,
        description: str = "",
        origin: str = "the rule",
        use_frequencies: bool = False,
        blank_frequency: float = Likelihood.blank_frequency,
        features: Sequence[Feature] | None = None,
    ) -> None:
        super().__init__(
            omission,
            commission,
            prior,
            use_frequencies=use_frequencies,
            blank_frequency=blank_frequency,
            features=features,
        )
        vars(self).update(
            backgrounds=tuple(as_rates("background", kind) for kind in backgrounds),
            calibration=calibration,
            landmarks=dict(landmarks or {}),
            description=description,
            origin=origin,
        )
        if len(self.backgrounds) != len(calibration.background_shares):
            raise ValueError("each feature needs one background rate for each of the background_shares")

    def save(self, path: FilePath) -> None:
        """Write the rule as JSON, for `load` or for `assocmem recall --noise`.

        Parameters
        ----------
        path : str or Path

        Examples
        --------
        >>> memory = am.Memory(am.read("examples/hand_signs.csv"))
        >>> am.fit(memory, am.read("examples/glove_cues.csv")).save("noise.json")
        """
        with atomic_output(path) as stream:
            write_noise(self, stream)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` or `assocmem fit` wrote.

        Parameters
        ----------
        path : str or Path

        Returns
        -------
        FittedLikelihood

        Examples
        --------
        >>> memory = am.Memory(am.read("examples/hand_signs.csv"))
        >>> rule = am.fit(memory, am.read("examples/glove_cues.csv"))
        >>> rule.save("noise.json")
        >>> am.FittedLikelihood.load("noise.json") == rule
        True
        """
        return read_noise(path, cls)

    def _model_for(self, contents: Contents) -> NoiseModel:
        self._check_landmarks(contents)
        return NoiseModel(
            *rates_for(self, contents.vocabulary),
            self.calibration,
            np.array([self._by_column(kind, contents.vocabulary) for kind in self.backgrounds]),
            # Without labels, the evidence is flattened only where errors were seen to come together.
            not self.description.endswith(WITHOUT_LABELS) or self.calibration.sharpness == 1,
        )

    def _check_landmarks(self, contents: Contents) -> None:
        found = _digests(contents, contents.rows_with(as_ids(self.landmarks)))
        changed = [name for name, digest in found.items() if self.landmarks.get(name) != digest]
        # A few patterns may have been edited since the fit, but not half of them.
        if self.landmarks and 2 * len(changed) >= len(found):
            example, cause = (
                (changed[0], "have other features") if found else (min(self.landmarks), "are not")
            )
            raise ValueError(
                f'{self.origin} was fitted for another store: its patterns, such as "{example}", {cause} in '
                "this one; fit the noise again"
            )

    def _fill_gaps(self, found: Floats, given: Numbers, names: Any, complaint: str) -> Floats:
        return np.nan_to_num(found, nan=np.median(given))


def landmarks_of(contents: Contents) -> dict[str, str]:
    """Return the digests of evenly spaced patterns, by id."""
    rows = contents.kept_rows()
    return _digests(contents, rows[:: -(-len(rows) // _N_LANDMARKS)])


def _digests(contents: Contents, rows: Any) -> dict[str, str]:
    lists = Patterns(contents.bits_at(rows), features=contents.vocabulary).to_lists()
    return {
        str(name): hashlib.sha256(ascii(sorted(map(str, features))).encode()).hexdigest()[:8]
        for name, features in zip(contents.ids_at(rows).tolist(), lists, strict=True)
    }


def write_noise(rule: FittedLikelihood, stream: IO[str]) -> None:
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
