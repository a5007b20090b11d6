"""From SMILES to clusters, and a picture of the largest ones.

Needs `pip install rdkit pillow`. RDKit ships 5,000 compounds of the US National Cancer Institute.
"""

import sys
from pathlib import Path

import numpy as np
from rdkit import Chem, RDConfig, RDLogger
from rdkit.Chem import Draw, rdFingerprintGenerator

import assocmem as am

RDLogger.DisableLog("rdApp.*")
lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
molecules = {f"NSC {number}": Chem.MolFromSmiles(smiles) for smiles, number in map(str.split, lines)}
molecules = {name: molecule for name, molecule in molecules.items() if molecule}

morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
memory = am.Memory([morgan.GetFingerprint(molecule) for molecule in molecules.values()], ids=list(molecules))
clusters = memory.clusters(0.6)
print(clusters)

shown, legends = [], []
for label in np.argsort(-clusters.sizes, kind="stable")[:4]:
    centre, members = clusters.centres[label], clusters.ids[clusters.labels == label]
    hits = memory.neighbors(None, of=[centre], among=members)
    shown.append(centre)
    legends.append(f"{centre}: centre of {len(members)}")
    for place in 0, len(hits.ids) // 2, -1:
        shown.append(hits.ids[place])
        legends.append(f"{hits.ids[place]}: Tanimoto {hits.score[place]:.2f}")
picture = Draw.MolsToGridImage([molecules[name] for name in shown], 4, (260, 170), legends)
picture.save(sys.argv[1] if len(sys.argv) > 1 else "clusters.png")
