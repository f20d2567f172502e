"""Arrays of any layout and depth, as 8-bit RGB."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import PhotoError
from .raster import Pixels, Raster, check_one_page, check_size

_CHANNEL_COUNTS = (1, 2, 3, 4)  # grey or RGB, each with or without alpha
_OVERSHOOT = 0.1  # of the range: what cubic resampling adds to a float picture at a hard edge
_WANTED = "Give RGB as uint8, with the shape (height, width, 3)."


def open_array(array: NDArray[Any], bits: int | None = None) -> Raster:
    """`bits` is the depth of integer samples, where the source states it."""
    array = _channels_last(np.asarray(array))
    height, width, channels = array.shape
    check_size(width, height)
    pixels = _eight_bits(array[..., : 3 if channels >= 3 else 1], bits)
    if channels <= 2:
        import cv2  # many times as fast as `np.repeat`, which counts for a viewfinder's grey frames

        pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    if channels % 2 == 0:
        pixels = _over_black(pixels, _eight_bits(array[..., -1], bits))
    return Raster((width, height), lambda factor: _shrunk_copy(pixels, factor))


def _channels_last(array: NDArray[Any]) -> NDArray[Any]:
    shape = array.shape
    if array.ndim == 4 and len(array) > 0:
        check_one_page(len(array), "frames")
        array = array[0]
    if array.ndim == 2:
        return array[..., None]
    if array.ndim != 3 or 0 in shape:
        raise PhotoError(f"has the shape {shape}. {_WANTED}")
    if array.shape[2] in _CHANNEL_COUNTS:
        return array
    if len(array) not in (1, 3, 4):
        check_one_page(min(array.shape), "slices")
    return np.moveaxis(array, 0, -1)


def _eight_bits(samples: NDArray[Any], bits: int | None) -> Pixels:
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.kind not in "uif":
        raise PhotoError(f"holds {samples.dtype} values. {_WANTED}")
    low, high = samples.min().item(), samples.max().item()
    if not np.isfinite([float(low), float(high)]).all():
        raise PhotoError(f"holds values that are NaN or infinite. {_WANTED}")
    if samples.dtype.kind == "f":
        # Floats must span 0 to 1 or 0 to 255. In between, normalised and over-exposed pictures look alike.
        for white, least_high in ((1, 0), (255, 16)):
            if low >= -_OVERSHOOT * high and least_high <= high <= white * (1 + _OVERSHOOT):
                scaled = np.multiply(samples, 255 / white, dtype=np.float32)
                return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
    elif low >= 0 and high < 2**16:
        return (samples >> (max(bits or 0, _depth(samples, high)) - 8)).astype(np.uint8)
    raise PhotoError(
        f"holds {samples.dtype} values from {low:g} to {high:g}, so its range is unclear. {_WANTED}"
    )


def _depth(samples: NDArray[Any], high: int) -> int:
    """The fewest bits that hold the samples, since cameras store 10, 12 or 14 in 16 without saying so."""
    if high < 256:
        return 8
    some = samples[::7, ::7].astype(np.uint16)
    widened_from_8 = not (some % 257).any() or not (some % 256).any()
    return 16 if widened_from_8 else next(bits for bits in (10, 12, 14, 16) if high < 2**bits)


def _over_black(pixels: Pixels, alpha: Pixels) -> Pixels:
    if np.min(alpha) == 255:
        return pixels
    import cv2

    return np.asarray(cv2.multiply(pixels, cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB), scale=1 / 255), np.uint8)


def _shrunk_copy(pixels: Pixels, factor: int) -> Pixels:
    """Always copies, because a camera writes its next frame into the same buffer."""
    if factor == 1 and pixels.strides[2] == 1:
        return pixels.copy()
    import cv2

    shrunk: NDArray[Any] = pixels
    if pixels.strides[2] == -1:  # `bgr[..., ::-1]`, which NumPy copies a byte at a time
        bgr = pixels[..., ::-1]
        return np.asarray(cv2.cvtColor(_shrunk_copy(bgr, factor), cv2.COLOR_BGR2RGB), np.uint8)
    if pixels.strides[1] == 1 or factor == 1:  # channels first
        shrunk = cv2.merge([pixels[..., channel] for channel in range(3)])
    for _ in range(factor.bit_length() - 1):
        # OpenCV has a fast path for exact halves, and none for quarters.
        height, width = (side // 2 for side in shrunk.shape[:2])
        shrunk = cv2.resize(shrunk[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return shrunk
