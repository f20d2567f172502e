import numpy as np
import pytest
from drawn_results import GREY, drawn_result
from PIL import Image

from edgeretina_runtime.report.pictures import save_pictures


def test_only_flagged_diseases_get_a_map_and_every_file_is_named(tmp_path):
    files = save_pictures(drawn_result(), tmp_path, "eye.1", masks=True)

    assert files == {
        "vessel_mask": "masks/eye.1_vessel.png",
        "disc_mask": "masks/eye.1_disc.png",
        "preview": "previews/eye.1.jpg",
        "overlay": "overlays/eye.1.jpg",
        "glaucoma_map": "maps/eye.1.glaucoma.png",
    }
    assert set(tmp_path.glob("*/*")) == {tmp_path / path for path in files.values()}


def test_masks_hold_labels_at_full_size_and_show_in_colour(tmp_path):
    files = save_pictures(drawn_result(), tmp_path, "eye", masks=True)

    vessels, disc = (Image.open(tmp_path / files[key]) for key in ("vessel_mask", "disc_mask"))
    assert vessels.size == disc.size == (1000, 800)
    assert np.asarray(vessels)[:, 500].tolist() == [0] * 40 + [1] * 20 + [0] * 680 + [2] * 20 + [0] * 40
    assert np.asarray(disc)[400].tolist() == [0] * 340 + [1] * 30 + [2] * 60 + [1] * 30 + [0] * 540
    assert vessels.convert("RGB").getpixel((500, 50)) == (255, 0, 0)


def test_the_overlay_and_the_map_both_cover_the_fields_square(tmp_path):
    files = save_pictures(drawn_result(), tmp_path, "eye", masks=False)

    overlay = np.asarray(Image.open(tmp_path / files["overlay"]), int)
    zoom = len(overlay) / 800
    assert overlay.shape[0] == overlay.shape[1]
    assert abs(overlay[round(50 * zoom)] - (255, 0, 0)).max() < 10
    assert abs(overlay[round(750 * zoom)] - (0, 60, 255)).max() < 10
    assert abs(np.asarray(Image.open(tmp_path / files["preview"]), int) - GREY).max() < 3
    opacity = np.asarray(Image.open(tmp_path / files["glaucoma_map"]).convert("RGBA").resize((10, 10), 0))[
        ..., 3
    ]
    assert (opacity[:5, :5] > 127).all()
    assert not opacity[5:].any()
    assert not opacity[:, 5:].any()
    assert not (tmp_path / "masks").exists()


@pytest.mark.parametrize(("shape", "size"), [((300, 400), (400, 300)), ((1, 3000), (768, 1))])
def test_a_picture_with_no_retina_is_shown_whole(tmp_path, shape, size):
    height, width = shape
    nothing = {"diseases": {}, "vessels": None, "disc": None, "fovea": None}
    result = drawn_result(
        outcome="not_fundus", width=width, height=height, pixels=np.zeros((*shape, 3), np.uint8), **nothing
    )
    files = save_pictures(result, tmp_path, "blank", masks=True)

    assert list(files) == ["preview", "overlay"]
    assert Image.open(tmp_path / files["overlay"]).size == size


@pytest.mark.parametrize(
    ("task", "keys"),
    [
        ("quality", {"preview", "overlay"}),
        ("vessels", {"preview", "overlay", "vessel_mask"}),
        ("landmarks", {"preview", "overlay", "disc_mask"}),
    ],
)
def test_a_partial_screening_gets_the_pictures_of_its_tasks(screener, demo_pixels, tmp_path, task, keys):
    assert set(save_pictures(screener.screen(demo_pixels, [task]), tmp_path, "demo", masks=True)) == keys


def test_a_folder_that_cannot_be_written_raises_oserror(tmp_path):
    (tmp_path / "overlays").write_text("a file in the folder's place")
    with pytest.raises(OSError, match="overlays"):
        save_pictures(drawn_result(), tmp_path, "eye", masks=False)
