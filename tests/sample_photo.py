"""The demo's photo at its full size, as scikit-image ships it (Mikael Häggström, CC0)."""

from importlib import resources
from pathlib import Path


def demo_photo():
    return Path(str(resources.files("skimage") / "data" / "retina.jpg"))
