"""Simulates other cameras, so that a network learns the eye and not the camera that photographed it.

Each function takes float (B, 3, S, S) pixels from 0 to 255, on any device. A `strength` of 1 changes a photo
about as much as clinics' cameras differ, and leaves it gradable. It may be (B, 1, 1, 1), for each photo.
"""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .draws import axis, chance, log_uniform, smooth_noise, uniform

Strength = Tensor | float

LIGHT_GRID = 32
DUST_SPOTS = 4
LENS_TAPS = 7
MID_GREY = 110
SMALLEST_FIELD_PX = 400  # of the files that cameras save


def another_camera(pixels: Tensor, strength: Strength = 1.0, field_px: int | None = None) -> Tensor:
    """`field_px` is the whole field's width in these pixels, if they are only a crop."""
    lit = lit_pixels(pixels)
    return another_file(recolour(relight(pixels, strength), strength), strength, field_px) * lit


def lit_pixels(pixels: Tensor) -> Tensor:
    """(B, 1, S, S): 1 in the field of view, and 0 on its black surround."""
    return (pixels.amax(1, keepdim=True) / 6).clamp(max=1)


def relight(pixels: Tensor, strength: Strength) -> Tensor:
    """Uneven light, a darker or brighter rim, a thin veil of stray light, and dust on the lens."""
    side, places = pixels.shape[-1], axis(pixels, LIGHT_GRID)
    rim = (places.square() + places.square()[:, None]).clamp(max=1)
    uneven = 0.3 * smooth_noise(pixels, 1, 4, LIGHT_GRID) + 0.07 * smooth_noise(pixels, 3, 4, LIGHT_GRID)
    gain = (strength * uniform(pixels, 0, 1) * (uneven + uniform(pixels, -0.9, 0.4) * rim)).exp()
    glow = (smooth_noise(pixels, 1, 3, LIGHT_GRID).clamp(min=0) * rim**3) * chance(pixels, 0.25)
    veil = strength * (uniform(pixels, 0, 0.16) * chance(pixels, 0.4) + 0.3 * glow)
    veil_colour = pixels.mean((2, 3), keepdim=True).lerp(pixels.mean((1, 2, 3), keepdim=True), 0.4) * 1.4
    coarse = torch.cat([gain * (1 - veil), veil * veil_colour * uniform(pixels, 0.8, 1.2, 3)], 1)
    gain, veil = F.interpolate(coarse, (side, side), mode="bilinear").chunk(2, 1)
    return torch.addcmul(veil, pixels, gain) * _dust(pixels, strength)


def _dust(pixels: Tensor, strength: Strength) -> Tensor:
    """(B, 1, S, S): soft grey shadows and reflections, which have no colour of their own as lesions do."""
    places = axis(pixels, pixels.shape[-1])
    widths = uniform(pixels, math.log(0.01), math.log(0.06), DUST_SPOTS).exp()
    rows, columns = (
        (-(((places - uniform(pixels, -0.6, 0.6, DUST_SPOTS)) / widths) ** 2)).exp() for _ in range(2)
    )
    depths = uniform(pixels, -0.16, 0.14, DUST_SPOTS) * chance(pixels, 0.3 * strength)
    return 1 + ((depths * rows)[:, :, 0].mT @ columns[:, :, 0])[:, None]


def recolour(pixels: Tensor, strength: Strength) -> Tensor:
    def spread(*widths: float) -> Tensor:
        return (strength * torch.cat([uniform(pixels, -width, width) for width in widths], 1)).exp()

    gamma = spread(0.28) * spread(0.1, 0.1, 0.15)
    gain = MID_GREY * spread(0.35) * spread(0.14, 0.2, 0.55)
    pixels = gain * (pixels.clamp(min=0) / MID_GREY) ** gamma
    pixels = pixels.mean(1, keepdim=True).lerp(pixels, spread(0.3))
    # Some cameras leave almost nothing in the blue channel.
    pixels[:, 2:] *= 1 - chance(pixels, 0.15 * strength) * uniform(pixels, 0.5, 0.95)
    return pixels.clamp_(0, 255)


def another_file(pixels: Tensor, strength: Strength = 1.0, field_px: int | None = None) -> Tensor:
    """The same picture from another lens, sensor and program: softer or sharper, noisy, and compressed."""
    side = pixels.shape[-1]
    pixels = _lens(pixels, strength * max(1, (field_px or side) / 500))
    grain = torch.randn_like(pixels[:, :1]) + 0.6 * torch.randn_like(pixels)
    pixels = torch.addcmul(pixels, grain, strength * uniform(pixels, 0, 2.5) * chance(pixels, 0.35))
    # One size for the whole batch, since they are saved together.
    least = min(SMALLEST_FIELD_PX / (field_px or side), 0.8)
    saved_px = 16 * max(1, round(side * (least + (1 - least) * float(torch.rand(()))) / 16))
    saved = F.interpolate(pixels, (saved_px, saved_px), mode="bilinear", antialias=False)
    saved = F.interpolate(
        _jpeg(saved, strength * log_uniform(pixels, 0.08, 1.1)), (side, side), mode="bilinear"
    )
    pixels = pixels.lerp(saved, chance(pixels, 0.45 * strength))
    level = 1 + chance(pixels, 0.1 * strength) * uniform(pixels, 0, 4)  # a dark or a palette picture has few
    return ((pixels / level).round_() * level).clamp_(0, 255)


def _lens(pixels: Tensor, strength: Strength) -> Tensor:
    """Blurs a quarter of the photos, and sharpens another quarter."""
    count, channels, side, _ = pixels.shape
    taps = torch.arange(LENS_TAPS, device=pixels.device) - LENS_TAPS // 2
    bell = (-0.5 * (taps / (0.3 + strength * uniform(pixels, 0, 0.65))) ** 2).exp()
    kind = uniform(pixels, 0, 1)
    amount = (kind < 0.25).float() - (kind > 0.75) * uniform(pixels, 0.3, 1.5)
    kernel = torch.lerp((taps == 0).float(), bell / bell.sum(3, keepdim=True), amount)
    kernel = kernel.repeat_interleave(channels, 0)
    planes = pixels.reshape(1, -1, side, side)
    planes = F.conv2d(planes, kernel, padding=(0, LENS_TAPS // 2), groups=count * channels)
    return F.conv2d(planes, kernel.mT, padding=(LENS_TAPS // 2, 0), groups=count * channels).view_as(pixels)


def _jpeg(pixels: Tensor, coarseness: Tensor) -> Tensor:
    """JPEG's losses. A `coarseness` of 1 is about quality 50, and 0.2 about quality 90."""
    red, green, blue = pixels.split(1, 1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = F.avg_pool2d(torch.cat([0.713 * (red - luma), 0.564 * (blue - luma)], 1), 2)
    luma = _rounded_in_blocks(luma, coarseness)
    chroma = F.interpolate(_rounded_in_blocks(chroma, 1.6 * coarseness), scale_factor=2, mode="bilinear")
    reddish, bluish = chroma.split(1, 1)
    return luma + torch.cat([1.402 * reddish, -0.714 * reddish - 0.344 * bluish, 1.772 * bluish], 1)


def _rounded_in_blocks(planes: Tensor, coarseness: Tensor) -> Tensor:
    cosines, table = _cosine_transform(planes.device)
    blocks = F.pixel_unshuffle(planes, 8)
    steps = (table * coarseness).clamp(min=1)
    rounded = (cosines @ blocks.reshape(*planes.shape[:2], 64, -1) / steps).round_() * steps
    return F.pixel_shuffle((cosines.T @ rounded).view(blocks.shape), 8)


@functools.cache
def _cosine_transform(device: torch.device) -> tuple[Tensor, Tensor]:
    """The (64, 64) transform of a block, and the (64, 1) rounding steps, which grow with the frequency."""
    order = torch.arange(8.0)
    waves = F.normalize((order[:, None] * (order + 0.5) * (math.pi / 8)).cos(), dim=1)
    return torch.kron(waves, waves).to(device), (11 + 7 * (order + order[:, None])).view(64, 1).to(device)
