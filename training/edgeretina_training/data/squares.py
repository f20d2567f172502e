"""Photos as `prepare` leaves them, cached on disk because eager `prepare` is slow."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.errors import PhotoError
from edgeretina_runtime.photo import read_file, read_photo

from ..graphs import field
from ..graphs.resample import shrink
from ..graphs.steps.refusals import REFUSALS, check_pixels

Pixels = NDArray[np.uint8]
Prepare = Callable[[Tensor], tuple[Tensor, Tensor]]  # a photo to its square and its box


@dataclass(frozen=True)
class Square:
    """One photo's field of view, and where it lies in the photo."""

    file: Path
    box: NDArray[np.float32]  # left, top and side, in the full-size photo's pixels
    photo_size: tuple[int, int]
    size: int

    @property
    def pixels(self) -> Pixels:
        """(size, size, 3). Read each time, so that memory does not grow with the data set."""
        return np.load(self.file)

    def point(self, xy: NDArray[np.float32]) -> NDArray[np.float32]:
        """A photo pixel's position as a share of the square."""
        return (xy + 0.5 - self.box[:2]) / self.box[2]

    def label(self, mask: NDArray[np.bool_]) -> Pixels:
        """A mask over the photo, at any size, as each square pixel's coverage from 0 to 255."""
        scale = self.size / self.box[2]
        size = np.maximum(np.round(np.multiply(self.photo_size, scale)), 1).astype(int)
        method = cv2.INTER_AREA if size[0] < mask.shape[1] else cv2.INTER_LINEAR
        resized = cv2.resize(mask.astype(np.uint8) * 255, size.tolist(), interpolation=method)
        stretch = np.multiply(self.photo_size, scale) / size
        shift = (stretch - 1) / 2 - self.box[:2] * scale
        moved = cv2.warpAffine(resized, np.column_stack([np.diag(stretch), shift]), (self.size, self.size))
        return np.asarray(moved, np.uint8)


class SquareCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(
        self,
        rows: Sequence[Row],
        size: int,
        prepare: Prepare = field.prepare,
        working_size_px: int = field.WORKING_SIZE_PX,
    ) -> list[Square]:
        """`working_size_px` must be the bundle's, so that a large photo is decoded as it is in screening."""
        shown = tqdm(rows, "prepare", unit="photo", mininterval=2, delay=2)
        return [self._load(row, size, prepare, working_size_px) for row in shown]

    def _load(self, row: Row, size: int, prepare: Prepare, working_size_px: int) -> Square:
        kind = f"{prepare.__module__.split('.')[-1]}-{working_size_px}"
        folder = self.folder if prepare is field.prepare else self.folder / kind
        try:
            file = folder / f"{hashlib.sha256(read_file(row.photo)).hexdigest()[:32]}-{size}.npy"
            geometry_file = file.with_suffix(".box.npy")
            if not geometry_file.exists():
                photo = read_photo(row.photo, working_size_px)
                pixels = torch.tensor(photo.pixels)
                if refusal := check_pixels(pixels, torch.tensor([photo.width, photo.height]).float()).refusal:
                    raise PhotoError(f"{photo.source} {list(REFUSALS.values())[refusal - 1]}")
                square, box = prepare(pixels)
                folder.mkdir(parents=True, exist_ok=True)
                np.save(file, to_pixels(shrink(square, size)))
                draft = file.with_suffix(".part.npy")
                np.save(
                    draft, [*(box.numpy() * photo.width / photo.pixels.shape[1]), photo.width, photo.height]
                )
                draft.replace(geometry_file)
        except (OSError, PhotoError) as error:
            raise row.error(str(error)) from error
        geometry = np.load(geometry_file)
        return Square(file, geometry[:3].astype(np.float32), (int(geometry[3]), int(geometry[4])), size)


def to_pixels(square: Tensor) -> Pixels:
    """Float (1, 3, S, S) to uint8 (S, S, 3)."""
    return square[0].round().clamp(0, 255).byte().permute(1, 2, 0).contiguous().numpy()


def to_tensor(images: Sequence[Pixels]) -> Tensor:
    """uint8 (S, S, C) each, to float (B, C, S, S)."""
    return torch.from_numpy(np.stack([np.stack(cv2.split(image)) for image in images])).float()
