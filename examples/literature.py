"""Redraw published results with assocmem's own engines. docs/literature.md shows the pictures.

python examples/literature.py                  # every picture, into docs/images
python examples/literature.py rates groups     # only these
"""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import assocmem as am
from assocmem import classic, constraint, theory
from assocmem.noise import Flip, Omit, Perturb
from assocmem.plot.style import series_style


@dataclass(frozen=True)
class Effort:
    """A quick run takes one batch of trials, at the first point of each curve."""

    is_quick: bool

    def points(self, values: Sequence[Any]) -> list[Any]:
        return list(values[:1] if self.is_quick else values)

    def simulate(self, sweeps: Any, n_trials: int, **options: Any) -> am.Counts:
        counts = am.simulate(sweeps, 1 if self.is_quick else n_trials, **options)
        for point in counts:
            memory, noise, _, _, n_patterns, _ = point.setup
            print(
                memory,
                noise,
                n_patterns,
                f"{point.n_errors}/{point.n_trials}",
                point.n_storage_bits,
                sep="\t",
            )
        return counts


def panels(n_panels: int, width: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, 4.4), layout="constrained")
    row = list(figure.subplots(1, n_panels, squeeze=False)[0])
    for axes in row:
        axes.grid(color="0.9")
    return figure, row


def draw_curves(axes: Axes, x: Any, curves: dict[str, Any], **labels: Any) -> None:
    for number, (label, y) in enumerate(curves.items()):
        every = (2 * number, len(x) // 6) if len(x) > 20 else 1
        axes.plot(x, y, label=label, markevery=every, **series_style(number))
    axes.set(**labels)
    axes.legend(fontsize="small", handlelength=3)


def rates(effort: Effort) -> Figure:
    """The information rates of Lu and Revesz, and the matcher's true one."""
    figure, [axes] = panels(1, 7)
    delta = np.linspace(0, 0.5, 101)
    curves = {
        "$I_m$, the ceiling at density 1/2": theory.erasure_rate(delta),
        r"$I_a(2\delta)$, the matcher's true rate": theory.matcher_rate(delta),
        "$I_r$, the matcher's union bound": theory.union_bound_rate(delta),
        "$I_h$, Hamming": theory.hamming_rate(delta),
    }
    draw_curves(
        axes,
        delta,
        curves,
        xlabel=r"$\delta$, omitted ones as a share of all features",
        ylabel=r"$\log_2$(patterns) per feature",
        title="Information rates, density 1/2",
    )
    return figure


def groups(effort: Effort) -> Figure:
    """The same noise, spread evenly or all in one half of the features."""
    figure, (left, right) = panels(2, 12)
    delta = np.linspace(0, 0.25, 51)
    halves = [(0, 2 * mean) for mean in delta]
    curves = {
        "two groups, weighted recall": [theory.grouped_likelihood_rate(pair) for pair in halves],
        "two groups, $I_R$ as published": [theory.grouped_union_exponent(pair) for pair in halves],
        "matcher, one group or two": [theory.grouped_matcher_rate(pair) for pair in halves],
        "one group, $I_r$": theory.union_bound_rate(delta),
    }
    labels = {"xlabel": r"mean $\delta$", "ylabel": r"$\log_2$(patterns) per feature"}
    draw_curves(
        left, delta, curves, title=r"Rates, with noise $\delta$ in both halves or $2\delta$ in one", **labels
    )

    even, uneven = Flip(omission=0.3), Flip(omission=(0, 0.6), group_sizes=(16, 16))
    weighted = am.Likelihood((0, 0.6), 0, group_sizes=(16, 16))
    cases = {
        "matcher, 30% omitted everywhere": (am.Matcher(), even),
        "matcher, 60% omitted in one half": (am.Matcher(), uneven),
        "weighted, 60% omitted in one half": (weighted, uneven),
    }
    points = []
    for name, (rule, noise) in cases.items():
        sweep = am.Sweep(rule, noise, n_features=32, n_patterns=effort.points([100, 400, 1600, 6400, 25600]))
        points += named(effort.simulate(sweep, 10_000, max_errors=300), name, noise="")
    am.plot.error_rates(points, axes=right)
    return figure


def named(counts: am.Counts, name: str, **changes: str) -> list[Any]:
    """Return the points under a name for the legend."""
    return [replace(point, setup=point.setup._replace(memory=name, **changes)) for point in counts]


def error_rate(effort: Effort) -> Figure:
    """Error against the number of patterns at 1,000 features."""
    figure, (left, right) = panels(2, 12)
    powers = range(2, 121, 2)
    sizes, curves = [2**power for power in powers], {}
    bounds = {"matcher": theory.matcher_union_bound, "Hamming": theory.hamming_union_bound}
    for rule, (name, bound) in zip([am.Matcher(), am.Hamming()], bounds.items(), strict=True):
        curves[f"{name}, exact"] = theory.error_curve(rule, Omit(400), n_features=1000, n_patterns=sizes)
        curves[f"{name}, union bound"] = [bound(n_features=1000, n_omitted=400, n_patterns=m) for m in sizes]
    labels = {"xlabel": r"$\log_2$(patterns stored)", "ylabel": "error probability"}
    draw_curves(left, powers, curves, title="400 of 1,000 omitted", yscale="log", ylim=(1e-10, 2), **labels)

    # At 400 omissions, the errors of any memory that fits in a computer are too rare to count.
    sizes = effort.points([4, 16, 64, 256, 1024, 4096, 16384])
    sweep = am.Sweep([am.Matcher(), am.Hamming()], Omit(460), n_features=1000, n_patterns=sizes)
    am.plot.error_rates(effort.simulate(sweep, 3000), axes=right)
    return figure


def tolerance(effort: Effort) -> Figure:
    """Lu and Revesz's Figure 3: the omissions that each rule bears, against the patterns stored."""
    figure, [axes] = panels(1, 7.5)
    counts = np.array(effort.points(range(0, 481, 10)))
    for number, (name, rule, rate, symbol) in enumerate(
        [
            ("matcher", am.Matcher(), theory.union_bound_rate, "I_r"),
            ("Hamming", am.Hamming(), theory.hamming_rate, "I_h"),
        ]
    ):
        capacities = [theory.capacity(rule, Omit(count), n_features=1000) for count in counts.tolist()]
        bits = [math.log2(capacity) for capacity in capacities]
        axes.plot(
            bits, counts / 1000, label=f"{name}, exact at 1% error", markevery=5, **series_style(number)
        )
        paper = series_style(number) | {"marker": None, "linewidth": 0.8, "linestyle": ":"}
        axes.plot(
            1000 * rate(counts / 1000), counts / 1000, label=f"{name}, from the rate ${symbol}$", **paper
        )
    labels = {"xlabel": r"$\log_2$(patterns stored)", "ylabel": "omitted ones, as a share of all features"}
    axes.set(title="Omissions tolerated, 1,000 features of density 1/2", **labels)
    axes.legend(fontsize="small", handlelength=3)
    return figure


def decoders(effort: Effort) -> Figure:
    """The decoders of the constraint memory, on one graph."""
    figure, [axes] = panels(1, 8.5)
    memory = am.ConstraintMemory(constraint.expander(600, 300, degree=5, rng=0))
    curves = [
        (constraint.BitFlip(), range(6, 31, 4), 2000),
        (constraint.WinnerTakeAll(), range(30, 66, 5), 2000),
        (constraint.Greedy(), range(45, 91, 5), 2000),
        (None, range(135, 171, 5), 300),
        (constraint.BeliefPropagation(max_error=5), range(135, 171, 5), 300),
    ]
    points = []
    for decoder, n_wrong, n_trials in curves:
        noises = [Perturb(count, max_error=5) for count in ([2] if effort.is_quick else n_wrong)]
        points += effort.simulate(am.Sweep((memory, decoder), noises), n_trials, max_errors=50)
    am.plot.error_rates(points, x="count", axes=axes)
    axes.axhline(0.01, color="0.4", linewidth=0.8)
    axes.annotate("1%", (112, 0.011))
    axes.set(title="600 nodes, 300 constraints, errors of up to 5", xlabel="wrong nodes", xlim=(0, 180))
    return figure


def capacities(effort: Effort) -> Figure:
    """The best-known figure of each of three classic memories."""
    figure, (hopfield, clique, willshaw) = panels(3, 13)
    _hopfield_collapse(hopfield, effort)
    _clique_errors(clique, effort)
    _willshaw_fill(willshaw, effort)
    return figure


def _hopfield_collapse(axes: Axes, effort: Effort) -> None:
    loads, curves = effort.points(np.arange(10, 23) / 100), {}
    for n in effort.points([250, 1000, 2000]):
        sizes = [round(load * n) for load in loads]
        sweep = am.Sweep(classic.Hopfield(n), Omit(0), n_patterns=sizes, max_wrong=n // 20)
        curves[f"n = {n:,}"] = [point.error_rate for point in effort.simulate(sweep, 500)]
    axes.axvline(theory.hopfield_critical_load(), color="0.5", linewidth=1, label="0.138")
    draw_curves(
        axes, loads, curves, title="Hopfield", xlabel="patterns / n", ylabel="share that drift over 5% away"
    )


def _clique_errors(axes: Axes, effort: Effort) -> None:
    net, rng = classic.CliqueNetwork(8, 256), np.random.default_rng(0)
    sizes, messages = effort.points(range(2500, 25_001, 2500)), rng.integers(256, size=(25_000, 8))
    curves: dict[str, list[float]] = {"one step": [], "one step, formula": [], "four steps": []}
    for size in sizes:
        net.add(net.encode(messages[len(net) : size]))
        patterns = net.encode(messages[rng.choice(size, 100 if effort.is_quick else 2500, replace=False)])
        cues = Omit(4).apply(patterns, rng)
        for name, max_steps in ("one step", 1), ("four steps", 4):
            curves[name].append(
                np.any(net.recall(cues, max_steps=max_steps).patterns != patterns, axis=1).mean()
            )
        formula = theory.clique_one_step_error(n_clusters=8, cluster_size=256, n_patterns=size, n_erased=4)
        curves["one step, formula"].append(formula)
        print("CliqueNetwork", size, *(f"{name} {curve[-1]:.4f}" for name, curve in curves.items()), sep="\t")
    title = "Cliques, 8 clusters of 256, half erased"
    draw_curves(axes, sizes, curves, title=title, xlabel="messages stored", ylabel="error rate")


def _willshaw_fill(axes: Axes, effort: Effort) -> None:
    net, rng = classic.Willshaw(1024, 1024), np.random.default_rng(0)
    sizes = effort.points([round(7268 * quarter / 4) for quarter in range(1, 8)])
    patterns, targets = rng.permuted(np.tile(np.arange(1024) < 10, (2, sizes[-1], 1)), axis=2)
    curves: dict[str, list[float]] = {
        "weights set": [],
        "weights set, formula": [],
        "answers with a false 1": [],
    }
    for size in sizes:
        net.add(patterns[len(net) : size], targets[len(net) : size])
        n_false = net.recall(patterns[:size]).patterns.sum(axis=1) - 10
        formula = theory.willshaw_density(n_features=1024, weight=10, n_patterns=size)
        for curve, value in zip(curves.values(), (net.density, formula, np.mean(n_false > 0)), strict=True):
            curve.append(value)
        print("Willshaw", size, f"density {net.density:.4f}", f"false ones {n_false.mean():.2f}", sep="\t")
    axes.set(ylim=(-0.05, 1.4), yticks=np.linspace(0, 1, 6))
    axes.axvline(7268, ymax=0.75, color="0.5", linewidth=1, label="ln(2) n² / k²")
    draw_curves(
        axes, sizes, curves, title="Willshaw, 10 ones of 1,024", xlabel="pairs stored", ylabel="share"
    )


def exact_recall(effort: Effort) -> Figure:
    """McEliece's capacities for Hopfield's network, and Chou's rate for the sparse distributed memory."""
    figure, (hopfield, sdm) = panels(2, 12)
    _hopfield_fixed_points(hopfield, effort)
    _sdm_capacity(sdm, effort)
    return figure


def _hopfield_fixed_points(axes: Axes, effort: Effort) -> None:
    sizes, rng = effort.points(range(10, 151, 10)), np.random.default_rng(0)
    shares = np.empty((1 if effort.is_quick else 30, len(sizes)))
    for row in shares:
        net, patterns = classic.Hopfield(1000), rng.integers(2, size=(sizes[-1], 1000))
        for column, size in enumerate(sizes):
            net.add(patterns[len(net) : size])
            row[column] = np.mean(net.recall(patterns[:size], max_steps=1).n_steps == 0)
    curves = {
        "patterns that are fixed points": shares.mean(axis=0),
        "networks that fix all": (shares == 1).mean(axis=0),
    }
    for size, *values in zip(sizes, *curves.values(), strict=True):
        print("Hopfield", size, *(f"{value:.3f}" for value in values), sep="\t")
    for every_pattern, label, dashes in (True, "n / (4 ln n)", ":"), (False, "n / (2 ln n)", "-"):
        limit = theory.hopfield_exact_capacity(1000, every_pattern=every_pattern)
        axes.axvline(limit, color="0.5", linewidth=1, linestyle=dashes, label=label)
    draw_curves(axes, sizes, curves, title="Hopfield, n = 1,000", xlabel="patterns stored", ylabel="share")
    axes.set(ylim=(-0.05, 1.4), yticks=np.linspace(0, 1, 6))
    axes.legend(fontsize="small", loc="upper right")


def _sdm_capacity(axes: Axes, effort: Effort) -> None:
    widths, noise = effort.points([8, 10, 12, 14, 16, 18]), Flip(omission=0.1, commission=0.1)
    curves = {
        "SDM, $2^n$ addresses, best radius": [
            max(_half_recalled(n, radius, noise) for radius in (1, 2, 3)) for n in widths
        ],
        "Hamming recall, exact": [
            theory.capacity(am.Hamming(), noise, n_features=n, max_error=0.5) for n in widths
        ],
        r"$2^{n (1 - h(0.1))}$, Chou's rate": 2 ** (np.array(widths) * theory.sdm_rate(0.1)),
    }
    for n, *values in zip(widths, *curves.values(), strict=True):
        print("SDM", n, *(f"{value:.0f}" for value in values), sep="\t")
    labels = {"xlabel": "features, n", "ylabel": "patterns stored when half are recalled", "yscale": "log"}
    draw_curves(axes, widths, curves, title="Sparse distributed memory, 10% of bits flipped", **labels)


def _half_recalled(n_features: int, radius: int, noise: Flip) -> int:
    """Return the most patterns, in steps of 10%, of which a sparse distributed memory recalls half."""
    net, rng = classic.SDM(n_features, n_addresses=2**n_features, radius=radius), np.random.default_rng(0)
    patterns, held = rng.integers(2, size=(2**n_features, n_features)), 0
    while True:
        net.add(patterns[len(net) : math.ceil(1.1 * held + 1)])
        targets = patterns[rng.integers(len(net), size=400)]
        if (
            np.any(net.recall(noise.apply(targets, rng), max_steps=5).patterns != targets, axis=1).mean()
            > 0.5
        ):
            return held
        held = len(net)


def sequences(effort: Effort) -> Figure:
    """The overlap in a cycle and in a cascade, and the basins of a multistate network."""
    figure, (left, right) = panels(2, 12)
    loads, n_steps, rng = effort.points(np.arange(10, 35, 2) / 100), 40, np.random.default_rng(0)
    curves: dict[str, list[float]] = {"cycle": [], "cascade": []}
    for load in loads:
        patterns = rng.integers(2, size=(round(1000 * load), 1000))
        nets = classic.SequenceMemory(1000), classic.CascadeMemory(1000, n_layers=n_steps + 1)
        for curve, net, targets in zip(
            curves.values(), nets, (np.roll(patterns, -n_steps, axis=0), patterns), strict=True
        ):
            net.add(patterns)
            curve.append(1 - 2 * np.mean(net.step(patterns[:100], n_steps) != targets[:100]))
        print("overlap", load, *(f"{curve[-1]:.3f}" for curve in curves.values()), sep="\t")
    fine = np.linspace(0.1, 0.34, 200)
    left.plot(
        fine, [theory.sequence_overlap(load, n_steps=n_steps) for load in fine], color="0.6", label="theory"
    )
    left.axvline(theory.sequence_critical_load(), color="0.5", linewidth=1, linestyle=":", label="0.269")
    draw_curves(
        left,
        loads,
        curves,
        title="Cycle and cascade, n = 1,000, after 40 steps",
        xlabel="patterns / n",
        ylabel="overlap",
    )

    noises, sizes = [Perturb(count, 2) for count in (0, 1, 3)], effort.points([4, 8, 12, 16, 20, 24, 28])
    sweep = am.Sweep(classic.MultistateHopfield(20, levels=5), noises, n_patterns=sizes)
    rates = np.reshape([point.error_rate for point in effort.simulate(sweep, 200)], (len(noises), -1))
    labels = {
        "title": "Multistate Hopfield, 20 units of 5 levels",
        "xlabel": "patterns stored",
        "ylabel": "error rate",
    }
    draw_curves(
        right, sizes, dict(zip(["clean cue", "1 unit wrong", "3 units wrong"], rates, strict=True)), **labels
    )
    return figure


COMPARED = {
    "Adaptive rule": am.Adaptive(),
    "Hamming network": classic.HammingNetwork(128),
    "dense Hopfield, exp": classic.DenseHopfield(128),
    "dense Hopfield, cubic": classic.DenseHopfield(128, degree=3),
    "Hopfield, Hebbian": classic.Hopfield(128),
    "Hopfield, projection": classic.Hopfield(128, learning="projection"),
    "BAM": classic.BAM(128),
    "SDM, 2,000 addresses": classic.SDM(128, n_addresses=2000),
    "Willshaw": classic.Willshaw(128),
    "matcher network": classic.MatcherNetwork(128),
    "cascade, 10 layers": classic.CascadeMemory(128),
    "sequence": classic.SequenceMemory(128),
    "multistate, 2 levels": classic.MultistateHopfield(128, levels=2),
}


def dense_task(effort: Effort) -> Figure:
    """Every memory that can hold them, on dense patterns with bits flipped."""
    return _compare(
        effort, COMPARED, Flip(omission=0.1, commission=0.1), "Density 1/2, 10% of 128 bits flipped"
    )


def sparse_task(effort: Effort) -> Figure:
    """Every memory, on the sparse patterns that a clique network needs, with ones omitted."""
    memories = COMPARED | {"clique network": classic.CliqueNetwork(8, 16)}
    return _compare(effort, memories, Omit(3), "8 clusters of 16 bits, 3 erased", n_clusters=8)


def gold_task(effort: Effort) -> Figure:
    """The Gold memory beside the others, all holding its 127 sequences."""
    figure, [axes] = panels(1, 8.5)
    memories = {
        "Gold": classic.GoldMemory(7),
        "Adaptive rule": am.Adaptive(),
        "dense Hopfield, cubic": classic.DenseHopfield(127, degree=3),
        "Hopfield, Hebbian": classic.Hopfield(127),
        "cascade, 10 layers": classic.CascadeMemory(127),
    }
    rates = effort.points([0.01, 0.03, 0.05, 0.07, 0.09, 0.11, 0.13, 0.16, 0.2, 0.25])
    sweep = am.Sweep(list(memories.values()), [Flip(omission=rate, commission=rate) for rate in rates])
    errors = np.reshape([point.error_rate for point in effort.simulate(sweep, 500)], (len(memories), -1))
    labels = {
        "title": "127 Gold sequences of 127 bits",
        "xlabel": "share of bits flipped",
        "ylabel": "error rate",
    }
    draw_curves(axes, rates, dict(zip(memories, errors, strict=True)), **labels)
    return figure


def _compare(effort: Effort, memories: dict[str, Any], noise: Any, title: str, **patterns: int) -> Figure:
    figure, (left, right) = panels(2, 12)
    sizes = [64] if effort.is_quick else [2**power for power in range(2, 14)]
    for number, (name, memory) in enumerate(memories.items()):
        points = []
        for size in sizes:
            points += effort.simulate(
                am.Sweep(memory, noise, n_features=128, n_patterns=size, **patterns), 500
            )
            if points[-1].error_rate > 0.98:
                break
        for held in [point for point in points if point.error_rate <= 0.05][-1:]:
            print(f"{name} holds {held.setup.n_patterns:,} within 5% error, in {held.n_storage_bits:,} bits")
        reached, style = sizes[: len(points)], series_style(number)
        left.plot(reached, [point.error_rate for point in points], label=name, **style)
        right.plot(reached, [point.n_storage_bits for point in points], **style)
    left.set(title=title, xlabel="patterns stored", ylabel="error rate", xscale="log")
    right.set(title="Storage", xlabel="patterns stored", ylabel="bits", xscale="log", yscale="log")
    figure.legend(loc="outside right upper", fontsize="small", handlelength=3, frameon=False)
    return figure


PICTURES = {
    draw.__name__: draw
    for draw in (
        rates,
        groups,
        error_rate,
        tolerance,
        decoders,
        capacities,
        exact_recall,
        sequences,
        dense_task,
        sparse_task,
        gold_task,
    )
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Redraw published results, and print the counts behind them."
    )
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(PICTURES)}; the default is all")
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    parser.add_argument("--quick", action="store_true", help="a few trials, to check that the script runs")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(PICTURES):
        parser.error(f"there is no picture {unknown.pop()}")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names or PICTURES:
        am.plot.save(PICTURES[name](Effort(options.quick)), options.folder / f"{name}.png", dpi=80)


if __name__ == "__main__":
    main()
