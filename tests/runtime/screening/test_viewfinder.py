import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
import sweeps

from edgeretina import BundleError, PhotoError, Screener, Viewfinder
from edgeretina_export.specs.manifest import spec_for
from edgeretina_export.specs.torch_backend import TorchBackend
from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.photo import read_photo
from edgeretina_training.recipes.recipe import Recipe

EVERYTHING = {"noise": 5, "exposure": 0.3, "drift_px": 20, "blinks": 2}


@pytest.fixture(scope="module")
def frame(demo_pixels):
    return sweeps.framed(demo_pixels)


@pytest.fixture
def viewfinder(screener):
    return Viewfinder(screener)


def best_of(screener, frames):
    viewfinder = Viewfinder(screener)
    for each in frames:
        viewfinder.feed(each)
    return viewfinder.best


@pytest.mark.parametrize(
    "condition", [{}, {"noise": 10}, EVERYTHING, EVERYTHING | {"is_grey": True}], ids=str
)
def test_the_sharpest_frame_of_a_sweep_is_kept(screener, frame, condition):
    frames, sharpest = sweeps.focus_sweep(frame, np.random.default_rng(0), **condition)
    assert np.array_equal(best_of(screener, frames), frames[sharpest])


def test_the_sharpest_frame_is_kept_for_nine_in_ten_photos_of_other_cameras(screener, shared_data):
    random, kept = np.random.default_rng(0), []
    for name in ("odir", "eyepacs", "hrf", "jsiec", "refuge"):
        for row in [
            row for row in read_manifest(shared_data / name / "manifest.csv") if row.split == "train"
        ][:4]:
            frame = sweeps.framed(read_photo(row.photo, sweeps.WIDTH).pixels)
            frames, sharpest = sweeps.focus_sweep(frame, random, **EVERYTHING)
            kept.append(np.array_equal(best_of(screener, frames), frames[sharpest]))
    assert np.mean(kept) >= 0.9


def test_sharpness_falls_with_blur_and_neither_exposure_nor_noise_raises_it(viewfinder, frame):
    blurred = [sweeps.blurred(frame, sigma) for sigma in (0, 1, 2, 4)]
    figures = [viewfinder.feed(each).sharpness for each in blurred]
    assert (np.diff(figures) < 0).all()
    assert viewfinder.feed(sweeps.exposed(frame, 0.6)).sharpness == pytest.approx(figures[0], rel=0.03)
    assert viewfinder.feed(sweeps.noisy(blurred[3], 8, np.random.default_rng(0))).sharpness < figures[2]


@pytest.mark.parametrize("colours", [np.asarray, sweeps.grey])
@pytest.mark.parametrize(
    ("move_px", "way"), [((-190, 0), "left"), ((190, 0), "right"), ((0, -140), "up"), ((0, 140), "down")]
)
def test_the_aim_points_to_where_the_retina_has_gone(viewfinder, frame, move_px, way, colours):
    moved = sweeps.shifted(frame, *move_px)
    guidance = viewfinder.feed(colours(moved))
    assert not guidance.ready and way in guidance.advice
    assert guidance.aim == pytest.approx(np.divide(move_px, (sweeps.WIDTH, sweeps.HEIGHT)), abs=0.1)
    followed = sweeps.shifted(frame, *(move_px - np.multiply(guidance.aim, (640, 480)).round()))
    assert viewfinder.feed(colours(followed)).ready


def test_a_retina_that_slides_behind_the_cameras_mask_is_followed(viewfinder, frame):
    guidance = viewfinder.feed(sweeps.behind_the_mask(sweeps.shifted(frame, 0, 130), frame))
    assert "down" in guidance.advice and guidance.aim == pytest.approx((0, 130 / 480), abs=0.1)


def test_the_middle_of_a_sweep_of_position_is_kept(screener, frame):
    frames = [sweeps.shifted(frame, right_px, 0) for right_px in range(-240, 241, 80)]
    assert np.array_equal(best_of(screener, frames), frame)


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda frame: sweeps.blurred(frame, 4), "focus"),
        (lambda frame: sweeps.exposed(frame, 0.15), "dark"),
        (lambda frame: sweeps.blinking(frame, 0.4, sweeps.SKIN), "lids"),
        (lambda frame: sweeps.blinking(frame, 0.4, sweeps.SHADOW), "lids"),
        (lambda frame: np.pad(sweeps.framed(frame), ((400, 400), (400, 400), (0, 0)))[::3, ::3], "small"),
        (lambda frame: frame[..., ::-1], "BGR"),
    ],
)
def test_the_advice_names_the_fault(viewfinder, frame, spoil, word):
    guidance = viewfinder.feed(spoil(frame))
    assert (guidance.ready, guidance.aim) == (False, None) and word in guidance.advice


def test_no_frame_is_kept_until_one_shows_a_retina(viewfinder, frame):
    random, shut = np.random.default_rng(0), sweeps.blinking(frame, 1, sweeps.SKIN)
    others = [
        shut,
        skimage.data.astronaut(),
        skimage.data.camera(),
        random.integers(0, 256, (99, 99), np.uint8),
    ]
    others += [
        np.full(shape, level, np.uint8) for shape in ((480, 640, 3), (1, 1), (1, 9000)) for level in (0, 255)
    ]
    for other in [*others, sweeps.noisy(0 * sweeps.grey(frame), 5, random)]:
        guidance = viewfinder.feed(other)
        assert (guidance.ready, guidance.aim, guidance.sharpness) == (False, None, 0)
    assert viewfinder.best is None
    assert not viewfinder.feed(sweeps.blurred(frame, 6)).ready and viewfinder.best is not None
    viewfinder.reset()
    assert viewfinder.best is None


@pytest.mark.parametrize(
    "form", [np.asarray, np.atleast_3d, lambda grey: np.dstack([grey] * 3), lambda grey: grey * np.uint16(16)]
)
def test_a_grey_frame_guides_but_is_never_screened(screener, viewfinder, frame, form):
    grey = form(sweeps.grey(frame))
    guidance = viewfinder.feed(grey)
    assert guidance.ready and guidance.grey and np.array_equal(viewfinder.best, grey)
    with pytest.raises(PhotoError, match="is grey"):
        screener.screen(viewfinder.best)


def test_any_colour_frame_beats_a_grey_one(screener, frame):
    frames = [sweeps.grey(frame), sweeps.blurred(frame, 3), sweeps.grey(frame)]
    assert np.array_equal(best_of(screener, frames), frames[1])


def test_a_large_frame_is_kept_whole_though_the_camera_reuses_its_buffer(frame):
    viewfinder, large = Viewfinder(), cv2.resize(frame, (2560, 1920))
    buffer = large.copy()
    assert viewfinder.feed(buffer).ready
    buffer[:] = 0
    assert np.array_equal(viewfinder.best, large)


@pytest.mark.parametrize(
    "wrong", [None, "eye.jpg", np.zeros(9), np.zeros((0, 9)), np.full((9, 9, 3), np.nan)]
)
def test_what_is_not_a_frame_is_refused(viewfinder, wrong):
    with pytest.raises(PhotoError, match=r"The frame .* Give"):
        viewfinder.feed(wrong)


def test_a_bundle_with_no_viewfinder_says_so(screener):
    manifest = screener.bundle.manifest
    older = replace(manifest, graphs=manifest.graphs_for(manifest.tasks))
    with pytest.raises(BundleError, match="has no viewfinder"):
        Viewfinder(replace(screener.bundle, manifest=older))


def test_the_shipped_graphs_do_what_the_pytorch_code_does(screener, viewfinder, frame):
    bundle = screener.bundle
    spec = spec_for(Recipe(**bundle.manifest.training["survey"]["recipe"]))
    reference = Viewfinder(Screener(bundle, TorchBackend(spec.on_request, bundle)))
    assert spec.labels["frame_advice"] == bundle.manifest.labels["frame_advice"]
    moved = sweeps.shifted(frame, 40, 150)
    for each in (frame, moved, sweeps.grey(moved), sweeps.blurred(frame, 4)[:, 33:]):
        ours, theirs = viewfinder.feed(each), reference.feed(each)
        assert ours.advice == theirs.advice and ours.aim == pytest.approx(theirs.aim, abs=0.005)
        assert ours.sharpness == pytest.approx(theirs.sharpness, rel=0.005)


def test_the_guides_example_runs(frame, capsys):
    guide = (Path(__file__).parents[3] / "docs" / "viewfinder.md").read_text()
    exec(
        re.findall(r"```python\n(.*?)```", guide, re.DOTALL)[0], {"frames": [sweeps.blurred(frame, 4), frame]}
    )
    blurred, ready, outcome = capsys.readouterr().out.splitlines()
    assert "focus" in blurred and "take the photo" in ready and outcome in ("no_finding", "refer")
