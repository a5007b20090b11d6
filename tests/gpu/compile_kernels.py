"""Compile each kernel for the cards named, such as 80 and 90, and print what came of it. It needs no GPU.

The product's own launches supply the arguments, so these are the forms that a card would run.
"""

import json
import re
import sys
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

import assocmem as am
from assocmem.memory.gpu.device import Device, PieceScan
from assocmem.memory.gpu.pieces import Piece


class Compiler(Device):
    def __init__(self, capability):
        super().__init__("compiler", torch.device("cpu"))
        self.binaries = {}
        driver = SimpleNamespace(
            get_current_device=lambda: capability,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
        triton.runtime.driver.set_active(driver)

    def launch(self, kernel, grid, *arguments, **constants):
        def compile_only(*arguments, **constants):
            name = f"{kernel.__name__} {constants.get('WIDTH', '')}".strip()
            self.binaries[name] = kernel.warmup(*arguments, grid=grid, **constants)

        super().launch({grid: compile_only}, grid, *arguments, **constants)


def binaries_for(capability):
    compiler = Compiler(capability)
    for width in 256, 768:
        block = am.Memory(np.ones((300, width), bool)).contents.segments[0].block
        piece = Piece.from_rows(block, np.arange(300))
        for n_cues in 1, 100:
            cues, least = block.take(slice(n_cues)), np.zeros((n_cues, 1), np.int32)
            PieceScan(compiler, piece, n_cues, 1).candidates(cues, lambda _, least=least: least, 1, 1)
    return compiler.binaries


def summary(binary):
    instructions = set(
        re.findall(r"\b(?:wgmma\.mma_async|mma\.sync|tcgen05\.mma|popc)[\w.]*", binary.asm["ptx"])
    )
    return {"shared": binary.metadata.shared, "instructions": " ".join(sorted(instructions))}


if __name__ == "__main__":
    cards = {card: binaries_for(int(card)) for card in sys.argv[1:]}
    print(json.dumps({card: {name: summary(each) for name, each in cards[card].items()} for card in cards}))
