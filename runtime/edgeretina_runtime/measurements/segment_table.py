"""The vessel segments between junctions, for users' own analyses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends.interface import Tensors
from .catalogue import KINDS


@dataclass(frozen=True, eq=False)
class SegmentTable:
    """One entry for each segment, in the photo's pixels."""

    kind: NDArray[np.str_]  # "artery" or "vein"
    length_px: NDArray[np.float32]
    width_px: NDArray[np.float32]
    disc_distance_px: NDArray[np.float32]  # of its middle from the disc's centre; NaN with no disc
    point_counts: NDArray[np.int32]
    points: NDArray[np.float32] = field(repr=False)  # (P, 2): the centre lines' x and y, one after another

    @classmethod
    def from_tensors(cls, tensors: Tensors, on_photo: Callable[[Any], Any] = np.asarray) -> SegmentTable:
        box, distances = tensors["field_box"], tensors["segment_distances_px"]
        return cls(
            np.array(list(KINDS))[tensors["segment_classes"] - 1],
            tensors["segment_lengths_px"],
            tensors["segment_widths_px"],
            distances if tensors["disc_found"] else np.full_like(distances, np.nan),
            tensors["segment_point_counts"],
            on_photo(tensors["line_points"].T * (box[2] / len(tensors["vessel_mask"])) + (box[:2] - 0.5)),
        )

    def __len__(self) -> int:
        return len(self.kind)

    def centre_lines(self) -> list[NDArray[np.float32]]:
        """Each segment's (x, y) points, in order along it."""
        return np.split(self.points, self.point_counts.cumsum())[:-1]

    def columns(self) -> dict[str, NDArray[Any]]:
        """Ready for a data frame."""
        last = self.point_counts.cumsum() - 1
        (start_x, start_y), (end_x, end_y) = self.points[last - self.point_counts + 1].T, self.points[last].T
        named = {name: getattr(self, name) for name in ("kind", "length_px", "width_px", "disc_distance_px")}
        return named | {"start_x": start_x, "start_y": start_y, "end_x": end_x, "end_y": end_y}

    def save(self, path: Path) -> None:
        """`columns` as a CSV file."""
        columns = self.columns()
        template = "%s" + ",%.2f" * (len(columns) - 1) + "\n"
        rows = (template % row for row in zip(*(column.tolist() for column in columns.values()), strict=True))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(",".join(columns) + "\n" + "".join(rows).replace("nan", ""), encoding="utf-8")
