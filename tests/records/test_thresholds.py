"""Each threshold of records, with a case on either side of it."""

import math

import numpy as np
import pytest

import assocmem as am
from assocmem.memory.asking import aligned_cues
from assocmem.memory.backend import Search
from assocmem.memory.records.numbers import Scale
from assocmem.memory.records.scorer import RecordScorer

NAMES = ["pixel phone 6", "kettle", "toaster", "blender", "lamp", "radio", "drill", "heater"]


def column_of(values):
    return am.Memory.from_records({"value": list(map(str, values))}).contents.schema.columns[0]


def weighed(text):
    """Return the best record's evidence beyond chance, its score, and that of a perfect record."""
    contents = am.Memory.from_records({"name": NAMES}).contents
    scorer, cues = RecordScorer(contents, am.Prevalence()), aligned_cues(contents, {"name": text})
    top = scorer.top_k(cues, Search(scorer.rule), 1)
    perfect = scorer.statistics.average_gains.take(cues.bits.to_sparse().indices, mode="clip").sum()
    return scorer.evidence(cues, top)[0, 0] - math.log(len(NAMES)), -top.costs[0, 0], perfect


@pytest.mark.parametrize(
    ("text", "share", "bonus"),
    [("toastr", 0.5, 0), ("toaster quux", 0.5 + 1.5 * 4 / 11, 0), ("toaster", 0.5, 20.5)],
)
def test_evidence_is_the_excess_over_a_share_of_the_perfect_score(text, share, bonus):
    evidence, score, perfect = weighed(text)
    assert evidence == pytest.approx((score - share * perfect) / (0.7 * math.sqrt(perfect)) + bonus, abs=0.05)


def test_another_model_number_leaves_even_odds():
    assert 1 / (1 + math.exp(-weighed("pixel phone 8")[0]) / 9) == pytest.approx(0.55, abs=0.1)


def test_a_column_holds_numbers_if_four_in_five_cells_do():
    scales = [column_of([*range(1, 1 + n), *["unsure"] * (20 - n)]).scale for n in (15, 17)]
    assert [scale is not None for scale in scales] == [False, True]


def test_numbers_of_four_digits_are_also_spelled_out():
    assert [column_of(range(first, first + 50)).is_spelled for first in (100, 1000)] == [False, True]


def test_one_leading_zero_in_a_few_hundred_cells_makes_them_codes():
    values = [str(number) for number in range(1000, 1400)]
    values[1] = "0123"
    assert column_of(values).scale is None


def test_steps_without_a_spread_and_with_a_tiny_one():
    scale = Scale.from_numbers(np.array([100.0]))
    assert [scale.are_near(100, other) for other in (104, 115)] == [True, False]
    scale = Scale.from_numbers(np.array([1, 1 + 2.0**-50]))
    assert [scale.are_near(1, 1 + step) for step in (1e-10, 4e-10)] == [True, False]


@pytest.mark.parametrize(("given", "likeness"), [("Rey", "is like"), ("Rod", "differs from")])
def test_two_letters_in_three_are_alike(given, likeness):
    best = am.Memory.from_records([{"name": "Ray", "city": "Oslo"}]).recall({"name": given, "city": "Oslo"})
    assert likeness in best.explain(0).details[0]


@pytest.mark.parametrize(
    ("word", "is_lacked"),
    [
        ("heatre", False),
        ("heeaters", False),
        ("bookmaker", True),
        ("quicksandater", True),
        ("underwater", False),
    ],
)
def test_a_long_word_needs_more_than_an_ending_as_its_trace(word, is_lacked):
    evidence, score, perfect = weighed(f"heater {word}")
    share = 0.5 + 1.5 * is_lacked * len(word) / (6 + len(word))
    assert evidence == pytest.approx((score - share * perfect) / (0.7 * math.sqrt(perfect)), abs=0.05)
