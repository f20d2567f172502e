"""The frames of a video file or of a camera, as RGB. Errors leave the source's name to the caller."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import PhotoError
from .raster import Pixels

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"})
MAX_FRAMES = 1800
MAX_FRAME_PIXELS = 16_000_000
# How MP4 or QuickTime, AVI, and Matroska or WebM begin. FFmpeg would also open a playlist, and what it names.
_CONTAINERS = re.compile(rb"....(ftyp|moov|mdat|wide|free)|RIFF....AVI |\x1a\x45\xdf\xa3", re.DOTALL)
_CAMERA = re.compile(r"(?:camera:|/dev/video)([0-9]{1,3})")
_MOST_FPS = (
    240  # a higher rate is the tick of the container's clock, and the count of frames then means nothing
)
_LEAST_SHARE = 0.9  # of the length in its header, which for some containers is an estimate
_DAMAGED = "is cut off or damaged, or its codec cannot be read. Copy it again, or convert it to H.264 in MP4."
_TOO_LONG = f"has over {MAX_FRAMES} frames. Cut it to the part that shows one eye."


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def camera_number(path: Path) -> int | None:
    """N for `camera:N`, for `/dev/videoN` and for a link to that. None for any other path."""
    found = _CAMERA.fullmatch(str(path)) or _CAMERA.fullmatch(os.path.realpath(path))
    return int(found[1]) if found else None


def video_frames(path: str | Path, content: bytes) -> Generator[Pixels]:
    """The upright frames of the file whose bytes are `content`. A cut-off file raises at its end."""
    import cv2

    if not _CONTAINERS.match(content):
        raise PhotoError("is not a video that can be read. Give an MP4, MOV, AVI, MKV or WebM file.")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # errors arrive as exceptions
    # FFmpeg could take a relative path for a URL.
    capture = cv2.VideoCapture(str(Path(path).absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # off by default in OpenCV 4.11
        fps = capture.get(cv2.CAP_PROP_FPS)
        stated = capture.get(cv2.CAP_PROP_FRAME_COUNT) if 0 < fps <= _MOST_FPS else 0
        if stated > MAX_FRAMES:
            raise PhotoError(_TOO_LONG)
        if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_FRAME_PIXELS:
            raise PhotoError(
                f"has frames of over {MAX_FRAME_PIXELS // 10**6} megapixels. Give a smaller copy."
            )
        count, reached = 0, 0.0
        while (frame := _next_frame(capture)) is not None:
            count += 1
            if count > MAX_FRAMES:
                raise PhotoError(_TOO_LONG)
            # By the clock too, since a video whose rate varies has fewer frames than its length suggests.
            reached = max(count, 1 + capture.get(cv2.CAP_PROP_POS_MSEC) * fps / 1000)
            yield frame
        if not count or reached < _LEAST_SHARE * stated:
            raise PhotoError(_DAMAGED)
    finally:
        capture.release()


def camera_frames(number: int, seconds: float) -> Generator[Pixels]:
    """The frames of `seconds`, counted from the first, or until the camera gives no more."""
    import cv2

    capture = cv2.VideoCapture(number)
    try:
        frame = _next_frame(capture) if capture.isOpened() else None
        if frame is None:
            raise PhotoError(
                "gives no picture. Check that it is plugged in, that you may open it, and that it is free."
            )
        end = time.monotonic() + seconds
        while frame is not None:
            yield frame
            frame = _next_frame(capture) if time.monotonic() < end else None
    finally:
        capture.release()


def _next_frame(capture: Any) -> Pixels | None:
    import cv2

    try:
        has_frame, bgr = capture.read()
        # A grey frame of one channel comes out with three.
        return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8) if has_frame else None
    except cv2.error as error:
        raise PhotoError(f"has a frame that cannot be decoded ({error.err}).") from error
