"""How well a live frame is focused. Unlike `gauges.sharpness`, it takes the sensor's noise out first.

A preview is lit far more dimly than a flash photo, and its noise would pass for the finest detail.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .gauges import smooth

# The power of white noise in the fine and the coarse band, over its power in the checkerboard band. The last
# factor is for resampling to the square, which makes neighbouring pixels' noise alike.
NOISE_SHARES = (0.64 * 1.35, 0.042 * 1.35)
LEAST_CONTRAST = 2e-5  # as a power, relative to the field's; a smooth picture has none to take a ratio of
SCALE = 20  # so that the sharpness of a good photo is a little under 1


def measure_focus(green: Tensor, inner: Tensor) -> tuple[Tensor, Tensor]:
    """The detail and the sharpness of `green` (1, 1, 256, 256), within the cells `inner` (1, 1, 64, 64).

    Detail is the power at the scale of small vessels over that at twice the scale. It does not depend on
    contrast, so one limit suits every eye. Sharpness also grows with contrast, which makes it the steadier
    way to rank the frames of one eye. Exposure changes neither.
    """
    half = F.avg_pool2d(green, 2)
    smoothed = smooth(half, 2)
    quarter = F.avg_pool2d(smoothed, 2)

    def power(band: Tensor) -> Tensor:
        squares = band * band
        cells = squares if squares.shape == inner.shape else F.avg_pool2d(squares, 2)
        return (cells * inner).sum()

    noise, level = power(_checkerboard(green)), power(quarter) + 1
    fine = (power(half - smoothed) - NOISE_SHARES[0] * noise).relu() / level
    coarse = (power(quarter - smooth(quarter, 2)) - NOISE_SHARES[1] * noise).relu() / level + LEAST_CONTRAST
    return fine / coarse, SCALE * fine / coarse.sqrt()


def _checkerboard(image: Tensor) -> Tensor:
    """(1, 1, S, S) to half the size: the part of each 2 x 2 block that alternates, which is mostly noise."""
    side = int(image.shape[3])
    across = torch.tensor([1.0, -1.0] * (side // 2))
    return F.avg_pool2d((image.view(-1, 2, side) * torch.stack([across, -across])).view(image.shape), 2)
