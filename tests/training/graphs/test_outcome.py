"""The shipped deciding graphs, against the rules in words."""

import numpy as np
import pytest
from drawn_results import CLASS_COUNT
from hypothesis import given
from hypothesis import strategies as st

from edgeretina_runtime.results.patient import judge_patient
from edgeretina_training.graphs.outcome import GRADES

OUTCOMES = ["not_fundus", "refer", "retake", "no_finding", None]
EYES = ["left", "right", None]


def decided(screener, *faults, settings=None, **probabilities):
    """With thresholds of 0.2, clearing from a `normal` of 0.4, and no other disease near."""
    manifest = screener.bundle.manifest
    given = np.array(
        [({"normal": 0.9} | probabilities).get(name, 0.001) for name in manifest.labels["diseases"]]
    )
    plain = {
        "calibration_scale": [1] * CLASS_COUNT,
        "calibration_bias": [0] * CLASS_COUNT,
        "thresholds": [2] + [0.2] * (CLASS_COUNT - 1),
    }
    plain |= {"min_normal": 0.4, "disease_logits": np.log(given / (1 - given)), "fault_rule": [0, 0, 0]}
    inputs = {name: np.array(value, np.float32) for name, value in (plain | (settings or {})).items()}
    inputs |= {
        "is_fundus": np.array(True),
        "faults": np.isin(manifest.labels["reasons"], faults).view(np.uint8),
    }
    return screener.pipeline.run([manifest.graph("interpret_diseases")], inputs)


def decide(screener, *faults, **given):
    return screener.bundle.manifest.labels["outcomes"][decided(screener, *faults, **given)["outcome"]]


@pytest.mark.parametrize(
    ("faults", "probabilities", "grade", "urgent"),
    [
        ([], {}, 0, False),
        ([], {"diabetic_retinopathy": 0.6}, 1, False),
        ([], dict.fromkeys(GRADES[:3], 0.6), 3, False),
        ([], dict.fromkeys(GRADES, 0.6), 4, True),
        ([], {"diabetic_retinopathy": 0.6, "severe_dr": 0.6}, 1, False),
        ([], {"vascular_occlusion": 0.3}, 0, True),
        (["blurred"], {"vascular_occlusion": 0.3, "myopia": 0.9}, -1, False),
        (["blurred"], dict.fromkeys(GRADES[:2], 0.9), 2, False),
        (["blurred"], {"diabetic_retinopathy": 0.6}, -1, False),
        (["one_colour"], {"retinal_detachment": 0.9}, -1, False),
    ],
)
def test_the_grade_and_the_urgency(screener, faults, probabilities, grade, urgent):
    tensors = decided(screener, *faults, **probabilities)
    assert (tensors["dr_grade"], tensors["urgent"]) == (grade, urgent)


@pytest.mark.parametrize(
    ("faults", "probabilities", "outcome"),
    [
        ([], {"glaucoma": 0.05}, "no_finding"),
        ([], {"glaucoma": 0.27}, "refer"),
        ([], {"cataract": 0.27}, "refer"),
        ([], {"normal": 0.39}, "refer"),
        ([], {"normal": 0.41}, "no_finding"),
        (["blurred"], {"glaucoma": 0.05}, "retake"),
        (["blurred"], {"normal": 0.01}, "retake"),
        (["no_vessels"], {"glaucoma": 0.05}, "retake"),
        (["no_vessels", "disc_not_in_view"], {"retinal_detachment": 0.9}, "refer"),
        (["retina_hidden"], {"vascular_occlusion": 0.55}, "refer"),
        (["retina_hidden"], {"glaucoma": 0.55}, "retake"),
        (["one_colour"], {"retinal_detachment": 0.9}, "retake"),
        (["blurred"], {"glaucoma": 0.27}, "retake"),
        (["blurred"], {"glaucoma": 0.8}, "retake"),
        (["blurred"], {"glaucoma": 0.88}, "refer"),
        (["blurred"], {"cataract": 0.999}, "retake"),
        (["macula_not_in_view"], {"cataract": 0.6}, "refer"),
        (["macula_not_in_view"], {"cataract": 0.4}, "retake"),
        (["not_fundus"], {"glaucoma": 0.88}, "not_fundus"),
        ([], {"glaucoma": np.nan}, "retake"),
        ([], {"normal": np.nan}, "retake"),
    ],
)
def test_a_photos_outcome_follows_the_order_of_the_rules(screener, faults, probabilities, outcome):
    assert decide(screener, *faults, **probabilities) == outcome


def test_a_disease_that_does_not_refer_does_not_decide(screener):
    but_glaucoma = {"refers": [0, 1, 0] + [1] * (CLASS_COUNT - 3)}
    assert decide(screener, settings=but_glaucoma, glaucoma=0.95, normal=0.02) == "no_finding"


@given(st.lists(st.floats(0.001, 0.999), min_size=CLASS_COUNT, max_size=CLASS_COUNT), st.data())
def test_a_photo_is_cleared_only_with_no_fault_no_flag_and_evidence_of_health(screener, values, data):
    labels = screener.bundle.manifest.labels
    faults = data.draw(st.lists(st.sampled_from(labels["reasons"]), max_size=2))
    values[1:] = [value**4 + 1e-4 for value in values[1:]]
    if decide(screener, *faults, **dict(zip(labels["diseases"], values, strict=True))) == "no_finding":
        assert not faults and values[0] > 0.3999 and max(values[1:]) < 0.2001


def failed(probability):
    return {"outcome": "retake", "diseases": {"cataract": {"probability": probability, "flagged": True}}}


@pytest.mark.parametrize(
    ("rows", "sides", "outcome"),
    [
        ([failed(0.8), failed(0.9)], ["left", "left"], "refer"),
        ([failed(0.8), failed(0.8)], ["left", "left"], "retake"),
        ([failed(0.8), failed(0.9)], ["left", "right"], "retake"),
        ([failed(0.8), failed(0.9)], [None, None], "retake"),
        ([failed(0.8), {}], ["left", "left"], "retake"),
        ([failed(0.8), failed(0.9), {"outcome": "no_finding"}], ["left"] * 3, "retake"),
        ([failed(0.8), failed(0.9), {"outcome": "no_finding"}], ["right", "right", "left"], "refer"),
    ],
)
def test_an_eye_that_fails_in_two_different_photos_and_passes_in_none_refers(screener, rows, sides, outcome):
    assert judge_patient(screener.pipeline, rows, sides).outcome == outcome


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


@pytest.mark.parametrize(
    ("photos", "words"),
    [
        ([("refer", "left", 0.1)], "A photo refers"),
        ([("retake", "right", 0.1), ("retake", "right", 0.2)], "right eye could not be judged in two"),
        ([("no_finding", "left", 0.1), ("no_finding", "right", 0.1)], "Each eye"),
        ([("no_finding", "left", 0.1)], "right eye has no cleared photo"),
        ([("retake", "left", 0.1), ("no_finding", "right", 0.1)], "left eye has no cleared photo"),
        ([("retake", "left", 0.1)], "Neither eye"),
    ],
)
def test_a_patients_explanation_names_the_rule_and_the_eye(screener, photos, words):
    rows = [
        {"outcome": outcome, "eye_seen": eye, "diseases": {"amd": {"probability": amd, "flagged": False}}}
        for outcome, eye, amd in photos
    ]
    assert words in judge_patient(screener.pipeline, rows, [eye for _, eye, _ in photos]).explanation


def test_two_cleared_eyes_clear_the_patient_despite_a_blurred_extra_photo(screener):
    rows = [{"outcome": "retake"}, *({"outcome": "no_finding", "eye_seen": eye} for eye in ("left", "right"))]
    judged = judge_patient(screener.pipeline, rows, ["left", "left", "right"])
    assert (judged.outcome, judged.deciding) == ("no_finding", {"left": 1, "right": 2})
