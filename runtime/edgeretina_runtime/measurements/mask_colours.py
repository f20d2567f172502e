"""Checks that an RGB picture shows arteries in red and veins in blue. Each check returns the fault, or ""."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_DARK = 48  # under this, a pixel is background, or a JPEG's noise
_MAX_UNSURE = 0.25  # the share of vessel pixels that may be crossings, or of unknown kind
_MAX_STRAY = 0.03  # the share that may be yellow or cyan, where edges blend


def wrong_colours(picture: NDArray[np.uint8]) -> str:
    """Finds a light background, or vessels in other hues. Green, white and magenta may mark crossings."""
    is_drawn = _brightness(picture) > _DARK
    if is_drawn.mean() > 0.5:
        return f"is mostly {_commonest(picture[is_drawn])}, where the background should be black"
    drawn = picture[is_drawn]
    red, green, blue = (drawn > _brightness(drawn)[:, None] // 2).T
    for is_odd, most in ((green & (red ^ blue), _MAX_STRAY), (green | (red & blue), _MAX_UNSURE)):
        if is_odd.sum() > most * len(drawn):
            return f"has {is_odd.mean():.0%} of its vessels in colours such as {_commonest(drawn[is_odd])}"
    return ""


def dim_colours(picture: NDArray[np.uint8]) -> str:
    """Finds other shades of red, blue or black. A dim pixel counts as part vessel, which changes widths."""
    brightness = _brightness(picture)
    if np.median(brightness) > 8:
        return f"has a background of {_commonest(picture[brightness <= _DARK])}"
    drawn = picture[brightness > min(_DARK, int(np.max(brightness)) // 2)]
    for channel, kind in ((0, "arteries"), (2, "veins")):
        own = drawn[drawn[:, channel] > np.delete(drawn, channel, 1).max(1)]
        if len(own) > _MAX_STRAY * len(drawn):
            core = np.median(own[own[:, channel] >= np.quantile(own[:, channel], 0.9)], 0)
            if core[channel] < 245 or np.delete(core, channel).max() > 24:
                return f"has {kind} in the colour {tuple(core.astype(int).tolist())}"
    return ""


def too_dark(picture: NDArray[np.uint8]) -> str:
    """Finds marks that a cut at half brightness would lose: class numbers, or a dark red or blue."""
    red, blue = int(np.max(picture[..., 0])), int(np.max(picture[..., 2]))
    if 0 < max(red, blue) <= 127 or _DARK < min(red, blue) <= 127:
        return f"has red no brighter than {red} and blue no brighter than {blue}, of 255"
    return ""


def _brightness(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def _commonest(pixels: NDArray[np.uint8]) -> tuple[int, ...]:
    colours, counts = np.unique(pixels[:: len(pixels) // 10_000 + 1], axis=0, return_counts=True)
    return tuple(colours[np.argmax(counts)].tolist())
