"""The demo's photo, which is the bundle's golden case. Ours is Mikael Häggström's (CC0)."""

from __future__ import annotations

from pathlib import Path

from PIL import Image

from .bundle import Bundle
from .parity.golden import golden_pixels


def save_demo_photo(bundle: Bundle, folder: Path) -> Path:
    """As a JPEG file, which is what a camera gives."""
    path = folder / "edgeretina-demo.jpg"
    Image.fromarray(golden_pixels(bundle)).save(path, quality=95, subsampling=0)
    return path
