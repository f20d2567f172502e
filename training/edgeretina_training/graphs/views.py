"""What each network sees. Every view takes float (B, 3, S, S) pixels, 0 to 255, on a black surround."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .resample import enlarge, shrink

VIEW_LIMIT = 4.0
SURVEY_VIEW_PX = 256
COARSE = 64
MEAN_GRID = 32
MEAN_SIGMA_CELLS = 1.8
USUAL_LEVEL = 160  # of a field's brightness, about the median of the training photos
MOST_GAIN = 5


def vessel_view(square: Tensor) -> Tensor:
    """Local contrast, (pixel - local mean) / local mean, at one strength whatever the camera."""
    coarse = shrink(square, COARSE)
    field = inner_field(coarse)
    mean = local_mean(coarse, field)
    green_mean = enlarge(mean[:, 1:2], COARSE)
    deviation = (coarse[:, 1:2] - green_mean).abs() / (green_mean + 8)
    strength = _total(deviation * field) / (_total(field) + 1)
    gain = 0.3 / (strength + 0.008) / (mean + 8)
    side = int(square.shape[2])
    return ((square - enlarge(mean, side)) * enlarge(gain, side)).clamp(-VIEW_LIMIT, VIEW_LIMIT)


def disease_view(square: Tensor, colour_weight: float = 1.0) -> Tensor:
    """Boosted local contrast over a copy of the colours, which is faint at a `colour_weight` of 1.

    The contrast keeps its true strength, since haze is a sign of cataract, and grows ever more
    slowly in bright places, so that the cup stays visible inside the disc. The surround is
    blank, or the field's rim would outshine every lesion. Exposure is evened out, so that a
    darker copy of a photo does not look healthier.
    """
    side = int(square.shape[2])
    coarse = shrink(square, COARSE)
    field = inner_field(coarse)
    mean = enlarge(local_mean(coarse, field), side)
    exposure = field_level(coarse).clamp(min=USUAL_LEVEL / MOST_GAIN) / USUAL_LEVEL
    contrast = (square - mean) / (square + mean + 24 * exposure)
    boosted = 28 * contrast / (1 + 5 * contrast.abs()) + (mean * (2 / 255 / exposure) - 0.8) * colour_weight
    return boosted.clamp(-VIEW_LIMIT, VIEW_LIMIT) * (2 * enlarge(field, side) - 1).clamp(min=0)


def survey_view(square: Tensor) -> Tensor:
    """The pixels as they are, since exposure and colour are part of what is judged."""
    return square * (4 / 255) - 1.5


def pixels_of(view: Tensor) -> Tensor:
    """Undoes `survey_view`."""
    return (view + 1.5) * (255 / 4)


def disc_view(crop: Tensor) -> Tensor:
    """Each colour relative to its own mean around the disc."""
    return (2.5 * (crop + 4) / (crop.mean((2, 3), keepdim=True) + 8) - 2.5).clamp(max=VIEW_LIMIT)


def inner_field(coarse: Tensor) -> Tensor:
    """(B, 1, N, N), 0 to 1: the cells that lie wholly in the field."""
    lit = ((coarse.amax(1, keepdim=True) - 2) / (0.1 * field_level(coarse) + 1) - 1).clamp(0, 1)
    return -F.max_pool2d(-lit, 3, 1, 1)


def field_level(coarse: Tensor) -> Tensor:
    """(B, 1, 1, 1): the field's mean brightness, weighted by brightness so that the surround drops out."""
    brightness = coarse.amax(1, keepdim=True)
    return _total(brightness * brightness) / (_total(brightness) + 1)


def local_mean(coarse: Tensor, field: Tensor) -> Tensor:
    """(B, 3, 32, 32): a Gaussian mean over the field alone. Far outside it, the field's overall mean."""
    centres = (torch.arange(MEAN_GRID)[:, None] + 0.5) * (COARSE / MEAN_GRID)
    blur = torch.exp(-0.5 * ((torch.arange(COARSE) + 0.5 - centres) / MEAN_SIGMA_CELLS) ** 2).to(
        coarse.device
    )
    overall = _total(coarse * field) / (_total(field) + 1)
    return (blur @ (coarse * field) @ blur.T + 0.01 * overall) / (blur @ field @ blur.T + 0.01)


def _total(image: Tensor) -> Tensor:
    return image.sum((2, 3), keepdim=True)
