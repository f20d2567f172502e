"""The budget's rules, on answers whose figures are set by hand."""

import copy
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from drawn_results import CLASS_COUNT
from PIL import Image

from edgeretina import UsageError
from edgeretina_runtime.measurements.catalogue import MEASUREMENTS
from edgeretina_runtime.parity.answers import Answers, capture
from edgeretina_runtime.parity.blame import Problem, stages_to_blame
from edgeretina_runtime.parity.budget import DEFAULT_BUDGET, with_changes
from edgeretina_runtime.parity.compare import WORST_KEPT, compare
from edgeretina_runtime.parity.figures import digits, floored_dice

SETTINGS = {
    "min_quality": 0.5,
    "confident": 0.6,
    "confident_if_spoiled": [0.6] * CLASS_COUNT,
    "min_normal": 0.4,
}
SETTINGS |= {"thresholds": [2.0] + [0.3] * (CLASS_COUNT - 1)}


@pytest.fixture
def eye(demo_answers):
    def make(
        outcome="no_finding",
        probability=0.1,
        flagged=None,
        quality=0.9,
        avr=0.7,
        vessels=6.0,
        mask=None,
        normal=0.9,
        reasons=None,
        **margins,
    ):
        result = copy.deepcopy(demo_answers.result) | {
            "source": "eye.jpg",
            "outcome": outcome,
            "quality": {
                "score": quality,
                "reasons": ["blurred"] * (quality < 0.5) if reasons is None else reasons,
            },
            "measurements": {"avr": {"value": avr if quality >= 0.5 else None}},
        }
        flagged = probability >= 0.3 if flagged is None else flagged
        result["diseases"] = {name: {"probability": 0.01, "flagged": False} for name in result["diseases"]}
        result["diseases"]["normal"]["probability"] = normal
        result["diseases"]["glaucoma"] = {"probability": probability, "flagged": flagged}
        margins |= {"gradable": quality - 0.5, "zone_b_vessels": vessels - 2.5}
        gauges = {"margins": demo_answers.gauges["margins"] | margins}
        answers = replace(demo_answers, result=result, gauges=gauges)
        if mask is None:
            return answers
        file = io.BytesIO()
        Image.fromarray(mask).save(file, "PNG")
        return replace(answers, masks=answers.masks | {"vessels": file.getvalue()})

    return make


@pytest.fixture
def judge(screener):
    settings = screener.bundle.manifest.settings | SETTINGS
    return lambda *pairs, **budget: compare(pairs, screener.pipeline, settings, budget)


@pytest.mark.parametrize(
    ("reference", "device", "problem"),
    [
        ({}, {}, None),
        ({"probability": 0.1}, {"probability": 0.179}, None),
        ({"probability": 0.1}, {"probability": 0.181}, "gap (glaucoma) is 0.081, against a budget of prob"),
        ({"probability": 0.1}, {"probability": 0.18002}, "is 0.08002, against a budget of probability=0.08"),
        ({}, {"probability": np.nan}, "probability gap"),
        ({"quality": 0.9}, {"quality": 0.8}, "quality gap is 0.100"),
        ({"avr": 0.7}, {"avr": 0.74}, None),
        ({"avr": 0.7}, {"avr": 0.76}, "avr gap is 0.060"),
        # An AVR needs 2.5 vessels of each kind.
        ({"vessels": 3.0}, {"avr": None, "vessels": 2.4}, None),
        ({"vessels": 6.0}, {"avr": None, "vessels": 2.4}, "only the reference has avr measured"),
        # The threshold is 0.3.
        ({"outcome": "refer", "probability": 0.33}, {"probability": 0.28}, None),
        ({"outcome": "refer", "probability": 0.39}, {"probability": 0.29}, "device has outcome no_finding"),
        ({"outcome": "refer", "probability": 0.33}, {"probability": 0.33, "flagged": False}, "own figures"),
        # min_quality is 0.5.
        ({"outcome": "retake", "quality": 0.47}, {"quality": 0.52}, None),
        ({"outcome": "retake", "quality": 0.40}, {"quality": 0.52}, "reference has reason blurred"),
        # On a poor photo, `confident` is 0.6.
        (
            {"outcome": "refer", "quality": 0.1, "probability": 0.62},
            {"outcome": "retake", "quality": 0.1, "probability": 0.58},
            None,
        ),
        # min_normal is 0.4.
        ({"outcome": "refer", "normal": 0.38}, {"normal": 0.42}, None),
        ({"outcome": "refer", "normal": 0.2}, {"normal": 0.2}, "own figures"),
        # Two causes that tie may swap, but that is no excuse for clearing a plainly poor photo.
        (
            {"outcome": "retake", "quality": 0.1, "blurred_blamed": 0.01, "glare_blamed": -0.01},
            {
                "outcome": "retake",
                "quality": 0.1,
                "blurred_blamed": -0.01,
                "glare_blamed": 0.01,
                "reasons": ["glare"],
            },
            None,
        ),
        (
            {"outcome": "retake", "quality": 0.1, "blurred_blamed": 0.01},
            {"outcome": "no_finding", "quality": 0.1, "blurred_blamed": -0.01, "reasons": []},
            "device has outcome no_finding",
        ),
        # Near the threshold, but a poor photo is not cleared on either side of it.
        (
            {"outcome": "retake", "quality": 0.1, "probability": 0.31},
            {"outcome": "no_finding", "quality": 0.1, "probability": 0.29},
            "device has outcome no_finding",
        ),
    ],
)
def test_a_photo_passes_only_within_the_budget(judge, eye, reference, device, problem):
    verdict = judge((eye(**reference), eye(**device)))
    assert verdict.passed == (problem is None), verdict.problems
    assert problem is None or any(
        problem in each and each.startswith("eye.jpg: ") for each in verdict.problems
    )
    json.dumps(verdict.to_dict(per_photo=True), allow_nan=False)


@pytest.mark.parametrize(("fovea_belief", "passes"), [(0.1, True), (0.5, False)])
def test_a_check_that_rests_on_the_fovea_may_jump_only_where_its_place_is_in_doubt(
    judge, eye, fovea_belief, passes
):
    hidden = eye("retake", reasons=["retina_hidden"], coverage=-0.15, fovea_belief=fovea_belief)
    assert (not judge((hidden, eye(coverage=0.15, fovea_belief=fovea_belief))).problems) == passes


def test_a_small_gap_on_most_photos_fails_at_the_median(judge, eye):
    near, far = (eye(), eye(probability=0.11)), (eye(), eye(probability=0.13))
    assert judge(*[near] * 6, *[far] * 5).passed
    verdict = judge(*[near] * 5, *[far] * 6)
    assert "median probability gap is 0.030" in verdict.problems[0]
    assert verdict.to_dict()["figures"]["probability"]["median"] == pytest.approx(0.03)
    assert len(verdict.worst) == WORST_KEPT
    assert [device for _, _, device in verdict.worst[:6]] == [far[1]] * 6


def measured(answers, **values):
    changed = {
        name: {"value": value, "reason": None if value is not None else "too_few_veins"}
        for name, value in values.items()
    }
    return replace(
        answers, result=answers.result | {"measurements": answers.result["measurements"] | changed}
    )


def test_each_of_the_42_measurements_can_fail_a_photo(judge, demo_answers):
    assert len(judge((demo_answers, demo_answers)).measurements()) == len(MEASUREMENTS) == 42
    for name, measurement in demo_answers.result["measurements"].items():
        (problem,) = judge(
            (demo_answers, measured(demo_answers, **{name: 2 * measurement["value"] + 11}))
        ).problems
        assert f"{name} is off" in problem or f"the {name} gap" in problem


@pytest.mark.parametrize("value", [None, np.nan])
def test_a_measurement_that_the_device_loses_fails(judge, demo_answers, value):
    verdict = judge((demo_answers, measured(demo_answers, vein_tortuosity=value)))
    assert "vein_tortuosity is missing" in verdict.problems[0]
    json.dumps(verdict.to_dict(per_photo=True), allow_nan=False)


def test_a_small_bias_fails_over_photos_though_noise_of_its_size_passes(judge, demo_answers):
    reference, high, low = (measured(demo_answers, crve=value) for value in (0.1, 0.105, 0.095))
    assert judge(*[(reference, high), (reference, low)] * 5).passed
    (problem,) = judge(*[(reference, high)] * 10).problems
    assert "crve is off by a median of 0.050" in problem
    assert judge(*[(reference, high)] * 10, measurements=3).passed


def test_a_photo_with_few_vessels_counts_only_over_photos(judge, demo_answers):
    hazy = measured(demo_answers, vein_density=0.01, vein_curvature=1.0)
    for device, problem in ((1.5, "off by a median of 0.500"), (None, "only one side has vein_curvature")):
        pair = hazy, measured(hazy, vein_curvature=device)
        assert judge(pair).passed and problem in judge(*[pair] * 10).problems[0]


def test_one_fault_is_put_down_to_one_stage_and_two_faults_to_two():
    disc = Problem("disc Dice", "disc", ["prepare"], ["survey", "disc"])
    avr = Problem("AVR", "vessels", ["prepare"], ["survey", "disc", "vessels"], is_derived=True)
    flag = Problem("probability", "diseases", ["prepare"], ["diseases"])
    fovea = Problem("fovea", "survey", [], ["survey"])
    resize = Problem("input drift", "prepare", ["prepare"], is_sure=True)
    assert stages_to_blame([disc, avr, flag, resize]) == ["prepare"] * 4
    assert stages_to_blame([disc, avr, fovea]) == ["survey"] * 3
    assert stages_to_blame([disc, avr, flag]) == ["disc", "disc", "diseases"]


def test_the_page_tells_close_figures_apart():
    assert digits(0.30529) != digits(0.30531) and float(digits(2e-7)) == 2e-7


def test_nothing_compared_is_no_pass(judge):
    assert not judge().passed


def stripes(artery_rows, vein_rows):
    mask = np.zeros((1024, 1024), np.uint8)
    mask[:artery_rows], mask[512 : 512 + vein_rows] = 1, 2
    return mask


def test_arteries_and_veins_are_judged_apart(judge, eye):
    verdict = judge((eye(mask=stripes(50, 50)), eye(mask=stripes(50, 30))))
    assert verdict.photos[0].figures["artery_dice"] == 1
    assert verdict.photos[0].figures["vein_dice"] == pytest.approx(2 * 30 / 80)
    assert len(verdict.problems) == 1


def test_a_nearly_empty_mask_may_differ_by_few_pixels_but_not_by_many(judge, eye):
    hazy = eye(mask=stripes(2, 0))
    assert judge((hazy, eye(mask=stripes(1, 1)))).passed
    assert not judge((hazy, eye(mask=stripes(1, 1))), mask_floor=0).passed
    assert not judge((hazy, eye(mask=stripes(10, 0)))).passed


def test_the_floor_leaves_dice_of_large_masks_alone():
    first, second = np.arange(100) < 60, np.arange(100) >= 20
    assert floored_dice(first, second, floor_px=70) == pytest.approx(2 * 40 / 140)
    assert floored_dice(first, second, floor_px=300) == pytest.approx(1 - 60 / 600)


def test_answers_are_small_and_survive_storage(screener, demo_answers):
    content, manifest = demo_answers.to_bytes(), screener.bundle.manifest
    assert len(content) < 100_000
    exact = dict.fromkeys(DEFAULT_BUDGET, 0.0) | {"dice": 1.0, "disc_dice": 1.0}
    assert compare(
        [(Answers.from_bytes(content), demo_answers)], screener.pipeline, manifest.settings, exact
    ).passed


def test_a_photo_of_no_fundus_agrees_with_itself_and_not_with_a_fundus(screener, demo_answers):
    blank, manifest = (
        capture(screener.pipeline, np.full((300, 400, 3), 128, np.uint8)),
        screener.bundle.manifest,
    )
    for pair, passes in [
        ((blank, blank), True),
        ((blank, demo_answers), False),
        ((demo_answers, blank), False),
    ]:
        assert compare([pair], screener.pipeline, manifest.settings, {}).passed == passes


def test_a_budget_changes_one_figure_at_a_time():
    assert with_changes({"avr": 0.1}, ["dice=0.9"]) == DEFAULT_BUDGET | {"avr": 0.1, "dice": 0.9}


@pytest.mark.parametrize("change", ["dise=0.9", "dice", "dice=high", "dice=92", "avr=-1", "avr=nan"])
def test_a_budget_that_cannot_work_is_refused(change):
    with pytest.raises(UsageError, match="Give"):
        with_changes(DEFAULT_BUDGET, [change])
