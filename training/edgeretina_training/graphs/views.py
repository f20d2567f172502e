"""What each network sees. Every view takes float (B, 3, S, S) pixels, 0 to 255, on a black surround."""

import torch
import torch.nn.functional as F
from torch import Tensor

from . import fused
from .resample import enlarge, enlarging, highest, shrink

VIEW_LIMIT = 4.0
SURVEY_VIEW_PX = 256
COARSE = 64
MEAN_GRID = 32
MEAN_SIGMA_CELLS = 1.8
USUAL_LEVEL = 160  # of a field's brightness, about the median of the training photos
MOST_GAIN = 5
BOOST = 5.6


def vessel_view(square: Tensor, coarse: Tensor | None = None) -> Tensor:
    """Local contrast, (pixel - local mean) / local mean, at one strength whatever the camera.

    It comes in 256 steps. `square` may be uint8, and `coarse` is its 64 px copy, if the caller has one.
    """
    coarse = shrink(square, COARSE) if coarse is None else coarse
    field = inner_field(coarse)
    mean = local_mean(coarse, field)
    green_mean = enlarge(mean[:, 1:2], COARSE)
    deviation = (coarse[:, 1:2] - green_mean).abs() / (green_mean + 8)
    strength = _total(deviation * field) / (_total(field) + 1)
    gain = 0.3 / (strength + 0.008) / (mean + 8)
    (blend, means), (_, gains) = (enlarging(each, int(square.shape[2])) for each in (mean, gain))
    steps = torch.tensor(VIEW_LIMIT / 128), torch.tensor(128, dtype=torch.uint8)

    def contrast(strip: Tensor, means: Tensor, gains: Tensor, blend: Tensor, *steps: Tensor) -> Tensor:
        return fused.to_bytes((strip.float() - blend @ means) * (blend @ gains), *steps)

    strips = [square.reshape(-1, len(blend), square.shape[3]), means.flatten(0, 2), gains.flatten(0, 2)]
    return fused.from_bytes(fused.map_strips(contrast, strips, [blend, *steps]).view(square.shape), *steps)


def disease_view(square: Tensor, coarse: Tensor | None = None, colour_weight: float = 1.0) -> Tensor:
    """Boosted local contrast over a copy of the colours, which is faint at a `colour_weight` of 1.

    The contrast keeps its true strength, since haze is a sign of cataract, and grows ever more
    slowly in bright places, so that the cup stays visible inside the disc. The surround is
    blank, or the field's rim would outshine every lesion. Exposure is evened out, so that a
    darker copy of a photo does not look healthier.
    """
    side = int(square.shape[2])
    coarse = shrink(square, COARSE) if coarse is None else coarse
    field = inner_field(coarse)
    mean = local_mean(coarse, field)
    exposure = field_level(coarse).clamp(min=USUAL_LEVEL / MOST_GAIN) / USUAL_LEVEL
    floor, tint = mean + 24 * exposure, (mean * (2 / 255 / exposure) - 0.8) * colour_weight
    # Five times (pixel - mean) / (pixel + floor). Every constant goes into a small map, which saves passes.
    contrast = 5 - enlarge(5 * (mean + floor), side) / (square + enlarge(floor, side))
    boosted = fused.softsign(contrast) + enlarge(tint / BOOST, side)
    return (
        boosted.clamp(-VIEW_LIMIT / BOOST, VIEW_LIMIT / BOOST) * enlarge(BOOST * (2 * field - 1), side).relu()
    )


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
    lit = ((highest(coarse, 1) - 2) / (0.1 * field_level(coarse) + 1) - 1).clamp(0, 1)
    return -F.max_pool2d(-lit, 3, 1, 1)


def field_level(coarse: Tensor) -> Tensor:
    """(B, 1, 1, 1): the field's mean brightness, weighted by brightness so that the surround drops out."""
    brightness = highest(coarse, 1)
    return _total(brightness * brightness) / (_total(brightness) + 1)


def local_mean(coarse: Tensor, field: Tensor) -> Tensor:
    """(B, 3, 32, 32): a Gaussian mean over the field alone. Far outside it, the field's overall mean."""
    centres = (torch.arange(MEAN_GRID)[:, None] + 0.5) * (COARSE / MEAN_GRID)
    sigmas = (torch.arange(COARSE) + 0.5 - centres).abs().to(coarse.device) / MEAN_SIGMA_CELLS
    blur = torch.exp(-0.5 * sigmas.clamp(max=7) ** 2) * (sigmas < 7)  # the tail's denormal floats are slow
    overall = _total(coarse * field) / (_total(field) + 1)
    return (blur @ (coarse * field) @ blur.T + 0.01 * overall) / (blur @ field @ blur.T + 0.01)


def _total(image: Tensor) -> Tensor:
    return image.sum((2, 3), keepdim=True)
