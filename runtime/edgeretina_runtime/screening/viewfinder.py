"""`Viewfinder`: live frames in, advice out, and the best frame kept."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..bundle.folder import Bundle
from ..errors import BundleError, PhotoError
from ..photo import read_photo
from ..results.examine import Stated
from .screener import Screener

_LEAST_SIDE_PX = 384  # a frame is shrunk as long as it keeps this much; the graphs see its field at 256 px


@dataclass(frozen=True)
class Guidance:
    """What the viewfinder makes of one frame. It says nothing of the eye's health."""

    ready: bool  # whether to take the photo now
    advice: str  # for the operator
    sharpness: float  # higher is sharper, among frames of one eye; 0 with no retina in view
    # From the frame's middle to the part of the retina that belongs there, as shares of its width and height,
    # with x to the right and y down. None unless the camera must be aimed that way.
    aim: tuple[float, float] | None
    grey: bool  # such a frame cannot be screened


class Viewfinder:
    """Guides the operator to a photo that can be judged, and keeps the best frame of one eye.

    `screener` is one whose bundle and backend to share, or else a bundle to run on one thread of the CPU;
    by default, the one that ships.
    """

    def __init__(self, screener: Screener | Bundle | str | os.PathLike[str] | None = None) -> None:
        if not isinstance(screener, Screener):
            screener = Screener(screener, "onnxruntime", threads=1)
        screener.bundle.require_kind("fundus")
        self._pipeline, self._graphs = screener.pipeline, screener.bundle.manifest.viewfinder_graphs()
        if not self._graphs:
            raise BundleError(
                f"{screener.bundle.folder or 'The bundle'} has no viewfinder, because an earlier EdgeRetina "
                "exported it. Export its runs again, or guide with the bundle that ships."
            )
        self._keeping = threading.Lock()
        self._best: NDArray[Any] | None = None
        self._merit = 0.0

    @property
    def best(self) -> NDArray[Any] | None:
        """A copy of the best frame so far, as it was fed, ready or not. None before any shows a retina."""
        return self._best

    def feed(self, pixels: NDArray[Any], *, orientation: str = "upright") -> Guidance:
        """Judges an RGB or a grey array, whose buffer may be reused afterwards. Raises `PhotoError`.

        An `inverted` frame is judged upright, so the aim is the upright picture's. It is kept as it was fed.
        """
        if not isinstance(pixels, np.ndarray):
            raise PhotoError(f"The frame is a {type(pixels).__name__}. Give a NumPy array, RGB or grey.")
        frame = read_photo(pixels, _LEAST_SIDE_PX, "The frame")
        inputs = Stated(orientation=orientation).inputs(frame, self._pipeline.manifest)
        try:
            tensors = self._pipeline.run(self._graphs, inputs)
        except PhotoError as error:
            raise error.about(frame.source) from None
        with self._keeping:
            if (merit := float(tensors["frame_merit"])) > self._merit:
                self._best, self._merit = pixels.copy(), merit
        across, down = tensors["frame_aim"].tolist()
        return Guidance(
            ready=bool(tensors["frame_ready"]),
            advice=self._pipeline.manifest.labels["frame_advice"][tensors["frame_advice"]],
            sharpness=float(tensors["frame_sharpness"]),
            aim=(across, down) if tensors["frame_has_aim"] else None,
            grey=bool(tensors["frame_is_grey"]),
        )

    def reset(self) -> None:
        """Forgets the best frame. Call it before each eye, or the last eye's frame may be screened again."""
        with self._keeping:
            self._best, self._merit = None, 0.0
