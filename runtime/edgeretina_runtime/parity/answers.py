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

from ..backends.interface import Tensors
from ..bundle.manifest import BundleManifest
from ..bundle.outputs import Output
from ..bundle.pipeline import Pipeline
from ..photo import PhotoSource
from ..results.examine import examine
from ..results.result import Result
from . import format1
from .stages import Sample, sample_stages

FRAME_PX = 1024  # the longest side of a stored mask; a usual field is then near the working size


@dataclass(frozen=True, eq=False)
class Answers:
    result: dict[str, Any]  # `Result.to_dict()`
    masks: dict[str, bytes]  # by output name, each a PNG file that covers the whole photo
    gauges: dict[str, Any]  # {"margins": the graphs' margins by name}; for format 1, its raw figures
    samples: dict[str, Sample]

    @classmethod
    def from_trace(cls, result: Result, tensors: Tensors, manifest: BundleManifest) -> Answers:
        size = frame_size(result.width, result.height)
        masks = {
            output.name: _png(mask.map.labels(size), output)
            for output, mask in result.outputs.of_type("mask")
        }
        return cls(result.to_dict(), masks, _gauges(tensors, manifest), sample_stages(tensors, manifest))

    @property
    def source(self) -> str:
        return str(self.result["source"])

    def named(self, source: str) -> Answers:
        return replace(self, result=self.result | {"source": source})

    def has(self, output: Output) -> bool:
        return (
            output.name in self.masks
            if output.type == "mask"
            else output.find_in(self.result) not in (None, {})
        )

    def scores(self, output: Output) -> dict[str, float]:
        """The probabilities by class. For diseases, they are taken out of the entries that hold flags."""
        entries = (output.find_in(self.result) or {}).items()
        return {name: each["probability"] if isinstance(each, dict) else each for name, each in entries}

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


def capture(pipeline: Pipeline, photo: PhotoSource) -> Answers:
    """Run every task on `photo`. Raises `PhotoError` as `Screener.screen` does."""
    return Answers.from_trace(*examine(pipeline, photo), pipeline.manifest)


def frame_size(width: int, height: int) -> tuple[int, int]:
    """The size of stored masks. It depends only on the photo, so a misplaced field misplaces the mask."""
    zoom = min(1, FRAME_PX / max(width, height))
    return max(1, round(width * zoom)), max(1, round(height * zoom))


def _gauges(tensors: Tensors, manifest: BundleManifest) -> dict[str, Any]:
    groups = manifest.labels["margins"]
    if manifest.has_format1_graphs:
        return format1.read_gauges(tensors)
    given = (
        zip(names, tensors[name].tolist(), strict=True) for name, names in groups.items() if name in tensors
    )
    return {"margins": dict(pair for pairs in given for pair in pairs)}


def _png(labels: NDArray[np.uint8], output: Output) -> bytes:
    image, file = Image.fromarray(labels), io.BytesIO()
    image.putpalette(np.array([(0, 0, 0), *output.colours], np.uint8).tobytes())
    image.save(file, "PNG", transparency=0)
    return file.getvalue()


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
