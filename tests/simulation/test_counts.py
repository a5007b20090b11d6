from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
import pytest

import assocmem as am
from assocmem.core.intervals import binomial_interval
from assocmem.simulation.counts import Point, SeedCounts, Setup

SETUP = Setup("Hamming", "Flip(omission=0.1, commission=0.0)", "density 0.5", 32, 100, 0)


def counts_of(errors_by_batch, seed=0):
    return am.Counts(
        [Point(SETUP, {seed: reduce(SeedCounts.with_batch, errors_by_batch, SeedCounts())}, 3200)]
    )


def test_a_seeded_trial_counts_once():
    short, long, other = counts_of([1, 2]), counts_of([1, 2, 4]), counts_of([8], seed=1)
    assert short + short == short
    assert short + long == long + short == long
    [point] = (short + other) + (other + long) + short
    assert (point.n_trials, point.n_errors) == (400, 15)


def test_runs_that_cannot_share_a_seed_are_refused():
    with pytest.raises(ValueError, match="with seed 0 disagree"):
        counts_of([1, 2]) + counts_of([1, 3])


@pytest.mark.parametrize("name", ["counts.csv", "counts.tsv.gz"])
def test_a_file_keeps_what_every_writer_adds(tmp_path, name):
    path, parts = tmp_path / name, [counts_of([seed, 3], seed * 2**60 + 1) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda part: part.write(path), parts))
    assert am.Counts.read(path, path) == sum(parts, am.Counts())
    assert am.Counts.read(path).to_frame()["errors"].tolist() == [33]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",200,3,", ",200,4,", 'line 2, column "errors": expected 3'),
        ("trials=200", "trials=lots", 'line 2, column "runs": expected runs such as'),
        (",32,", ",3.5,", 'line 2, column "n_features": expected a count'),
        (",runs", ",notes", 'there is no column "runs"'),
    ],
)
def test_a_damaged_file_is_refused_and_left_alone(tmp_path, old, new, message):
    path = tmp_path / "counts.csv"
    counts_of([1, 2]).write(path)
    path.write_text(damaged := path.read_text().replace(old, new))
    with pytest.raises(am.FileFormatError, match=message):
        counts_of([5], seed=1).write(path)
    assert path.read_text() == damaged


def test_even_batches_give_the_binomial_interval():
    assert counts_of([10, 11, 9, 10])[0].interval == binomial_interval(40, 400)


def test_one_error_is_no_sign_that_trials_fail_together():
    assert counts_of([0, 1])[0].interval[1] == pytest.approx(binomial_interval(1, 200)[1], rel=0.25)


def test_the_interval_holds_when_the_trials_of_a_store_fail_together():
    rng = np.random.default_rng(0)
    points = [counts_of(rng.binomial(100, rng.beta(3, 7, size=5)).tolist())[0] for _ in range(300)]
    plain = [binomial_interval(point.n_errors, point.n_trials) for point in points]
    assert np.mean([low < 0.3 < high for low, high in plain]) < 0.6
    assert np.mean([p.interval[0] < 0.3 < p.interval[1] for p in points]) > 0.95 - 4 * (0.05 / 300) ** 0.5
