"""The offline page that shows a verdict, with the worst photos side by side."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from ..errors import PhotoError
from ..photo import PhotoSource, read_photo
from .answers import Answers, frame_size
from .compare import Verdict
from .decisions import avr_of
from .figures import FIGURES

PICTURE_PX = 640
_COLOURS = {"disc": [(0, 200, 120), (255, 255, 255)], "vessels": [(255, 0, 0), (0, 60, 255)]}
_DIFFERENT = (255, 230, 0)


def render_page(verdict: Verdict, photo_of: Callable[[str], PhotoSource]) -> str:
    """`photo_of` gives the photo that a source names."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string((resources.files(__package__) / "page.html").read_text("utf-8"))
    worst = [
        {
            "comparison": comparison,
            "pictures": _pictures(photo_of(reference.source), reference, device),
            "rows": _rows(reference, device),
        }
        for comparison, reference, device in verdict.worst
    ]
    return template.render(report=verdict.to_dict(), budget=verdict.budget, figures=FIGURES, worst=worst)


def _pictures(photo: PhotoSource, reference: Answers, device: Answers) -> dict[str, str]:
    size = frame_size(reference.result["width"], reference.result["height"])
    try:
        pixels = np.asarray(Image.fromarray(read_photo(photo, PICTURE_PX).pixels).resize(size))
    except PhotoError:
        return {}
    drawn = {"Reference": pixels.copy(), "This device": pixels.copy(), "Masks differ (yellow)": pixels // 3}
    *sides, differences = drawn.values()
    for name, colours in _COLOURS.items():
        masks = [
            np.asarray(Image.fromarray(side.mask(name)).resize(size, Image.Resampling.NEAREST))
            if name in side.masks
            else np.zeros(pixels.shape[:2], np.uint8)
            for side in (reference, device)
        ]
        for picture, mask in zip(sides, masks, strict=True):
            for label, colour in enumerate(colours, start=1):
                picture[mask == label] = colour
        differences[masks[0] != masks[1]] = _DIFFERENT
    return {title: _jpeg(Image.fromarray(picture)) for title, picture in drawn.items()}


def _rows(reference: Answers, device: Answers) -> list[tuple[str, str, str]]:
    ours, theirs = _cells(reference), _cells(device)
    return [(name, ours.get(name, "none"), theirs.get(name, "none")) for name in ours | theirs]


def _cells(answers: Answers) -> dict[str, str]:
    result = answers.result
    values: dict[str, Any] = {
        "outcome": result["outcome"],
        "quality": result["quality"]["score"],
        "reasons": ", ".join(result["quality"]["reasons"]) or None,
        **{
            name: f"{disease['probability']:.3f}{' flagged' * disease['flagged']}"
            for name, disease in result["diseases"].items()
        },
        "cup_to_disc_ratio": result["disc"] and result["disc"]["cup_to_disc_ratio"],
        "avr": avr_of(result),
    }
    return {
        name: f"{value:.3f}" if isinstance(value, float) else value
        for name, value in values.items()
        if value is not None
    }


def _jpeg(picture: Image.Image) -> str:
    picture.thumbnail((PICTURE_PX, PICTURE_PX))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85, subsampling=0)
    return base64.b64encode(file.getvalue()).decode()
