"""The offline page that shows a verdict, with the worst photos side by side."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Sequence
from importlib import resources

import jinja2
import numpy as np
from PIL import Image

from ..bundle.outputs import Output
from ..errors import PhotoError
from ..photo import PhotoSource, read_photo
from .answers import Answers, frame_size
from .compare import MIN_PHOTOS_FOR_MEDIAN, Verdict
from .figures import digits

PICTURE_PX = 640
_DIFFERENT = (255, 230, 0)


def render_page(verdict: Verdict, photo_of: Callable[[str], PhotoSource]) -> str:
    """`photo_of` gives the photo that a source names."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["digits"] = digits
    template = environment.from_string((resources.files(__package__) / "page.html").read_text("utf-8"))
    described = verdict.describe(comparison for comparison, _, _ in verdict.worst)
    worst = [
        {
            "comparison": comparison,
            "pictures": _pictures(photo_of(reference.source), reference, device, verdict.outputs),
            "rows": _rows(reference, device, verdict.outputs),
        }
        for comparison, (_, reference, device) in zip(described, verdict.worst, strict=True)
    ]
    return template.render(
        report=verdict.to_dict(),
        budget=verdict.budget,
        figures=verdict.known_figures,
        worst=worst,
        least_photos=MIN_PHOTOS_FOR_MEDIAN,
    )


def _pictures(
    photo: PhotoSource, reference: Answers, device: Answers, outputs: Sequence[Output]
) -> dict[str, str]:
    size = frame_size(reference.result["width"], reference.result["height"])
    try:
        pixels = np.asarray(Image.fromarray(read_photo(photo, PICTURE_PX).pixels).resize(size))
    except PhotoError:
        return {}
    drawn = {"Reference": pixels.copy(), "This device": pixels.copy(), "Masks differ (yellow)": pixels // 3}
    *sides, differences = drawn.values()
    for name, colours in [(each.name, each.colours) for each in outputs if each.type == "mask"]:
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


def _rows(reference: Answers, device: Answers, outputs: Sequence[Output]) -> list[tuple[str, str, str]]:
    ours, theirs = _cells(reference, outputs), _cells(device, outputs)
    return [(name, ours.get(name, "none"), theirs.get(name, "none")) for name in ours | theirs]


def _cells(answers: Answers, outputs: Sequence[Output]) -> dict[str, str]:
    result = answers.result
    cells = {"outcome": result["outcome"], "reasons": ", ".join(result["quality"]["reasons"]) or "none"}
    for output in filter(answers.has, outputs):
        if output.type == "value":
            cells[output.name] = digits(output.find_in(result))
        elif output.type == "scores":
            cells |= {
                f"{output.name}: {name}": digits(score) for name, score in answers.scores(output).items()
            }
    cells["flagged"] = (
        ", ".join(name for name, each in result["diseases"].items() if each["flagged"]) or "none"
    )
    return cells


def _jpeg(picture: Image.Image) -> str:
    picture.thumbnail((PICTURE_PX, PICTURE_PX))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85, subsampling=0)
    return base64.b64encode(file.getvalue()).decode()
