"""How vessels fill the retina: their density and their fractal dimension."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .centre_lines import CentreLines, Flags, Floats

BOXES_PX = (4, 8, 16, 32, 64)  # from a vessel's width to about a disc's radius
_FIELD_STEP_PX = 6


def densities(
    lines: CentreLines, mask: NDArray[np.uint8], field_map: Floats, zones: tuple[str | None, ...]
) -> list[Floats]:
    """(2,) for each zone: the share of the retina there that each kind covers."""
    side = len(mask)
    found = np.flatnonzero(mask.ravel() > 0).astype(np.int32)
    rows = found // side
    # Single precision, since there are some 50,000 of these.
    pixels = np.stack([found - rows * side, rows], 1, dtype=np.float32, casting="unsafe").view(np.complex64)[
        :, 0
    ]
    pixels += 0.5 + 0.5j
    steps = np.arange(_FIELD_STEP_PX / 2, side, _FIELD_STEP_PX, dtype=np.float32)
    cells = (steps * len(field_map) / side).astype(np.intp)
    grid, retina = steps + 1j * steps[:, None], field_map[cells][:, cells] * _FIELD_STEP_PX**2
    is_vein, shares = mask.take(found) == 2, []
    for zone in zones:
        inside = lines.within(pixels, zone)
        veins, area = np.count_nonzero(inside & is_vein), float((retina * lines.within(grid, zone)).sum())
        shares.append(np.array([np.count_nonzero(inside) - veins, veins]) / max(area, 1))
    return shares


def fractal_dimensions(lines: CentreLines, chosen: Flags, side_px: int) -> Floats:
    """(2,): the log-log slope of how many boxes each kind's centre lines touch, against their size."""
    cells = -(-side_px // BOXES_PX[-1]) * BOXES_PX[-1] // BOXES_PX[0]
    points = lines.points[chosen] / BOXES_PX[0]
    touched: NDArray[Any] = np.zeros((2, cells, cells), bool)
    touched[lines.kind[chosen], points.imag.astype(np.intp), points.real.astype(np.intp)] = True
    grids = [touched]
    for _ in BOXES_PX[1:]:
        rows = grids[-1][:, ::2] | grids[-1][:, 1::2]
        grids.append(rows[:, :, ::2] | rows[:, :, 1::2])
    counts = [[np.count_nonzero(plane) for plane in grid] for grid in grids]
    sizes = np.log(BOXES_PX) - np.mean(np.log(BOXES_PX))
    slopes = -sizes @ np.log(np.maximum(counts, 1)) / (sizes @ sizes)
    return np.where(np.array(counts[-1]) >= 4, slopes, np.nan)
