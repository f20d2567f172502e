"""Chooses the frame of a video or a camera that is screened, and saves it in the result folder."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator
from datetime import datetime, timezone
from pathlib import Path

from PIL import Image

from ..atomic_write import atomic_write
from ..errors import BundleError, PhotoError, UsageError
from ..photo.raster import Pixels
from ..photo.video import camera_frames
from ..screening.screener import Screener
from ..screening.viewfinder import Viewfinder
from .folder import BEST_FRAMES

DEFAULT_SECONDS, MAX_SECONDS = 10.0, 300.0


def best_frame(
    frames: Generator[Pixels],
    screener: Screener,
    source: str,
    orientation: str = "upright",
    on_advice: Callable[[str], None] | None = None,
) -> Pixels:
    """Raises `PhotoError` if there is none that can be screened. `on_advice` hears each change of advice."""
    try:
        viewfinder = Viewfinder(screener)
    except (BundleError, UsageError) as error:
        raise PhotoError(
            f"{source} has no result, since only a viewfinder can choose a frame. {error}"
        ) from None
    advice, has_colour = None, False
    try:
        with contextlib.closing(frames):
            for frame in frames:
                kept, guidance = viewfinder.best, viewfinder.feed(frame, orientation=orientation)
                has_colour |= viewfinder.best is not kept and not guidance.grey
                if on_advice and guidance.advice != advice:
                    on_advice(advice := guidance.advice)
    except PhotoError as error:
        raise error.about(source) from None
    if viewfinder.best is None:
        raise PhotoError(f"{source} shows no retina in any frame. Film the eye again.")
    if not has_colour:
        raise PhotoError(
            f"{source} shows the retina only in grey, as an infrared preview does. Give a colour photo."
        )
    return viewfinder.best


def save_frame(pixels: Pixels, out: Path, stem: str) -> str:
    """Gives the file's path relative to `out`. It is lossless, so it gives the same result again."""
    name = f"{BEST_FRAMES}/{stem}.png"
    (out / BEST_FRAMES).mkdir(exist_ok=True)
    with atomic_write(out / name) as draft:
        Image.fromarray(pixels).save(draft, "PNG", compress_level=1)
    return name


def photograph(
    camera: int,
    seconds: float,
    orientation: str,
    screener: Screener,
    out: Path,
    on_advice: Callable[[str], None] | None,
) -> Path:
    """Films for `seconds`, and saves the best frame as a new photo."""
    pixels = best_frame(camera_frames(camera, seconds), screener, f"Camera {camera}", orientation, on_advice)
    return out / save_frame(pixels, out, f"camera{camera}-{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%fZ}")
