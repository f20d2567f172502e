"""Pictures that get an error in place of a result, because the file is at fault and not the photograph."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..field import pixels_at
from ..resample import highest, size_of

GRID = 64
# Far below the size at which a photo can be cleared, so anything smaller is safe to screen in any colour.
LEAST_FIELD_PX = 128
MOST_ASPECT_RATIO = 8
LEAST_STRIP_PX = 1000  # a shorter strip costs nothing to screen

# Each message is printed after the photo's name.
REFUSALS = {
    "strip": f"is over {MOST_ASPECT_RATIO} times as long as it is wide. Give one photo of one eye.",
    "cut_off": "ends in flat grey, as a cut-off JPEG does. Copy or export the photo again.",
    "grey": "is grey, as a red-free photo, an angiogram or an OCT scan is. Give a colour photo.",
    "no_red": "has no red, so it looks like a red-free photo. Give a colour photo.",
    "bgr": "is blue where an eye is red, so its channels look like BGR, as OpenCV orders them. "
    "Give RGB: for an array, `array[..., ::-1]`.",
}


class Checked(NamedTuple):
    refusal: Tensor  # int32: 0, or the place in REFUSALS from 1


def check_pixels(photo: Tensor, photo_size: Tensor) -> Checked:
    """`photo` is uint8 (H, W, 3), perhaps shrunk; `photo_size` is its (width, height) before that.

    The networks know only colour photos, and would still score the others. In 5,623 public training
    photos, no share of the field that is tested here is ever over 0.34.
    """
    rows, columns = (((size_of(photo, axis) - 1) * torch.linspace(0, 1, GRID)).round() for axis in (0, 1))
    samples = pixels_at(photo, columns, rows)
    red, green, blue = samples.unbind()
    brightness = red.maximum(green).maximum(blue)
    spread = brightness - red.minimum(green).minimum(blue)

    corners = samples[:, :: GRID - 1, :: GRID - 1].flatten(1)
    surround = corners.sort(1).values[:, 1, None, None]  # a date or a logo may cover a corner
    has_surround = ((corners - surround.min()).abs().amax(0) <= 16).float().sum() >= 3
    in_field = ((brightness > 16) & (highest((samples - surround).abs(), 0)[0] > 8)).float()
    spans_px = torch.stack([in_field.sum(1).max(), in_field.sum(0).max()]) * photo_size / GRID
    has_field = spans_px.min() >= LEAST_FIELD_PX

    def covers(where: Tensor, share: float) -> Tensor:
        return has_field & ((where * in_field).sum() > share * in_field.sum())

    found = {
        "strip": photo_size.max() > (MOST_ASPECT_RATIO * photo_size.min()).clamp(min=LEAST_STRIP_PX),
        "cut_off": _ends_in_grey(samples),
        "grey": covers(spread <= 3, 0.9),
        "no_red": covers((4 * red < green) & (blue <= green), 0.9),
        "bgr": has_surround & covers((4 * blue > 5 * red) & (blue > green), 0.7),
    }
    holds = torch.stack([found[name] for name in REFUSALS]).float()
    return Checked(((holds.argmax() + 1) * holds.max()).int())


def _ends_in_grey(samples: Tensor) -> Tensor:
    """A forgiving JPEG decoder paints mid-grey where the data ran out. EXIF may turn that to any edge, and a
    colour profile may shift its level."""
    edges = torch.stack([samples[:, 0], samples[:, -1], samples[:, :, 0], samples[:, :, -1]]).flatten(1)
    is_flat = edges.amax(1) - edges.amin(1) <= 1
    is_grey = (is_flat & ((edges[:, 0] - 128).abs() <= 24)).float().view(2, 2)
    return (is_grey.sum(1) == 1).float().max() > 0
