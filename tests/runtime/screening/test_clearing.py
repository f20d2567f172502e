"""A photo is cleared only on evidence of health, and alike in both hosts."""

import io
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from drawn_results import CLASS_COUNT
from in_chromium import trace_in_chromium
from PIL import Image

from edgeretina import PhotoError, Screener

SIDE = 700
ROUND = cv2.circle(np.zeros((SIDE, SIDE, 3), np.uint8), (SIDE // 2,) * 2, SIDE // 2 - 4, (1, 1, 1), -1)


@pytest.fixture(scope="module")
def good(demo_pixels):
    return cv2.resize(demo_pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def as_bytes(values):
    return np.clip(values, 0, 255).astype(np.uint8)


def hidden(pixels, part, colour=0):
    pixels = pixels.copy()
    pixels[part] = colour
    return pixels


def defocused(pixels, noise=0):
    blurred = cv2.GaussianBlur(pixels, (0, 0), 0.005 * len(pixels))
    return as_bytes(blurred + np.random.default_rng(0).normal(0, noise, pixels.shape))


def widefield(pixels):
    """The photo at a third of the field's width, in a mirrored surround of retina."""
    middle = cv2.resize(pixels[150:550, 40:560], (174, 134), interpolation=cv2.INTER_AREA)
    around = cv2.resize(
        np.tile(pixels[380:600, 230:520], (4, 3, 1)), (SIDE, SIDE), interpolation=cv2.INTER_AREA
    )
    return ROUND * hidden(around, np.s_[283:417, 250:424], middle)


def only_the_macula_defocused(pixels):
    around_the_fovea = cv2.circle(np.zeros_like(pixels), (350, 350), 140, (1, 1, 1), -1)
    return np.where(around_the_fovea, cv2.GaussianBlur(pixels, (0, 0), 5), pixels)


def tinted_and_compressed(pixels):
    grey = pixels[..., 1:2]
    tinted = as_bytes(grey * pixels.mean((0, 1)) / grey.mean())
    Image.fromarray(tinted).save(file := io.BytesIO(), "JPEG", quality=40)
    return file.getvalue()


def cut_off_with_an_end_marker(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()[: file.tell() * 4 // 5] + b"\xff\xd9"


# Each spoils the demo photo, and gives the reason for a retake that must be named, if there is only one.
SPOILED = {
    "defocused": (defocused, "blurred"),
    "defocused, with noise": (lambda p: defocused(p, noise=3), "blurred"),
    "defocused, at four times the size": (lambda p: defocused(cv2.resize(p, (2800, 2800))), "blurred"),
    "top third in shadow": (lambda p: hidden(p, np.s_[: SIDE // 3], 6), "retina_hidden"),
    "bottom third cropped": (lambda p: p[: 2 * SIDE // 3], "retina_hidden"),
    "temporal third black": (lambda p: hidden(p, np.s_[:, 2 * SIDE // 3 :]), "retina_hidden"),
    "sepia": (lambda p: as_bytes(p[..., 1:2] * [1.8, 1.6, 1.25]), None),
    "grey, tinted like a retina": (lambda p: as_bytes(p[..., 1:2] * [2.2, 1.0, 0.6]), None),
    "grey, through orange curves": (lambda p: as_bytes(255 * (p[..., 1:2] / 255) ** [0.3, 1, 1.4]), None),
    "grey, in its own tint, as a poor JPEG": (tinted_and_compressed, None),
    "only the macula defocused": (only_the_macula_defocused, None),
    "in 256 colours": (lambda p: np.array(Image.fromarray(p).quantize(256).convert("RGB")), "few_colours"),
    "widefield": (widefield, None),
    "grey": (lambda p: p[..., [1, 1, 1]], None),
    "bgr": (lambda p: p[..., ::-1], None),
    "cut off": (cut_off_with_an_end_marker, None),
}


@pytest.fixture(scope="module")
def files(good, tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("spoiled"), {}
    for number, (name, (spoil, _)) in enumerate({"good": (np.copy, None), **SPOILED}.items()):
        made, paths[name] = spoil(good), folder / f"{number}.img"
        if isinstance(made, bytes):
            paths[name].write_bytes(made)
        else:
            Image.fromarray(made).save(paths[name], "PNG", compress_level=1)
    return paths


def outcome_in_python(screener, path):
    try:
        result = screener.screen(path, ["diseases"])
    except PhotoError:
        return "error", []
    return result.outcome, result.quality.reasons


@pytest.mark.parametrize("name", SPOILED)
def test_a_spoiled_photo_of_a_healthy_eye_is_neither_cleared_nor_referred(screener, files, name):
    outcome, reasons = outcome_in_python(screener, files[name])
    assert outcome in ("retake", "not_fundus", "error")
    assert SPOILED[name][1] in (*reasons, None)


def test_the_browser_clears_and_refuses_what_python_does(screener, files, tmp_path):
    traces = trace_in_chromium(screener.bundle, files.values(), tmp_path)
    found = {
        name: "error" if each.error else each.result["outcome"]
        for name, each in zip(files, traces, strict=True)
    }
    assert found == {name: outcome_in_python(screener, path)[0] for name, path in files.items()}
    assert found["good"] == "no_finding"


def with_settings(screener, refer=None, **settings):
    manifest = replace(screener.bundle.manifest, settings=screener.bundle.manifest.settings | settings)
    return Screener(replace(screener.bundle, manifest=manifest), threads=1, refer=refer)


def numbers_in(sentence):
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", sentence)]


def test_the_explanation_names_the_rule_with_its_figure_and_threshold(screener, good):
    cleared = with_settings(screener, min_normal=0.25).screen(good)
    normal, amd = (pytest.approx(cleared.diseases[name].probability, abs=1e-3) for name in ("normal", "amd"))
    assert "is shown to be healthy" in cleared.explanation and numbers_in(cleared.explanation) == [
        normal,
        0.25,
    ]
    assert cleared.limited_to is None

    doubted = with_settings(screener, min_normal=0.999).screen(good)
    assert (doubted.outcome, numbers_in(doubted.explanation)) == ("refer", [normal, 0.999])
    assert "not shown to be healthy" in doubted.explanation

    flagged = with_settings(screener, thresholds=[2] * 4 + [0.001] + [2] * (CLASS_COUNT - 5)).screen(good)
    assert "probability of amd" in flagged.explanation and numbers_in(flagged.explanation) == [amd, 0.001]

    small = screener.screen(cv2.resize(good, (200, 200), interpolation=cv2.INTER_AREA), ["quality"])
    assert "width in pixels" in small.explanation
    assert numbers_in(small.explanation) == [pytest.approx(200, abs=6), 223]


def test_with_refer_health_means_the_absence_of_those_diseases_and_the_result_says_so(screener, good):
    result = with_settings(screener, ["glaucoma"], min_normal=0.999).screen(good)
    assert (result.outcome, result.limited_to) == ("no_finding", ["glaucoma"])
    assert "Only some diseases" in result.explanation and "glaucoma" in result.explanation


def test_an_inverted_photo_gives_the_upright_answers_in_its_own_pixels(screener, good):
    pixels = np.pad(good, ((3, 20), (90, 11), (0, 0)))
    upright, inverted = screener.screen(pixels), screener.screen(pixels[::-1, ::-1], orientation="inverted")
    assert inverted.diseases == upright.diseases and inverted.measurements == upright.measurements
    assert (inverted.outcome, inverted.eye) == (upright.outcome, "left")
    assert np.array_equal(inverted.pixels, pixels[::-1, ::-1])
    for part in ("vessels", "disc"):
        assert (getattr(inverted, part).mask[::-1, ::-1] != getattr(upright, part).mask).mean() < 1e-3
    maps = (each.diseases["other"].activation_map for each in (inverted, upright))
    assert np.abs(next(maps)[::-1, ::-1] - next(maps)).mean() < 1e-3
    last_pixel = np.subtract(pixels.shape[1::-1], 1)
    for of in (lambda each: each.fovea, lambda each: each.disc.center, lambda each: each.segments.points):
        assert np.abs(np.add(of(inverted), of(upright)) - last_pixel).max() < 1e-3


def test_a_darker_copy_has_the_same_probabilities(screener, good):
    bright, dark = (screener.screen(as_bytes(good * gain + 0.5), ["diseases"]).diseases for gain in (1, 0.45))
    assert max(abs(bright[name].probability - dark[name].probability) for name in bright) < 0.05
