"""The survey's simulated faults, their labels, and its ninth verdict."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from sample_photo import demo_photo
from tiny_data import DISC, FOVEA, SIDE

from edgeretina_runtime.errors import RunError
from edgeretina_training.data import blurs
from edgeretina_training.data.framing import CANVAS_PX, Frame, cut_out_field, widen
from edgeretina_training.data.occlusions import hidden_label
from edgeretina_training.data.survey_examples import vary
from edgeretina_training.data.wrong_kinds import two_colour_laser, wrong_kind
from edgeretina_training.engine.run import Run
from edgeretina_training.graphs.field import prepare
from edgeretina_training.graphs.quality import VERDICTS
from edgeretina_training.recipes.recipe import read_recipe
from edgeretina_training.tasks import task_for

POINTS = np.array([[0.2, 0.5], [0.52, 0.5]])
Y, X = (np.mgrid[:CANVAS_PX, :CANVAS_PX] + 0.5) / CANVAS_PX
FIELD = ((np.hypot(X - 0.5, Y - 0.5) < 0.5)[..., None] * [180, 90, 40]).astype(np.uint8)


@pytest.fixture(scope="module")
def photo():
    return np.asarray(Image.open(demo_photo()).resize((SIDE, SIDE)))


@pytest.mark.parametrize("blur", [blurs.gaussian, blurs.round_aperture, blurs.motion])
@pytest.mark.parametrize("sigma", [1.5, 3])
def test_a_blur_spreads_a_point_as_far_as_a_gaussian_of_its_sigma(blur, sigma):
    dot = np.zeros((41, 41), np.uint8)
    dot[19:22, 19:22] = 255
    spread = blur(np.random.default_rng(0), dot, sigma)
    variance = np.average((np.mgrid[-20:21, -20:21] ** 2).sum(0), weights=spread) / 2 - 2 / 3
    assert variance**0.5 == pytest.approx(sigma, rel=0.15)


@pytest.mark.parametrize(
    ("cover", "label"),
    [
        (Y < 0.37, 1),  # a third of a circle
        (np.hypot(X - 0.52, Y - 0.5) < 0.075, 1),
        (np.hypot(X - 0.2, Y - 0.5) < 0.075, 1),
        (Y < 0.08, 0),
        (Y < 0.2, np.nan),
    ],
    ids=["a third", "the fovea", "the disc", "a sliver", "a seventh"],
)
def test_a_cover_is_labelled_by_what_it_hides(cover, label):
    frame = Frame(FIELD, POINTS, np.zeros(2), 1, True)
    np.testing.assert_equal(hidden_label(frame, cover.astype(np.float32)), label)


def test_a_cropped_field_is_cut_out_where_prepare_cuts_it():
    cropped = FIELD * ((X > 0.3) & (Y < 0.7))[..., None]
    box = prepare(torch.tensor(cropped))[1].numpy()
    moved = cut_out_field(cropped, POINTS, 256)[1]
    np.testing.assert_allclose(moved, (POINTS * CANVAS_PX - box[:2]) / box[2], atol=0.02)


def test_a_wider_lens_moves_a_landmark_with_its_pixels():
    marked = cv2.circle(np.zeros_like(FIELD), (POINTS[0] * CANVAS_PX).astype(int).tolist(), 4, (255,) * 3, -1)
    pixels, points = widen(marked, POINTS, 0.9)
    assert points[0, 0] > 0.23
    np.testing.assert_allclose(np.argwhere(pixels[..., 0] > 127).mean(0)[::-1], points[0] * CANVAS_PX, atol=2)


def test_a_laser_picture_has_as_much_green_as_red_and_little_blue(photo):
    for seed in range(10):
        red, green, blue = two_colour_laser(np.random.default_rng(seed), photo).mean((0, 1))
        assert green > 0.75 * red and blue < 0.25 * green


@pytest.mark.parametrize("brightness", [1, 0], ids=["good", "black"])
def test_any_photo_gives_square_examples_with_known_verdicts(photo, brightness):
    pixels, positive = photo * np.uint8(brightness), set()
    for seed in range(150):
        random = np.random.default_rng(seed)
        example = vary(random, pixels, np.array([DISC, FOVEA]) / SIDE, 0)
        assert example.pixels.shape == (CANVAS_PX, CANVAS_PX, 3) and example.pixels.dtype == np.uint8
        positive |= {name for name, label in example.verdicts.items() if label == 1}
        if seed < 40:
            assert wrong_kind(random, lambda: pixels).shape == example.pixels.shape
    assert {"retina_hidden", "blurred", "ungradable"} <= positive <= {*VERDICTS[1:], "retina_hidden"}


def test_a_run_with_eight_verdicts_loads_and_keeps_them_beside_a_ninth(tmp_path):
    nine = read_recipe("survey")
    eight = Run(tmp_path, read_recipe("survey"), [Path()])
    del eight.recipe.settings["verdicts"]
    eight.save(task_for(eight.recipe).network(pretrained=False))
    run, view = Run.open(tmp_path), torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    before, after = run.network()(view)[0], run.start_for(nine).eval()(view)[0]
    assert (before.shape[1], after.shape[1]) == (8, 9)
    torch.testing.assert_close(after[:, :8], before)


def test_verdicts_in_another_order_are_refused():
    with pytest.raises(RunError, match="verdicts must be"):
        task_for(read_recipe("survey").changed({"settings": {"verdicts": ["retina_hidden", *VERDICTS]}}))
