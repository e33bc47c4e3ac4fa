"""Fitting the confidence to validation text."""

import numpy as np
import pytest

from orchestrator.evaluation.calibration import Scored, calibrate
from orchestrator.text.confidence import Evidence


def samples(count, chrf_of):
    chance = np.random.default_rng(0)
    return [
        Scored(Evidence({"model": 1.0, "probability": probability}), chrf_of(probability, chance))
        for probability in chance.random(count)
    ]


def test_the_estimate_takes_the_level_and_the_slope_of_the_text():
    found = samples(
        400, lambda probability, chance: 0.1 + 0.3 * probability + chance.normal(0, 0.02)
    )
    calibration = calibrate(found, found)
    estimate = Evidence({"model": 1.0, "probability": 0.5}).estimate(calibration)
    assert estimate.confidence == pytest.approx(0.25, abs=0.01) and estimate.is_calibrated
    assert calibration.spearman > 0.9 and calibration.mean_error < 3 and calibration.caught > 90
    assert not Evidence({"adapted": 1.0}, "adapted", 80).estimate(calibration).is_calibrated


def test_signals_that_say_nothing_are_reported_so_and_little_text_is_not_used():
    found = samples(400, lambda probability, chance: chance.random())
    assert abs(calibrate(found, found).spearman) < 0.15
    assert calibrate(found[:20], found[:20]) is None
