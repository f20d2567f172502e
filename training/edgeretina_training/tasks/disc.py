"""Disc and cup segmentation, in a crop around the disc."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeretina_runtime.datasets.labels import read_region_mask
from edgeretina_runtime.datasets.manifests import Row
from edgeretina_runtime.errors import ManifestError
from edgeretina_runtime.evaluation.scoring import dice, ratio

from ..data.augment import Warp, another_camera, apply_warp, log_uniform, random_warp
from ..data.squares import Pixels, SquareCache, to_tensor
from ..graphs.field import WORKING_SIZE_PX
from ..graphs.landmarks import DISC_CROP_PX, DISC_VIEW_PX
from ..graphs.views import disc_view
from ..networks.unet import SlimUNet
from . import Predict, Targets


@dataclass(frozen=True)
class Settings:
    backbone: str
    decoder_widths: list[int]

    def network(self, pretrained: bool) -> nn.Module:
        return SlimUNet(self.backbone, self.decoder_widths, 2, pretrained)

    def task_data(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> DiscData:
        return DiscData(train, val, cache)


@dataclass(frozen=True)
class _Example:
    pixels: Pixels
    label: Pixels  # disc and cup coverage
    has_cup: bool
    centre: NDArray[np.float64]
    diameter_px: float


class DiscData:
    can_prefetch = True

    def __init__(self, train: Sequence[Row], val: Sequence[Row], cache: SquareCache) -> None:
        self.examples, self.val = _examples(train, cache), _examples(val, cache)
        if not any(example.has_cup for example in self.examples):
            raise ManifestError(
                "No training row has both outlines. Name their pictures in the columns `disc` and `cup`."
            )

    def batch(self, random: Generator, size: int, predict: Predict, done: float) -> tuple[Tensor, Targets]:
        chosen = [self.examples[index] for index in random.choice(len(self.examples), size)]
        crops, labels = zip(*(_augment(random, example) for example in chosen), strict=True)
        known = torch.tensor([[1.0, example.has_cup] for example in chosen])
        return disc_view(to_tensor(crops)), {"label": to_tensor(labels) / 255, "known": known}

    def loss(self, outputs: list[Tensor], targets: Targets) -> Tensor:
        logits, label = outputs[0].contiguous(), targets["label"]
        pixel_wise = F.binary_cross_entropy_with_logits(logits, label, reduction="none").mean((2, 3))
        belief = logits.sigmoid()
        overlap = 2 * (belief * label).sum((2, 3)) / ((belief + label).sum((2, 3)) + 1)
        return ((4 * pixel_wise + 1 - overlap) * targets["known"]).mean()

    def validate(self, predict: Predict) -> dict[str, float]:
        discs, cups = [], []
        for example in self.val:
            crop, label = _crop(example, np.column_stack([np.eye(2), DISC_CROP_PX / 2 - example.centre]))
            disc, cup = predict(disc_view(to_tensor([crop])))[0][0].numpy() > 0
            discs.append(dice(disc, label[..., 0] > 127))
            cups += [dice(cup, label[..., 1] > 127)] if example.has_cup else []
        return {"disc_dice": ratio(sum(discs), len(discs)), "cup_dice": ratio(sum(cups), len(cups))}


def _examples(rows: Sequence[Row], cache: SquareCache) -> list[_Example]:
    outlined = [(row, file) for row in rows if (file := row.file("disc"))]
    examples = []
    for (row, file), square in zip(
        outlined, cache.load([row for row, _ in outlined], WORKING_SIZE_PX), strict=True
    ):
        disc, cup_file = square.label(read_region_mask(file)), row.file("cup")
        cup = square.label(read_region_mask(cup_file)) if cup_file else np.zeros_like(disc)
        inside = np.argwhere(disc > 127)
        if not len(inside):
            raise row.error(f"{file.name} marks no disc. Draw the disc white on black.")
        diameter = 2 * float(np.sqrt(len(inside) / np.pi))
        examples.append(
            _Example(square.pixels, np.dstack([disc, cup]), bool(cup_file), inside.mean(0)[::-1], diameter)
        )
    return examples


def _augment(random: Generator, example: _Example) -> tuple[Pixels, Pixels]:
    # Half the time, zoom the disc to the size that it has in a camera with a field of 25 to 55 degrees.
    any_field = log_uniform(random, 80, 190) / example.diameter_px
    zoom = float(random.choice([any_field, log_uniform(random, 0.9, 1.1)]))
    turn = float(random.choice([25, 180], p=[0.7, 0.3]))
    crop, label = _crop(
        example, random_warp(random, example.centre + random.normal(0, 9, 2), zoom, DISC_CROP_PX, turn)
    )
    if random.random() < 0.3:  # a macula-centred photo has the field's rim beside the disc
        angle, radius = random.uniform(0, 2 * np.pi), WORKING_SIZE_PX // 4
        middle = DISC_VIEW_PX / 2 + (radius - random.uniform(15, 75)) * np.array(
            [np.cos(angle), np.sin(angle)]
        )
        field = cv2.circle(np.zeros(crop.shape[:2], np.uint8), middle.astype(int).tolist(), radius, (1,), -1)
        crop[field == 0] = label[field == 0] = 0
    return another_camera(random, crop, strength=1.2), label


def _crop(example: _Example, warp: Warp) -> tuple[Pixels, Pixels]:
    crop, label = (
        np.asarray(cv2.resize(apply_warp(image, warp, DISC_CROP_PX), (DISC_VIEW_PX, DISC_VIEW_PX)), np.uint8)
        for image in (example.pixels, example.label)
    )
    return crop, label
