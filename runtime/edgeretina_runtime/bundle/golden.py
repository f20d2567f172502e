"""The golden case: one photo in each bundle, with the reference's answers, as a self-test for a device."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import BundleError
from .folder import Bundle

CASE = "golden/golden.json"
PIXELS = "golden/photo.rgb"
PATCH = "golden/disease.rgb"
ANSWERS = "golden/answers.json"


def golden_case(bundle: Bundle) -> dict[str, Any]:
    if not {CASE, PIXELS, ANSWERS} <= bundle.files.keys():
        raise BundleError(
            f"{bundle.folder or 'The bundle'} has no golden case. Give one that `edgeretina export` wrote."
        )
    return json.loads(bundle.files[CASE])


def golden_pixels(bundle: Bundle) -> NDArray[np.uint8]:
    """The golden case's photo. In a fundus bundle it is Mikael Häggström's (CC0)."""
    return _pixels(bundle, golden_case(bundle)["photo"])


def diseased_pixels(bundle: Bundle) -> NDArray[np.uint8]:
    """The golden photo with retinopathy drawn on it. Only the patch that differs is stored."""
    pixels, patch = golden_pixels(bundle).copy(), golden_case(bundle)["diseased"]["patch"]
    pixels[patch["top"] :, patch["left"] :][: patch["height"], : patch["width"]] = _pixels(bundle, patch)
    return pixels


def save_demo_photo(bundle: Bundle, folder: Path) -> Path:
    """Saves the golden photo as a JPEG file, as a camera would, and returns its path."""
    path = folder / "edgeretina-demo.jpg"
    Image.fromarray(golden_pixels(bundle)).save(path, quality=95, subsampling=0)
    return path


def _pixels(bundle: Bundle, picture: dict[str, Any]) -> NDArray[np.uint8]:
    return np.frombuffer(bundle.files[picture["file"]], np.uint8).reshape(
        picture["height"], picture["width"], 3
    )
