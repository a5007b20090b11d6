"""Recognise fingerspelled letters from a simulated glove whose thumb sensors often fail.

hand_signs.csv is model-labelled: a language model described 22 letters of the American manual alphabet by
their bent joints, and no signer has checked it. Give a file name to save the cues.
"""

import sys
from pathlib import Path

import numpy as np

import assocmem as am

signs = am.read(Path(__file__).with_name("hand_signs.csv"))
is_thumb = np.array([name.startswith("thumb") for name in signs.features])
glove = am.noise.Flip(omission=np.where(is_thumb, 0.5, 0.05), commission=np.where(is_thumb, 0.15, 0.01))
cues = glove.apply(signs[np.tile(np.arange(len(signs)), 15)], rng=0)

print(am.evaluate(am.Memory(signs), cues, labels=cues.ids, k=3))

for path in sys.argv[1:]:
    rows = [
        f"{sign},{' '.join(features)}\n" for sign, features in zip(cues.ids, cues.to_lists(), strict=True)
    ]
    Path(path).write_text("".join(["label,present\n", *rows]))
