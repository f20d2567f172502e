"""Figures of a photo's quality that are computed from its pixels, with no network. Higher is better."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .field import pixels_at
from .resample import highest, resize_matrix, size_of
from .views import COARSE, field_level

DIM_SHARE = 0.2  # of the field's brightness; anything darker counts as hidden
CLIPPED_LEVEL = 245
COLOUR_GRID = 48  # TensorRT sorts at most 3,840 numbers
JPEG_LUMA, DARK_LUMA = (0.299, 0.587, 0.114), 64
# The retina that must be in view: circles on the line from the disc (0) to the fovea (1), each with its
# radius as a share of that line's length. They cover the disc, the arcades and the macula.
REGION_PLACES, REGION_RADII = (0.0, 0.6, 1.0), (0.22, 0.7, 0.55)
MACULA_RADIUS = 0.42  # likewise


def lit_cells(coarse: Tensor) -> Tensor:
    """Pixels (1, 3, 64, 64) to (1, 1, 64, 64), from 0 where a cell is hidden to 1 where it is lit."""
    brightness = highest(coarse, 1)
    return (4 * brightness / (DIM_SHARE * field_level(coarse) + 1) - 3.5).clamp(0, 1)


def away_from_the_rim(lit: Tensor) -> Tensor:
    """Erodes the lit cells to leave out the field's rim, which is sharp whatever the retina is like."""
    return -F.max_pool2d(-F.pad(lit, [3] * 4), 7, 1)


def sharpness(green: Tensor, regions: Tensor) -> Tensor:
    """How much of the contrast of the dark lines in `green` (1, 1, 256, 256) lies in their finest detail.

    It is a ratio of two scales, each fixed as a share of the field, so contrast and the camera's resolution
    do not change it. Only dark lines count, which are vessels, so noise after a blur does not raise it.
    There is one figure for each of `regions` (1, count, 64, 64).
    """
    once = smooth(green, 2)
    fine, coarse = once - green, smooth(once, 4) - smooth(once, 2)
    enlarge = resize_matrix(COARSE, int(green.shape[2]))
    lines = coarse.relu()
    weights, within = lines * lines, (enlarge @ regions @ enlarge.T).view(int(regions.shape[1]), -1)
    return ((fine * weights).view(1, -1) @ within.T / ((coarse * weights).view(1, -1) @ within.T + 1e-3))[0]


def colour_variety(coarse: Tensor, inner: Tensor) -> Tensor:
    """1 less the correlation of the local contrast in red with that in green.

    Red light shows the choroid and green the vessels. A grey picture shows the same in both, in any tint.
    """
    levels = (coarse[:, :2] + 4).log()
    red, green = ((F.avg_pool2d(levels, 5, 1, 2) - levels) * inner * _unclipped(coarse))[0].unbind()
    return 1 - ((red * green).sum() + 1e-3) / ((red * red).sum() * (green * green).sum() + 1e-6).sqrt()


def hue_variety(coarse: Tensor, inner: Tensor) -> Tensor:
    """How much the redness changes from one region of the field to another, among cells equally bright.

    In a grey picture, brightness alone decides the colour, whatever the tint and however JPEG rounds it. The
    regions are wider than JPEG's blocks, whose errors can pass for local colour.
    """
    counted = inner * _unclipped(coarse)
    weights = counted.flatten() / (counted.sum() + 1e-6)
    luma = torch.tensor(JPEG_LUMA) @ coarse.view(3, -1)
    level = (luma * weights).sum()
    redness = coarse.view(3, -1)[0] - luma
    redness, luma = redness - (redness * weights).sum(), luma - level
    variance = (luma * luma * weights).sum() + 1e-3
    redness = redness - luma * (redness * luma * weights).sum() / variance
    # What is left of a tint follows no straight line, so each band of brightness loses its own mean.
    bands = (1 - ((2.5 * luma / variance.sqrt()).clamp(-6, 6) - torch.arange(-6.0, 7)[:, None]).abs()).relu()
    means = (bands * (redness * weights)).sum(1) / ((bands * weights).sum(1) + 1e-6)
    redness = (redness - means @ bands).view_as(counted)
    regional = F.avg_pool2d(redness * counted, 7, 1, 3) / (F.avg_pool2d(counted, 7, 1, 3) + 1e-6)
    # A darker photo varies less, but JPEG's errors are as large in it.
    return ((regional.flatten().square() * weights).sum() / level.clamp(min=DARK_LUMA)).sqrt()


def colour_count(photo: Tensor, box: Tensor) -> Tensor:
    """How many different colours a grid over the middle of the field meets. `photo` is uint8 (H, W, 3)."""
    places = (box[:2, None] + box[2] * torch.linspace(0.17, 0.83, COLOUR_GRID)).floor().clamp(min=0)
    columns, rows = (places[at].minimum(size_of(photo, 1 - at) - 1) for at in (0, 1))
    red, green, blue = pixels_at(photo, columns, rows).flatten(1).unbind()
    colours = ((red * 256 + green) * 256 + blue).sort().values
    return 1 + (colours[1:] > colours[:-1]).float().sum()


def wholeness(lit: Tensor) -> Tensor:
    """The share of a round field that is lit on both of two opposite sides.

    A camera clips its field evenly at the top and the bottom, but a lid, a shadow or a crop takes one side.
    """
    return (lit * lit.flip(2, 3)).mean() * (4 / math.pi)


def central_coverage(lit: Tensor, points: Tensor) -> Tensor:
    """The least lit share of the three regions around `points`, the disc and the fovea (2, 2)."""
    inside, areas = _circles(points, REGION_PLACES, REGION_RADII)
    return ((inside @ lit.flatten()) / areas).min()


def macula(points: Tensor) -> Tensor:
    """(1, 1, 64, 64): 1 for the cells around the fovea. `points` (2, 2) are the disc and the fovea."""
    return _circles(points, (1.0,), (MACULA_RADIUS,))[0].view(1, 1, COARSE, COARSE)


def _circles(points: Tensor, places: Sequence[float], radii: Sequence[float]) -> tuple[Tensor, Tensor]:
    """Each circle's cells, and its area in cells. Both lists are in shares of the line from disc to fovea."""
    line = points[1] - points[0]
    centres = points[0] + torch.tensor(places)[:, None] * line
    reach = torch.tensor(radii) * line.square().sum().sqrt().clamp(min=0.1)
    across, down = ((torch.arange(COARSE) + 0.5) / COARSE - centres[..., None]).square().unbind(1)
    distances = (across[:, None] + down[..., None]).sqrt().flatten(1)
    return ((reach[:, None] - distances) * COARSE + 0.5).clamp(0, 1), math.pi * (reach * COARSE) ** 2


def _unclipped(coarse: Tensor) -> Tensor:
    return -F.max_pool2d(-(CLIPPED_LEVEL - highest(coarse[:, :2], 1)).clamp(0, 1), 5, 1, 2)


def smooth(image: Tensor, width: int) -> Tensor:
    """A triangular blur, as two box blurs of an even `width`. A one-channel Conv is four times slower."""
    return F.avg_pool2d(F.avg_pool2d(image, width, 1, width // 2), width, 1, width // 2 - 1)
