"""The shipped deciding graphs, against the rules in words."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeretina_runtime.patient import judge_patient

OUTCOMES = ["not_fundus", "refer", "retake", "no_finding", None]
EYES = ["left", "right", None]


def decide(screener, glaucoma, fault=None, **settings):
    """The outcome for a glaucoma logit, with a threshold of 0.2 and every other disease far below it."""
    manifest = screener.bundle.manifest
    is_glaucoma = np.equal(manifest.labels["diseases"], "glaucoma")
    faults = np.equal(manifest.labels["reasons"], fault or "").astype(np.uint8)
    inputs = {
        "is_fundus": np.array(True),
        "disease_logits": np.where(is_glaucoma, glaucoma, -9).astype(np.float32),
        "survey_faults": faults[:-1],
        "no_vessels": np.array(faults[-1]),
    }
    plain = {
        "calibration_scale": [1] * 9,
        "calibration_bias": [0] * 9,
        "thresholds": [0.2] * 9,
        "confident": 0.5,
    }
    inputs |= {name: np.array(value, np.float32) for name, value in (plain | settings).items()}
    return manifest.labels["outcomes"][
        screener.pipeline.run([manifest.graph("interpret_diseases")], inputs)["outcome"]
    ]


@pytest.mark.parametrize(
    ("logit", "fault", "outcome"),
    [
        (-3, None, "no_finding"),
        (-1, None, "refer"),
        (-3, "blurred", "retake"),
        (-3, "no_vessels", "retake"),
        (-1, "blurred", "retake"),
        (2, "blurred", "refer"),
        (2, "not_fundus", "not_fundus"),
        (np.nan, None, "retake"),
    ],
)
def test_a_photos_outcome_follows_the_order_of_the_rules(screener, logit, fault, outcome):
    assert decide(screener, logit, fault) == outcome


def test_a_disease_that_does_not_refer_does_not_decide(screener):
    assert decide(screener, 3, refers=[0, 1, 0, 1, 1, 1, 1, 1, 1]) == "no_finding"


@given(st.lists(st.tuples(*map(st.sampled_from, (OUTCOMES, EYES, EYES))), min_size=1, max_size=5))
def test_any_refer_wins_and_clearing_takes_two_different_cleared_eyes(screener, photos):
    rows = [{"outcome": outcome, "eye_seen": seen} for outcome, _, seen in photos]
    outcome = judge_patient(screener.pipeline, rows, [side for _, side, _ in photos]).outcome
    cleared = {(side, seen) for found, side, seen in photos if found == "no_finding"}
    both = any({("left", a), ("right", b)} <= cleared for a, b in (("left", "right"), ("right", "left")))
    if any(found == "refer" for found, _, _ in photos):
        assert outcome == "refer"
    else:
        assert (outcome == "no_finding") == both


def test_two_cleared_eyes_clear_the_patient_despite_a_blurred_extra_photo(screener):
    rows = [{"outcome": "retake"}, *({"outcome": "no_finding", "eye_seen": eye} for eye in ("left", "right"))]
    judged = judge_patient(screener.pipeline, rows, ["left", "left", "right"])
    assert (judged.outcome, judged.deciding) == ("no_finding", {"left": 1, "right": 2})
