"""The published figures of the classic memories, and the script that draws them."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import assocmem as am
from assocmem.classic import CliqueNetwork, Hopfield, Willshaw
from assocmem.noise import Omit
from assocmem.simulation.sources import FixedWeight


def test_hopfield_collapses_near_its_critical_load():
    # At this size the collapse is spread out, and centred a little above the limit for infinite n.
    critical = 1000 * am.theory.hopfield_critical_load()
    sizes = [round(share * critical) for share in (0.8, 1, 1.5)]
    below, at, above = am.simulate(am.Sweep(Hopfield(1000), Omit(0), n_patterns=sizes, max_wrong=50), 500)
    assert below.interval[1] < 0.02
    assert 0.02 < at.interval[0] < at.interval[1] < 0.25
    assert above.interval[0] > 0.9


def test_a_clique_network_errs_on_two_percent_of_15000_half_erased_messages():
    net, rng = CliqueNetwork(8, 256), np.random.default_rng(0)
    patterns = net.encode(rng.integers(256, size=(15_000, 8)))
    net.add(patterns)
    cues = Omit(4).apply(patterns[:4000], rng)
    assert net.density == pytest.approx(1 - (1 - 256**-2) ** 15_000, abs=0.001)
    for max_steps, rate in (1, 0.84), (4, 0.02):
        is_wrong = np.any(net.recall(cues, max_steps=max_steps).patterns != patterns[:4000], axis=1)
        assert is_wrong.mean() == pytest.approx(rate, abs=4 * (rate * (1 - rate) / 4000) ** 0.5)


def test_willshaws_matrix_is_half_full_at_its_capacity():
    rng, n_pairs = np.random.default_rng(0), round(np.log(2) * 1024**2 / 10**2)
    patterns, targets = (FixedWeight(10).draw(n_pairs, 1024, rng) for _ in range(2))
    net = Willshaw(1024, 1024)
    net.add(patterns, targets)
    differences = net.recall(patterns).patterns - targets.to_array()
    assert net.density == pytest.approx(0.5, abs=0.002)
    assert differences.min() == 0
    assert 1 < differences.sum(axis=1).mean() < 1.5


def test_the_literature_script_draws_every_picture_of_its_page(tmp_path):
    root = Path(__file__).parents[2]
    runpy.run_path(root / "examples" / "literature.py")["main"](["--quick", "--folder", str(tmp_path)])
    shown = re.findall(r"\(images/(.*?)\)", (root / "docs" / "literature.md").read_text())
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(shown)
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in tmp_path.iterdir())
