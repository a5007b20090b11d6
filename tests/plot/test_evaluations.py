from types import SimpleNamespace

import numpy as np
import pytest

import assocmem as am


def evaluation_of(confidences):
    """An evaluation of one rule, whose answers are right where their confidence is above a half."""
    confidence = np.array(confidences)
    score = SimpleNamespace(
        rule="rule",
        confidence=confidence,
        ranks=np.where(confidence > 0.5, 1, 2),
        is_answered=confidence > 0,
        has_confidence=True,
    )
    return SimpleNamespace(scores=[score])


def test_calibration_has_a_point_for_each_tenth_with_enough_answers():
    scores = evaluation_of([0.15] * 6 + [0.31, 0.39] * 6 + [0.85] * 12 + [0.95] * 12)
    points = am.plot.calibration(scores).lines[-1].get_xydata()
    assert points == pytest.approx(np.array([[0.35, 0], [0.85, 1], [0.95, 1]]))


def test_coverage_starts_once_there_are_enough_answers():
    points = am.plot.coverage(evaluation_of(np.linspace(0.01, 1, 100))).lines[-1].get_xydata()
    assert points[[0, -1]] == pytest.approx(np.array([[0.1, 1], [1, 0.5]]))
