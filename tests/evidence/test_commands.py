"""Probability matrices and intensities on the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

import assocmem as am

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_built_matrix_keeps_its_rule_as_it_grows(cli, tmp_path):
    table, store = pd.read_csv(EXAMPLES / "bacteria.csv"), tmp_path / "bacteria.amem"
    table[:4].to_csv(tmp_path / "first.csv", index=False)
    table[4:].to_csv(tmp_path / "second.csv", index=False)
    assert cli("build", tmp_path / "first.csv", "-o", store, "--layout", "probabilities").status == 0
    assert cli("add", store, tmp_path / "second.csv").status == 0
    saved = cli("recall", store, EXAMPLES / "isolates.csv", "--explain")
    whole = cli(
        "recall",
        EXAMPLES / "bacteria.csv",
        EXAMPLES / "isolates.csv",
        "--explain",
        "--layout",
        "probabilities",
    )
    assert saved.out == whole.out
    assert "next test: motile" in saved.out
    assert "Willcox" in saved.err


def test_intensities_are_learnt_once_for_all_batches(cli, tmp_path):
    barcodes, rng = pd.read_csv(EXAMPLES / "barcodes.csv", index_col=0), np.random.default_rng(0)
    # In order of gene, so that no batch is like the whole.
    spots = barcodes.iloc[np.sort(rng.integers(6, size=3000))].reset_index(drop=True)
    spots = (100 * np.exp(1.5 * spots + rng.normal(0, 0.6, spots.shape))).round()
    spots.assign(x=rng.normal(size=3000)).to_csv(tmp_path / "spots.csv", index=False)
    outcome = cli("recall", EXAMPLES / "barcodes.csv", tmp_path / "spots.csv", "--intensities")
    printed, best = (
        pd.read_csv(io.StringIO(outcome.out)),
        am.Memory(barcodes).recall(am.Cues.from_intensities(spots)),
    )
    assert printed["id"].tolist() == best.ids.tolist()
    np.testing.assert_allclose(printed["confidence"], best.confidence, atol=1e-3)


def test_a_negative_intensity_is_named(cli, tmp_path):
    spots = pd.read_csv(EXAMPLES / "spots.csv")
    spots.loc[3, "bit5"] = -7
    spots.to_csv(tmp_path / "spots.csv", index=False)
    outcome = cli("recall", EXAMPLES / "barcodes.csv", tmp_path / "spots.csv", "--intensities")
    assert outcome.status == 2
    assert 'line 5, column "bit5"' in outcome.err
