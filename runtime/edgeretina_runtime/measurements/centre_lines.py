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
Points: TypeAlias = NDArray[np.complexfloating[Any, Any]]


class CentreLines:
    """S segments and their P points, segment after segment. A point is x + iy. Kind 0 is artery, 1 vein."""

    def __init__(self, tensors: Tensors) -> None:
        self.counts = tensors["segment_point_counts"].astype(np.intp)
        self.starts = self.counts.cumsum() - self.counts
        self.kinds = tensors["segment_classes"].astype(np.intp) - 1
        self.junctions = tensors["segment_junctions"]  # (2, S); 0 at a free end
        self.lasts = self.starts + self.counts - 1

        self.kind = np.repeat(self.kinds, self.counts)
        self.points = as_complex(*tensors["line_points"])
        self.trust = tensors["line_trust"]
        self._trusted = (self.trust + 1e-3) * np.array([tensors["line_areas"], tensors["line_steps"]])

        x, y, radius = tensors["disc_circle"].tolist()
        self.disc = (x + 1j * y, radius) if tensors["disc_found"] else None

    @cached_property
    def arc(self) -> Floats:
        """(P,): the distance travelled. Only differences within one segment mean anything."""
        return np.concatenate(([0], np.abs(self.points[1:] - self.points[:-1]))).cumsum(dtype=np.float64)

    @cached_property
    def widths(self) -> Floats:
        """(S,)"""
        areas, lengths = np.add.reduceat(self._trusted, self.starts, 1)
        return areas / np.maximum(lengths, 1e-9)

    @cached_property
    def from_end(self) -> Indices:
        """(P,): how many points lie between each point and its segment's nearer end."""
        index = np.arange(len(self.kind))
        return np.minimum(index - self.starts.repeat(self.counts), self.lasts.repeat(self.counts) - index)

    def width_of(self, chosen: Flags) -> Floats:
        """(2,): over the chosen points of each kind."""
        areas, lengths = self._trusted * (chosen & (self.trust > 0))
        return self.ratio_of(areas, lengths)

    def ratio_of(self, above: Floats, below: Floats) -> Floats:
        """`ratio_by_kind` for values at each point."""
        return ratio_by_kind(self.kinds, *(np.add.reduceat(each, self.starts) for each in (above, below)))

    def within(self, points: Points, zone: str | None) -> Flags:
        """No zone means all that is not on the disc."""
        if self.disc is None:
            return np.full(points.shape, zone is None)
        centre, radius = self.disc
        inner, outer = ZONES[zone] if zone else (1, np.inf)
        away = np.abs(points - centre)
        return (away >= inner * radius) & (away < outer * radius)


def as_complex(x: NDArray[Any], y: NDArray[Any]) -> Points:
    points = np.empty(x.shape, np.complex64)
    points.real, points.imag = x, y
    return points


def ratio_by_kind(kind: Indices, above: NDArray[Any], below: NDArray[Any]) -> Floats:
    """(2,): the sum of `above` over that of `below`, for arteries and veins. NaN for a kind with none."""
    totals = np.bincount(kind, below, 2)
    return np.bincount(kind, above, 2) / np.where(totals > 0, totals, np.nan)
