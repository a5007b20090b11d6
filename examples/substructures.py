"""Screen molecules for a substructure. This is a screen, not a graph match: hits must still be confirmed.

Needs `pip install rdkit`, which ships 5,000 compounds of the US National Cancer Institute.
"""

from pathlib import Path

import numpy as np
from rdkit import Chem, RDConfig, RDLogger

import assocmem as am

QUERIES = {"sulfonamide": "NS(=O)=O", "quinoline": "c1ccc2ncccc2c1", "nitrobenzene": "c1ccccc1[N+](=O)[O-]"}


def fingerprints(molecules):
    """A molecule's pattern fingerprint has every bit that its substructures have."""
    return np.array([Chem.PatternFingerprint(molecule).ToList() for molecule in molecules], bool)


RDLogger.DisableLog("rdApp.*")
lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
molecules = [molecule for line in lines if (molecule := Chem.MolFromSmiles(line.split()[0]))]
queries = [Chem.MolFromSmiles(smiles) for smiles in QUERIES.values()]

screened = am.Memory(fingerprints(molecules)).supersets(fingerprints(queries))

print(f"{len(molecules):,} molecules  screened  confirmed  missed")
for name, query, hits in zip(QUERIES, queries, screened, strict=True):
    passed = set(hits.ids.tolist())
    matches = {number for number, molecule in enumerate(molecules) if molecule.HasSubstructMatch(query)}
    print(f"{name:15} {len(passed):9} {len(passed & matches):10} {len(matches - passed):7}")
