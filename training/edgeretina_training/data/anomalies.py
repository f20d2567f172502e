"""Spoils healthy photos in ways that no class names, so that `normal` needs a retina that looks healthy."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .cameras import lit_pixels
from .draws import axis, log_uniform, smooth_noise, uniform

GRID = 112
# Red, green and blue, relative to the retina's own: blood, pigment, lipid, scar and lifted retina.
TINTS = ((0.6, 0.25, 0.35), (0.35, 0.4, 0.55), (1.3, 1.9, 1.3), (1.25, 1.9, 2.8), (0.85, 1.25, 1.7))


def draw_patch(pixels: Tensor) -> Tensor:
    """Lays one patch of blood, pigment or pale tissue on each photo, most often near the macula."""
    side, places = pixels.shape[-1], axis(pixels, GRID)
    centre = uniform(pixels, -0.45, 0.45, 2) * uniform(pixels, 0, 1)
    stretch = log_uniform(pixels, 0.7, 1.4)
    distance = ((places - centre[:, :1]) * stretch).hypot((places[:, None] - centre[:, 1:]) / stretch)
    ragged = uniform(pixels, 0, 0.5) * (
        smooth_noise(pixels, 1, 8, GRID) + smooth_noise(pixels, 1, 28, GRID) / 2
    )
    inside = 1 + ragged - distance / log_uniform(pixels, 0.06, 0.4)
    opacity = (inside / log_uniform(pixels, 0.04, 0.6)).clamp(0, 1) * uniform(pixels, 0.65, 1)
    tint = pixels.new_tensor(TINTS)[
        torch.randint(-1, len(TINTS), (len(pixels),), device=pixels.device).relu()
    ]
    retina = pixels[..., side // 4 : -side // 4, side // 4 : -side // 4].mean((2, 3), keepdim=True)
    mottled = 1 + uniform(pixels, 0, 0.15) * smooth_noise(pixels, 1, 40, GRID)
    colour = (retina * tint[..., None, None] * uniform(pixels, 0.8, 1.2, 3) * mottled).clamp(max=255)
    fine = F.interpolate(torch.cat([colour, opacity], 1), (side, side), mode="bilinear")
    return pixels.lerp(fine[:, :3], fine[:, 3:])


def draw_haze(pixels: Tensor) -> Tensor:
    """Clouds each photo as a cataract does, so that small lesions would not show."""
    side = pixels.shape[-1]
    lit = lit_pixels(pixels)

    def scattered(cells: int) -> Tensor:
        mean = F.adaptive_avg_pool2d(pixels, cells) / F.adaptive_avg_pool2d(lit, cells).clamp(min=0.05)
        return F.interpolate(mean, (side, side), mode="bicubic")

    soft = pixels.lerp(scattered(GRID), uniform(pixels, 0.5, 1))
    glow = scattered(6)
    glow = glow.lerp(glow.mean(1, keepdim=True) * 1.2, uniform(pixels, 0, 0.5))
    clouding = uniform(pixels, 0.6, 0.85) + 0.1 * smooth_noise(pixels, 1, 4, side)
    return (soft.lerp(glow, clouding) * lit).clamp(0, 255)
