"""Recognise molecules that were given in place of their fingerprints."""

import re
from collections.abc import Sequence

FINGERPRINT_ADVICE = "make them with rdFingerprintGenerator.GetMorganGenerator().GetFingerprint(molecule)"
MOLECULES_CAUSE = (
    "molecules are compared by their fingerprints; make those with RDKit, and save them as FPS or bit strings"
)
MOLECULE_ENDINGS = (".smi", ".smiles", ".cxsmiles", ".sdf", ".sd", ".mol", ".mol2")

_SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIbcnops]|\[[^]]++\]|[-=#()/\\.%0-9])++")
_RING_OR_BRANCH = re.compile(r"[Cc]1[^1]{2,200}1|[Cc]\(")


def are_smiles(items: Sequence[object]) -> bool:
    """Tell molecules from names such as CO and NO2, by a ring or a branch among them."""
    are_spelled_so = all(isinstance(item, str) and _SMILES.fullmatch(item) for item in items)
    return are_spelled_so and any(_RING_OR_BRANCH.search(str(item)) for item in items)
