"""Where the disc and the fovea are, and the disc's and the cup's outlines."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .checks import Reading
from .field import WORKING_SIZE_PX
from .fused import cut_out
from .resample import resample_rows

EYES = (None, "left", "right")
PEAK_RADIUS_CELLS = 2.5
DISC_CROP_PX = 320  # of the working square; twice the width of a disc in a 30 degree field
DISC_VIEW_PX = 160
MIN_DISC_DIAMETER_PX = 40
_WINDOW_PX = DISC_CROP_PX + 2


def locate(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Heat maps (..., N, N) to (x, y) as shares of the square (..., 2), and the belief there (...).

    The peak is the window that holds the most belief, so the belief does not jump when two cells tie.
    """
    size, reach = int(maps.shape[-1]), int(PEAK_RADIUS_CELLS)
    cells = cell_centres(size).to(maps.device)
    belief = maps.flatten(-2).softmax(-1)
    steps = torch.arange(-reach, reach + 1, device=maps.device) ** 2
    window = (steps + steps[:, None] < PEAK_RADIUS_CELLS**2).float()[None, None]
    held = F.conv2d(belief.reshape(-1, 1, size, size), window, padding=reach).reshape(belief.shape)
    peak = cells[held.argmax(-1)]
    near = belief * (((cells - peak[..., None, :]) ** 2).sum(-1) < (PEAK_RADIUS_CELLS / size) ** 2)
    confidence = near.sum(-1)
    return near @ cells / confidence[..., None], confidence


def cell_centres(size: int) -> Tensor:
    """(size * size, 2): each cell's (x, y) as a share of the square."""
    steps = (torch.arange(size) + 0.5) / size
    return torch.stack([steps.repeat(size), steps[:, None].expand(size, size).flatten()], 1)


def which_eye(points: Tensor) -> tuple[Tensor, Reading]:
    """An index into EYES, and whether the disc and the fovea (2, 2) are level enough to tell.

    The disc lies towards the nose: to the right of a right eye's fovea.
    """
    across, down = (points[0] - points[1]).unbind()
    level = Reading(across.abs(), down.abs())
    return level.passes.int() * (1 + (across > 0).int()), level


def crop_disc(square: Tensor, centre: Tensor) -> tuple[Tensor, Tensor]:
    """(1, 3, 160, 160) around `centre`, a share of the square, and the crop's corner in working pixels."""
    # To a quarter of a pixel, so that float noise in `centre`, which int8 would amplify, gives the same crop.
    corner = (centre * (4 * WORKING_SIZE_PX)).round() / 4 - DISC_CROP_PX / 2
    length = torch.tensor(float(DISC_CROP_PX))
    first = corner.floor().clamp(0, WORKING_SIZE_PX - _WINDOW_PX)
    across, down = (corner - first).unbind()
    window = cut_out(square, first.long(), (_WINDOW_PX, _WINDOW_PX), (3, 2)).float()
    rows = resample_rows(window, down, length, DISC_VIEW_PX).reshape(-1, _WINDOW_PX)
    crop = resample_rows(rows.T, across, length, DISC_VIEW_PX).T
    return crop.reshape(1, 3, DISC_VIEW_PX, DISC_VIEW_PX), corner


def outline_disc(logits: Tensor) -> Tensor:
    """Turns logits (2, N, N) into disc and cup probabilities, and drops stray patches far from the disc."""
    belief = logits.sigmoid()
    size = int(logits.shape[-1])
    centre, diameter = disc_extent(belief[0])
    across, down = ((torch.arange(size) + 0.5 - centre[:, None]) ** 2).unbind()
    distance = (across + down[:, None]).sqrt()
    disc = belief[0] * (0.7 * diameter - distance).clamp(0, 1)
    return torch.stack([disc, torch.minimum(belief[1], disc)])


def disc_extent(disc: Tensor) -> tuple[Tensor, Tensor]:
    """The centre, and the diameter of the circle of the same area, in the map's pixels."""
    inside = _sharpen(disc)
    profiles = torch.stack([inside.sum(0), inside.sum(1)])
    area = profiles[0].sum()
    return profiles @ (torch.arange(int(disc.shape[-1])) + 0.5) / (area + 1e-3), 2 * (area / math.pi).sqrt()


def cup_to_disc_ratio(outlines: Tensor) -> Tensor:
    """The vertical ratio: the cup's height over the disc's.

    A doubtful row counts in part, over a wide ramp, since rounding moves the whole of a faint cup at once.
    """
    disc_height, cup_height = (1.25 * outlines.amax(2) - 0.125).clamp(0, 1).sum(1).unbind()
    return cup_height / (disc_height + 1e-3)


def _sharpen(probability: Tensor) -> Tensor:
    """A threshold at one half, left a little soft so that sizes move smoothly."""
    return F.hardtanh(2.5 * probability - 0.75, 0, 1)
