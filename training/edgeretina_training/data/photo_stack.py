"""Brings cached photos to the device that trains, where a whole batch is augmented at once."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from .squares import Square

KEPT_SHARE = 0.25  # of a GPU's memory


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class PhotoStack:
    """A GPU keeps the photos that it has room for. The rest are read each time."""

    def __init__(self) -> None:
        self.device = training_device()
        self._kept: dict[Path, Tensor] = {}
        self._room = KEPT_SHARE * torch.cuda.mem_get_info()[1] if self.device.type == "cuda" else 0

    def __call__(self, squares: Sequence[Square]) -> Tensor:
        """Float (B, 3, S, S), from 0 to 255."""
        return torch.stack([self._photo(square) for square in squares]).float()

    def _photo(self, square: Square) -> Tensor:
        if square.file in self._kept:
            return self._kept[square.file]
        photo = torch.from_numpy(square.pixels).to(self.device).permute(2, 0, 1).contiguous()
        if photo.nbytes <= self._room:
            self._kept[square.file] = photo
            self._room -= photo.nbytes
        return photo
