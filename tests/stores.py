"""What the storage tests compare: all that a memory holds, and all that a folder holds."""

import json
import math

import numpy as np

from assocmem.storage.snapshot import Manifest


def held(memory):
    """[(id, {feature: frequency or None})] in order of insertion."""
    patterns = memory.patterns
    known = (
        [math.nan] * patterns.weights.sum() if patterns.frequencies is None else patterns.frequencies.tolist()
    )
    frequencies = (None if math.isnan(value) else value for value in known)
    rows = [{name: next(frequencies) for name in names} for names in patterns.to_lists()]
    return list(zip(patterns.ids.tolist(), rows, strict=True))


def random_bits(n_patterns, n_features, seed=0, density=0.5):
    return np.random.default_rng(seed).random((n_patterns, n_features)) < density


def files_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def leftovers(folder):
    """Files in or beside a store that are no part of it."""
    parts = [part["file"] for part in json.loads((folder / "manifest.json").read_text())["parts"]]
    hidden = {file.name for file in folder.parent.glob(f".{folder.name}.*")}
    return hidden | {file.name for file in folder.iterdir()} - {"manifest.json", "assocmem.lock", *parts}


def read_manifest(folder):
    return Manifest.from_bytes((folder / "manifest.json").read_bytes(), folder)


def flip_bit(file, byte, bit=0):
    with file.open("r+b") as stream:
        stream.seek(byte)
        value = stream.read(1)[0]
        stream.seek(byte)
        stream.write(bytes([value ^ 1 << bit]))
