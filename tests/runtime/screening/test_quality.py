"""What the shipped bundle does with poor photos. No picture here is one that training drew from."""

from dataclasses import replace

import cv2
import matplotlib.cbook
import numpy as np
import pytest
from drawn_results import CLASS_COUNT
from PIL import Image
from sklearn.datasets import load_sample_image

from edgeretina import Screener
from edgeretina_runtime.datasets.manifests import read_manifest

SIDE = 700
RANDOM = np.random.default_rng(0)
ROUND = cv2.circle(np.zeros((SIDE, SIDE, 3), np.uint8), (SIDE // 2,) * 2, SIDE // 2 - 4, (1, 1, 1), -1)


@pytest.fixture(scope="module")
def lenient(screener):
    """Flags no disease, so that only the judgement of quality can keep a photo from being cleared."""
    manifest = screener.bundle.manifest
    manifest = replace(
        manifest, settings=manifest.settings | {"thresholds": [2] * CLASS_COUNT, "min_normal": 0}
    )
    return Screener(replace(screener.bundle, manifest=manifest), threads=1)


@pytest.fixture(scope="module")
def good(demo_pixels):
    return cv2.resize(demo_pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def as_bytes(values):
    return np.clip(values, 0, 255).astype(np.uint8)


NOT_EYES = {
    "black": lambda: np.zeros((480, 640, 3), np.uint8),
    "white": lambda: np.full((480, 640, 3), 255, np.uint8),
    "red": lambda: np.full((480, 640, 3), (190, 60, 30), np.uint8),
    "noise": lambda: RANDOM.integers(0, 256, (600, 600, 3), np.uint8),
    "orange circle": lambda: ROUND * np.uint8([200, 90, 40]),
    "noisy orange circle": lambda: ROUND * as_bytes(RANDOM.normal([200, 90, 40], 12, ROUND.shape)),
    "temple": lambda: load_sample_image("china.jpg"),
    "flower": lambda: load_sample_image("flower.jpg"),
    "round flower": lambda: ROUND * cv2.resize(load_sample_image("flower.jpg"), (SIDE, SIDE)),
    "portrait": lambda: np.asarray(Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg"))),
    "an eye from outside": lambda: cv2.resize(NOT_EYES["portrait"]()[165:225, 195:265], (SIDE, 600)),
    "one pixel": lambda: np.full((1, 1, 3), (200, 90, 40), np.uint8),
}


@pytest.mark.parametrize("name", NOT_EYES)
def test_a_picture_of_no_retina_is_never_cleared(lenient, name):
    assert lenient.screen(NOT_EYES[name]()).outcome in ("not_fundus", "retake")


@pytest.mark.parametrize("name", NOT_EYES)
def test_a_picture_of_no_retina_is_not_referred(screener, name):
    assert screener.screen(NOT_EYES[name]()).outcome in ("not_fundus", "retake")


def test_not_fundus_has_no_findings_and_a_reason_for_each_measurement(screener, demo_result):
    result = screener.screen(NOT_EYES["temple"]())
    assert (result.outcome, result.diseases) == ("not_fundus", {})
    assert result.vessels is None and result.disc is None and result.fovea is None
    assert 0 <= result.quality.score < 0.5 and result.quality.advice
    assert result.measurements.keys() == demo_result.measurements.keys()
    assert all(each.value is None and each.reason for each in result.measurements.values())


def test_photos_of_the_conjunctiva_are_not_cleared(lenient, shared_data):
    for row in read_manifest(shared_data / "cp-anemic" / "manifest.csv")[::16]:
        assert lenient.screen(row.photo, ["diseases"]).outcome in ("not_fundus", "retake"), row.photo.name


def glare(pixels):
    y, x = np.mgrid[:SIDE, :SIDE] / SIDE
    return ROUND * as_bytes(pixels + 420 * np.exp(-((x - 0.55) ** 2 + (y - 0.45) ** 2) / 0.12)[..., None])


FAULTS = {
    "blurred": lambda pixels: ROUND * cv2.blur(pixels, (41, 41)),
    "too_dark": lambda pixels: as_bytes(0.05 * pixels),
    "glare": glare,
    "too_small": lambda pixels: cv2.resize(pixels, (200, 200), interpolation=cv2.INTER_AREA),
    "disc_not_in_view": lambda pixels: ROUND * cv2.resize(pixels[150:570, 220:640], (SIDE, SIDE)),
    "macula_not_in_view": lambda pixels: ROUND * cv2.resize(pixels[190:460, 25:295], (SIDE, SIDE)),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_a_faulty_photo_is_a_retake_that_names_its_fault_and_keeps_its_findings(lenient, good, reason):
    result = lenient.screen(FAULTS[reason](good))
    assert result.outcome == "retake" and reason in result.quality.reasons
    assert len(result.quality.advice) == len(result.quality.reasons)
    assert len(result.diseases) == CLASS_COUNT and result.vessels


def test_a_landmark_out_of_view_is_none(lenient, good):
    assert lenient.screen(FAULTS["disc_not_in_view"](good)).disc is None
    assert lenient.screen(FAULTS["macula_not_in_view"](good)).fovea is None


@pytest.mark.parametrize(
    "box", [(200, 20, 280), (220, 400, 280), (400, 210, 280), (250, 250, 200), (110, 60, 230), (50, 260, 130)]
)
@pytest.mark.parametrize("masked", [True, False])
def test_a_sharp_photo_of_the_wrong_part_is_not_cleared(lenient, demo_pixels, box, masked):
    left, top, side = (2 * each for each in box)
    crop = cv2.resize(demo_pixels[top : top + side, left : left + side], (SIDE, SIDE))
    assert lenient.screen(crop * ROUND if masked else crop, ["diseases"]).outcome in ("retake", "not_fundus")


@pytest.mark.parametrize("part", [np.s_[:, :], np.s_[170:470, 20:320], np.s_[200:500, 230:530]])
def test_a_clip_on_lens_photo_is_not_cleared(lenient, good, part):
    frame = as_bytes(np.linspace(90, 200, 1280)[None, :, None] * np.ones((960, 1, 1)) * [1, 0.8, 0.7])
    cv2.circle(frame, (640, 480), 215, (25, 25, 25), -1)
    field = cv2.resize(ROUND * cv2.resize(good[part], (SIDE, SIDE)), (360, 360))[::-1, ::-1]
    np.copyto(frame[300:660, 460:820], field, where=field.any(2, keepdims=True))
    for place in ((620, 470), (680, 500)):
        cv2.circle(frame, place, 16, (255, 255, 255), -1)
    assert lenient.screen(frame, ["diseases"], orientation="inverted").outcome in ("retake", "not_fundus")


def test_a_hazy_eye_is_referred_or_retaken(screener, good):
    hazy = ROUND * as_bytes(0.15 * cv2.blur(good, (9, 9)) + np.array([150, 105, 70]))
    assert screener.screen(hazy).outcome in ("refer", "retake")


HARMLESS = {
    "400 px": lambda pixels: cv2.resize(pixels, (400, 400), interpolation=cv2.INTER_AREA),
    "240 px": lambda pixels: cv2.resize(pixels, (240, 240), interpolation=cv2.INTER_AREA),
    "2800 px": lambda pixels: cv2.resize(pixels, (2800, 2800)),
    "cool": lambda pixels: as_bytes(pixels * [0.8, 1.05, 1.4]),
    "yellow": lambda pixels: as_bytes(pixels * [0.95, 1.3, 0.6]),
    "deep red": lambda pixels: as_bytes(pixels * [1, 0.7, 0.4]),
    "dim": lambda pixels: as_bytes(pixels * 0.55),
    "bright": lambda pixels: as_bytes(255 * (pixels / 255) ** 0.75),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_resizing_or_another_cameras_colours_do_not_reject_a_good_photo(lenient, good, change):
    assert lenient.screen(HARMLESS[change](good), ["diseases"]).outcome == "no_finding"
