"""Square maps from the graphs, and their place on the photo."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

# Left, top, width and height in the photo's pixels, from the outer corner of its first pixel.
Rectangle: TypeAlias = tuple[float, float, float, float]

STRIP_ROWS = 128  # few enough that a strip stays in the processor's cache


@dataclass(frozen=True)
class Frame:
    """A rectangle of the photo, as a picture of `size` (width, height)."""

    region: Rectangle
    size: tuple[int, int]

    @property
    def zoom(self) -> NDArray[np.float64]:
        return np.divide(self.size, self.region[2:])

    def point(self, on_photo: tuple[float, float]) -> NDArray[np.float64]:
        """The photo's (x, y) to the frame's. In both, (0, 0) is the middle of the first pixel."""
        return (np.add(on_photo, 0.5) - self.region[:2]) * self.zoom - 0.5

    def show(self, picture: NDArray[np.uint8], covered: Rectangle) -> NDArray[np.uint8]:
        """The frame with `picture` stretched over `covered`, and 0 elsewhere."""
        canvas = np.zeros((self.size[1], self.size[0], *picture.shape[2:]), np.uint8)
        for window, strip in self.strips(picture, covered):
            canvas[window] = strip
        return canvas

    def strips(
        self, picture: NDArray[np.uint8], covered: Rectangle
    ) -> Iterator[tuple[tuple[slice, slice], NDArray[np.uint8]]]:
        """The pixels of `show` whose middles lie in `covered`, a few rows at a time, each with its window."""
        import cv2  # imported late, because it takes a tenth of a second and only masks need it

        corner = np.subtract(covered[:2], self.region[:2]) * self.zoom
        extent = self.zoom * covered[2:]
        edges = np.ceil(np.array([corner, corner + extent]) - 0.5).clip(0, self.size)
        (left, top), (right, bottom) = edges.astype(int).tolist()
        if left == right:
            return
        step = picture.shape[1::-1] / extent
        to_picture = np.column_stack([np.diag(step), (edges[0] + 0.5 - corner) * step - 0.5])
        for row in range(top, bottom, STRIP_ROWS):
            rows = min(STRIP_ROWS, bottom - row)
            strip = cv2.warpAffine(
                picture,
                to_picture,
                (right - left, rows),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,  # fading to 0 would turn a vein at the edge into an artery
            )
            yield np.s_[row : row + rows, left:right], np.asarray(strip, np.uint8)
            to_picture[1, 2] += rows * step[1]


@dataclass(frozen=True, eq=False)
class PlacedMap:
    """uint8 planes (C, S, S) over `box` of a photo. They are resized before thresholding, for true edges."""

    planes: NDArray[np.uint8] = field(repr=False)
    box: tuple[float, float, float]  # left, top and side, in the photo's pixels
    photo_size: tuple[int, int]

    def plane(self, index: int, size: tuple[int, int] | None = None) -> NDArray[np.uint8]:
        """One plane over the whole photo, at the photo's (width, height) or at `size`."""
        return self._whole_photo(size).show(self.planes[index], square(self.box))

    def labels(self, size: tuple[int, int] | None = None) -> NDArray[np.uint8]:
        """0 where the first plane is under half; else the number of the last plane that is over half."""
        return self.labels_in(self._whole_photo(size))

    def labels_in(self, frame: Frame) -> NDArray[np.uint8]:
        labels = np.zeros(frame.size[::-1], np.uint8)
        each_plane = (frame.strips(plane, square(self.box)) for plane in self.planes)
        for (window, first), *others in zip(*each_plane, strict=True):
            inside = (first > 127).view(np.uint8)
            labels[window] = inside
            for label, (_, plane) in enumerate(others, 2):
                np.maximum(
                    labels[window],
                    (inside & (plane > 127).view(np.uint8)) * np.uint8(label),
                    out=labels[window],
                )
        return labels

    def _whole_photo(self, size: tuple[int, int] | None) -> Frame:
        return Frame((0, 0, *self.photo_size), size or self.photo_size)


@dataclass(frozen=True)
class Placement:
    """Maps the graphs' points, boxes and maps back onto the photo, undoing the turn of an inverted one."""

    photo_size: tuple[int, int]
    is_turned: bool = False

    def points(self, xy: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.array(self.photo_size, np.float32) - 1 - xy if self.is_turned else xy

    def point(self, xy: NDArray[np.float32]) -> tuple[float, float]:
        return tuple(self.points(xy).tolist())

    def box(self, box: NDArray[np.float32]) -> tuple[float, float, float]:
        (left, top, side), (width, height) = box.tolist(), self.photo_size
        return (width - left - side, height - top - side, side) if self.is_turned else (left, top, side)

    def map(self, planes: NDArray[np.uint8], box: NDArray[np.float32]) -> PlacedMap:
        return PlacedMap(
            planes[:, ::-1, ::-1].copy() if self.is_turned else planes, self.box(box), self.photo_size
        )


def square(box: tuple[float, float, float]) -> Rectangle:
    return (*box, box[2])
