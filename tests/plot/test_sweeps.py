import numpy as np
import pytest

import assocmem as am
from assocmem.noise import Flip, Omit


def legend_of(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def exact_lines(axes):
    return [line.get_xydata() for line in axes.lines if line.get_gid() == "exact"]


def test_the_exact_curve_runs_over_the_points(tmp_path):
    counts = am.simulate(
        am.Sweep([am.Hamming(), am.classic.Hopfield(32)], Omit(4), n_patterns=[20, 900]), 100
    )
    axes = am.plot.error_rates(counts)
    [curve] = exact_lines(axes)
    exact = am.theory.error_curve(am.Hamming(), Omit(4), n_features=32, n_patterns=curve[:, 0].astype(int))
    assert len(curve) > 20
    np.testing.assert_allclose(curve[:, 1], exact, rtol=1e-6)
    assert legend_of(axes) == ["Hamming", "Hopfield", "thick line: exact", "no error seen"]
    assert (axes.get_xlabel(), axes.get_xscale()) == ("patterns stored", "log")
    assert axes.get_title() == "Omit(count=4), density 0.5, 32 features"

    counts.with_exact().write(tmp_path / "counts.csv")
    np.testing.assert_allclose(
        exact_lines(am.plot.error_rates(am.Counts.read(tmp_path / "counts.csv")))[0], curve[[0, -1]]
    )
    assert not exact_lines(am.plot.error_rates(counts, exact=False))


@pytest.mark.parametrize(
    ("commissions", "label", "series"),
    [
        ([0.2, 0.3], "share of bits flipped", ["Likelihood"]),
        ([0.1, 0.1], "rate of omission", ["Likelihood(commission=0.1)"]),
    ],
)
def test_the_noise_is_the_axis_when_only_it_varies(commissions, label, series):
    sweeps = [
        am.Sweep(
            am.Likelihood(lost, gained), Flip(omission=lost, commission=gained), n_features=16, n_patterns=100
        )
        for lost, gained in zip([0.2, 0.3], commissions, strict=True)
    ]
    axes = am.plot.error_rates(am.simulate(sweeps, 100))
    assert (axes.get_xlabel(), legend_of(axes)[:-1]) == (label, series)
    assert exact_lines(axes)[0][:, 0].tolist() == [0.2, 0.3]


def test_nothing_to_plot_and_an_unknown_axis():
    with pytest.raises(ValueError, match="no counts"):
        am.plot.error_rates([])
    counts = am.simulate(am.Sweep(am.Hamming(), Omit(4), n_features=16, n_patterns=100), 100)
    with pytest.raises(ValueError, match="x must be one of n_patterns, n_features, count"):
        am.plot.error_rates(counts, x="radius")


@pytest.mark.parametrize(("sizes", "scale"), [([10, 100], "linear"), ([10, 400], "log")])
def test_only_widely_spread_sizes_get_a_log_axis(sizes, scale):
    counts = am.simulate(am.Sweep(am.Hamming(), Omit(4), n_features=32, n_patterns=sizes), 100)
    assert am.plot.error_rates(counts, exact=False).get_xscale() == scale
