"""How vessels fill the retina: their density and their fractal dimension."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from .catalogue import ZONES
from .centre_lines import CentreLines, Floats, as_complex

# The square is cut into 128 to 4 boxes a side. Boxes far smaller than the gaps between branches see only
# separate lines, whose dimension is 1, so the sizes must reach well past those gaps.
BOXES_A_SIDE = (128, 64, 32, 16, 8, 4)
MIN_BOXES = 3  # of the largest; a smaller tree has too few scales for a slope


def densities(
    lines: CentreLines, mask: NDArray[np.uint8], field_map: Floats, zones: tuple[str | None, ...]
) -> list[Floats]:
    """(2,) for each zone: the share of the retina there that each kind covers."""
    cell_px = len(mask) / len(field_map)
    steps = (np.arange(len(field_map), dtype=np.float32) + 0.5) * cell_px
    centre, radius = lines.disc or (0j, 0.0)
    cells_away = np.abs(steps - centre.real + 1j * (steps[:, None] - centre.imag)) / cell_px

    def totals(radii: float) -> Floats:
        """The areas of artery, vein and retina within so many radii of the disc's centre."""
        if math.isinf(radii):
            near, retina = mask, field_map
        else:
            near = _within_circle(mask, centre, radii * radius)
            retina = field_map * (radii * radius / cell_px - cells_away + 0.5).clip(0, 1) * (radius > 0)
        vessels, veins = np.count_nonzero(near), np.count_nonzero(near > 1)
        return np.array([vessels - veins, veins, retina.sum() * cell_px**2])

    rings = (
        totals(outer) - totals(inner) for inner, outer in (ZONES[z] if z else (1, math.inf) for z in zones)
    )
    return [ring[:2] / max(ring[2], 1) for ring in rings]


def _within_circle(mask: NDArray[np.uint8], centre: complex, radius: float) -> NDArray[np.uint8]:
    """The part of `mask` around a circle, with zeros outside it."""
    across, down = (
        (np.arange(len(mask), dtype=np.float32) + (0.5 - at)) ** 2 for at in (centre.real, centre.imag)
    )
    columns, rows = (
        slice(max(int(at - radius), 0), max(int(at + radius) + 1, 0)) for at in (centre.real, centre.imag)
    )
    return mask[rows, columns] * (across[columns] < radius**2 - down[rows, None]).view(np.uint8)


def fractal_dimensions(lines: CentreLines, skeleton: NDArray[np.int32], mask: NDArray[np.uint8]) -> Floats:
    """(2,): the log-log slope of how many boxes each kind's centre lines touch, against their size.

    `skeleton` holds their places in `mask`, with the junctions and the fine bends that `lines` leaves out.
    """
    boxes, side = BOXES_A_SIDE[0], len(mask)
    rows = skeleton // side
    columns = skeleton - rows * side
    labels = mask.take(skeleton) * lines.within(as_complex(columns, rows) + (0.5 + 0.5j), None)
    planes = np.zeros((3, boxes, boxes), bool)
    planes.ravel()[
        (labels.astype(np.intp) * boxes + rows * boxes // side) * boxes + columns * boxes // side
    ] = True
    grids = [planes[1:]]
    for _ in BOXES_A_SIDE[1:]:
        halved = grids[-1][:, ::2] | grids[-1][:, 1::2]
        grids.append(halved[:, :, ::2] | halved[:, :, 1::2])
    counts = np.array([[np.count_nonzero(plane) for plane in grid] for grid in grids])
    scales = np.log(BOXES_A_SIDE) - np.log(BOXES_A_SIDE).mean()
    slopes = scales @ np.log(np.maximum(counts, 1)) / (scales @ scales)
    return np.where(counts[-1] >= MIN_BOXES, slopes, np.nan)
