"""The picture files of one result: masks, the photo with and without its overlay, and activation maps."""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from ..drawing.overlay import draw_marks, photo_in_frame
from ..drawing.placement import Frame, square
from ..results.result import Result

JPEG_QUALITY = 85
OVERLAY_SIDE_PX = 768  # the vessel map's own size
MAP_SIDE_PX = 56  # the report stretches a map; at its own size, a PDF viewer would show its cells as blocks

# RGBA by level: from clear, through purple and orange, to yellow.
_HEAT_STOPS = np.array([(90, 0, 160, 0), (255, 70, 60, 120), (255, 235, 0, 190)])
_HEAT = np.linspace(_HEAT_STOPS[:-1], _HEAT_STOPS[1:], 128, axis=1).astype(np.uint8).tobytes()


def save_pictures(result: Result, out: Path, stem: str, masks: bool) -> dict[str, str]:
    """Write the pictures under `out`, and give their paths relative to it.

    The keys are `preview`, `overlay`, `<disease>_map`, and one such as `vessel_mask` for each mask.
    """
    files = {}
    for key, name, content in _pictures(result, stem, masks):
        path = out / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        files[key] = name
    return files


def _pictures(result: Result, stem: str, masks: bool) -> Iterator[tuple[str, str, bytes]]:
    for output, mask in result.outputs.of_type("mask") if masks else ():
        # With three colours in its palette, a PNG takes two bits a pixel.
        palette = bytes([0, 0, 0, *(level for colour in output.colours for level in colour)])
        name = quote(output.tensor.removesuffix("_mask"), safe="")
        yield f"{name}_mask", f"masks/{stem}_{name}.png", _png(mask.map.labels(), palette, "RGB")
    scene, frame = result.scene(), _frame(result)
    photo = photo_in_frame(scene, frame)
    yield (
        "preview",
        f"previews/{stem}.jpg",
        simplejpeg.encode_jpeg(photo, JPEG_QUALITY, colorsubsampling="420"),
    )
    # A thin artery's mark differs from the retina in colour alone, so the overlay keeps every pixel's.
    marked = simplejpeg.encode_jpeg(draw_marks(photo, scene, frame), JPEG_QUALITY, colorsubsampling="444")
    yield "overlay", f"overlays/{stem}.jpg", marked
    for name, disease in result.diseases.items():
        if disease.flagged and disease.evidence:
            levels = np.asarray(cv2.resize(disease.evidence.planes[0], (MAP_SIDE_PX, MAP_SIDE_PX)), np.uint8)
            yield f"{name}_map", f"maps/{stem}.{quote(name, safe='')}.png", _png(levels, _HEAT, "RGBA")


def _frame(result: Result) -> Frame:
    """The field's square, which the activation maps cover too. A picture with no retina is shown whole."""
    if result.outcome == "not_fundus":
        zoom = min(1, OVERLAY_SIDE_PX / max(result.width, result.height))
        width, height = (max(1, round(side * zoom)) for side in (result.width, result.height))
        return Frame((0, 0, result.width, result.height), (width, height))
    return Frame(square(result.field_box), (OVERLAY_SIDE_PX, OVERLAY_SIDE_PX))


def _png(values: NDArray[np.uint8], palette: bytes, palette_mode: str) -> bytes:
    picture, file = Image.fromarray(values), io.BytesIO()
    picture.putpalette(palette, palette_mode)
    picture.save(file, "PNG", compress_level=1, compress_type=zlib.Z_RLE)  # both the quickest and smallest
    return file.getvalue()
