"""Draws and augments a batch of whole photos for a classifier, on the device that trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from .anomalies import draw_haze, draw_patch
from .cameras import another_camera, another_file
from .draws import chance, log_uniform, uniform
from .photo_stack import PhotoStack
from .poses import posed_photos, random_field, random_pose
from .squares import Square
from .synthetic_lesions import draw_lesions

CALM_STRENGTH = 0.25


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    camera_strength: float = 0.8
    calm_after: float = 1.0  # from this share of the steps on, some photos are only lightly augmented
    calm_share: float = 0.7  # the share of those photos
    drawn_lesions: float = 0.0  # the share of healthy eyes that get synthetic retinopathy lesions
    drawn_patches: float = 0.0  # the share of a batch that is healthy eyes with a synthetic patch
    drawn_haze: float = 0.0  # the same, with a cataract's haze
    twins: int = 0  # photos in a batch that appear again with other file artefacts, and must score alike


class Drawn(NamedTuple):
    chosen: NDArray[np.int64]  # each photo's index, without the twins
    labels: Tensor
    clean: Tensor  # posed, but through no other camera
    pixels: Tensor  # ends with the twins of its first photos


class DiseaseBatches:
    def __init__(
        self,
        settings: Augmentation,
        squares: Sequence[Square],
        labels: Tensor,
        names: Sequence[str],
        chances: NDArray[np.float64],
    ) -> None:
        self.settings, self.squares, self.labels, self.names = settings, squares, labels, names
        self.chances, self.photos = chances, PhotoStack()
        self.is_healthy = (labels[:, np.equal(names, "normal")] > 0.5).any(1).numpy()

    def draw(self, random: Generator, size: int, done: float) -> Drawn:
        settings, twins = self.settings, min(self.settings.twins, size // 2)
        shares = np.array([settings.drawn_patches, settings.drawn_haze]) * self.is_healthy.any()
        patches, hazy, plain = random.multinomial(size - twins, [*shares, 1 - shares.sum()])
        chosen = random.choice(len(self.squares), plain, p=self.chances)
        if patches + hazy:
            healthy = self.chances * self.is_healthy
            chosen = np.append(chosen, random.choice(len(healthy), patches + hazy, p=healthy / healthy.sum()))
        labels, pixels = self.labels[chosen], self.photos([self.squares[index] for index in chosen])
        for at in np.flatnonzero(
            self.is_healthy[chosen[:plain]] & (random.random(plain) < settings.drawn_lesions)
        ):
            referable = random.random() < 0.6
            drawn = draw_lesions(random, self.squares[chosen[at]].pixels, referable)
            pixels[at] = torch.from_numpy(drawn).to(pixels.device).permute(2, 0, 1)
            self._relabel(
                labels[at], normal=0, diabetic_retinopathy=1, referable_dr=referable, macular_edema=np.nan
            )
        if patches:
            pixels[plain : plain + patches] = draw_patch(pixels[plain : plain + patches])
            labels[plain : plain + patches] = np.nan
            self._relabel(labels[plain : plain + patches], normal=0, other=1, cataract=0)
        if hazy:
            pixels[-hazy:] = draw_haze(pixels[-hazy:])
            self._relabel(labels[-hazy:], normal=0, cataract=np.nan, media_opacity=np.nan)

        calm = chance(pixels, settings.calm_share * (done > settings.calm_after))
        zoom = log_uniform(pixels, 0.9, 1.22) ** (1 - 0.7 * calm)
        centre = uniform(pixels, -1, 1, 2) * (0.02 + 0.6 * (1 - 1 / zoom).relu())
        field = random_field(pixels, 1 - calm)
        clean = posed_photos(pixels, random_pose(zoom, centre, 180 - 165 * calm, pixels.shape[-1])) * field
        pixels = another_camera(clean, settings.camera_strength * (1 - calm) + CALM_STRENGTH * calm)
        if twins:
            exposure = log_uniform(pixels[:twins], 0.45, 1.1)
            pixels = torch.cat([pixels, another_file(pixels[:twins] * exposure, 1.5) * field[:twins]])
        return Drawn(chosen, labels, clean, pixels)

    def _relabel(self, labels: Tensor, **changes: float) -> None:
        for index, name in enumerate(self.names):
            if name in changes:
                labels[..., index] = changes[name]
