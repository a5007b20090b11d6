"""Restore handwritten digits whose ink has faded. Give a file name to save a picture.

Needs scikit-learn, which ships the digits (Alpaydin and Kaynak, UCI Machine Learning Repository).
"""

import sys

import numpy as np
from sklearn.datasets import load_digits

import assocmem as am

images, digits = load_digits(return_X_y=True)
rng = np.random.default_rng(0)
faded = np.floor(images * rng.uniform(0, 0.8, images.shape))
faded[rng.random(images.shape) < 0.3] = np.nan

thermometer = am.Thermometer(levels=16).fit(images)
memory, cues = am.Memory(thermometer.transform(images)), thermometer.transform(faded)
restored = {}
for rule in am.Hamming(), am.Adaptive(), am.Matcher():
    best = memory.recall(cues, rule=rule)
    restored[type(rule).__name__] = thermometer.inverse_transform(best.patterns)
    same_image = np.mean(best.ids == np.arange(len(images)))
    same_digit = np.mean(
        [row is not None and digits[row] == digit for row, digit in zip(best.ids, digits, strict=True)]
    )
    print(f"{type(rule).__name__:8} {same_image:6.1%} the same image, {same_digit:.1%} the same digit")

for path in sys.argv[1:]:
    from matplotlib.figure import Figure

    rows = {"Stored": images, "Faded": faded, "Hamming": restored["Hamming"], "Matcher": restored["Matcher"]}
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    for (title, values), row in zip(rows.items(), figure.subplots(len(rows), 10), strict=True):
        row[0].set_ylabel(title)
        for axes, image in zip(row, values, strict=False):
            axes.imshow(image.reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
            axes.set(xticks=[], yticks=[])
    figure.savefig(path, dpi=100)
