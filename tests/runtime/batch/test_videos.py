"""`edgeretina screen` on videos, and on a camera that is a mock."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
import sweeps
from PIL import Image

from edgeretina import PhotoError, Screener
from edgeretina.cli import main
from edgeretina_runtime.batch.best_frames import best_frame
from edgeretina_runtime.photo.video import MAX_FRAMES, video_frames


@pytest.fixture(scope="module")
def frame(demo_pixels):
    return sweeps.framed(demo_pixels)


@pytest.fixture(scope="module")
def sweep(frame):
    blink = sweeps.blinking(frame, 0.5, sweeps.SKIN)
    return [0 * frame, sweeps.grey(frame), sweeps.blurred(frame, 3), frame, blink, sweeps.blurred(frame, 1)]


def plug_in(monkeypatch, frames):
    """Gives the log of what is done to the camera."""
    log, frames = [], iter(frames)

    class Camera:
        def __init__(self, number):
            log.append(number)

        def isOpened(self):
            return True

        def read(self):
            rgb = next(frames, None)
            return (False, None) if rgb is None else (True, rgb if rgb.ndim == 2 else rgb[..., ::-1].copy())

        def release(self):
            log.append("released")

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    return log


def test_each_video_gets_the_result_of_its_best_frame_or_an_error(clinic, screener, frame, sweep):
    def film(name, frames, *codec):
        return sweeps.write_video(clinic.root / name, frames, *codec)

    film("left.avi", sweep)
    film("right.MP4", [np.fliplr(each) for each in sweep], "mp4v")
    film("grey.mp4", [sweeps.grey(frame), np.full_like(frame, sweeps.SKIN)], "mp4v")
    film("shut.mkv", [0 * frame, np.full_like(frame, sweeps.SKIN)])
    for cut in (film("cut.avi", [frame] * 8, "MJPG"), film("cut.mp4", sweep, "mp4v"), film("cut.mkv", sweep)):
        cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    (clinic.root / "list.mp4").write_text("ffconcat version 1.0\nfile left.avi\n")
    errors = {"grey.mp4": "only in grey", "shut.mkv": "no retina", "list.mp4": "is not a video"}
    errors |= dict.fromkeys(["cut.avi", "cut.mp4", "cut.mkv"], "cut off or damaged")
    (clinic.root / "m.csv").write_text("image,patient,eye\nleft.avi,7,left\nright.MP4,7,right\n")

    printed = clinic.screen("m.csv", *errors, "--jobs", 1, status=1)
    rows = {row["source"]: row for row in clinic.rows()}
    for name, error in errors.items():
        assert error in rows[name]["error"] and rows[name]["error"] in printed and "outcome" not in rows[name]
    assert np.array_equal(Image.open(clinic.out / rows["left.avi"]["files"]["frame"]), frame)
    assert rows["left.avi"]["diseases"] == screener.screen(frame).to_dict()["diseases"]
    assert rows["right.MP4"]["eye_seen"] == "right" and not rows["right.MP4"]["quality"]["reasons"]
    assert "7" in [each["patient"] for each in clinic.table("patients.csv")]
    assert "0 screened, 2 done before" in clinic.screen("m.csv")


def test_a_long_video_is_refused_before_a_frame_is_decoded(tmp_path):
    video = sweeps.write_video(
        tmp_path / "long.avi", [np.zeros((16, 16), np.uint8)] * (MAX_FRAMES + 1), "MJPG"
    )
    with pytest.raises(PhotoError, match="over 1800 frames"):
        next(video_frames(video, video.read_bytes()))


def test_a_video_needs_a_bundle_with_a_viewfinder(screener, sweep):
    manifest = screener.bundle.manifest
    older = replace(screener.bundle, manifest=replace(manifest, graphs=manifest.graphs_for(manifest.tasks)))
    with pytest.raises(PhotoError, match=r"eye\.mp4 has no result.*has no viewfinder"):
        best_frame((each for each in sweep), Screener(older), "eye.mp4")


def test_a_cameras_best_frame_is_saved_and_screened(clinic, monkeypatch, capsys, frame, sweep):
    log = plug_in(monkeypatch, sweep)
    assert main(["screen", "/dev/video3", "--eye", "left", "--out", str(clinic.out), "--jobs", "1"]) == 0
    (row,) = clinic.rows()
    assert np.array_equal(Image.open(row["source"]), frame) and row["outcome"] and row["eye"] == "left"
    assert log == [3, "released"] and "Adjust the focus" in capsys.readouterr().err


def test_an_inverting_lens_gets_the_upright_pictures_advice(clinic, monkeypatch, capsys, frame):
    turned = sweeps.shifted(frame, 190, 0)[::-1, ::-1]
    plug_in(monkeypatch, [turned])
    main(["screen", "camera:0", "--orientation", "inverted", "--out", str(clinic.out), "--jobs", "1"])
    assert "Aim further right." in capsys.readouterr().err
    assert np.array_equal(Image.open(clinic.rows()[0]["source"]), turned)


@pytest.mark.parametrize(
    ("count", "error"), [(0, "gives no picture"), (10**9, "shows the retina only in grey")]
)
def test_a_camera_with_nothing_to_screen_is_let_go_in_time(clinic, monkeypatch, capsys, frame, count, error):
    log = plug_in(monkeypatch, itertools.repeat(sweeps.grey(frame), count))
    assert main(["screen", "camera:0", "--seconds", "0.1", "--out", str(clinic.out)]) == 1
    assert f"Camera 0 {error}" in capsys.readouterr().err and log == [0, "released"] and not clinic.rows()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [(["rtsp://camera.invalid/eye.mp4"], "uses no network"), (["camera:0", "--seconds", "nan"], "up to 300")],
)
def test_an_address_or_a_wrong_time_opens_nothing(clinic, monkeypatch, capsys, arguments, error):
    log = plug_in(monkeypatch, [])
    assert main(["screen", *arguments, "--out", str(clinic.out)]) == 2
    assert error in capsys.readouterr().err and not log and not clinic.out.exists()
