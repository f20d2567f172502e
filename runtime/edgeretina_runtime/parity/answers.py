"""One photo's answers, small enough to keep for thousands of photos."""

from __future__ import annotations

import base64
import io
import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..backends import Tensors
from ..bundle import Manifest
from ..photo import PhotoSource
from ..result import Result
from ..screener import Screener
from . import format1
from .stages import Sample, sample_stages

FRAME_PX = 1024  # the most that a mask's longer side has; a usual field is then near the working size
_PALETTE = bytes([0, 0, 0, 255, 0, 0, 0, 60, 255])


@dataclass(frozen=True, eq=False)
class Answers:
    result: dict[str, Any]  # `Result.to_dict()`
    masks: dict[str, bytes]  # "vessels" and "disc" where there is one, as PNG files over the whole photo
    gauges: dict[str, Any]  # the graphs' `margins`, by name
    samples: dict[str, Sample]

    @classmethod
    def from_trace(cls, result: Result, tensors: Tensors, manifest: Manifest) -> Answers:
        size = frame_size(result.width, result.height)
        found = {"vessels": result.vessels, "disc": result.disc}
        masks = {name: _png(part.map.labels(size)) for name, part in found.items() if part}
        return cls(result.to_dict(), masks, _gauges(tensors, manifest), sample_stages(tensors, manifest))

    @property
    def source(self) -> str:
        return str(self.result["source"])

    def named(self, source: str) -> Answers:
        return replace(self, result=self.result | {"source": source})

    def mask(self, name: str) -> NDArray[np.uint8]:
        return np.asarray(Image.open(io.BytesIO(self.masks[name]), formats=["PNG"]))

    def to_bytes(self) -> bytes:
        samples = {
            name: vars(sample) | {"values": _text(sample.values.astype("<f4").tobytes())}
            for name, sample in self.samples.items()
        }
        masks = {name: _text(png) for name, png in self.masks.items()}
        return json.dumps(vars(self) | {"masks": masks, "samples": samples}).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Answers:
        record = json.loads(content)
        samples = {
            name: Sample(
                sample["stage"],
                sample["is_network"],
                tuple(sample["shape"]),
                np.frombuffer(base64.b64decode(sample["values"]), "<f4"),
            )
            for name, sample in record["samples"].items()
        }
        masks = {name: base64.b64decode(text) for name, text in record["masks"].items()}
        return cls(record["result"], masks, record["gauges"], samples)


def capture(screener: Screener, photo: PhotoSource) -> Answers:
    """Run every task on `photo`. Raises `PhotoError` as `Screener.screen` does."""
    return Answers.from_trace(*screener.trace(photo), screener.bundle.manifest)


def frame_size(width: int, height: int) -> tuple[int, int]:
    """Set by the photo alone, so that a misplaced field shows as a misplaced mask."""
    zoom = min(1, FRAME_PX / max(width, height))
    return max(1, round(width * zoom)), max(1, round(height * zoom))


def _gauges(tensors: Tensors, manifest: Manifest) -> dict[str, Any]:
    groups = manifest.labels["margins"]
    if manifest.has_format1_graphs:
        return format1.read_gauges(tensors)
    given = (
        zip(names, tensors[name].tolist(), strict=True) for name, names in groups.items() if name in tensors
    )
    return {"margins": dict(pair for pairs in given for pair in pairs)}


def _png(labels: NDArray[np.uint8]) -> bytes:
    image, file = Image.fromarray(labels), io.BytesIO()
    image.putpalette(_PALETTE)
    image.save(file, "PNG", bits=2, transparency=0)
    return file.getvalue()


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
