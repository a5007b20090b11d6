import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assocmem as am


@settings(max_examples=30)
@given(levels=st.integers(1, 70), scale=st.sampled_from([1e-9, 1, 1e307]), seed=st.integers(0, 99))
def test_values_come_back_within_half_a_step(levels, scale, seed):
    values = np.random.default_rng(seed).uniform(-1, 1, (9, 3)) * scale
    thermometer = am.Thermometer(levels).fit(values)
    errors = np.abs(thermometer.inverse_transform(thermometer.transform(values)) - values)
    assert np.all(errors <= np.ptp(values, axis=0) / levels / 2 * 1.0001)


@pytest.mark.parametrize("levels", [7, 8, 20])
def test_the_matcher_takes_the_nearest_with_no_value_below_the_cues(levels):
    rng = np.random.default_rng(0)
    stored, cues = rng.integers(8, size=(200, 5)), rng.integers(8, size=(100, 5)).astype(float)
    cues[rng.random(cues.shape) < 0.2] = np.nan
    thermometer = am.Thermometer(levels).fit(stored)
    memory = am.Memory(thermometer.transform(stored))
    gaps = stored - np.nan_to_num(cues)[:, None]
    distances = np.where((gaps >= 0).all(axis=2), gaps.sum(axis=2), np.inf)
    expected = [None if row.min() == np.inf else row.argmin() for row in distances]
    assert memory.recall(thermometer.transform(cues), rule=am.Matcher()).ids.tolist() == expected
    assert np.array_equal(thermometer.inverse_transform(memory.patterns), stored)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_ids_and_match_columns_by_name(frame):
    stored = frame({"id": ["x", "y"], "b": [0, 2], "c": [5, 5], "a": [1.0, 0.5]})
    thermometer = am.Thermometer(2).fit(stored)
    assert thermometer.transform(stored).ids.tolist() == ["x", "y"]
    cue = thermometer.transform(frame({"a": [0.76, None], "b": [None, 1], "c": [5, 5]}))
    assert cue.to_lists() == [["a>=0.75"], ["b>=1"]]


def test_whole_numbers_leave_no_resolution_unused():
    thermometer = am.Thermometer(8).fit([0, 2])
    assert thermometer.inverse_transform(thermometer.transform([1, 1.25])).tolist() == [[1], [1.25]]


def test_bounds_and_values_past_them(caplog):
    thermometer = am.Thermometer(4, bounds=(0, 1)).fit([[0.5, 0.5]])
    assert thermometer.inverse_transform(thermometer.transform([[-3, 9]])).tolist() == [[0, 1]]
    assert 'above the range were taken as its top, first in column "x1"' in caplog.text
    memory, cues = (
        am.Memory(thermometer.transform([[1, 1]])),
        thermometer.transform([[0, 9], [0, 1]], clip=False),
    )
    assert memory.recall(cues, rule=am.Matcher()).status.tolist() == ["none", "weak"]


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: am.Thermometer(0), "at least 1"),
        (lambda: am.Thermometer().transform([[1]]), "call fit first"),
        (lambda: am.Thermometer().fit([[1, np.inf]]), "row 0, column 1: expected a finite"),
        (lambda: am.Thermometer().fit([["high"]]), "rows of numbers"),
        (lambda: am.Thermometer().fit([[1, 2]]).transform([[1]]), "got 1 columns, but fit had 2"),
        (lambda: am.Thermometer(bounds=(1, 0)).fit([[1]]), "low below high"),
        (lambda: am.Thermometer().fit(pd.DataFrame({"a": [1], "b": ["x"]})), 'column "b": expected numbers'),
        (
            lambda: am.Thermometer().fit(pd.DataFrame({"a": [1]})).transform(pd.DataFrame({"b": [1]})),
            'column "a"',
        ),
    ],
)
def test_bad_values_are_refused(work, message):
    with pytest.raises(ValueError, match=message):
        work()


@pytest.mark.parametrize("bounds", [5, (0, 1, 2), ([0, 0, 0], 9)])
def test_bounds_of_the_wrong_shape(bounds):
    with pytest.raises(ValueError, match="one number or one per column"):
        am.Thermometer(bounds=bounds).fit([[1, 2]])
