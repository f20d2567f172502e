"""Nicking and beading: changes of a vein's width along it. No labels exist to validate either index."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import NDArray

from .branching import Arms
from .centre_lines import CentreLines, Floats, Indices

MIN_VEIN_PX = 4  # thinner widths are too coarse to compare
MAX_HALF_WIDTH_PX = 10
NEAR_POINTS, FAR_POINTS = 8, 24
BEAD_REACH, TREND_REACH = 3, 15  # in points
_OUTWARDS = ((np.arange(MAX_HALF_WIDTH_PX) + 0.5)[:, None, None] * [[1], [-1]]).astype(np.float32)


class VeinWidths:
    """Read straight across each wide vein. The graph's slices are skewed, which only their sums forgive."""

    def __init__(self, lines: CentreLines, coverage: NDArray[np.uint8], mask: NDArray[np.uint8]) -> None:
        self.segments = (lines.kinds == 1) & (lines.widths >= MIN_VEIN_PX) & (lines.counts > FAR_POINTS)
        chosen = np.flatnonzero(self.segments.repeat(lines.counts))
        counts = lines.counts[self.segments]
        behind = np.maximum(chosen - BEAD_REACH, lines.starts[self.segments].repeat(counts))
        ahead = np.minimum(chosen + BEAD_REACH, lines.lasts[self.segments].repeat(counts))
        heading, points = lines.points[ahead] - lines.points[behind], lines.points[chosen]
        heading /= np.maximum(np.abs(heading), 1e-6)
        rows = (points.imag + _OUTWARDS * heading.real).astype(np.int32)
        places = rows * len(mask) + (points.real - _OUTWARDS * heading.imag).astype(np.int32)
        vein = (coverage * (mask != 1).view(np.uint8)).take(places, mode="clip")
        for inner, outer in itertools.pairwise(vein):  # up to the first gap
            np.minimum(inner, outer, out=outer)
        widths = np.zeros(len(lines.kind) + 1)
        widths[chosen + 1] = vein.sum((0, 1), np.uint16) / 255
        self.points, self._totals = chosen, np.cumsum(widths)

    def between(self, one: Indices, other: Indices) -> Floats:
        low, high = np.minimum(one, other), np.maximum(one, other) + 1
        return (self._totals[high] - self._totals[low]) / (high - low)


def nicking(lines: CentreLines, arms: Arms, widths: VeinWidths) -> float:
    """1 less a vein's width beside an artery that crosses it over its width farther on; the mean."""
    clear = np.ceil(1 + lines.widths[arms.segment] / 2)  # of the artery's own pixels
    beside, between, beyond = (arms.point_at(lines, clear + more) for more in (0, NEAR_POINTS, FAR_POINTS))
    near, far = widths.between(beside, between), widths.between(between, beyond)
    crossed = widths.segments[arms.segment] & (arms.kinds_met(lines)[0] > 0) & (far >= MIN_VEIN_PX)
    crossed &= lines.counts[arms.segment] > 2 * clear + FAR_POINTS
    crossed &= lines.within(lines.points[arms.start], None)
    return 1 - float(np.mean(near[crossed] / far[crossed])) if crossed.any() else np.nan


def beading(lines: CentreLines, widths: VeinWidths) -> float:
    """The root mean square of the local width's departure from the width around it, as a share of that."""
    at = widths.points[lines.from_end[widths.points] >= TREND_REACH]
    local, trend = (widths.between(at - reach, at + reach) for reach in (BEAD_REACH, TREND_REACH))
    chosen = (trend >= MIN_VEIN_PX) & lines.within(lines.points[at], None)
    return float(np.sqrt(np.mean((local[chosen] / trend[chosen] - 1) ** 2))) if chosen.any() else np.nan
