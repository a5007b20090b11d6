"""A likelihood that was learnt from cues: it knows its memory, and how far to trust itself."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from assocmem.core.calibration import Calibration
from assocmem.core.likelihood import Floats, Likelihood, Numbers, as_rates
from assocmem.core.names import Vocabulary, as_ids
from assocmem.core.patterns import Patterns
from assocmem.files.source import FilePath
from assocmem.files.writing import atomic_output
from assocmem.fitting.noise_file import read_noise, write_noise
from assocmem.memory.segments import Contents

_N_LANDMARKS = 32


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedLikelihood(Likelihood):
    """What `assocmem.fit` returns. Its answers carry a confidence.

    It still serves its memory after patterns come and go: a new feature gets the median rates, and a new
    pattern the median prior. Another memory is refused, since the confidence would not hold there.

    Attributes
    ----------
    omission, commission, prior, features
        As for `Likelihood`.
    description : str
        What was fitted, and to what.
    """

    is_calibrated: ClassVar[bool] = True

    backgrounds: Numbers
    """For each kind of cue that comes from no stored pattern, how often it has each feature."""
    calibration: Calibration = field(default_factory=Calibration)
    landmarks: Mapping[str, str] = field(default_factory=dict)
    """The ids and digests of a few patterns of the memory."""
    description: str = ""
    origin: str = field(default="the rule", compare=False)
    """What messages call it."""

    def __post_init__(self, group_sizes: Any) -> None:
        super().__post_init__(group_sizes)
        object.__setattr__(
            self, "backgrounds", tuple(as_rates("background", kind) for kind in self.backgrounds)
        )
        if len(self.backgrounds) != len(self.calibration.background_shares):
            raise ValueError("each feature needs one background rate for each of the background_shares")

    def save(self, path: FilePath) -> None:
        """Write the rule as JSON, for `load` or for `assocmem recall --noise`."""
        with atomic_output(path) as stream:
            write_noise(self, stream)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` or `assocmem fit` wrote."""
        return read_noise(path, cls)

    def calibration_for(self, n_patterns: int) -> Calibration:
        return self.calibration

    def backgrounds_for(self, vocabulary: Vocabulary) -> Floats:
        return np.array([self._by_column(kind, vocabulary) for kind in self.backgrounds])

    def check_store(self, contents: Contents) -> None:
        numbers = [int(name) for name in self.landmarks if name.removeprefix("-").isdecimal()]
        found = _digests(contents, contents.rows_with(as_ids([*self.landmarks, *numbers])))
        changed = [name for name, digest in found.items() if self.landmarks.get(name) != digest]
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
