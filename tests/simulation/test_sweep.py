import pickle
from concurrent.futures import Executor, Future
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom, chisquare

import assocmem as am
from assocmem.classic import BAM, SDM, CliqueNetwork, HammingNetwork, Hopfield
from assocmem.noise import Flip, Omit, Perturb
from assocmem.simulation.sources import Clustered, FixedWeight, Independent


def small_sweep():
    return am.Sweep([am.Matcher(), am.Hamming(), Hopfield(32)], Omit(8), n_patterns=[50, 400])


@pytest.mark.parametrize(
    ("rule", "noise", "patterns"),
    [
        (am.Matcher(), Omit(9), {}),
        (am.Hamming(), Omit(8), {}),
        (am.Adaptive(), Flip(omission=0.3, commission=0.03), {"density": 0.3}),
        (am.Jaccard(), Flip(omission=0.3, commission=0.1), {}),
        (am.Matcher(1), Flip(omission=0.2, commission=0.05), {}),
        (am.Likelihood(0.4, 0.02), Flip(omission=0.4, commission=0.02), {}),
        (am.Hamming(), Omit(2), {"weight": 4}),
        (am.Matcher(), Omit([1, 8], group_sizes=[16, 16]), {}),
    ],
)
def test_the_engine_agrees_with_the_exact_error(rule, noise, patterns):
    [point] = am.simulate(am.Sweep(rule, noise, n_features=32, n_patterns=300, **patterns), 3000).with_exact()
    assert 0.02 < point.exact < 0.9
    # The interval is four standard errors wide, and allows for trials that share a store.
    assert abs(point.error_rate - point.exact) < np.ptp(point.interval) < point.exact


def test_ties_are_a_fair_draw():
    [point] = am.simulate(am.Sweep(am.Hamming(), Omit(0), n_features=8, n_patterns=20, density=1), 1000)
    assert point.n_errors == 950
    [point] = am.simulate(am.Sweep(am.Hamming(), Omit(0), n_features=8, n_patterns=200, density=1), 4000)
    low, high = binom.interval(0.9999, 4000, 199 / 200)
    assert low <= point.n_errors <= high


def test_all_memories_meet_the_same_cues():
    rule, network = am.simulate(am.Sweep([am.Hamming(), HammingNetwork(48)], Omit(13), n_patterns=70), 500)
    assert rule.runs == network.runs
    assert rule.n_errors > 10
    assert rule.n_storage_bits == network.n_storage_bits == 48 * 70


class Shipping(Executor):
    """Runs a pickled copy of the work at once, as another machine would."""

    n_submitted = 0

    def submit(self, work, *arguments):
        self.n_submitted += 1
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(work))(*arguments))
        return future


@pytest.mark.parametrize("max_errors", [None, 30])
def test_counts_depend_on_the_seed_alone(max_errors):
    def run(**options):
        return am.simulate(small_sweep(), 700, max_errors=max_errors, **options)

    alone = run(n_threads=1)
    assert alone == run(n_threads=4) == run(executor=Shipping())
    assert alone != run(rng=1)
    one_point = am.Sweep(am.Hamming(), Omit(8), n_features=32, n_patterns=400)
    assert am.simulate(one_point, 700, max_errors=max_errors)[0] == alone[3]


def test_early_stopping_takes_the_first_batch_that_is_enough():
    sweep, reported = am.Sweep(am.Hamming(), Omit(8), n_features=32, n_patterns=50), []
    [point] = am.simulate(sweep, 10**9, max_errors=150, progress=reported.append)
    assert am.simulate(sweep, point.n_trials - 100)[0].n_errors < 150 <= point.n_errors
    assert sum(reported) == 10**9
    assert am.simulate(sweep, 10**9, max_errors=1)[0].n_trials == 500


def test_an_interrupted_run_resumes_where_it_stopped(tmp_path):
    path, reported, executor = tmp_path / "counts.csv", [], Shipping()

    def interrupt(n_finished):
        reported.append(n_finished)
        if sum(reported) >= 700:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        am.simulate(small_sweep(), 300, resume=path, progress=interrupt, n_threads=1)
    assert sum(point.n_trials for point in am.Counts.read(path)) == 700
    resumed = am.simulate(small_sweep(), 300, resume=path, executor=executor)
    assert executor.n_submitted == 18 - 7
    assert resumed == am.Counts.read(path) == am.simulate(small_sweep(), 300)


def test_a_class_is_built_to_suit_each_point():
    noises = [Flip(omission=0.3, commission=0.1), Flip(omission=0.4, commission=0.1)]
    classes = [am.Likelihood, partial(am.Likelihood, omission=0.2), partial(Hopfield, learning="projection")]
    counts = am.simulate(am.Sweep(classes, noises, n_features=[24, 32], n_patterns=8), 100)
    expected = am.Counts()
    for noise, width in product(noises, [24, 32]):
        built = [
            am.Likelihood(noise.omission, 0.1),
            am.Likelihood(0.2, 0.1),
            Hopfield(width, learning="projection"),
        ]
        expected += am.simulate(am.Sweep(built, noise, n_features=width, n_patterns=8), 100)
    assert counts == expected
    assert len(counts) == 12


def test_one_call_merges_and_adds_the_exact_error(tmp_path):
    sweep = am.Sweep(am.Hamming(), Omit(8), n_features=32, n_patterns=50)
    other = am.simulate(sweep, 100, rng=1)
    counts = am.simulate(sweep, 100, merge=other, exact=True, resume=tmp_path / "counts.csv")
    assert counts == (other + am.simulate(sweep, 100)).with_exact() == am.Counts.read(tmp_path / "counts.csv")
    assert (counts[0].n_trials, counts[0].exact > 0) == (200, True)


def test_an_error_in_a_batch_is_raised():
    with pytest.raises(ValueError, match="thermometer"):
        am.simulate(am.Sweep(am.Matcher(), am.noise.Decay(0.1, n_bits=4), n_features=8, n_patterns=100))


def test_pair_memories_and_a_tolerance():
    memories = [BAM(100, 60), SDM(100, 60, n_addresses=500), am.Hamming()]
    noise = Flip(omission=0.02, commission=0.02)
    assert [p.n_errors for p in am.simulate(am.Sweep(memories[0], noise, n_patterns=4), 100)] == [0]
    strict, lenient = (
        am.simulate(am.Sweep(memories, noise, n_patterns=100, max_wrong=k), 100) for k in (0, 45)
    )
    assert [point.n_errors > 50 for point in strict] == [True, True, False]
    assert [point.n_errors for point in lenient] == [0, 0, 0]


def test_constraint_memories(caplog):
    code = am.constraint.SparseCode(200, levels=16)
    memories = [(code, am.constraint.Greedy()), (code.memory, am.constraint.Greedy())]
    counts = am.simulate(am.Sweep(memories, [Perturb(2), Perturb(90)]), 100, executor=Shipping())
    assert [point.n_errors for point in counts] == [0, 100, 0, 100]
    assert "without the memory's bounds" in caplog.text


def test_different_settings_never_share_a_setup():
    rates = np.full(32, 0.1)
    noises = [Flip(omission=rates), Flip(omission=[*rates[:20], 0.2, *rates[21:]])]
    memories = [am.Matcher(), am.Matcher(None), SDM(32), SDM(32, rng=1)]
    graphs = [am.ConstraintMemory(am.constraint.expander(40, 20, degree=2, rng=seed)) for seed in (0, 1)]
    sweeps = am.Sweep(memories, noises, n_patterns=2), am.Sweep(graphs, Perturb(1))
    assert len({experiment.setup for sweep in sweeps for experiment in sweep.experiments}) == 10


@pytest.mark.parametrize(
    "source",
    [Independent(0.5), Independent(0.2), Independent(0.02), FixedWeight(5), FixedWeight(40), Clustered(7)],
)
def test_sources_treat_all_features_alike(source):
    ones = source.draw(4000, 70, np.random.default_rng(0)).to_array()
    weights, mean = ones.sum(axis=1), source.mean_weight(70)
    assert chisquare(ones.sum(axis=0)).pvalue > 1e-4
    assert weights.mean() == pytest.approx(mean, abs=4 * (mean / 4000) ** 0.5)
    assert weights.var() == pytest.approx(mean * (1 - mean / 70) * isinstance(source, Independent), rel=0.15)


def filled():
    net = Hopfield(2)
    net.add("10")
    return net


@pytest.mark.parametrize(
    ("memories", "noise", "options", "message"),
    [
        (am.Matcher(), Omit(9), {"n_features": 8}, "cannot omit 9 of 8"),
        (am.Matcher(), Omit(1), {}, "needs n_features"),
        (am.Matcher(), Omit(1), {"n_features": 8, "n_patterns": []}, "needs n_patterns"),
        (am.Matcher(), Omit(1), {"n_features": 8, "n_patterns": 0}, "at least 1"),
        (am.Matcher(), Omit(1), {"n_features": 1000, "n_patterns": 2**55}, "too many to simulate"),
        (am.Matcher(), Omit(1), {"n_features": 8, "weight": 9}, "weight must be at most 8"),
        (am.Matcher(), Omit(1), {"n_features": 8, "density": 2}, "between 0 and 1"),
        (am.Matcher(), Omit(1), {"n_features": 8, "density": 0.5, "weight": 2}, "only one of"),
        (am.Matcher(), Omit(1), {"n_features": 8, "n_clusters": 3}, "do not divide"),
        (am.Matcher(), Perturb(1), {"n_features": 8}, "noise such as Omit"),
        (Hopfield(9), Omit(1), {"n_features": 8}, "Hopfield has 9 features"),
        (CliqueNetwork(2, 4), Omit(1), {"density": 0.5}, "cannot store patterns of density 0.5"),
        (filled(), Omit(1), {}, "needs an empty memory"),
        (am.Likelihood, Omit(1), {"n_features": 8}, "Likelihood needs omission"),
        ("matcher", Omit(1), {}, "expected a rule"),
        (am.ConstraintMemory([[1, 1]]), Perturb(1), {}, "takes no sizes"),
        (am.ConstraintMemory([[1, 1]]), Omit(1), {"n_patterns": None}, "needs the noise Perturb"),
        (am.ConstraintMemory([[1, 1]]), Perturb(3), {"n_patterns": None}, "at most 2"),
    ],
)
def test_impossible_sweeps_are_refused(memories, noise, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        am.Sweep(memories, noise, **{"n_patterns": 5} | options)


@pytest.mark.parametrize(
    ("patterns", "n_errors", "squares"),
    [
        ({"density": 0.5}, 47, 747),
        ({"density": 0.02}, 248, 20550),
        ({"density": 0.04}, 227, 17251),
        ({"weight": 30}, 26, 258),
        ({"weight": 34}, 22, 162),
    ],
)
def test_a_seed_gives_the_counts_of_earlier_releases_so_that_their_files_resume(patterns, n_errors, squares):
    sweep = am.Sweep(
        am.Hamming(), Flip(omission=0.5, commission=0.1), n_features=64, n_patterns=50, **patterns
    )
    assert am.simulate(sweep, 300)[0].runs == {0: (300, n_errors, squares)}


def test_the_limits_of_a_sweep():
    assert (
        len(am.Sweep(am.Hamming(), Omit(1), n_features=1024, n_patterns=[*range(1, 5000), 5 * 10**6])) == 5000
    )
    with pytest.raises(ValueError, match="number of points must be at most"):
        am.Sweep(am.Hamming(), Omit(1), n_features=8, n_patterns=range(1, 20_000))
    with pytest.raises(ValueError, match="too many to simulate"):
        am.Sweep(am.Hamming(), Omit(1), n_features=1024, n_patterns=2 * 10**7)
