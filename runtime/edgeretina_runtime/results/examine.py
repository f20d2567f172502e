"""Runs one photo through a bundle's graphs, and returns its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backends.interface import Tensors
from ..bundle.manifest import BundleManifest
from ..bundle.pipeline import Pipeline
from ..errors import BundleError, PhotoError, UsageError
from ..measurements.catalogue import scale_input
from ..photo import Photo, PhotoSource, read_photo
from .naming import name_outputs
from .result import Result

ORIENTATIONS = ("upright", "inverted")


@dataclass(frozen=True)
class Stated:
    """What the caller states about a photo, and any settings that replace the bundle's."""

    eye: str | None = None
    orientation: str = "upright"
    microns_per_px: float | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.eye not in (None, "left", "right"):
            raise UsageError(f"eye is {self.eye!r}. Give 'left', 'right' or None.")
        if self.orientation not in ORIENTATIONS:
            raise UsageError(f"orientation is {self.orientation!r}. Give one of: {', '.join(ORIENTATIONS)}.")
        scale_input(self.microns_per_px)

    @property
    def is_turned(self) -> bool:
        return self.orientation == "inverted"

    def inputs(self, photo: Photo, manifest: BundleManifest) -> Tensors:
        """Builds the graphs' inputs. The eye and the scale come from the file if the caller gave none."""
        numbers = {
            "photo_size": [photo.width, photo.height],
            "stated_eye": manifest.labels["eyes"].index(self.eye or photo.eye),
            "microns_per_px": scale_input(self.microns_per_px or photo.microns_per_px),
            **self.settings,
        }
        upright = photo.turned() if self.is_turned else photo
        return {"photo": upright.pixels} | {
            name: np.asarray(each, np.float32) for name, each in numbers.items()
        }


def examine(
    pipeline: Pipeline,
    photo: PhotoSource,
    tasks: Iterable[str] | None = None,
    stated: Stated | None = None,
    seconds: dict[str, float] | None = None,
) -> tuple[Result, Tensors]:
    """Returns the result and every intermediate tensor. `seconds`, if given, receives each graph's time."""
    manifest, stated = pipeline.manifest, stated or Stated()
    asked = list(manifest.tasks if tasks is None else [tasks] if isinstance(tasks, str) else tasks)
    if not asked:
        raise UsageError(f"No task was given. Give any of: {', '.join(manifest.tasks)}.")
    graphs = pipeline.plan(asked)
    decoded = read_photo(photo, manifest.working_size_px)
    try:
        tensors = pipeline.run(graphs, stated.inputs(decoded, manifest), seconds)
        result = name_outputs(
            tensors, decoded, asked, pipeline.bundle, pipeline.backend.name, stated.is_turned
        )
    except PhotoError as error:
        raise error.about(decoded.source) from None
    except (LookupError, TypeError, ValueError) as error:
        raise BundleError(
            f"The bundle's outputs do not fit its manifest: {error!r}. Copy or export the bundle again."
        ) from error
    return result, tensors
