"""The graph's ordered centre lines, with what the measurements ask of them. All is in working pixels."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..backends.interface import Tensors
from .catalogue import ZONES

Floats: TypeAlias = NDArray[np.floating[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]


class CentreLines:
    """S segments and their P points, segment after segment. A point is x + iy. Kind 0 is artery, 1 vein."""

    def __init__(self, tensors: Tensors) -> None:
        self.counts = tensors["segment_point_counts"].astype(np.intp)
        self.starts = self.counts.cumsum() - self.counts
        self.kinds = tensors["segment_classes"].astype(np.intp) - 1
        self.junctions = tensors["segment_junctions"]  # (2, S); 0 at a free end

        self.segment = np.repeat(np.arange(len(self.counts)), self.counts)
        self.kind = self.kinds[self.segment]
        self.index = np.arange(len(self.segment))
        self.first = self.starts[self.segment]
        self.last = self.first + self.counts[self.segment] - 1
        x, y = tensors["line_points"].astype(np.float64)
        self.points = x + 1j * y
        self.trust = tensors["line_trust"]
        self._trusted = (self.trust + 1e-3) * np.array([tensors["line_areas"], tensors["line_steps"]])

        x, y, radius = tensors["disc_circle"].tolist()
        self.disc = (x + 1j * y, radius) if tensors["disc_found"] else None

    @cached_property
    def arc(self) -> Floats:
        """(P,): the distance travelled. Only differences within one segment mean anything."""
        return np.abs(np.diff(self.points, prepend=self.points[:1])).cumsum()

    @cached_property
    def widths(self) -> Floats:
        """(S,)"""
        areas, lengths = (np.bincount(self.segment, each, len(self.counts)) for each in self._trusted)
        return areas / np.maximum(lengths, 1e-9)

    def width_of(self, chosen: Flags) -> Floats:
        """(2,): over the chosen points of each kind."""
        areas, lengths = self._trusted * (chosen & (self.trust > 0))
        return ratio_by_kind(self.kind, areas, lengths)

    def window(self, reach: int) -> tuple[Indices, Indices]:
        """For each point, those `reach` behind and ahead of it, as far as its segment goes."""
        return np.maximum(self.index - reach, self.first), np.minimum(self.index + reach, self.last)

    def within(self, points: NDArray[np.complexfloating[Any, Any]], zone: str | None) -> Flags:
        """No zone means all that is not on the disc."""
        if self.disc is None:
            return np.full(points.shape, zone is None)
        centre, radius = self.disc
        inner, outer = ZONES[zone] if zone else (1, np.inf)
        offsets = points - centre
        squared = offsets.real**2 + offsets.imag**2
        return (squared >= (inner * radius) ** 2) & (squared < (outer * radius) ** 2)


def ratio_by_kind(kind: Indices, above: NDArray[Any], below: NDArray[Any]) -> Floats:
    """(2,): the sum of `above` over that of `below`, for arteries and veins. NaN for a kind with none."""
    totals = np.bincount(kind, below, 2)
    return np.bincount(kind, above, 2) / np.where(totals > 0, totals, np.nan)
